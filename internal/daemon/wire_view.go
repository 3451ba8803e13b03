package daemon

import (
	"os"
	"path/filepath"

	"github.com/joust-dev/joust/internal/control"
	"github.com/joust-dev/joust/internal/version"
	"github.com/joust-dev/joust/internal/view"
)

// wireView makes the Backend that every front end uses. It starts nothing.
func (d *Daemon) wireView(updater control.Updater) {
	project := view.Project{
		Name: filepath.Base(filepath.Dir(d.Env.Tiltfile)), Tiltfile: d.Env.Tiltfile, WebURL: d.WebURL(),
		Version: version.Joust, PID: os.Getpid(), StartedAt: d.startedAt,
	}
	d.Backend = control.New(d.Env, project, updater, d.cancel)
}
