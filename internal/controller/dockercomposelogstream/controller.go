// Package dockercomposelogstream copies the output of a Compose service's containers to a resource's log.
package dockercomposelogstream

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller is the controller of DockerComposeLogStreams.
type Controller struct {
	env     *controller.Env
	docker  *docker.Client
	streams controller.Tasks
}

// New returns the controller. It uses Docker only when a stream exists.
func New(env *controller.Env, engine *docker.Client) *Controller {
	return &Controller{env: env, docker: engine}
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) {
	controller.NewLoop(c.env, 1, c.reconcile).Run(ctx)
	c.streams.Wait()
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, obj *tiltv1.DockerComposeLogStream) error {
	if obj == nil {
		c.streams.Stop(pass.Name)
		return nil
	}
	// Nothing else in the spec is a reason to read the same lines again.
	fingerprint := imagebuild.Digest(obj.UID, obj.Spec.Project.Name, obj.Spec.Service, obj.Spec.SinceTime)
	c.streams.Ensure(ctx, pass.Name, fingerprint, c.env.SpanFor(obj), func(ctx context.Context) { c.stream(ctx, obj) })
	return nil
}

// stream keeps a reader on each container that the service has or gets.
func (c *Controller) stream(ctx context.Context, obj *tiltv1.DockerComposeLogStream) {
	engine := imagebuild.EngineOf(c.env.Store, c.docker, tiltv1.ClusterNameDocker)
	labels := compose.Labels(obj.Spec.Project.Name, obj.Spec.Service)
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeLogStream) { o.Status.StartedAt = metav1.NowMicro() })

	var readers sync.WaitGroup
	wakers := map[string]chan struct{}{}
	keepOnly := func(containers []docker.Container) {
		for id, wake := range wakers {
			if !slices.ContainsFunc(containers, func(c docker.Container) bool { return c.ID == id }) {
				close(wake)
				delete(wakers, id)
			}
		}
	}
	engine.FollowContainers(ctx, labels, func(watching context.Context) error {
		containers, err := engine.Containers(watching, labels...)
		if err != nil {
			return err
		}
		c.report(obj, nil)
		keepOnly(containers)
		for _, container := range containers {
			if wakers[container.ID] == nil {
				wake := make(chan struct{}, 1)
				wakers[container.ID] = wake
				readers.Go(func() { c.read(ctx, obj, engine, container, wake) })
			}
			select {
			case wakers[container.ID] <- struct{}{}:
			default:
			}
		}
		return nil
	}, func(err error, _ map[string]bool) { c.report(obj, err) })
	keepOnly(nil)
	readers.Wait()
}

// read copies what is new each time that it is woken, until wake is closed.
func (c *Controller) read(ctx context.Context, obj *tiltv1.DockerComposeLogStream, engine *docker.Client, container docker.Container, wake <-chan struct{}) {
	defer panics.Report(func(err error) { c.report(obj, err) })
	info := logs.SpanInfo{
		ID: controller.SpanID(obj) + ":" + container.ID[:min(12, len(container.ID))], Resource: controller.ResourceOf(obj),
		Pod: container.Name, Container: container.Name,
	}
	if number := container.Labels["com.docker.compose.container-number"]; number != "1" {
		info.Prefix = "[" + number + "] "
	}
	log := c.env.Logs.Span(info)
	var cursor docker.LogCursor
	if obj.Spec.SinceTime != nil {
		cursor.Since = obj.Spec.SinceTime.Time
	}
	warned := false
	for range wake {
		err := engine.Logs(ctx, container, &cursor, log)
		for docker.IsOutage(err) && ctx.Err() == nil {
			c.report(obj, err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
				c.report(obj, nil)
				err = engine.Logs(ctx, container, &cursor, log)
			}
		}
		log.Flush()
		if err != nil && ctx.Err() == nil && !docker.IsNotFound(err) && !errdefs.IsConflict(err) { // the latter is being removed
			if c.report(obj, err); !warned {
				warned = true
				log.Warnf("Cannot read the log of %s: %v", container.Name, err)
			}
		}
	}
}

func (c *Controller) report(obj *tiltv1.DockerComposeLogStream, err error) {
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeLogStream) {
		if o.Status.Error = ""; err != nil {
			o.Status.Error = err.Error()
		}
	})
}
