package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/tiltfile/reference"
)

func newDocsCommand() *cobra.Command {
	var stubsDir string
	cmd := &cobra.Command{
		Use:     "docs [BUILTIN]",
		Short:   "Describe a Tiltfile builtin, or list them all",
		Example: "  joust docs local_resource\n  joust docs --stubs ~/.cache/tiltfile-stubs",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return reference.Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var text string
			switch {
			case stubsDir != "" && len(args) > 0:
				err = errors.New("--stubs writes every builtin, so it takes no name")
			case stubsDir != "":
				err = reference.WriteStubs(stubsDir)
			case len(args) > 0:
				text, err = reference.Text(args[0])
			default:
				text = reference.Index() + "Run `joust docs NAME` for one of them.\n"
			}
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&stubsDir, "stubs", "", "Write Python stubs of the builtins, for editors, into this folder")
	return cmd
}
