package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func newAlphaCommand() *cobra.Command {
	return commandGroup("alpha", "Commands that Tilt keeps under this name", "  joust alpha tiltfile-result",
		newTiltfileResultCommand(), newTreeViewCommand(), newShellCommand(), newUpdogCommand(),
		alphaTwin(newGetCommand()), alphaTwin(newAPIResourcesCommand()))
}

// alphaTwin is for a command that Tilt has both here and at the top.
func alphaTwin(cmd *cobra.Command) *cobra.Command {
	cmd.Hidden, cmd.Example = true, strings.ReplaceAll(cmd.Example, "joust ", "joust alpha ")
	return cmd
}
