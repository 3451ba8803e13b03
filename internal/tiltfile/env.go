package tiltfile

import (
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/tiltfile/builtins"
	"github.com/joust-dev/joust/internal/tiltfile/inputs"
)

// OptionsOf returns the options that evaluate env's main Tiltfile and scrub its Secrets from env's logs.
func OptionsOf(env *controller.Env, log builtins.Log) Options {
	var isolation *Isolation
	if env.Isolate {
		isolation = &Isolation{Tiltfile: env.Tiltfile, StateDir: env.StateDir}
	}
	return Options{
		ForwardHost: env.Host, DisablePortForwards: env.DisablePortForwards, Isolation: isolation,
		Input: Input{
			Path: env.Tiltfile, Args: env.Args, Subcommand: env.Subcommand, KubeContext: env.KubeContext, KubeNamespace: env.Namespace,
			Runner: env.Runner, Log: log, Files: &inputs.Set{}, Secrets: env.Logs.AddSecrets,
		},
	}
}
