package dockercomposeservice

import (
	"context"
	"errors"
	"fmt"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/docker"
)

// The conditions of depends_on that need more than a start, and that of docker_compose(wait=True).
const (
	conditionHealthy   = "service_healthy"
	conditionCompleted = "service_completed_successfully"
	conditionReady     = "ready"
)

func (u *update) awaitDependencies(ctx context.Context) error {
	for _, dependency := range u.obj.Spec.WaitFor {
		err := u.await(ctx, dependency.Service, dependency.Condition)
		if err != nil && dependency.Optional && ctx.Err() == nil {
			u.Warn("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// await returns once all containers of a service meet the condition, or one never will.
func (u *update) await(ctx context.Context, service, condition string) error {
	goal := map[string]string{conditionHealthy: "be healthy", conditionCompleted: "finish", conditionReady: "be ready"}[condition]
	labels := compose.Labels(u.obj.Spec.Project.Name, service)
	met, announced := errors.New("met"), false
	err := u.engine.WatchContainers(ctx, labels, func() error {
		containers, err := u.engine.Containers(ctx, labels...)
		if err != nil {
			return err
		}
		all := len(containers) > 0
		for _, container := range containers {
			ok, err := meets(container, condition)
			if err != nil {
				return fmt.Errorf("waited for %s to %s, but %w", service, goal, err)
			}
			all = all && ok
		}
		if all {
			return met
		}
		if !announced {
			announced = true
			u.Log.Infof("Waiting for %s to %s", service, goal)
			u.Progress(0, 0, fmt.Sprintf("waiting for %s to %s", service, goal))
		}
		return nil
	})
	if errors.Is(err, met) {
		return nil
	}
	return err
}

func meets(c docker.Container, condition string) (bool, error) {
	switch ended := c.Status == "exited" || c.Status == "dead"; {
	case ended && (c.ExitCode != 0 || condition == conditionHealthy):
		return false, fmt.Errorf("it exited with code %d", c.ExitCode)
	case ended:
		return true, nil
	case condition == conditionCompleted || c.Status != "running":
		return false, nil
	case c.Health == "unhealthy":
		return false, errors.New(unhealthy(c))
	case c.Health == "" && condition == conditionHealthy:
		return false, errors.New("it has no healthcheck")
	}
	return c.Health != "starting", nil
}

func unhealthy(c docker.Container) string {
	if c.HealthOutput == "" {
		return "its health check fails"
	}
	return "its health check fails: " + c.HealthOutput
}
