package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Long:    "Prints joust's version. Under the name tilt it prints the version of Tilt that it matches, in Tilt's form.",
		Example: "  joust version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionText(cmd.Root().Name()))
			return err
		},
	}
}

// versionText has one form under both names, because extensions parse it.
func versionText(program string) string {
	number := version.Joust
	if program == "tilt" {
		number = version.Tilt
	}
	return fmt.Sprintf("v%s, built %s", number, version.Date)
}
