// Package liveupdate copies saved files into running containers, in place of a build.
//
// Each LiveUpdate keeps a journal of the paths that its image lacks. A container
// starts out owing the whole journal, so a new or restarted one catches up by
// the same code that carries a save.
package liveupdate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller reconciles LiveUpdates, and is their Syncer.
type Controller struct {
	env      *controller.Env
	clusters *kube.Clusters
	docker   *docker.Client
	loop     *controller.Loop
	// life ends every connection when the daemon stops.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	mu    sync.Mutex
	units map[string]*unit
}

// New returns the controller.
func New(env *controller.Env, clusters *kube.Clusters, engine *docker.Client) *Controller {
	c := &Controller{env: env, clusters: clusters, docker: engine, units: map[string]*unit{}}
	c.life, c.end = context.WithCancel(context.Background())
	c.loop = controller.NewLoop(env, 2, c.reconcile)
	return c
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	c.end()
	c.background.Wait()
}

// unitFor returns the state of update, and drops that of an earlier object of its name.
func (c *Controller) unitFor(name string, update *tiltv1.LiveUpdate) *unit {
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.units[name]
	if u != nil && (update == nil || update.UID != u.uid) {
		u.end()
		delete(c.units, name)
		u = nil
	}
	if u == nil && update != nil {
		u = newUnit(c, update)
		c.units[name] = u
	}
	return u
}

func (c *Controller) reconcile(_ context.Context, pass *controller.Pass, update *tiltv1.LiveUpdate) error {
	u := c.unitFor(pass.Name, update)
	if u == nil || !c.env.Watches() || c.env.UpdateMode == "image" {
		return nil
	}
	found := c.find(pass, update)
	u.mu.Lock()
	defer u.mu.Unlock()
	if !controller.Managed(update) {
		u.readSources(pass, update)
	}
	if u.active && !u.stepping {
		u.refresh(update, found)
		u.giveUpIfStranded(found)
		u.catchUp(pass, update)
		u.report(update)
	}
	return nil
}

// CanSync implements controller.Syncer.
func (c *Controller) CanSync(name string, files []string) bool {
	update := store.Get[tiltv1.LiveUpdate](c.env.Store, name)
	return update != nil && whyNotSyncable(&update.Spec, files) == ""
}

// RunStep implements controller.Stepper. It returns once every running container
// has the files; the status holds the resource back for any other.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	update := store.Get[tiltv1.LiveUpdate](c.env.Store, step.Name)
	if update == nil {
		return controller.Outcome{}, fmt.Errorf("there is no LiveUpdate named %q", step.Name)
	}
	if !c.env.Watches() || c.env.UpdateMode == "image" {
		return controller.Outcome{Skipped: true}, nil
	}
	u := c.unitFor(step.Name, update)
	u.setStepping(true)
	defer c.loop.Wake(step.Name)
	defer u.setStepping(false)
	if step.Deployed {
		return controller.Outcome{Skipped: len(step.Files) == 0}, u.afterDeploy(ctx, step, update)
	}
	if reason := whyNotSyncable(&update.Spec, step.Files); reason != "" {
		return controller.Outcome{}, &controller.NeedsRebuild{Reason: reason}
	}
	return controller.Outcome{}, u.save(ctx, step, update)
}

func (u *unit) setStepping(stepping bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stepping = stepping
}

// awaitContainers finds the containers once the latest deploy's are known.
func (u *unit) awaitContainers(ctx context.Context, update *tiltv1.LiveUpdate) (found finding, err error) {
	if found = u.find(u.env.Store, update); !found.pending {
		return found, nil
	}
	err = u.env.Store.Await(ctx, func() bool {
		found = u.find(u.env.Store, update)
		return !found.pending
	}, apis.KindFor[tiltv1.KubernetesDiscovery]())
	return found, err
}

// afterDeploy starts a new journal. Containers that have outlived the deploy owe whatever they hold that is out of date.
func (u *unit) afterDeploy(ctx context.Context, step controller.Step, update *tiltv1.LiveUpdate) error {
	u.mu.Lock()
	u.restartJournal(update, expand(ctx, u.env.Store, &update.Spec, step.Files), step.First)
	owes := len(u.journal)+len(u.remembered) > 0 || update.Spec.InitialSync != nil
	u.mu.Unlock()
	found := u.find(u.env.Store, update)
	if owes {
		// The status must show what is owed before the resource can count as ready.
		var err error
		if found, err = u.awaitContainers(ctx, update); err != nil {
			return err
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.refresh(update, found)
	u.giveUpIfStranded(found)
	u.report(update)
	return nil
}

func (u *unit) save(ctx context.Context, step controller.Step, update *tiltv1.LiveUpdate) error {
	found, err := u.awaitContainers(ctx, update)
	if err != nil {
		return err
	}
	if reason := found.whyNotUpdatable(); reason != "" {
		return &controller.NeedsRebuild{Reason: reason}
	}
	paths := expand(ctx, u.env.Store, &update.Spec, step.Files)
	u.mu.Lock()
	u.refresh(update, found)
	u.note(paths)
	running := u.running()
	u.mu.Unlock()
	if len(running) == 0 {
		step.Log.Infof("No container is running yet. Each gets the change when it starts.")
	}
	failures := make([]error, len(running))
	var group errgroup.Group
	for i, c := range running {
		group.Go(func() error {
			failures[i] = panics.Catch(func() error { return u.flush(ctx, update, c, step.Log, len(running) > 1) })
			return nil
		})
	}
	_ = group.Wait()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.report(update)
	var failedRun error
	for i, err := range failures {
		if _, unusable := errors.AsType[*agent.UnusableError](err); unusable {
			return &controller.NeedsRebuild{Reason: fmt.Sprintf("%s cannot be updated: %v", running[i].label, err)}
		} else if _, ran := errors.AsType[*agent.RunError](err); ran {
			failedRun = err
		} else if err != nil && ctx.Err() == nil {
			step.Warn("Cannot reach %s: %v. It gets the change when it answers.", running[i].label, err)
		}
	}
	return errors.Join(ctx.Err(), failedRun)
}
