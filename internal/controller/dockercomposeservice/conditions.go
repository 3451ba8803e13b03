package dockercomposeservice

import (
	"context"
	"errors"
	"fmt"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
)

// The conditions of depends_on that need more than a start, and that of docker_compose(wait=True).
const (
	conditionHealthy   = "service_healthy"
	conditionCompleted = "service_completed_successfully"
	conditionReady     = "ready"
)

func (c *Controller) awaitDependencies(ctx context.Context, u *update) error {
	for _, dependency := range u.obj.Spec.WaitFor {
		id := identity{u.obj.Spec.Project.Name, dependency.Service}
		switch err := c.await(ctx, u, id, dependency.Condition); {
		case err == nil:
		case ctx.Err() != nil || docker.IsOutage(err):
			return err
		case dependency.Optional:
			u.Warn("%v", err)
		default:
			// Failing frees this update's slot, which the other service may need to mend itself.
			return &controller.Outage{Err: err, Over: func(ctx context.Context) bool {
				met, _ := c.check(ctx, id, dependency.Condition)
				return met
			}}
		}
	}
	return nil
}

// await returns once a service meets the condition, or will not without help.
func (c *Controller) await(ctx context.Context, u *update, id identity, condition string) error {
	goal := id.service + map[string]string{conditionHealthy: " to be healthy", conditionCompleted: " to finish", conditionReady: " to be ready"}[condition]
	done, announced := errors.New("done"), false
	err := u.engine.WatchContainers(ctx, id.labels(), func(ctx context.Context) error {
		switch met, err := c.check(ctx, id, condition); {
		case err != nil:
			return fmt.Errorf("waited for %s, but %w", goal, err)
		case met:
			return done
		case !announced:
			announced = true
			u.Log.Infof("Waiting for %s", goal)
			u.Progress(0, 0, "waiting for "+goal)
		}
		return nil
	})
	if errors.Is(err, done) {
		return nil
	}
	return err
}

// check looks in the service's turn, so that it does not take a replacement for a crash.
func (c *Controller) check(ctx context.Context, id identity, condition string) (met bool, err error) {
	var containers []docker.Container
	if err := c.service(id).inTurn(ctx, func() (err error) {
		containers, err = c.engine().Containers(ctx, id.labels()...)
		return err
	}); err != nil {
		return false, err
	}
	if len(containers) == 0 {
		return false, errors.New("it has no container")
	}
	met = true
	for _, container := range containers {
		ok, err := meets(container, condition)
		if err != nil {
			return false, err
		}
		met = met && ok
	}
	return met, nil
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
