package daemon

import (
	"context"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/tiltfile"
)

// Evaluate runs the main Tiltfile for a command that starts no daemon. Its output goes to env.Logs.
func Evaluate(ctx context.Context, env *controller.Env) (*tiltfile.Result, error) {
	log := env.Log()
	defer log.Flush()
	return tiltfile.Evaluate(ctx, tiltfile.OptionsOf(env, log))
}
