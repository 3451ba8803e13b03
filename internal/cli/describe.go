package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/objprint"
	"github.com/joust-dev/joust/pkg/client"
)

func newDescribeCommand() *cobra.Command {
	var (
		api   apiFlags
		query queryFlags
	)
	cmd := &cobra.Command{
		Use:     "describe TYPE[,TYPE] [NAME...] | TYPE/NAME...",
		Short:   "Show every field of API objects",
		Example: "  joust describe uiresource web",
	}
	query.registerAll(cmd)
	api.withAPI(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		targets, err := query.targets(cmd, args)
		if err != nil {
			return err
		}
		objs, fetchErr := objects.FetchAll(cmd.Context(), c, targets, false)
		if len(objs) == 0 && fetchErr == nil {
			cmd.PrintErrln("No resources found")
		}
		return errors.Join(objects.Each(objs, func(obj *objects.Object) error {
			if obj != objs[0] {
				_, _ = fmt.Fprint(cmd.OutOrStdout(), "\n\n") // the next write reports a failure
			}
			return objprint.Describe(cmd.OutOrStdout(), obj)
		}), fetchErr)
	})
	return cmd
}
