// Package tiltfile evaluates a Tiltfile into API objects. It needs no daemon, and changes
// nothing but through the Tiltfile's own commands and variables.
//
// The work flows through its subpackages: lang (the dialect) runs builtins, which write
// a plan, which assemble turns into objects. inputs records what was read on the way.
package tiltfile

import (
	"context"
	"path/filepath"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/isolate"
	"github.com/joust-dev/joust/internal/tiltfile/assemble"
	"github.com/joust-dev/joust/internal/tiltfile/builtins"
	"github.com/joust-dev/joust/internal/tiltfile/inputs"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Input is a Tiltfile and its surroundings. Path, Runner and Log are required.
type Input = builtins.Input

// Options is what to evaluate and how.
type Options struct {
	Input
	// Name is that of the Tiltfile object; the main one's by default.
	Name string
	// ForwardHost is where a forward listens unless it says.
	ForwardHost         string
	DisablePortForwards bool
	// Connected, if set, is the context that the daemon is using. It holds even if the user has switched since.
	Connected *tiltv1.KubernetesClusterConnectionStatus
	// KubeconfigDir, if set, receives a kubeconfig of the context alone, which commands then get.
	KubeconfigDir string
	// Isolation, if set, rewrites the objects for one checkout among several.
	Isolation *Isolation
}

// Result is what a Tiltfile declares. After a failure it has only Files and Settings, as far as they got.
type Result struct {
	assemble.Result
	Files    *inputs.Set
	Settings plan.Settings
	// Programs are the files of Starlark, in the order that they were loaded.
	Programs []string
}

// Evaluate runs a Tiltfile until it ends or ctx does. The result is never nil.
func Evaluate(ctx context.Context, o Options) (*Result, error) {
	if o.Name == "" {
		o.Name = tiltv1.MainTiltfileName
	}
	if o.Files == nil {
		o.Files = &inputs.Set{}
	}
	if o.Repos == nil {
		o.Repos = extrepo.NewCache(o.Runner)
	}
	result, p := &Result{Files: o.Files}, plan.New()
	config, configErr := o.loadKubeconfig()
	// While a LocalCluster is the default, running commands must never see the user's context.
	if o.DefaultCluster == "" && configErr == nil {
		o.offerKubeconfig(config)
	}
	// Its error waits, since many Tiltfiles never need the answer.
	kubeconfig := func() (*kube.Config, error) { return config, configErr }
	err := builtins.Run(ctx, o.Input, kubeconfig, p, func(guard func(string) error) error {
		built, err := assemble.Build(p, assemble.Options{
			Tiltfile: o.Name, KubeContext: o.KubeContext, KubeNamespace: o.KubeNamespace, ForwardHost: o.ForwardHost,
			DisablePortForwards: o.DisablePortForwards, GuardContext: guard, Warnf: o.Log.Warnf,
		})
		if err == nil && o.Isolation != nil {
			err = refuseOtherClusters(p)
		}
		if err == nil && o.Isolation != nil {
			checkout := o.checkout(ctx)
			checkout.GatewayPort = &p.Settings.GatewayPort
			err = isolate.Rewrite(checkout, built.Objects)
		}
		if err == nil {
			result.Result = *built
		}
		return err
	})
	switch local := p.Clusters.Default; {
	case err != nil:
	case local != "" && o.LocalKubeconfig != nil:
		o.Runner.SetKubeconfig(o.LocalKubeconfig(local))
	case local == "" && o.DefaultCluster != "":
		if o.Runner.SetKubeconfig(""); configErr == nil {
			o.offerKubeconfig(config)
		}
	}
	result.Settings, result.Programs = p.Settings, p.Programs
	return result, err
}

// refuseOtherClusters stops checkouts from overwriting each other in a cluster where they have no namespace of their own.
func refuseOtherClusters(p *plan.Plan) error {
	if declared := p.Clusters.Objects; len(declared) > 0 {
		return declared[0].Place.Errorf("--isolate covers only the current context. Drop it: each checkout has local clusters of its own")
	}
	if targets := p.Kubernetes.Targets; len(targets) > 0 {
		return targets[0].Place.Errorf("--isolate covers only the current context. Drop it, or drop cluster=%q", targets[0].Name)
	}
	return nil
}

func (o *Options) loadKubeconfig() (*kube.Config, error) {
	context, namespace := o.KubeContext, o.KubeNamespace
	if o.Connected != nil {
		context, namespace = o.Connected.Context, o.Connected.Namespace
	}
	return kube.LoadConfig(context, namespace)
}

// offerKubeconfig gives commands a kubeconfig of one context alone.
func (o *Options) offerKubeconfig(config *kube.Config) {
	if config.Context == "" || o.KubeconfigDir == "" {
		return
	}
	path := filepath.Join(o.KubeconfigDir, config.FileName())
	if err := config.WriteFlattened(path); err != nil {
		o.Log.Warnf("Commands get your own kubeconfig, without --context and --namespace: %v", err)
	} else {
		o.Runner.SetKubeconfig(path)
	}
}

// Index finds the objects of a Result by name.
type Index map[joustv1.ObjectRef]apis.Object

// Index returns r's objects by kind and name.
func (r *Result) Index() Index {
	index := make(Index, len(r.Objects))
	for _, obj := range r.Objects {
		index[joustv1.ObjectRef{Kind: apis.KindOf(obj).Name, Name: obj.GetName()}] = obj
	}
	return index
}

// Find returns the object of kind T with that name, or nil.
func Find[T any](index Index, name string) *T {
	obj, _ := any(index[joustv1.ObjectRef{Kind: apis.KindFor[T]().Name, Name: name}]).(*T)
	return obj
}
