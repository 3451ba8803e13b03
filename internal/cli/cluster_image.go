package cli

import (
	"fmt"
	"os"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/usererr"
)

func newClusterImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "image", Short: "Make a node image of the installed programs, and print its name",
		Long: "Gives the Docker engine an image of the installed Kubernetes programs and of this joust, which needs Linux.\n" +
			"A pool that names it as node_image needs only an engine, on any machine that the image is brought to.",
		Example: "  joust cluster image --tag example.com/team/joust-node:1.34",
		Args:    cobra.NoArgs,
	}
	tag := cmd.Flags().StringP("tag", "t", "", "A name for the image (default: one that joust may remove when it makes a newer image)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := reference.ParseNormalizedNamed(*tag); err != nil && *tag != "" {
			return &usererr.Error{What: fmt.Sprintf("--tag %q is not an image's name", *tag), Cause: err, Next: "Write it as NAME:TAG, in lower case."}
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		name, err := node.MakeImage(cmd.Context(), os.Environ(), self, *tag)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), name)
		}
		return err
	}
	return cmd
}
