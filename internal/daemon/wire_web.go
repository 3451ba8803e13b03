package daemon

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/webui"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/snapshot"
	"github.com/joust-dev/joust/internal/xdg"
)

// wireWeb serves the web port.
func (d *Daemon) wireWeb() error {
	if file := d.options.SnapshotFile; file != "" {
		if _, err := os.Stat(filepath.Dir(file)); err != nil {
			return &usererr.Error{What: "cannot write a snapshot to " + file, Cause: err, Next: "Make that folder first."}
		}
	}
	guard, err := d.newWebGuard()
	if err != nil {
		return err
	}
	server := &webui.Server{Backend: d.Backend, Store: d.Env.Store, API: d.api, WorkloadMetrics: d.workloads.ServeMetrics, Models: d.gateway, Guard: guard}
	d.run(func(ctx context.Context) {
		if err := server.Serve(ctx, d.web); err != nil {
			d.Env.Log().Errorf("%v", err)
		}
	})
	return nil
}

func (d *Daemon) newWebGuard() (*auth.Guard, error) {
	path, err := auth.TokenPath()
	if err != nil {
		return nil, err
	}
	options := auth.Options{
		Loopback: d.web.Addr().(*net.TCPAddr).IP.IsLoopback(),
		Hosts:    append(strings.Fields(strings.ReplaceAll(xdg.Setting("ALLOWED_HOSTS"), ",", " ")), d.Env.Host),
		NoToken:  xdg.Setting("DISABLE_HUD_AUTH") == "1",
	}
	if options.Token, err = auth.EnsureToken(path); err != nil {
		return nil, err
	}
	if name, err := os.Hostname(); err == nil && !options.Loopback {
		options.Hosts = append(options.Hosts, name, name+".local")
	}
	switch {
	case options.NoToken:
		d.Env.Log().Warnf("The web port's token is turned off: anyone who can reach %s can read logs and run this project's commands.", d.WebURL())
	case !options.Loopback:
		d.Env.Log().Infof("The web UI can be reached from other machines, so it asks for the token in %s", path)
	}
	return auth.New(options), nil
}

// saveSnapshot comes before anything is stopped, so that it shows the project as it ran.
func (d *Daemon) saveSnapshot() {
	file := d.options.SnapshotFile
	if file == "" || d.Backend == nil {
		return
	}
	data, err := snapshot.Take(context.Background(), d.Backend, d.Env.Store, snapshot.FormatOf(file))
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		d.Env.Log().Errorf("Cannot write the snapshot: %v", err)
	}
}
