package inference

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// Stepper returns the Stepper of Playgrounds or of Services.
func (c *Controller) Stepper(kind *apis.Kind) controller.Stepper { return stepper{c, kind} }

type stepper struct {
	*Controller
	kind *apis.Kind
}

// RunStep lets the object run, and returns when its models are fetched and its rollout has begun.
// A block is no error here: it shows in the resource's health, where it can clear by itself.
func (s stepper) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	obj, ok := s.env.Store.Object(s.kind, step.Name).(llmazv1.Server)
	if !ok {
		return controller.Outcome{}, fmt.Errorf("there is no %s named %q", s.kind.Name, step.Name)
	}
	s.begin(obj, step.Force)
	var told string
	err := s.env.Store.Await(ctx, func() bool {
		model := s.settle(obj)
		if model == nil {
			return true
		}
		d := model.Status.Download
		note := meta.FindStatusCondition(model.Status.Conditions, llmazv1.ConditionPending).Message
		if source, _ := inference.Source(model); note == "" && d.BytesDone > 0 {
			note = "downloading " + source.String()
		}
		if note != "" && note != told {
			told = note
			step.Log.Infof("Model %s: %s", model.Name, note)
		}
		if d.BytesTotal > 0 {
			step.Progress(int(100*d.BytesDone/d.BytesTotal), 100, fmt.Sprintf("%s: %s of %s, %s/s",
				model.Name, inference.Size(d.BytesDone), inference.Size(d.BytesTotal), inference.Size(d.BytesPerSecond)))
		} else if d.BytesDone > 0 {
			step.Progress(0, 0, fmt.Sprintf("%s: %s", model.Name, inference.Size(d.BytesDone)))
		}
		return false
	}, apis.KindFor[llmazv1.OpenModel]())
	if err != nil {
		s.cancel(obj)
	}
	return controller.Outcome{}, err
}

// begin starts obj. Downloads that failed are tried again, and a trigger also looks for new revisions.
func (c *Controller) begin(obj llmazv1.Server, triggered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ref := store.RefOf(obj)
	next := start{obj.GetUID(), c.started[ref].restarts}
	if triggered {
		next.restarts++
	}
	c.started[ref] = next
	for _, claimed := range obj.Claims().Models {
		if f := c.fetches[claimed.Name]; f != nil && (triggered || f.state().err != nil) {
			c.startFetch(claimed.Name, f.source, triggered)
		}
	}
}

// cancel gives up the downloads of a step that was stopped, unless replicas are running.
func (c *Controller) cancel(obj llmazv1.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := apis.Key(obj)
	if service := store.Get[llmazv1.Service](c.env.Store, key); service != nil && service.Status.Workload == "" {
		delete(c.started, store.RefOf(obj))
		c.services.Wake(key)
	}
}

// settle runs obj's chain from top to bottom and back. It returns a model that is still being downloaded, or nil.
func (c *Controller) settle(obj llmazv1.Server) *llmazv1.OpenModel {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects, key := c.env.Store, apis.Key(obj)
	for _, claimed := range obj.Claims().Models {
		c.reconcileModel(objects, claimed.Name)
	}
	c.reconcilePlayground(objects, key)
	c.reconcileService(objects, key)
	c.reconcilePlayground(objects, key)
	c.services.Wake(key) // so that its loop knows what it now depends on
	for _, claimed := range obj.Claims().Models {
		model := store.Get[llmazv1.OpenModel](objects, claimed.Name)
		if model != nil && model.Status.Download != nil && slices.Contains(c.claims[key], model.Name) {
			return model
		}
	}
	return nil
}
