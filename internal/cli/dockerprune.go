package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func newDockerPruneCommand() *cobra.Command {
	var load loadFlags
	cmd := &cobra.Command{
		Use:     "docker-prune [-- TILTFILE-ARGS]",
		Short:   "Remove old builds of the project's images from the Docker engine",
		Long:    "Runs one pass with the Tiltfile's docker_prune_settings, even if they turn off the daemon's own passes.",
		Example: "  joust docker-prune",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := load.options("docker-prune", args)
			if err != nil {
				return err
			}
			return withoutDaemon(cmd, options, dockerPrune)
		},
	}
	load.register(cmd)
	return cmd
}

func dockerPrune(ctx context.Context, env *controller.Env) error {
	result, err := daemon.Evaluate(ctx, env)
	if err != nil {
		return err
	}
	var imageMaps []*tiltv1.ImageMap
	for _, obj := range result.Objects {
		if imageMap, ok := obj.(*tiltv1.ImageMap); ok {
			imageMaps = append(imageMaps, imageMap)
		}
	}
	removed, err := imagebuild.Prune(ctx, docker.New(env.Runner.LookupEnv), imageMaps, result.Settings.Prune)
	for _, name := range removed {
		env.Log().Infof("Removed %s", name)
	}
	if err == nil && len(removed) == 0 {
		env.Log().Infof("No image is old enough to remove.")
	}
	return err
}
