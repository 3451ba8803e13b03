// Package dockercomposeservice runs Compose services and reports on their containers.
package dockercomposeservice

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller is the controller and Stepper of DockerComposeServices.
type Controller struct {
	env     *controller.Env
	docker  *docker.Client
	compose *compose.Client

	updates, watches controller.Tasks
	removals         sync.WaitGroup

	mu       sync.Mutex
	services map[identity]*service
	// started maps each object that has been run, and not disabled since, to its service.
	started map[string]identity
	// swept holds the projects that have been rid of what an earlier daemon left.
	swept sync.Map
}

// identity is what Compose knows a service by. An object can be renamed and keep it.
type identity struct{ project, service string }

func identify(o *tiltv1.DockerComposeService) identity {
	return identity{o.Spec.Project.Name, o.Spec.Service}
}

func (id identity) labels() []string { return compose.Labels(id.project, id.service) }

// service is what is remembered of an identity.
type service struct {
	// turn holds a token while the containers are being changed or looked at, so that
	// no status shows the middle of a replacement, and an old look never overwrites a newer one.
	turn chan struct{}
	last *record
	scan buildcontext.Files
}

func (s *service) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// New returns the controller. It uses Docker only when a service exists.
func New(env *controller.Env, engine *docker.Client) *Controller {
	return &Controller{env: env, docker: engine, compose: compose.New(env.Runner), services: map[identity]*service{}, started: map[string]identity{}}
}

// Run returns when ctx has ended. Containers go on running.
func (c *Controller) Run(ctx context.Context) {
	controller.NewLoop(c.env, 1, c.reconcile).Run(ctx)
	c.updates.Wait()
	c.watches.Wait()
	c.removals.Wait()
}

func (c *Controller) engine() *docker.Client {
	return imagebuild.EngineOf(c.env.Store, c.docker, tiltv1.ClusterNameDocker)
}

func (c *Controller) service(id identity) *service {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.services[id] == nil {
		c.services[id] = &service{turn: make(chan struct{}, 1)}
	}
	return c.services[id]
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, obj *tiltv1.DockerComposeService) error {
	enabled := obj != nil && !controller.Disabled(pass, obj.Spec.DisableSource)
	c.mu.Lock()
	if was, started := c.started[pass.Name]; started && (!enabled || was != identify(obj)) {
		delete(c.started, pass.Name)
		c.removals.Go(func() { c.remove(ctx, was) })
	}
	c.mu.Unlock()

	if obj != nil {
		disable := controller.DisableStatus(pass, obj.Spec.DisableSource, obj.Status.DisableStatus)
		store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeService) {
			if !enabled {
				o.Status = tiltv1.DockerComposeServiceStatus{}
			}
			o.Status.DisableStatus = disable
		})
	}
	if !enabled {
		c.updates.Stop(pass.Name)
		c.watches.Stop(pass.Name)
		return nil
	}
	log := c.env.SpanFor(obj)
	if !obj.Status.LastApplyFinishTime.IsZero() {
		fingerprint := []string{string(obj.UID), obj.Spec.Project.Name, obj.Spec.Service}
		c.watches.Ensure(ctx, pass.Name, fingerprint, log, func(ctx context.Context) { c.watch(ctx, obj) })
		if controller.Managed(obj) {
			c.sweep(ctx, obj.Spec.Project.Name)
		}
	}
	if image, err := builtImage(pass, obj); err == nil && !controller.Managed(obj) {
		c.updates.Ensure(ctx, pass.Name, imagebuild.Digest(obj.UID, obj.Generation, image), log, func(ctx context.Context) {
			controller.RunAlone(ctx, c, controller.NewStep(pass.Name, log))
		})
	}
	return nil
}

// sweep removes the services that have left a project since an earlier daemon started them.
// Compose does so itself, but is not called for services that are up to date.
func (c *Controller) sweep(ctx context.Context, project string) {
	if _, done := c.swept.LoadOrStore(project, true); done {
		return
	}
	declared := store.List[tiltv1.DockerComposeService](c.env.Store)
	for _, key := range c.env.State.Keys(stateBucket) {
		name, ours := strings.CutPrefix(key, project+"/")
		id := identity{project, name}
		if ours && !slices.ContainsFunc(declared, func(o *tiltv1.DockerComposeService) bool { return identify(o) == id }) {
			c.removals.Go(func() { c.remove(ctx, id) })
		}
	}
}

// remove takes away a service's containers, unless an object wants them by the time it may.
// It asks the engine and not Compose, whose files may no longer have the service.
func (c *Controller) remove(ctx context.Context, id identity) {
	defer panics.Report(controller.LogTo(c.env.Log()))
	s := c.service(id)
	attempt := func() error {
		if slices.ContainsFunc(store.List[tiltv1.DockerComposeService](c.env.Store), func(o *tiltv1.DockerComposeService) bool {
			return identify(o) == id && !controller.Disabled(c.env.Store, o.Spec.DisableSource)
		}) {
			return nil
		}
		containers, err := c.engine().Containers(ctx, id.labels()...)
		for _, container := range containers {
			if err == nil {
				err = c.engine().Remove(ctx, container.ID)
			}
		}
		if err == nil {
			c.env.State.Delete(stateBucket, id.project+"/"+id.service)
		}
		return err
	}
	for {
		err := s.inTurn(ctx, attempt)
		if err == nil || ctx.Err() != nil {
			return
		}
		c.env.Log().Warnf("Cannot remove the Compose service %s: %v", id.service, err)
		if outage, passes := errors.AsType[*controller.Outage](imagebuild.AsOutage(err, c.engine())); !passes || outage.Await(ctx) != nil {
			return
		}
	}
}
