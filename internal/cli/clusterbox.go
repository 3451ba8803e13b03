package cli

import (
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

// newClusterBoxCommand is the first process of each node and hub of a local cluster.
func newClusterBoxCommand() *cobra.Command {
	return &cobra.Command{
		Use:     box.Command + " [STORAGE]",
		Short:   "Run a node or hub of a local cluster",
		Example: "  joust " + box.Command,
		Hidden:  true,
		Args:    cobra.MaximumNArgs(1),
		// A box keeps the standard logger, which writes its output.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE:             func(_ *cobra.Command, args []string) error { return box.Run(append(args, "")[0]) },
	}
}
