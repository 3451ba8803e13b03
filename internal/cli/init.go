package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/scaffold"
	"github.com/joust-dev/joust/internal/termtext"
)

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a first Tiltfile from what this folder holds",
		Long: `Looks for Kubernetes YAML, charts, kustomizations, Dockerfiles, a Compose file, a Procfile,
package.json and go.mod, and writes a commented Tiltfile that runs them. It never overwrites one.`,
		Example: "  joust init && joust up",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			context, err := kube.LoadConfig("", "")
			if err != nil {
				context = &kube.Config{} // one that cannot be used is as good as none
			}
			draft, err := scaffold.Create(dir, context)
			if err != nil {
				return err
			}
			what := "with an example, since nothing here says how to run the project"
			if len(draft.Found) > 0 {
				what = "for " + termtext.Plain(strings.Join(draft.Found, ", "))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote a Tiltfile %s. Read it, then run `joust up`.\n", what)
			if draft.Advice != "" {
				fmt.Fprintln(cmd.OutOrStdout(), termtext.Plain(draft.Advice))
			}
			return nil
		},
	}
}
