// Package resource runs the updates of Resources and writes their status.
//
// One goroutine owns all of the controller's state. Each of its passes takes in what has
// changed (observe.go), asks package schedule what to do (plan.go), starts and ends updates
// (lifecycle.go), and writes every changed status in one batch (status.go). The steps of an
// update run on a goroutine of their own (update.go), which reports back through the inbox.
package resource

import (
	"context"
	"sync"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/schedule"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Controller is the scheduler's driver.
type Controller struct {
	env      *controller.Env
	steppers map[string]controller.Stepper
	reads    *controller.Reads
	inbox    inbox
	updates  sync.WaitGroup

	// The rest belongs to the goroutine of Run.
	ctx       context.Context
	resources map[string]*tracked
	followers map[*tracked]struct{} // those that run again when a dependency has
	touched   map[*tracked]struct{} // those whose status may have changed in this pass
	// ordered lists the resources by their Order, and snapshot is what scheduling knows of each.
	// ordered is nil when a resource has come, gone or moved.
	ordered  []*tracked
	snapshot schedule.Snapshot
	// planned means that the last plan was made from this very snapshot, with that many slots.
	planned bool
	slots   int
}

// inbox is how other goroutines reach Run's.
type inbox struct {
	mu   sync.Mutex
	mail mail
	wake chan struct{}
}

type mail struct {
	dirty map[string]struct{}
	// edges are events that must not be merged with later ones: saves and switches.
	edges []edge
	calls []func()
	// replies are closed when the pass is over.
	replies []chan struct{}
}

type edge struct {
	resource string
	event    store.Event
}

func (in *inbox) post(add func(*mail)) {
	in.mu.Lock()
	add(&in.mail)
	empty := len(in.mail.dirty)+len(in.mail.calls)+len(in.mail.replies) == 0
	in.mu.Unlock()
	if !empty {
		pace.Signal(in.wake)
	}
}

func (in *inbox) take() mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.mail
	in.mail = mail{dirty: map[string]struct{}{}}
	return taken
}

// New returns the controller. steppers has the Stepper of each kind, by its name.
func New(env *controller.Env, steppers map[string]controller.Stepper) *Controller {
	return &Controller{
		env: env, steppers: steppers, reads: controller.NewReads(env.Store),
		inbox:     inbox{mail: mail{dirty: map[string]struct{}{}}, wake: make(chan struct{}, 1)},
		resources: map[string]*tracked{}, touched: map[*tracked]struct{}{}, followers: map[*tracked]struct{}{},
	}
}

// Run returns when ctx has ended and every update with it.
func (c *Controller) Run(ctx context.Context) {
	c.ctx = ctx
	defer c.updates.Wait()
	defer c.env.Store.Subscribe(c.notice)()
	existing := store.List[joustv1.Resource](c.env.Store)
	c.inbox.post(func(m *mail) {
		for _, resource := range existing {
			m.dirty[resource.Name] = struct{}{}
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.inbox.wake:
		}
		m := c.inbox.take()
		if err := panics.Catch(func() error { c.pass(m); return nil }); err != nil {
			c.env.Log().Errorf("Scheduling: %v", err)
		}
		for _, reply := range m.replies {
			close(reply)
		}
	}
}

func (c *Controller) notice(events []store.Event) {
	resources, settings := apis.KindFor[joustv1.Resource](), apis.KindFor[joustv1.Settings]()
	c.inbox.post(func(m *mail) {
		for _, e := range events {
			switch {
			case e.Kind == settings:
				m.calls = append(m.calls, func() {})
			case e.Kind == resources && (e.Old == nil || e.New == nil || e.Old.GetGeneration() != e.New.GetGeneration()):
				m.dirty[e.Key] = struct{}{}
			}
			c.reads.Affected(e, func(name string) {
				m.dirty[name] = struct{}{}
				if isEdge(e) {
					m.edges = append(m.edges, edge{name, e})
				}
			})
		}
	})
}

func (c *Controller) pass(m mail) {
	for _, e := range m.edges {
		if t := c.resources[e.resource]; t != nil && t.obj != nil {
			c.observeEdge(t, e.event)
		}
	}
	for name := range m.dirty {
		c.observe(name)
	}
	for _, call := range m.calls {
		call()
	}
	c.schedule()
	c.writeStatuses()
}

// later runs f on Run's goroutine.
func (c *Controller) later(f func()) { c.inbox.post(func(m *mail) { m.calls = append(m.calls, f) }) }

// do runs f on Run's goroutine, and returns once the statuses show what it did.
func (c *Controller) do(ctx context.Context, f func() error) error {
	var err error
	reply := make(chan struct{})
	c.inbox.post(func(m *mail) {
		m.calls = append(m.calls, func() { err = f() })
		m.replies = append(m.replies, reply)
	})
	select {
	case <-reply:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
