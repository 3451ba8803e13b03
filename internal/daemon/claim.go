package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/joust-dev/joust/internal/instance"
)

// spareDefaultPorts is how many ports after a taken default one are tried.
const spareDefaultPorts = 100

// AlreadyRunningError refuses a second daemon for one Tiltfile.
type AlreadyRunningError struct{ instance.Record }

func (e *AlreadyRunningError) Error() string {
	return fmt.Sprintf("joust is already running %s, as process %d on port %d. "+
		"Open it with `joust attach`, end it with `joust stop`, or pass another --port to run both.", e.Tiltfile, e.PID, e.Port)
}

// claimPort opens the web port, unless this would be the same daemon twice.
func claimPort(options Options, running []instance.Record) (net.Listener, error) {
	for _, other := range running {
		if other.Runs(options.Tiltfile) && (!options.PortGiven || options.Port == other.Port) {
			return nil, &AlreadyRunningError{other}
		}
	}
	web, err := listen(options.Host, options.Port)
	for spare := 1; spare <= spareDefaultPorts && !options.PortGiven && errors.Is(err, errPortTaken); spare++ {
		web, err = listen(options.Host, options.Port+spare)
	}
	return web, err
}

// register must precede every other onStop: `joust stop` takes the record's removal as the end.
func (d *Daemon) register(registry *instance.Registry) error {
	dir, _ := os.Getwd() // without it, the Tiltfile's folder still finds the daemon
	remove, err := registry.Add(instance.Record{
		Tiltfile: d.Env.Tiltfile, Dir: dir, Host: d.Env.Host, Port: d.Env.Port, Subcommand: d.Env.Subcommand,
		StartedAt: d.startedAt, KubeContext: d.Env.KubeContext, Namespace: d.Env.Namespace, Isolated: d.Env.Isolate,
	})
	if err == nil {
		d.onStop(remove)
	}
	return err
}
