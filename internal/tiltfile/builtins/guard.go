package builtins

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/usererr"
)

func contextBuiltins() []*Builtin {
	reading := func(name, doc string, pick func(*kube.Config) string) *Builtin {
		return lang.Returning("str", name, doc, func(e *evaluation, _ *none) (starlark.Value, error) {
			config, err := e.currentConfig()
			if err != nil {
				return nil, err
			}
			return starlark.String(pick(config)), nil
		})
	}
	return []*Builtin{
		lang.Func("allow_k8s_contexts", "Lets `local()` and Kubernetes resources run against contexts that are not known to be for development.",
			(*evaluation).allowContexts),
		reading("k8s_context", "The name of the Kubernetes context, or `''` if there is none.", func(c *kube.Config) string { return c.Context }),
		reading("k8s_namespace", "The namespace of objects that name none, or `''` if there is no context.", func(c *kube.Config) string { return c.Namespace }),
	}
}

type allowContextsArgs struct {
	Contexts lang.Strings `arg:"contexts,required" doc:"Their exact names. Calls add up."`
}

func (e *evaluation) allowContexts(a *allowContextsArgs) error {
	e.allowedContexts = append(e.allowedContexts, a.Contexts...)
	return nil
}

// riskyContext returns the named context, or else the current one, if it might be production, or else "".
func (e *evaluation) riskyContext(named string) (string, error) {
	config, err := e.kubeconfig()
	if named != "" {
		config, err = kube.LoadConfig(named, "")
		if cause := errors.Unwrap(err); cause != nil {
			err = &usererr.Error{What: fmt.Sprintf("cannot use cluster=%q", named), Cause: cause, Next: "Name a cluster() of the Tiltfile, or a context that `kubectl config get-contexts` lists."}
		}
	}
	if err != nil || e.MainPath != "" || config.Safe() || slices.Contains(e.allowedContexts, config.Context) {
		return "", err
	}
	return config.Context, nil
}

func (e *evaluation) guardCommand() error {
	if e.defaultCluster != "" {
		return nil
	}
	context, err := e.riskyContext("")
	// A kubeconfig that does not load leads to no cluster, unless what failed is --context.
	if err != nil && e.KubeContext != "" {
		return err
	}
	if context != "" {
		return fmt.Errorf("Refusing to run 'local' because %s might be a production kube context.\n"+
			"If you're sure you want to continue, add allow_k8s_contexts('%[1]s') before this call. Otherwise, switch contexts", context)
	}
	return nil
}

func (e *evaluation) guardDeploy(named string) error {
	context, err := e.riskyContext(named)
	if context != "" {
		return fmt.Errorf("Stop! %s might be production.\n"+
			"If you're sure you want to deploy there, add allow_k8s_contexts('%[1]s') to your Tiltfile. Otherwise, switch contexts", context)
	}
	return err
}
