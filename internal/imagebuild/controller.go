package imagebuild

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Status is the part of its status that each kind of image has. One of the three states is set.
type Status struct {
	Ref       string
	Waiting   *tiltv1.StateWaiting
	Building  *tiltv1.ImageStateBuilding
	Completed *tiltv1.ImageStateCompleted
}

// Kind is what differs between the kinds of image.
type Kind[T any] interface {
	Subject(obj *T) Subject
	Plan(ctx context.Context, obj *T, job *Job) (Recipe, error)
	SetStatus(obj *T, status Status)
}

// Controller is the controller and Stepper of one kind of image.
type Controller[T any] struct {
	builder *Builder
	kind    Kind[T]
	tasks   controller.Tasks
}

// NewController returns the controller of T.
func NewController[T any](builder *Builder, kind Kind[T]) *Controller[T] {
	return &Controller[T]{builder: builder, kind: kind}
}

// RunStep implements controller.Stepper.
func (c *Controller[T]) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	obj := store.Get[T](c.builder.env.Store, step.Name)
	if obj == nil {
		return controller.Outcome{}, fmt.Errorf("%s %s does not exist", apis.KindFor[T]().Name, step.Name)
	}
	started := metav1.NowMicro()
	c.kind.SetStatus(obj, Status{Building: &tiltv1.ImageStateBuilding{StartedAt: started}})
	result, err := c.builder.Build(ctx, step, c.kind.Subject(obj), func(ctx context.Context, job *Job) (Recipe, error) {
		return c.kind.Plan(ctx, obj, job)
	})
	completed := &tiltv1.ImageStateCompleted{StartedAt: started, FinishedAt: metav1.NowMicro()}
	if err != nil {
		completed.Error = err.Error()
	}
	c.kind.SetStatus(obj, Status{Ref: result.Ref, Completed: completed})
	return result.Outcome, err
}

// Run builds each image that was made by hand, and again when its spec or a base image changes.
func (c *Controller[T]) Run(ctx context.Context) {
	controller.NewLoop(c.builder.env, 1, c.reconcile).Run(ctx)
	c.tasks.Wait()
}

func (c *Controller[T]) reconcile(ctx context.Context, pass *controller.Pass, obj *T) error {
	if obj == nil || controller.Managed(c.kind.Subject(obj).Object) {
		c.tasks.Stop(pass.Name)
		return nil
	}
	subject := c.kind.Subject(obj)
	bases, err := builtBases(pass, subject.ImageMaps)
	if cluster := kubernetesCluster(pass, subject); cluster != nil && !connected(cluster) {
		err = errors.New("the cluster has not answered")
	}
	if err != nil {
		c.tasks.Stop(pass.Name)
		c.kind.SetStatus(obj, Status{Waiting: &tiltv1.StateWaiting{Reason: err.Error()}})
		return nil
	}
	// An ImageMap that is made after its image needs the build too.
	hasMap := store.Get[tiltv1.ImageMap](pass, tiltv1.ImageMapName(subject.Ref)) != nil
	fingerprint := Digest(subject.Object.GetUID(), subject.Object.GetGeneration(), BaseRefs(bases), hasMap)
	log := c.builder.env.SpanFor(subject.Object)
	c.tasks.Ensure(ctx, pass.Name, fingerprint, log, func(ctx context.Context) {
		controller.RunAlone(ctx, c, controller.NewStep(pass.Name, log))
	})
	return nil
}

// BaseRefs lists the names under which the engine has these images.
func BaseRefs(bases []*tiltv1.ImageMap) []string {
	var refs []string
	for _, base := range bases {
		refs = append(refs, base.Status.ImageFromLocal)
	}
	return refs
}
