// Package control is the view.Backend of a daemon in this process: what the
// terminal UI and the web server read, and what they do in a user's name.
package control

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Updater schedules the updates of resources. Each call returns once their statuses show it.
type Updater interface {
	Trigger(ctx context.Context, resource string) error
	Cancel(ctx context.Context, resource string) error
	SetTriggerMode(ctx context.Context, mode int32, resources ...string) error
	Sync(ctx context.Context) error
}

// Backend implements view.Backend.
type Backend struct {
	Updater
	env     *controller.Env
	builder *view.Builder
	stop    func()
}

var _ view.Backend = (*Backend)(nil)

// New returns the Backend of the daemon that project describes and stop ends.
func New(env *controller.Env, project view.Project, updater Updater, stop func()) *Backend {
	return &Backend{Updater: updater, env: env, builder: view.NewBuilder(env.Store, project), stop: stop}
}

// State implements view.Backend.
func (b *Backend) State(context.Context) (*view.State, error) { return b.builder.State(), nil }

// Watch implements view.Backend.
func (b *Backend) Watch(ctx context.Context, show func(*view.State)) error {
	return b.builder.Watch(ctx, show)
}

// Logs implements view.Backend.
func (b *Backend) Logs(context.Context) *logs.Store { return b.env.Logs }

// ReadLogs implements view.Backend.
func (b *Backend) ReadLogs(ctx context.Context, q view.LogQuery, take func([]logs.Line) error) error {
	return q.Read(ctx, b.env.Logs, take)
}

// Stop implements view.Backend.
func (b *Backend) Stop(context.Context) error {
	b.stop()
	return nil
}

// SetEnabled implements view.Backend. It changes all of the resources or none.
func (b *Backend) SetEnabled(_ context.Context, enabled bool, resources ...string) error {
	value := strconv.FormatBool(!enabled)
	return b.env.Store.Batch(func(tx *store.Tx) error {
		for _, name := range resources {
			resource, err := findResource(tx, name)
			if err != nil {
				return err
			}
			key := tiltv1.DisableConfigMapName(name)
			switch {
			case store.Get[tiltv1.ConfigMap](tx, key) != nil:
				err = store.Update(tx, key, func(c *tiltv1.ConfigMap) {
					if c.Data == nil {
						c.Data = map[string]string{}
					}
					c.Data[tiltv1.DisableKey] = value
				})
			case enabled:
			case resource.Spec.Type == joustv1.ResourceTiltfile:
				err = fmt.Errorf("%s is a Tiltfile, which cannot be disabled", name)
			default:
				err = tx.PutChild(resource, &tiltv1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: key}, Data: map[string]string{tiltv1.DisableKey: value},
				})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SetArgs implements view.Backend.
func (b *Backend) SetArgs(_ context.Context, args []string) error {
	return store.Update(b.env.Store, tiltv1.MainTiltfileName, func(t *tiltv1.Tiltfile) { t.Spec.Args = slices.Clone(args) })
}

func findResource(r store.Reader, name string) (*joustv1.Resource, error) {
	if resource := store.Get[joustv1.Resource](r, name); resource != nil {
		return resource, nil
	}
	return nil, &usererr.Error{What: fmt.Sprintf("no such resource %q", name), Next: "`joust status` lists the resources."}
}
