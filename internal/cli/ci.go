package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

type ciFlags struct {
	daemonFlags
	timeout time.Duration
}

func newCICommand() *cobra.Command {
	var f ciFlags
	cmd := &cobra.Command{
		Use:   "ci [RESOURCE...] [-- TILTFILE-ARGS]",
		Short: "Bring the project up once, and exit with whether it is healthy",
		Long: `Builds and deploys everything that starts by itself. Exits 0 once every task has ended
and every server is ready, and 1 at the first failure. Nothing is watched, and what was deployed stays.`,
		Example: "  joust ci --timeout 10m",
		RunE:    f.run,
	}
	f.register(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Minute, "Fail after this long; 0 waits for ever")
	return cmd
}

func (f *ciFlags) run(cmd *cobra.Command, args []string) error {
	filter, err := f.logFilter(cmd)
	if err != nil {
		return err
	}
	options, err := f.options(cmd, args)
	if err != nil {
		return err
	}
	options.Timeout = f.timeout
	ctx, d, err := startDaemon(cmd, options)
	if err != nil {
		return err
	}
	stopLogs := streamLogs(cmd, d, filter)
	var session *tiltv1.Session
	interrupted := d.Env.Store.Await(ctx, func() bool {
		session = store.Get[tiltv1.Session](d.Env.Store, tiltv1.SessionName)
		return session != nil && session.Status.Done
	}, apis.KindFor[tiltv1.Session]())
	d.AwaitLastWords(ctx)
	// Taken before the stop, which ends every server, and printed after the last log line.
	summary, err := report.Take(ctx, d.Backend, nil)
	d.Stop()
	stopLogs()
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), "\n", summary.Text(useColor()), "\n")
	}
	switch {
	case interrupted != nil:
		return errors.New("interrupted before everything was healthy")
	case session.Status.Error != "":
		return errors.New(session.Status.Error)
	case err != nil:
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "SUCCESS. All workloads are healthy.")
	return err
}
