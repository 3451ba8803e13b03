package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/tui"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
)

func newAttachCommand() *cobra.Command {
	var f clientFlags
	cmd := &cobra.Command{
		Use:   "attach",
		Short: "Open the terminal UI on a running daemon",
		Long: `Opens the terminal UI on the daemon of this folder. Leaving it stops nothing.

If the daemon goes away, the UI says so and reconnects when it is back.`,
		Example: "  joust up --detach && joust attach",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return attach(cmd, func() (view.Backend, error) { return f.backend(cmd) })
		},
	}
	f.register(cmd)
	return cmd
}

// attach shows the terminal UI of the daemon that find returns. It calls find again whenever that daemon is lost.
func attach(cmd *cobra.Command, find func() (view.Backend, error)) error {
	backend, err := find()
	if err != nil {
		return err
	}
	state, err := backend.State(cmd.Context())
	if err != nil {
		return err
	}
	if !tui.Usable() {
		return &usererr.Error{What: "attach needs a terminal", Next: "Without one, use `joust status` or `joust logs --follow`."}
	}
	options := tui.Options{Level: logs.Info, Reconnect: find}
	if verbose(cmd) {
		options.Level = logs.Debug
	}
	ctx, cancel := untilSignal(cmd.Context())
	defer cancel()
	if err := tui.Run(ctx, backend, options); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Detached from %s. `joust stop` ends its daemon.\n", termtext.Plain(state.Project.Name))
	return nil
}

// showDaemon shows the terminal UI of a daemon in this process, until its user quits or ctx ends.
func showDaemon(ctx context.Context, backend view.Backend, filter logs.Filter) error {
	return tui.Run(ctx, backend, tui.Options{Level: filter.Level, Source: filter.Source, Resources: filter.Resources})
}
