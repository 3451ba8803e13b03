package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	webclient "github.com/joust-dev/joust/internal/webui/client"
)

func newTriggerCommand() *cobra.Command {
	var client clientFlags
	cmd := &cobra.Command{
		Use:   "trigger RESOURCE",
		Short: "Ask for an update of a resource",
		Long: `Queues an update and returns; "joust wait --live" waits for it. Changes that were held back
are applied as usual. With none, the resource is rebuilt and restarted.`,
		Example:           "  joust trigger api",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeNames("uiresource"),
		RunE: func(cmd *cobra.Command, args []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			err = backend.Trigger(cmd.Context(), args[0])
			if refusal, ok := errors.AsType[*webclient.Refusal](err); ok && refusal.Status == http.StatusNotFound {
				return fmt.Errorf("(404): %w", err) // Tilt's form
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Successfully triggered update for resource: %q\n", args[0])
			return err
		},
	}
	client.register(cmd)
	return cmd
}
