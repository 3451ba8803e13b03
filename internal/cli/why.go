package cli

import (
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/report"
)

func newWhyCommand() *cobra.Command {
	var client clientFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "why RESOURCE",
		Short:   "Explain a resource's last update, and what it waits for now",
		Long:    "Shows which files or arguments caused the last update, why it was a rebuild and not a sync, and how long each step took.",
		Example: "  joust why api",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			explanation, err := report.Why(cmd.Context(), backend, args[0])
			if err != nil {
				return err
			}
			return printAnswer(cmd, asJSON, explanation, explanation.Text)
		},
	}
	client.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON")
	return cmd
}
