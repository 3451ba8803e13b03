package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/usererr"
)

// These commands exist because scripts written for Tilt call them. Help leaves them out.

func newVerifyInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "verify-install", Short: "Succeed if this program runs", Example: "  joust verify-install",
		Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErrln("joust is installed. `joust doctor` checks what a project needs.")
			return nil
		},
	}
}

func newAnalyticsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "analytics [opt in|out]", Short: "Say that joust has no telemetry", Example: "  joust analytics",
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && !slices.Equal(args, []string{"opt", "in"}) && !slices.Equal(args, []string{"opt", "out"}) {
				return fmt.Errorf("unknown arguments %q: use `opt in` or `opt out`", args)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "analytics status : opt-out\njoust has no telemetry, so there is nothing to opt in to.")
			return err
		},
	}
}

func newLSPCommand() *cobra.Command {
	return refusedCommand("lsp", "joust has no language server",
		"`joust docs --stubs DIR` writes stubs of the builtins for a Starlark or Python editor.")
}

func newDemoCommand() *cobra.Command {
	return refusedCommand("demo", "joust does not download a demo",
		"Run `make demo` in a clone of joust, or `joust init` in a project of your own.")
}

func refusedCommand(name, why, next string) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return &usererr.Error{What: why, Next: next} },
	}
}
