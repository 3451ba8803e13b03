package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/controller/dockercomposeservice"
	"github.com/joust-dev/joust/internal/controller/kubernetesapply"
	"github.com/joust-dev/joust/internal/controller/workload"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// DownOptions say what may go that holds data.
type DownOptions struct {
	DeleteNamespaces, DeleteVolumes bool
}

// teardown is one run of Down.
type teardown struct {
	DownOptions
	env    *controller.Env
	result *tiltfile.Result
	index  tiltfile.Index
	// scratch holds kubeconfigs for commands.
	scratch string
	clients map[string]*kube.Client
}

// Down evaluates the Tiltfile and removes what its enabled resources deploy, with no daemon.
// It goes on after a failure, and returns them all.
func Down(ctx context.Context, env *controller.Env, options DownOptions) error {
	scratch, err := os.MkdirTemp("", "joust-down-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	config, configErr := kube.LoadConfig(env.KubeContext, env.Namespace)
	if path := filepath.Join(scratch, "kubeconfig"); configErr == nil && config.WriteFlattened(path) == nil {
		env.Runner.SetKubeconfig(path)
	}
	result, err := Evaluate(ctx, env)
	if err != nil {
		return err
	}
	forgetExtensions, err := addExtensions(ctx, env, result)
	failures := []error{err}
	t := &teardown{DownOptions: options, env: env, result: result, index: result.Index(), scratch: scratch}
	resources := dependentsFirst(slices.DeleteFunc(slices.Clone(result.Resources),
		func(r *joustv1.Resource) bool { return !result.Enabled[r.Name] }))
	if resources, err = t.passOverLocalClusters(ctx, resources); err != nil {
		return err
	}

	each := func(remove func(context.Context, *joustv1.Resource, *logs.Span) error) {
		for _, r := range resources {
			if err := remove(ctx, r, env.Logs.Span(logs.SpanInfo{ID: "down:" + r.Name, Resource: r.Name})); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", r.Name, err))
			}
		}
	}
	// Teardown commands go first, while what they may talk to is still there.
	each(t.runTeardown)
	each(t.deleteYAML)
	each(t.runDeleteCommand)
	failures = append(failures, t.removeWorkloads(ctx, resources), t.removeCompose(ctx, resources), t.removeIsolatedNamespace(ctx, result))
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return forgetExtensions()
}

// dependentsFirst reverses the order of declaration, but puts each resource before those that it depends on.
func dependentsFirst(resources []*joustv1.Resource) (ordered []*joustv1.Resource) {
	dependents := map[string][]*joustv1.Resource{}
	for _, r := range slices.Backward(resources) {
		for _, name := range r.Spec.DependsOn {
			dependents[name] = append(dependents[name], r)
		}
	}
	seen := map[string]bool{}
	var visit func(*joustv1.Resource)
	visit = func(r *joustv1.Resource) {
		if seen[r.Name] {
			return
		}
		seen[r.Name] = true
		for _, dependent := range dependents[r.Name] {
			visit(dependent)
		}
		ordered = append(ordered, r)
	}
	// The uncategorized objects are declared last, but everything else may need them.
	for _, last := range []bool{false, true} {
		for _, r := range slices.Backward(resources) {
			if joustv1.IsUncategorized(r.Name) == last {
				visit(r)
			}
		}
	}
	return ordered
}

// deployOf returns the object of kind T that deploys r, or nil.
func deployOf[T any](t *teardown, r *joustv1.Resource) *T {
	if r.Spec.Deploy == nil {
		return nil
	}
	return tiltfile.Find[T](t.index, r.Spec.Deploy.Name)
}

func (t *teardown) runTeardown(ctx context.Context, r *joustv1.Resource, log *logs.Span) error {
	cmd := r.Spec.Teardown
	if cmd == nil {
		return nil
	}
	log.Infof("Running %s", process.Display(cmd.Args))
	defer log.Flush()
	return t.env.Runner.Run(ctx, process.Command{Args: cmd.Args, Dir: cmd.Dir, Env: cmd.Env, Stdout: log, Stderr: log})
}

func (t *teardown) deleteYAML(ctx context.Context, r *joustv1.Resource, log *logs.Span) error {
	apply := deployOf[tiltv1.KubernetesApply](t, r)
	if apply == nil || apply.Spec.ApplyCmd != nil {
		return nil
	}
	client, err := t.clientOf(apply.Spec.Cluster)
	if err != nil {
		return err
	}
	return kubernetesapply.Down(ctx, t.env, client, apply, t.DeleteNamespaces, log)
}

func (t *teardown) runDeleteCommand(ctx context.Context, r *joustv1.Resource, log *logs.Span) error {
	apply := deployOf[tiltv1.KubernetesApply](t, r)
	if apply == nil || apply.Spec.ApplyCmd == nil {
		return nil
	}
	apply, err := t.aimedAtItsCluster(apply)
	if err != nil {
		return err
	}
	return kubernetesapply.Down(ctx, t.env, nil, apply, t.DeleteNamespaces, log)
}

func (t *teardown) removeWorkloads(ctx context.Context, resources []*joustv1.Resource) error {
	byCluster := map[string][]*joustv1.Workload{}
	for _, r := range resources {
		if w := cmp.Or(deployOf[joustv1.Workload](t, r), t.modelWorkload(r)); w != nil {
			cluster := cmp.Or(r.Spec.Cluster, tiltv1.ClusterNameDefault)
			byCluster[cluster] = append(byCluster[cluster], w)
		}
	}
	var failures []error
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		connect := func() (*kube.Client, error) { return t.clientOf(cluster) }
		failures = append(failures, workload.Down(ctx, t.env, connect, byCluster[cluster], t.DeleteVolumes, t.env.Log()))
	}
	return errors.Join(failures...)
}

func (t *teardown) removeCompose(ctx context.Context, resources []*joustv1.Resource) error {
	var services []*tiltv1.DockerComposeService
	for _, r := range resources {
		if service := deployOf[tiltv1.DockerComposeService](t, r); service != nil {
			services = append(services, service)
		}
	}
	log := t.env.Log()
	defer log.Flush()
	return dockercomposeservice.Down(ctx, t.env.Runner, services, t.DeleteVolumes, log)
}
