package tiltfile

import (
	"path/filepath"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/localcluster"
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
			LocalKubeconfig: func(cluster string) string { return localKubeconfig(env, cluster) },
		},
	}
}

// localKubeconfig is the default LocalCluster's own file or, for --namespace, a copy.
func localKubeconfig(env *controller.Env, cluster string) string {
	path := localcluster.DirectKubeconfigPath(env.StateDir, cluster)
	if env.Namespace == "" {
		return path
	}
	if config, err := kube.LoadConfigFile(path, env.Namespace); err == nil {
		if copied := filepath.Join(env.StateDir, config.FileName()); config.WriteFlattened(copied) == nil {
			return copied
		}
	}
	return path
}
