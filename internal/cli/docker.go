package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imageref"
)

func newDockerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "docker -- ARGS...",
		Short:   "Run docker against the engine that joust builds with",
		Long:    "Run docker against the engine that joust builds with. That is always docker's own choice; scripts written for Tilt call this.",
		Example: "  joust docker -- images",
		RunE: func(cmd *cobra.Command, args []string) error {
			child := exec.CommandContext(cmd.Context(), "docker", args...)
			child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			err := child.Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return &exitError{code: max(exit.ExitCode(), 1)}
			}
			return err
		},
	}
}

func newImageDeployRefCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "image-deploy-ref REF",
		Short:   "Print the name, tagged by content, under which an image in the engine would be deployed",
		Example: `  docker tag "$EXPECTED_REF" "$(joust dump image-deploy-ref "$EXPECTED_REF")"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := imageref.Parse(args[0])
			if err != nil {
				return err
			}
			image, err := docker.New(os.LookupEnv).Image(cmd.Context(), ref.String())
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), ref.WithTag(imageref.ContentTag(image.ID)))
			return err
		},
	}
}
