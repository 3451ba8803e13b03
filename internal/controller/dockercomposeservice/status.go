package dockercomposeservice

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// watch keeps the status true. After an outage it starts the containers that went down with the engine.
func (c *Controller) watch(ctx context.Context, obj *tiltv1.DockerComposeService) {
	id, log := identify(obj), c.env.SpanFor(obj)
	down := false
	var casualties []tiltv1.DockerComposeReplica
	look := func(ctx context.Context) error {
		for _, replica := range casualties {
			if err := c.engine().Start(ctx, replica.ID); docker.IsOutage(err) {
				return err
			} else if err != nil && !docker.IsNotFound(err) {
				log.Warnf("Cannot start %s again: %v", replica.Name, err)
			}
		}
		if _, err := c.observe(ctx, obj); err != nil {
			return err
		}
		if down {
			log.Infof("Docker answers again.")
		}
		down, casualties = false, nil
		return nil
	}
	lookInTurn := func(ctx context.Context) error { return c.service(id).inTurn(ctx, func() error { return look(ctx) }) }
	c.engine().FollowContainers(ctx, id.labels(), lookInTurn, func(err error, signalled map[string]bool) {
		if down {
			return
		}
		down = true
		log.Warnf("%v", err)
		store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeService) {
			casualties = slices.DeleteFunc(o.Status.Replicas, func(r tiltv1.DockerComposeReplica) bool {
				return endedByItself(r.State, signalled[r.ID], time.Now())
			})
			o.Status.ContainerState, o.Status.Replicas = &tiltv1.DockerContainerState{Error: err.Error()}, nil
		})
	})
}

// endedByItself judges the last state seen before an outage. An engine that shuts
// down in good order first signals its containers, so we may have seen them end, with any code.
func endedByItself(state tiltv1.DockerContainerState, signalled bool, now time.Time) bool {
	const shutdownTime, killed, terminated = 20 * time.Second, 137, 143
	signalled = signalled || state.ExitCode == killed || state.ExitCode == terminated
	return !state.Running && (!signalled || now.Sub(state.FinishedAt.Time) >= shutdownTime)
}

// observe writes the containers' state into the status. Call it in the service's turn.
func (c *Controller) observe(ctx context.Context, obj *tiltv1.DockerComposeService) ([]docker.Container, error) {
	containers, err := c.engine().Containers(ctx, identify(obj).labels()...)
	if err != nil || controller.Disabled(c.env.Store, obj.Spec.DisableSource) {
		return containers, err
	}
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeService) { describe(&o.Status, containers) })
	return containers, nil
}

func describe(status *tiltv1.DockerComposeServiceStatus, containers []docker.Container) {
	status.ContainerID, status.ContainerName, status.ContainerState, status.PortBindings, status.Replicas = "", "", nil, nil, nil
	if len(containers) == 0 {
		return
	}
	for _, c := range containers {
		status.Replicas = append(status.Replicas, tiltv1.DockerComposeReplica{ID: c.ID, Name: c.Name, State: stateOf(c)})
		for _, port := range c.Ports {
			status.PortBindings = append(status.PortBindings,
				tiltv1.DockerPortBinding{ContainerPort: int32(port.Container), HostPort: int32(port.Host), HostIP: port.HostIP})
		}
	}
	worst := slices.MaxFunc(containers, func(a, b docker.Container) int { return trouble(a) - trouble(b) })
	status.ContainerID, status.ContainerName, status.ContainerState = worst.ID, worst.Name, new(stateOf(worst))
}

func trouble(c docker.Container) int {
	switch ready, err := meets(c, conditionReady); {
	case err != nil || c.Status == "restarting":
		return 2
	case !ready:
		return 1
	}
	return 0
}

func stateOf(c docker.Container) tiltv1.DockerContainerState {
	state := tiltv1.DockerContainerState{
		Status: c.Status, Running: c.Running, Error: c.Error, ExitCode: int32(c.ExitCode),
		StartedAt: metav1.NewMicroTime(c.StartedAt), FinishedAt: metav1.NewMicroTime(c.FinishedAt),
	}
	// The engine calls a container that has ended unhealthy, even after a good end.
	if c.Running {
		state.HealthStatus = c.Health
	}
	if state.HealthStatus == "unhealthy" && state.Error == "" {
		state.Error = unhealthy(c)
	}
	return state
}
