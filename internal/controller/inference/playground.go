package inference

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func (c *Controller) reconcilePlayground(r store.Reader, key string) (poll bool) {
	obj := store.Get[llmazv1.Playground](r, key)
	url, portErr := c.syncPort(r)
	if obj == nil {
		delete(c.started, store.Ref{Kind: apis.KindFor[llmazv1.Playground](), Key: key})
		return false
	}
	row := c.rowOf(r, obj)
	warnings, err := c.putService(r, obj, row)
	var status llmazv1.ServingStatus
	state := outlook{block: err, reason: llmazv1.ReasonPending, message: "its Service has not been looked at"}
	if service := store.Get[llmazv1.Service](r, key); service != nil && metav1.IsControlledBy(service, obj) {
		status = service.Status
		state.available = meta.IsStatusConditionTrue(status.Conditions, llmazv1.ConditionAvailable)
		switch reason, message := status.Progress(); {
		case status.ObservedGeneration != service.Generation:
		case reason == llmazv1.ReasonBlocked && err == nil:
			state.block = blocked(message)
		default:
			state.reason, state.message, state.complete = "", message, reason == llmazv1.ReasonComplete
		}
	}
	status.Gateway, status.Warnings = url, slices.Concat(warnings, status.Warnings)
	c.logWarnings(obj, row, warnings)
	c.conclude(obj, &status, state)
	store.SetStatus(c.env.Store, obj, func(o *llmazv1.Playground) { o.Status = status })
	return portErr != nil
}

func (c *Controller) putService(r store.Reader, obj *llmazv1.Playground, row string) ([]joustv1.Warning, error) {
	models, err := findModels(r, obj.Claims())
	if err != nil {
		return nil, err
	}
	name := obj.Spec.BackendRuntimeConfig.BackendName
	runtime, err := inference.FindRuntime(name, store.List[llmazv1.BackendRuntime](r))
	if err != nil {
		return nil, err
	}
	if err := inference.CheckTemplates(&runtime.BackendRuntimeSpec); err != nil {
		return nil, fmt.Errorf("runtime %s: %w", name, err)
	}
	service, warnings, err := inference.RenderService(obj, models, runtime)
	if err != nil {
		return nil, err
	}
	if row != "" {
		service.Annotations = labels.Merge(service.Annotations, labels.Set{tiltv1.AnnotationResource: row})
	}
	return warnings, c.env.Store.PutChild(obj, service)
}

// blocked is the cause that a status gives.
type blocked string

func (b blocked) Error() string { return string(b) }

// outlook is what the conditions of a Playground or Service are to say.
type outlook struct {
	block               error
	available, complete bool
	// reason, if set, replaces KINDInProgress.
	reason, message string
}

func (c *Controller) conclude(obj llmazv1.Server, status *llmazv1.ServingStatus, state outlook) {
	kind := apis.KindOf(obj).Name
	status.ObservedGeneration, status.Conditions = obj.GetGeneration(), slices.Clone(obj.Serving().Conditions)
	set := func(condition string, holds bool, reason, message string) {
		setCondition(&status.Conditions, obj, condition, holds, reason, c.env.Logs.Scrub(message))
	}
	switch {
	case state.block != nil:
		set(llmazv1.ConditionProgressing, false, llmazv1.ReasonBlocked, state.block.Error())
	case state.complete:
		set(llmazv1.ConditionProgressing, false, llmazv1.ReasonComplete, "")
	case state.reason != "":
		set(llmazv1.ConditionProgressing, true, state.reason, state.message)
	default:
		set(llmazv1.ConditionProgressing, true, kind+"InProgress", state.message)
	}
	if state.available {
		set(llmazv1.ConditionAvailable, true, kind+"Ready", "")
	} else if meta.FindStatusCondition(status.Conditions, llmazv1.ConditionAvailable) != nil {
		set(llmazv1.ConditionAvailable, false, kind+"NotReady", state.message)
	}
}

// logWarnings logs each warning once for as long as it holds.
func (c *Controller) logWarnings(obj llmazv1.Server, row string, warnings []joustv1.Warning) {
	for _, warning := range warnings {
		if !slices.Contains(obj.Serving().Warnings, warning) {
			c.env.Logs.Span(logs.SpanInfo{ID: controller.SpanID(obj), Resource: row}).Warnf("%s", warning)
		}
	}
}
