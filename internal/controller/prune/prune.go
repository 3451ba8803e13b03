// Package prune removes the project's old images from the Docker engine, when no build is under way.
package prune

import (
	"context"
	"time"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// quiet is how long after a build the engine is left to the deploy.
const quiet = 2 * time.Second

// Controller acts on the prune part of the Settings.
type Controller struct {
	env    *controller.Env
	docker *docker.Client

	lastPass time.Time
	// builds counts those since lastPass, and counted holds the end of each image's latest.
	builds  int32
	counted map[string]time.Time
}

// New returns the controller. It uses Docker only once an image has been built.
func New(env *controller.Env, engine *docker.Client) *Controller {
	return &Controller{env: env, docker: engine, counted: map[string]time.Time{}}
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) { controller.NewLoop(c.env, 1, c.reconcile).Run(ctx) }

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, obj *joustv1.Settings) error {
	if obj == nil || obj.Name != joustv1.SettingsName || obj.Spec.Prune == nil || obj.Spec.Prune.Disabled {
		return nil
	}
	settings := *obj.Spec.Prune
	latest, busy := c.countBuilds(pass)
	if busy || latest.IsZero() || settings.EveryBuilds > c.builds && !c.lastPass.IsZero() {
		return nil
	}
	wait := time.Until(latest.Add(quiet))
	if settings.EveryBuilds == 0 {
		wait = max(wait, time.Until(c.lastPass.Add(max(settings.Interval.Duration, time.Minute))))
	}
	if wait > 0 {
		pass.After(wait)
		return nil
	}
	c.lastPass, c.builds = time.Now(), 0
	pass.After(0) // to plan the next
	removed, err := imagebuild.Prune(ctx, c.docker, store.List[tiltv1.ImageMap](c.env.Store), settings)
	if err != nil && ctx.Err() == nil && !docker.IsOutage(err) {
		c.env.Log().Warnf("Cannot prune old images: %v", err)
	}
	if len(removed) > 0 {
		c.env.Log().Infof("Old images pruned: %d", len(removed))
	}
	return nil
}

// countBuilds returns the end of the latest good build, and whether one is under way.
func (c *Controller) countBuilds(r store.Reader) (latest time.Time, busy bool) {
	note := func(name string, building *tiltv1.ImageStateBuilding, completed *tiltv1.ImageStateCompleted) {
		busy = busy || building != nil
		if completed == nil || completed.Error != "" {
			return
		}
		if end := completed.FinishedAt.Time; !end.Equal(c.counted[name]) {
			c.counted[name] = end
			c.builds++
		}
		if completed.FinishedAt.After(latest) {
			latest = completed.FinishedAt.Time
		}
	}
	for _, image := range store.List[tiltv1.DockerImage](r) {
		note(image.Name, image.Status.Building, image.Status.Completed)
	}
	for _, image := range store.List[tiltv1.CmdImage](r) {
		// One that skips the engine is no reason to believe that there is one.
		if image.Spec.OutputMode != tiltv1.CmdImageOutputRemote {
			note(image.Name, image.Status.Building, image.Status.Completed)
		}
	}
	return latest, busy
}
