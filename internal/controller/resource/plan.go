package resource

import (
	"cmp"
	"slices"

	"github.com/joust-dev/joust/internal/schedule"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// schedule makes a plan and carries it out. A plan reads every resource, so most passes,
// which only note the progress of a step, make none.
func (c *Controller) schedule() {
	c.refreshSnapshot()
	slots := 0
	if settings := store.Get[joustv1.Settings](c.env.Store, joustv1.SettingsName); settings != nil {
		slots = int(settings.Spec.MaxParallelUpdates)
	}
	if c.planned && slots == c.slots {
		return
	}
	plan := c.snapshot.Decide(slots)
	c.planned, c.slots = true, slots
	for _, name := range plan.Cancel {
		c.resources[name].run.cancel(errSuperseded)
	}
	for _, name := range plan.Start {
		c.start(c.resources[name])
	}
	for _, name := range plan.Prebuild {
		c.prebuild(c.resources[name])
	}
	c.refreshSnapshot()
	for i := range c.snapshot.Resources {
		var why *joustv1.Waiting
		if len(plan.Wait) > 0 {
			why = plan.Wait[i]
		}
		if known := &c.snapshot.Resources[i]; why != known.Waiting && !apis.Equal(why, known.Waiting) {
			t := c.ordered[i]
			known.Waiting, t.waiting = why, why
			c.touched[t] = struct{}{}
		}
	}
}

// refreshSnapshot takes in the resources that this pass has touched.
func (c *Controller) refreshSnapshot() {
	if c.ordered != nil {
		for t := range c.touched {
			if t.obj == nil {
				continue
			}
			if latest, known := t.forScheduling(), &c.snapshot.Resources[t.place]; latest != *known {
				*known, c.planned = latest, false
			}
		}
		return
	}
	for _, t := range c.resources {
		if t.obj != nil {
			c.ordered = append(c.ordered, t)
		}
	}
	slices.SortFunc(c.ordered, func(a, b *tracked) int { return cmp.Compare(a.obj.Spec.Order, b.obj.Spec.Order) })
	c.snapshot, c.planned = schedule.Snapshot{Resources: make([]schedule.Resource, len(c.ordered))}, false
	for i, t := range c.ordered {
		t.place, c.snapshot.Resources[i] = i, t.forScheduling()
	}
}
