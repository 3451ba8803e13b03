package cli

import "github.com/spf13/cobra"

func newAlphaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alpha",
		Short:   "Commands that Tilt keeps under this name",
		Example: "  joust alpha tiltfile-result",
	}
	cmd.AddCommand(newTiltfileResultCommand())
	return cmd
}
