package daemon

import (
	"context"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile"
)

// Evaluate runs the main Tiltfile for a command that starts no daemon. Its output goes to env.Logs.
func Evaluate(ctx context.Context, env *controller.Env) (*tiltfile.Result, error) {
	log := env.Log()
	defer log.Flush()
	return tiltfile.Evaluate(ctx, tiltfile.Options{Input: tiltfile.Input{
		Path: env.Tiltfile, Args: env.Args, Subcommand: env.Subcommand,
		KubeContext: env.KubeContext, KubeNamespace: env.Namespace, Runner: env.Runner, Log: log,
		Secrets: func(values []manifest.SecretValue) {
			for _, value := range values {
				env.Logs.AddSecrets(logs.Secret{Name: value.Name, Key: value.Key, Value: string(value.Value)})
			}
		},
	}})
}
