package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/process"
)

func newArgsCommand() *cobra.Command {
	var (
		client clientFlags
		none   bool
	)
	cmd := &cobra.Command{
		Use:   "args [RESOURCE...] [-- TILTFILE-ARGS]",
		Short: "Change the Tiltfile's arguments",
		Long: `Replaces the arguments that "joust up" was given, and evaluates the Tiltfile again. That resets
which resources are enabled. With no arguments it opens the current ones in $JOUST_EDITOR, $TILT_EDITOR or $EDITOR.`,
		Example: "  joust args api db\n  joust args -- --env=staging\n  joust args --clear",
		RunE: func(cmd *cobra.Command, args []string) error {
			if none && len(args) > 0 {
				return errors.New("give arguments or --clear, not both")
			}
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			state, err := backend.State(cmd.Context())
			if err != nil {
				return err
			}
			if len(args) == 0 && !none {
				if args, err = editArgs(cmd, state.Project.Args); err != nil {
					return err
				}
			}
			if slices.Equal(args, state.Project.Args) {
				cmd.PrintErrln("The Tiltfile already has those arguments, so nothing was done.")
				return nil
			}
			if err := backend.SetArgs(cmd.Context(), args); err != nil {
				return err
			}
			cmd.PrintErrf("Changed the Tiltfile's arguments to %q\n", args)
			return nil
		},
	}
	client.register(cmd)
	cmd.Flags().BoolVar(&none, "clear", false, "Leave the Tiltfile with no arguments")
	return cmd
}

func editArgs(cmd *cobra.Command, current []string) (args []string, err error) {
	quoted := make([]string, len(current))
	for i, arg := range current {
		quoted[i] = process.Quote(arg)
	}
	text := "# The Tiltfile's arguments, quoted as in a shell.\n" + strings.Join(quoted, " ") + "\n"
	err = editText(cmd, ".txt", []byte(text), func(edited []byte) (err error) {
		args, err = splitArgs(string(edited))
		return err
	})
	return args, err
}

func splitArgs(text string) ([]string, error) {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") })
	parser := shellwords.NewParser()
	args, err := parser.Parse(strings.Join(lines, "\n"))
	if err != nil {
		return nil, fmt.Errorf("a quote or bracket is not closed: %w", err)
	}
	if parser.Position >= 0 { // the parser stops there
		return nil, errors.New("put ; & | < and > in quotes")
	}
	return args, nil
}
