package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/joust-dev/joust/internal/report"
)

// liveFlags are the part of `wait` that waits for saves.
type liveFlags struct {
	live, asJSON bool
}

// register takes cmd's action over whenever one of its flags is given.
func (f *liveFlags) register(cmd *cobra.Command, client *clientFlags, timeout *time.Duration) {
	forObjects := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.live || f.asJSON {
			return f.run(cmd, client, args, *timeout)
		}
		return forObjects(cmd, args)
	}
	cmd.Flags().BoolVar(&f.live, "live", false,
		"Wait until every save so far is built, deployed and ready in the named resources, or in all (default timeout 10m)")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "With --live, print the resources' status as JSON")
}

func (f *liveFlags) run(cmd *cobra.Command, client *clientFlags, names []string, timeout time.Duration) error {
	if !f.live {
		return errors.New("--json needs --live")
	}
	var foreign error
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"live", "json", "timeout", "host", "port"}, flag.Name) {
			foreign = fmt.Errorf("--%s is for waiting on API objects, and cannot go with --live", flag.Name)
		}
	})
	if foreign != nil {
		return foreign
	}
	if !cmd.Flags().Changed("timeout") {
		timeout = report.DefaultTimeout
	}
	backend, err := client.backend(cmd)
	if err != nil {
		return err
	}
	var status *report.Status
	if timeout == 0 {
		status, err = report.Take(cmd.Context(), backend, names)
	} else {
		status, err = report.WaitLive(cmd.Context(), backend, names, timeout)
	}
	if err != nil {
		return err
	}
	err = printAnswer(cmd, f.asJSON, status, func() string {
		if !status.Live {
			return status.Text(useColor())
		}
		return status.Summary()
	})
	if err == nil && !status.Live {
		err = fmt.Errorf("not live: %s", status.Error)
	}
	return err
}
