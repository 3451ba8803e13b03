package cli

import (
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/view"
)

func newShellCommand() *cobra.Command {
	var (
		client    clientFlags
		container string
	)
	cmd := &cobra.Command{
		Use:               "shell RESOURCE",
		Short:             "Open a shell where a resource runs, as exec does",
		Example:           "  joust alpha shell api -c sidecar",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeNames("uiresource"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return execIn(cmd, &client, view.ExecRequest{Resource: args[0], Container: container})
		},
	}
	client.register(cmd)
	cmd.Flags().StringVarP(&container, "container", "c", "", "The container to open it in")
	return cmd
}
