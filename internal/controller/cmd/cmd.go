// Package cmd runs the process of each Cmd on this machine.
package cmd

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller is the controller and the Stepper of Cmds.
type Controller struct {
	env   *controller.Env
	loop  *controller.Loop
	tasks controller.Tasks
	// handled is used only by the loop's one worker.
	handled map[string]*handled
	// slots holds a chan of capacity 1 for each resource with a server.
	slots sync.Map
	// replicas is the context of the Cmds that stand for containers. It ends a little after the daemon's.
	replicas context.Context
}

// preStopPatience bounds the preStop hooks of containers when the daemon is ending.
const preStopPatience = 3 * time.Second

// handled is what has already been acted on for one Cmd.
type handled struct {
	uid     types.UID
	spec    tiltv1.CmdSpec
	event   time.Time
	off     bool
	actions int
}

// New returns the controller.
func New(env *controller.Env) *Controller {
	c := &Controller{env: env, handled: map[string]*handled{}}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run returns when ctx has ended and every process has exited.
func (c *Controller) Run(ctx context.Context) {
	var stopReplicas context.CancelFunc
	c.replicas, stopReplicas = context.WithCancel(context.WithoutCancel(ctx))
	c.loop.Run(ctx)
	c.awaitPreStop()
	stopReplicas()
	c.tasks.Wait()
}

// awaitPreStop returns when every running container has been told to stop, which follows its preStop hook.
func (c *Controller) awaitPreStop() {
	ctx, cancel := context.WithTimeout(c.replicas, preStopPatience)
	defer cancel()
	_ = c.env.Store.Await(ctx, func() bool {
		return !slices.ContainsFunc(store.List[tiltv1.Cmd](c.env.Store), func(obj *tiltv1.Cmd) bool {
			return isContainer(obj) && obj.Status.Running != nil && obj.Annotations[tiltv1.AnnotationStop] != "true"
		})
	}, apis.KindFor[tiltv1.Cmd]())
}

func isContainer(obj *tiltv1.Cmd) bool { return obj.Annotations[tiltv1.AnnotationPod] != "" }

// RunStep runs a managed Cmd once.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	obj := store.Get[tiltv1.Cmd](c.env.Store, step.Name)
	if obj == nil {
		return controller.Outcome{}, fmt.Errorf("there is no Cmd named %q", step.Name)
	}
	r := run{env: c.env, obj: obj, log: step.Log}
	err := r.once(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return controller.Outcome{}, err
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, obj *tiltv1.Cmd) error {
	if obj == nil {
		c.release(pass.Name)
		return nil
	}
	disable := controller.DisableStatus(pass, obj.Spec.DisableSource, obj.Status.DisableStatus)
	if disable != obj.Status.DisableStatus {
		defer store.SetStatus(c.env.Store, obj, func(o *tiltv1.Cmd) { o.Status.DisableStatus = disable })
	}
	if controller.Managed(obj) {
		c.release(obj.Name)
		return nil
	}

	event := lastEvent(pass, &obj.Spec)
	off := disable.Disabled || obj.Annotations[tiltv1.AnnotationStop] == "true"
	last := c.handled[obj.Name]
	if last == nil {
		last = &handled{}
		c.handled[obj.Name] = last
	}
	if last.uid != obj.UID {
		last.event = time.Time{}
	}
	changed := last.uid != obj.UID || last.off != off || !apis.Equal(last.spec, processSpec(obj))
	triggered := event.Time.After(last.event)
	if !changed && !triggered {
		return nil
	}
	last.uid, last.spec, last.off = obj.UID, processSpec(obj), off
	if last.actions++; triggered {
		last.event = event.Time
	}

	r := &run{env: c.env, obj: obj, log: spanOf(c.env, obj), inputs: inputEnv(event.Button)}
	action := func(ctx context.Context) { c.serve(ctx, r) }
	switch {
	case off:
		action = func(context.Context) { r.reportOff(disable.Disabled) }
	case !triggered && obj.Spec.StartOn != nil && len(obj.Spec.StartOn.UIButtons) > 0:
		action = func(context.Context) { r.reportWaiting("waiting for a click on a startOn button") }
	}
	if isContainer(obj) {
		ctx = c.replicas
	}
	c.tasks.Ensure(ctx, obj.Name, last.actions, r.log, action)
	return nil
}

func (c *Controller) release(name string) {
	c.tasks.Stop(name)
	delete(c.handled, name)
}

// processSpec is the part of the spec whose change replaces the process.
func processSpec(obj *tiltv1.Cmd) tiltv1.CmdSpec {
	spec := obj.Spec
	spec.DisableSource = nil
	return spec
}

// lastEvent is the latest click or file change that starts the Cmd.
func lastEvent(r store.Reader, spec *tiltv1.CmdSpec) controller.Restart {
	event := controller.LastRestart(r, spec.RestartOn)
	if spec.StartOn != nil {
		click := controller.LastClick(r, spec.StartOn.UIButtons)
		if click.Time.After(event.Time) && !click.Time.Before(spec.StartOn.StartAfter.Time) {
			return click
		}
	}
	return event
}

// serve runs a Cmd under its restart policy. The successive servers of one
// resource take turns, so the old one has freed its port before the new one starts.
func (c *Controller) serve(ctx context.Context, r *run) {
	if owner := r.obj.Annotations[tiltv1.AnnotationOwnerName]; owner != "" {
		stored, _ := c.slots.LoadOrStore(owner, make(chan struct{}, 1))
		slot := stored.(chan struct{})
		select {
		case slot <- struct{}{}:
			defer func() { <-slot }()
		case <-ctx.Done():
			return
		}
	}
	r.repeat(ctx)
}
