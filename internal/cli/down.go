package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/isolate"
	"github.com/joust-dev/joust/internal/logs"
)

func newDownCommand() *cobra.Command {
	var load loadFlags
	var down daemon.DownOptions
	var isolated bool
	cmd := &cobra.Command{
		Use:   "down [RESOURCE...] [-- TILTFILE-ARGS]",
		Short: "Remove what the project has deployed",
		Long: `Evaluates the Tiltfile, runs its teardown commands, and deletes the Kubernetes objects and
Compose projects of its enabled resources, dependents first. It needs no running daemon.

An object annotated tilt.dev/down-policy: keep stays. So does a cluster that the Tiltfile declares,
which only "joust cluster delete" removes.`,
		Example: "  joust down\n  joust down --delete-namespaces --delete-volumes",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := load.options("down", args)
			if !cmd.Flags().Changed("isolate") {
				isolated = err == nil && options.Namespace == "" && isolate.Remembered(options.StateDir)
			}
			if err == nil && isolated {
				err = useIsolation(&options)
			}
			if err != nil {
				return err
			}
			return withoutDaemon(cmd, options, func(ctx context.Context, env *controller.Env) error { return daemon.Down(ctx, env, down) })
		},
	}
	load.register(cmd)
	cmd.Flags().BoolVar(&isolated, "isolate", false, "Remove what up --isolate deployed (default: as the last up or ci ran)")
	cmd.Flags().BoolVar(&down.DeleteNamespaces, "delete-namespaces", false, "Also delete the Namespaces that the Tiltfile declares")
	cmd.Flags().BoolVar(&down.DeleteVolumes, "delete-volumes", false, "Also delete the volumes of Compose projects and workloads")
	return cmd
}

// withoutDaemon runs work in an Env of its own, whose log is printed as it goes.
func withoutDaemon(cmd *cobra.Command, options controller.Options, work func(context.Context, *controller.Env) error) error {
	ctx, cancel := untilSignal(cmd.Context())
	defer cancel()
	env := controller.NewEnv(options)
	defer printLogs(cmd, env.Logs, logs.Filter{Level: defaultLevel(cmd)})()
	defer env.Runner.Close()
	return work(ctx, env)
}
