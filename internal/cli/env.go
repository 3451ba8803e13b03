package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/termtext"
)

func newEnvCommand() *cobra.Command {
	var client clientFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the project's addresses as shell variables",
		Long: `Prints JOUST_NAME_URL and JOUST_NAME_PORT for each resource with a link or a forwarded port,
JOUST_URL for the web UI, and JOUST_NAMESPACE if there is a cluster.`,
		Example: `  eval "$(joust env)" && curl "$JOUST_API_URL"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			state, err := backend.State(cmd.Context())
			if err != nil {
				return err
			}
			vars := report.Addresses(state)
			return printAnswer(cmd, asJSON, vars, func() string {
				var text strings.Builder
				for _, name := range slices.Sorted(maps.Keys(vars)) {
					fmt.Fprintf(&text, "export %s=%s\n", name, process.Quote(termtext.Plain(vars[name])))
				}
				return text.String()
			})
		},
	}
	client.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON object")
	return cmd
}
