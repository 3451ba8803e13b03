package control

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// containerShell starts the best shell that an image has.
var containerShell = []string{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}

// ExecCommand implements view.Backend.
func (b *Backend) ExecCommand(_ context.Context, req view.ExecRequest) (*view.Command, error) {
	source, err := findResource(b.env.Store, req.Resource)
	if err != nil {
		return nil, err
	}
	resource := b.builder.State().Resource(req.Resource)
	if resource == nil {
		return nil, fmt.Errorf("%s has just been removed", req.Resource)
	}
	if kind := source.Spec.Type; kind == joustv1.ResourceLocal || kind == joustv1.ResourceTiltfile || kind == joustv1.ResourceCluster {
		if req.Pod != "" || req.Container != "" {
			return nil, fmt.Errorf("%s runs on this machine, so it has no pod or container to choose", req.Resource)
		}
		if kind == joustv1.ResourceCluster {
			return b.clusterCommand(source.Name, req)
		}
		return b.hostCommand(b.localSpec(source), req), nil
	}
	pod, container, err := chooseContainer(resource, req)
	if err != nil {
		return nil, err
	}
	if cmd := store.Get[tiltv1.Cmd](b.env.Store, container.ID); cmd != nil { // a replica that is a process
		spec := cmd.Spec
		if secret := store.Get[joustv1.Secret](b.env.Store, cmd.Annotations[joustv1.AnnotationSecret]); secret != nil {
			spec.Env = secret.Spec.Reveal(spec.Env)
		}
		return b.hostCommand(spec, req), nil
	}
	if len(req.Args) == 0 {
		req.Args = containerShell
	}
	if source.Spec.Type == joustv1.ResourceCompose {
		args := []string{"docker", "exec", "--interactive", "--tty=" + strconv.FormatBool(req.TTY), container.ID}
		return &view.Command{Args: append(args, req.Args...), Env: b.dockerEnv()}, nil
	}
	return b.podCommand(cmp.Or(source.Spec.Cluster, tiltv1.ClusterNameDefault), pod, container, req)
}

// localSpec returns the command whose folder and variables are a local resource's environment.
func (b *Backend) localSpec(resource *joustv1.Resource) tiltv1.CmdSpec {
	if resource.Spec.Serve != nil {
		return *resource.Spec.Serve
	}
	if deploy := resource.Spec.Deploy; deploy != nil && deploy.Kind == "Cmd" {
		if cmd := store.Get[tiltv1.Cmd](b.env.Store, deploy.Name); cmd != nil {
			return cmd.Spec
		}
	}
	return tiltv1.CmdSpec{}
}

// clusterCommand runs on this machine, with the cluster's kubeconfig.
func (b *Backend) clusterCommand(name string, req view.ExecRequest) (*view.Command, error) {
	cluster := store.Get[joustv1.LocalCluster](b.env.Store, name)
	if cluster == nil || cluster.Status.Kubeconfig == "" {
		return nil, &usererr.Error{What: "the cluster " + name + " has no kubeconfig yet", Next: "`joust why " + name + "` says why."}
	}
	return b.hostCommand(tiltv1.CmdSpec{Env: []string{"KUBECONFIG=" + cluster.Status.Kubeconfig}}, req), nil
}

func (b *Backend) hostCommand(spec tiltv1.CmdSpec, req view.ExecRequest) *view.Command {
	command := &view.Command{Args: req.Args, Dir: cmp.Or(spec.Dir, filepath.Dir(b.env.Tiltfile))}
	if len(command.Args) == 0 {
		command.Args = []string{cmp.Or(os.Getenv("SHELL"), "sh")}
		if runtime.GOOS == "windows" {
			command.Args = []string{cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")}
		}
	}
	// The caller keeps its own variables, and those that describe its terminal.
	inherited := os.Environ()
	for _, pair := range b.env.Runner.CommandEnv(nil) {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.Contains(inherited, pair) && name != "LINES" && name != "COLUMNS" && name != "FORCE_COLOR" {
			command.Env = append(command.Env, pair)
		}
	}
	command.Env = append(command.Env, spec.Env...)
	return command
}

// dockerEnv points the caller's docker at the daemon's engine.
func (b *Backend) dockerEnv() (env []string) {
	for _, pair := range b.env.Runner.Environ() {
		if strings.HasPrefix(pair, "DOCKER_") {
			env = append(env, pair)
		}
	}
	return env
}

// podCommand runs this binary's pod-exec, so that kubectl need not be installed.
func (b *Backend) podCommand(in string, pod *tiltv1.Pod, container *tiltv1.Container, req view.ExecRequest) (*view.Command, error) {
	cluster := store.Get[tiltv1.Cluster](b.env.Store, in)
	if cluster == nil || cluster.Status.Connection == nil || cluster.Status.Connection.Kubernetes == nil {
		return nil, &usererr.Error{What: "the cluster is not connected", Next: "`joust status` says why."}
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{
		self, "pod-exec", "--namespace=" + pod.Namespace, "--pod=" + pod.Name, "--container=" + container.Name,
		"--tty=" + strconv.FormatBool(req.TTY), "--",
	}
	kubeconfig := "KUBECONFIG=" + cluster.Status.Connection.Kubernetes.ConfigPath
	return &view.Command{Args: append(args, req.Args...), Env: []string{kubeconfig}}, nil
}

// chooseContainer picks the container that req names, or else one that runs in the newest ready pod.
func chooseContainer(resource *view.Resource, req view.ExecRequest) (*tiltv1.Pod, *tiltv1.Container, error) {
	var bestPod *tiltv1.Pod
	var best *tiltv1.Container
	var running []string
	for i := range resource.Pods {
		pod := &resource.Pods[i]
		var first *tiltv1.Container
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			if container.State.Running == nil {
				continue
			}
			running = append(running, pod.Name+"/"+container.Name)
			if first == nil && cmp.Or(req.Pod, pod.Name) == pod.Name && cmp.Or(req.Container, container.Name) == container.Name {
				first = &container
			}
		}
		if first != nil && (best == nil || serving(pod, first) && !serving(bestPod, best)) {
			bestPod, best = pod, first
		}
	}
	switch {
	case best != nil:
		return bestPod, best, nil
	case len(running) == 0:
		return nil, nil, &usererr.Error{What: resource.Name + " has no running container", Next: "`joust status` says why."}
	}
	return nil, nil, &usererr.Error{
		What: fmt.Sprintf("%s has no running container %q", resource.Name, strings.Trim(req.Pod+"/"+req.Container, "/")),
		Next: "These are running: " + strings.Join(running, ", ") + ".",
	}
}

func serving(pod *tiltv1.Pod, container *tiltv1.Container) bool {
	return container.Ready && !pod.Deleting && !pod.Superseded
}
