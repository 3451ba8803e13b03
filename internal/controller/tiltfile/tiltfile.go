// Package tiltfile makes each Tiltfile a Resource, and is the step of its updates:
// it evaluates the file and commits what that declares as the Tiltfile's children.
package tiltfile

import (
	"context"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/tiltfile/inputs"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller is the controller of Tiltfiles.
type Controller struct {
	env   *controller.Env
	repos *extrepo.Cache
	loop  *controller.Loop

	mu       sync.Mutex
	memories map[string]*memory
}

// memory is what is kept of a Tiltfile between its evaluations. Only its step uses it.
type memory struct {
	uid types.UID
	// files, generation and failure describe the last evaluation. files is nil if that was cut short.
	files      *inputs.Set
	generation int64
	failure    error
	// committed is true after a good evaluation, which was given args.
	committed bool
	args      []string
}

// New returns the controller.
func New(env *controller.Env, repos *extrepo.Cache) *Controller {
	c := &Controller{env: env, repos: repos, memories: map[string]*memory{}}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run returns when ctx ends.
func (c *Controller) Run(ctx context.Context) { c.loop.Run(ctx) }

func (c *Controller) reconcile(_ context.Context, pass *controller.Pass, tf *tiltv1.Tiltfile) error {
	if tf == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.memories, pass.Name)
		return nil
	}
	// The batch reads the Tiltfile again, so that an older spec cannot undo what a commit has written.
	err := c.env.Store.Batch(func(tx *store.Tx) error {
		if tf = store.Get[tiltv1.Tiltfile](tx, pass.Name); tf == nil {
			return nil
		}
		return tx.PutChild(tf, ownResource(tf))
	})
	if _, taken := errors.AsType[*store.TakenError](err); taken {
		c.setStatus(tf, tiltv1.TiltfileStatus{Terminated: &tiltv1.TiltfileStateTerminated{Error: err.Error()}})
	}
	return err
}

// ownResource is the row that shows the Tiltfile itself.
func ownResource(tf *tiltv1.Tiltfile) *joustv1.Resource {
	r := &joustv1.Resource{
		ObjectMeta: metav1.ObjectMeta{Name: tf.Name, Labels: tf.Spec.Labels, Annotations: map[string]string{tiltv1.AnnotationResource: tf.Name}},
		Spec: joustv1.ResourceSpec{
			Type: joustv1.ResourceTiltfile, Deploy: &joustv1.ObjectRef{Kind: "Tiltfile", Name: tf.Name},
			FileWatches: []string{tiltv1.ConfigsFileWatchName(tf.Name)},
		},
	}
	if on := tf.Spec.RestartOn; on != nil {
		for _, name := range on.FileWatches {
			if name != r.Spec.FileWatches[0] {
				r.Spec.FileWatches = append(r.Spec.FileWatches, name)
			}
		}
	}
	return r
}

func (c *Controller) memoryOf(tf *tiltv1.Tiltfile) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.memories[tf.Name]; m == nil || m.uid != tf.UID {
		c.memories[tf.Name] = &memory{uid: tf.UID}
	}
	return c.memories[tf.Name]
}

func (c *Controller) setStatus(tf *tiltv1.Tiltfile, status tiltv1.TiltfileStatus) {
	store.SetStatus(c.env.Store, tf, func(o *tiltv1.Tiltfile) { o.Status = status })
}
