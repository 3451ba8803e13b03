package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	webclient "github.com/joust-dev/joust/internal/webui/client"
	"github.com/joust-dev/joust/internal/xdg"
)

// answerPatience is how long a daemon may take to accept a request to stop.
const answerPatience = 30 * time.Second

type stopFlags struct {
	client clientFlags
	down   bool
}

func newStopCommand() *cobra.Command {
	var f stopFlags
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "End this folder's daemon",
		Long:    "Returns once the daemon and its local processes have ended. What it deployed stays, unless --down is given.",
		Example: "  joust stop\n  joust stop --down",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.client.register(cmd)
	cmd.Flags().BoolVar(&f.down, "down", false, "Also remove what it deployed, as joust down does")
	return cmd
}

// target never falls back on the default port, where another project may be running.
func (f *stopFlags) target(cmd *cobra.Command) (*instance.Record, error) {
	if err := f.client.find(cmd); err != nil {
		return nil, err
	}
	if f.client.folderDaemon != nil {
		return f.client.folderDaemon, nil
	}
	if !f.client.addressGiven(cmd) {
		return nil, f.client.noDaemon()
	}
	running, err := instance.List()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(running, func(target instance.Record) bool {
		return target.Port == f.client.port && (!cmd.Flags().Changed("host") || target.Host == f.client.host)
	})
	if i < 0 {
		return nil, &usererr.Error{What: fmt.Sprintf("no joust of yours is running on port %d of this machine", f.client.port),
			Next: "`joust ls` lists those that are, and `joust up` starts one."}
	}
	return &running[i], nil
}

func (f *stopFlags) run(cmd *cobra.Command, _ []string) error {
	target, err := f.target(cmd)
	if err != nil {
		return err
	}
	backend := webclient.New(target.Host, target.Port)
	ctx, cancel := context.WithTimeout(cmd.Context(), answerPatience)
	defer cancel()
	var state *view.State
	if f.down { // for the arguments that it has now, which `joust args` may have changed
		if state, err = backend.State(ctx); err != nil {
			return err
		}
	}
	// A daemon that is already stopping no longer answers, but its end is still worth waiting for.
	if err := backend.Stop(ctx); err != nil && instance.AwaitEnd(ctx, *target) != nil {
		return &usererr.Error{What: "the daemon does not answer", Cause: err,
			Next: fmt.Sprintf("Kill process %d; its own processes end with it.", target.PID)}
	}
	if err := instance.AwaitEnd(cmd.Context(), *target); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "Stopped", termtext.Plain(target.Tiltfile))
	if err != nil || !f.down {
		return err
	}
	options := controller.Options{
		Subcommand: "down", Tiltfile: target.Tiltfile, Args: state.Project.Args, KubeContext: target.KubeContext, Namespace: target.Namespace,
		Isolate: target.Isolated, Color: useColor(), StateDir: xdg.ProjectDir(target.Tiltfile),
	}
	return withoutDaemon(cmd, options, func(ctx context.Context, env *controller.Env) error {
		return daemon.Down(ctx, env, daemon.DownOptions{})
	})
}
