package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const historyLength = 10

// Why a run is cancelled.
var (
	errSuperseded = errors.New("a newer change has made this build stale")
	errCancelled  = errors.New("the update was cancelled")
	errReset      = errors.New("the resource was disabled or removed")
)

// run is an update, or an early build of images, as the controller's goroutine knows it.
type run struct {
	epoch  int
	early  bool
	cancel context.CancelCauseFunc
	// record and building follow the reports of the run's own goroutine.
	record   joustv1.Update
	building bool
	stale    bool
}

func (c *Controller) start(t *tracked) {
	taken := t.pending
	if !t.started {
		taken = change{}
		taken.add(joustv1.ReasonFirst)
		taken.merge(t.pending)
	}
	u := c.newUpdate(t, taken)
	u.change.takeFiles(t.unapplied)
	// A trigger that only releases saves is no order to start over.
	u.force = t.started && !taken.has(joustv1.ReasonFirst) &&
		(taken.has(joustv1.ReasonTrigger) && !taken.has(joustv1.ReasonFiles) || taken.has(joustv1.ReasonDependency))
	u.inSync = t.inSync
	t.pending, t.unapplied, t.triggered, t.started = change{}, change{}, time.Time{}, true
	t.forgetOutage()
	c.launch(t, u, false, u.perform)
}

func (c *Controller) prebuild(t *tracked) {
	t.prebuilt = true
	u := c.newUpdate(t, change{})
	c.launch(t, u, true, u.performEarly)
}

func (c *Controller) newUpdate(t *tracked, taken change) *update {
	t.updates++
	spanID := fmt.Sprintf("build:%s:%d", t.name, t.updates)
	return &update{
		Controller: c, resource: t.name, recipe: t.recipe, change: taken,
		first:      t.lastDeploy.IsZero() && !c.env.Fresh,
		builtAhead: t.builtAhead,
		log:        c.env.Logs.Span(logs.SpanInfo{ID: spanID, Resource: t.name, Source: logs.Build}),
		record:     joustv1.Update{SpanID: spanID, Change: taken.summary(), Method: joustv1.MethodFull, StartedAt: metav1.NowMicro()},
	}
}

func (c *Controller) launch(t *tracked, u *update, early bool, perform func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	r := &run{epoch: t.epoch, early: early, cancel: cancel, record: apis.Clone(u.record), building: early}
	t.run = r
	c.touched[t] = struct{}{}
	u.report = func(record joustv1.Update, building bool) {
		c.later(func() {
			r.record, r.building = record, building
			c.touched[t] = struct{}{}
		})
	}
	c.updates.Go(func() {
		defer cancel(nil)
		err := panics.Catch(func() error { return perform(ctx) })
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if !early && c.ctx.Err() == nil {
			err = cmp.Or(panics.Catch(func() error { u.conclude(err); return nil }), err)
		}
		c.later(func() { c.finish(t, u, err) })
	})
}

func (c *Controller) finish(t *tracked, u *update, err error) {
	r := t.run
	t.run = nil
	defer c.observe(t.name)
	if errors.Is(err, errSuperseded) {
		t.superseded++
	}
	if r.epoch != t.epoch {
		return
	}
	if r.early {
		t.builtAhead = t.builtAhead || u.worked()
		return
	}
	t.history = append([]joustv1.Update{u.record}, t.history[:min(len(t.history), historyLength-1)]...)
	if u.record.Method != joustv1.MethodSync {
		t.inSync = err == nil
	}
	if errors.Is(err, errSuperseded) {
		t.pending.merge(u.change)
		return
	}
	t.superseded = 0
	if outage, ok := errors.AsType[*controller.Outage](err); ok && c.env.Watches() {
		c.retryAfter(outage, t, u.change)
	}
	if err != nil {
		t.unapplied = u.change
		return
	}
	t.lastDeploy = u.record.FinishedAt.Time
	if t.obj.Spec.Serve != nil {
		c.replaceServer(t, u.recipe.spec.Serve)
	}
	for other := range c.followers {
		if other.started && slices.Contains(other.obj.Spec.DependsOn, t.name) {
			other.pending.add(joustv1.ReasonDependency, t.name)
			c.touched[other] = struct{}{}
		}
	}
}

// retryAfter repeats a failed update once the outage is over, unless another has come in between.
func (c *Controller) retryAfter(outage *controller.Outage, t *tracked, failed change) {
	ctx, cancel := context.WithCancel(c.ctx)
	t.dropRetry = cancel
	c.updates.Go(func() {
		defer panics.Report(controller.LogTo(c.env.Log()))
		if outage.Await(ctx) != nil {
			return
		}
		c.later(func() {
			if ctx.Err() == nil {
				t.pending.merge(failed)
				t.retry = true
				c.touched[t] = struct{}{}
			}
		})
	})
}

func (t *tracked) forgetOutage() {
	if t.dropRetry != nil {
		t.dropRetry()
	}
	t.retry, t.dropRetry = false, nil
}

// reset takes a resource back to before its first update.
func (c *Controller) reset(t *tracked) {
	if t.run != nil {
		t.run.cancel(errReset)
	}
	c.stopServer(t)
	t.forgetOutage()
	t.progress = progress{epoch: t.epoch + 1}
}

// replaceServer swaps the serve Cmd. The Cmd controller lets the old one exit before it starts the new.
func (c *Controller) replaceServer(t *tracked, spec *tiltv1.CmdSpec) {
	if spec == nil {
		return
	}
	t.servers++
	name := tiltv1.ServeCmdName(t.name, t.servers)
	cmd := &tiltv1.Cmd{Spec: *spec, ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
		tiltv1.AnnotationResource:  t.name,
		tiltv1.AnnotationSpanID:    "serve:" + name,
		tiltv1.AnnotationOwnerKind: tiltv1.OwnerKindCmdServer,
		tiltv1.AnnotationOwnerName: t.name,
	}}}
	if err := c.env.Store.SetChildrenOf(t.obj, []*apis.Kind{apis.KindFor[tiltv1.Cmd]()}, cmd); err != nil {
		t.history[0].Error = "cannot start the server: " + err.Error()
		return
	}
	t.serveCmd = name
}

func (c *Controller) stopServer(t *tracked) {
	if t.serveCmd == "" {
		return
	}
	if cmd := store.Get[tiltv1.Cmd](c.env.Store, t.serveCmd); cmd != nil {
		c.env.Store.Delete(cmd)
	}
	t.serveCmd = ""
}
