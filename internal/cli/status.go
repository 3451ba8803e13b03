package cli

import (
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/report"
)

func newStatusCommand() *cobra.Command {
	var client clientFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status [RESOURCE...]",
		Short:   "Show each resource's health, and the cause of each failure",
		Long:    "Shows how things stand now, and exits 0 whatever that is. To wait for the outcome, use `joust wait --live`.",
		Example: "  joust status\n  joust status --json | jq '.resources[] | select(.failure)'",
		RunE: func(cmd *cobra.Command, names []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			status, err := report.Take(cmd.Context(), backend, names)
			if err != nil {
				return err
			}
			return printAnswer(cmd, asJSON, status, func() string { return status.Text(useColor()) })
		},
	}
	client.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON")
	return cmd
}
