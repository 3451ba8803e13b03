package liveupdate

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/health"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

type phase int

const (
	starting phase = iota
	running
	crashing
	finished
)

// target is a container that a LiveUpdate selects.
type target struct {
	// key names a file system: it changes when the container's files are reset.
	key                      string
	id, name, pod, namespace string
	label                    string
	phase                    phase
	reach                    agent.Container
}

// finding is the containers of a LiveUpdate at one moment.
type finding struct {
	targets []target
	// pending means that the latest deploy's pods are still being looked for.
	pending bool
	// awaited means that pods are expected, though there are none yet.
	awaited bool
}

func (f finding) crashing() *target {
	if i := slices.IndexFunc(f.targets, func(t target) bool { return t.phase == crashing }); i >= 0 {
		return &f.targets[i]
	}
	return nil
}

func (f finding) whyNotUpdatable() string {
	if t := f.crashing(); t != nil {
		return t.label + " is not staying up"
	}
	if !f.awaited && !slices.ContainsFunc(f.targets, func(t target) bool { return t.phase != finished }) {
		return "no container is running that could take the change"
	}
	return ""
}

func (c *Controller) find(r store.Reader, update *tiltv1.LiveUpdate) finding {
	if selector := update.Spec.Selector.DockerCompose; selector != nil {
		return findInCompose(imagebuild.EngineOf(r, c.docker, tiltv1.ClusterNameDocker), store.Get[tiltv1.DockerComposeService](r, selector.Service))
	}
	selector := update.Spec.Selector.Kubernetes
	discovery := store.Get[tiltv1.KubernetesDiscovery](r, selector.DiscoveryName)
	if discovery == nil {
		return finding{}
	}
	if discovery.Status.ObservedGeneration != discovery.Generation {
		return finding{pending: true}
	}
	apply := store.Get[tiltv1.KubernetesApply](r, selector.ApplyName)
	if apply == nil {
		apply = &tiltv1.KubernetesApply{}
	}
	pods := health.CurrentPods(apply, discovery)
	found := finding{awaited: len(pods) == 0 && apply.Status.WantedPods > 0}
	selects, client := containerFilter(r, discovery.Spec.Cluster, selector), c.clusters.Client(discovery.Spec.Cluster)
	for _, pod := range pods {
		for i, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			sidecar := pod.Phase == "Running" && container.State.Running != nil
			if !selects(container) || i >= len(pod.Containers) && !sidecar {
				continue
			}
			t := target{
				key: pod.UID + "/" + container.Name, id: container.ID, name: container.Name, pod: pod.Name, namespace: pod.Namespace,
				label: pod.Name + "/" + container.Name, phase: phaseOf(pod, container),
				reach: podContainer{client, pod.Namespace, pod.Name, container.Name},
			}
			if t.phase == running {
				t.key = container.ID
			}
			found.targets = append(found.targets, t)
		}
	}
	return found
}

func phaseOf(pod *tiltv1.Pod, c tiltv1.Container) phase {
	_, problem := health.PodProblem(pod, false)
	switch {
	case pod.Phase == "Succeeded" || pod.Phase == "Failed":
		return finished
	case c.State.Running != nil:
		return running
	case problem != "":
		return crashing
	}
	return starting
}

func containerFilter(r store.Reader, cluster string, selector *tiltv1.LiveUpdateKubernetesSelector) func(tiltv1.Container) bool {
	if selector.ContainerName != "" {
		return func(c tiltv1.Container) bool { return c.Name == selector.ContainerName }
	}
	image, exact := selector.Image, false
	if imageMap := store.Get[tiltv1.ImageMap](r, selector.ImageMapName); imageMap != nil {
		// Under a registry's single name, or with two builds of one name, only the tag tells images apart.
		image = imageMap.Status.ImageFromCluster
		exact = imageMap.Spec.MatchExact || usesSingleName(r, cluster)
	}
	ref, err := imageref.Parse(image)
	matcher := imageref.Selector{Ref: ref, Exact: exact}
	return func(c tiltv1.Container) bool { return err == nil && matcher.MatchesString(c.Image) }
}

func usesSingleName(r store.Reader, name string) bool {
	cluster := store.Get[tiltv1.Cluster](r, name)
	return cluster != nil && cluster.Status.Registry != nil && cluster.Status.Registry.SingleName != ""
}

func findInCompose(engine *docker.Client, service *tiltv1.DockerComposeService) (found finding) {
	if service == nil {
		return found
	}
	// While the engine is away its containers are unknown, and each gets the change when it is seen again.
	state := service.Status.ContainerState
	found.awaited = state != nil && state.Status == ""
	for _, replica := range service.Status.Replicas {
		t := target{key: replica.ID, id: replica.ID, name: replica.Name, label: replica.Name, reach: engineContainer{engine, replica.ID}}
		switch replica.State.Status {
		case "running":
			t.phase = running
		case "restarting":
			t.phase = crashing
		case "exited", "dead", "removing":
			t.phase = finished
		}
		found.targets = append(found.targets, t)
	}
	return found
}

type podContainer struct {
	client               *kube.Client
	namespace, pod, name string
}

func (c podContainer) Exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	return c.client.Exec(ctx, kube.Exec{Namespace: c.namespace, Pod: c.pod, Container: c.name, Args: args, Stdin: stdin, Stdout: stdout, Stderr: stderr})
}

func (podContainer) IsOutage(err error) bool { return kube.IsOutage(err) }

// engineContainer is a Docker container. Unlike a pod's, it keeps its files over a restart.
type engineContainer struct {
	engine *docker.Client
	id     string
}

func (c engineContainer) Exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if stdout == nil {
		stdout = io.Discard
	}
	return c.engine.Exec(ctx, c.id, args, stdin, stdout, stderr)
}

func (engineContainer) IsOutage(err error) bool { return docker.IsOutage(err) }

func (c engineContainer) Arch(ctx context.Context) (string, error) {
	container, err := c.engine.Container(ctx, c.id)
	if err != nil {
		return "", err
	}
	image, err := c.engine.Image(ctx, container.ImageID)
	return image.Arch, err
}

func (c engineContainer) CopyIn(ctx context.Context, archive io.Reader) error {
	return c.engine.CopyTo(ctx, c.id, "/", archive)
}

func (c engineContainer) restart(ctx context.Context) error {
	if err := c.engine.Restart(ctx, c.id, 3*time.Second); err != nil {
		return fmt.Errorf("cannot restart it: %w", err)
	}
	return nil
}
