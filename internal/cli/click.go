package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newClickCommand() *cobra.Command {
	var client clientFlags
	cmd := &cobra.Command{
		Use:   "click BUTTON [INPUT=VALUE...]",
		Short: "Press a button",
		Long: `Presses a UIButton, without asking for confirmation. "joust get uibuttons" lists them.
Inputs that are left out keep their defaults; a check box takes true or false.`,
		Example:           "  joust click seed-db ROWS=1000 WIPE=true",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeNames("uibutton"),
		RunE: func(cmd *cobra.Command, args []string) error {
			inputs := map[string]string{}
			for _, arg := range args[1:] {
				name, value, found := strings.Cut(arg, "=")
				if !found {
					return fmt.Errorf("%q is not INPUT=VALUE", arg)
				}
				inputs[name] = value
			}
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			if err := backend.Click(cmd.Context(), args[0], inputs); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Clicked %q\n", args[0])
			return err
		},
	}
	client.register(cmd)
	return cmd
}
