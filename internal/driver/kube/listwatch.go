package kube

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/pace"
)

// ListWatch follows every object of a kind.
type ListWatch[T any] struct {
	stop context.CancelFunc

	mu     sync.Mutex
	items  map[types.UID]*T
	synced bool
	err    error
}

// WatchAll follows a kind in all namespaces. Each change leaves a token in changed, which needs a capacity of one.
func WatchAll[T any, P object[T]](c *Client, apiVersion, kind string, changed chan struct{}) *ListWatch[T] {
	ctx, stop := context.WithCancel(context.Background())
	w := &ListWatch[T]{stop: stop, items: map[types.UID]*T{}}
	edit := func(change func()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		change()
		pace.Signal(changed)
	}
	m := &mirror[T, P]{
		client: c,
		locate: func(ctx context.Context) (collection, error) {
			in, err := c.locate(ctx, apiVersion, kind, "")
			in.namespace = ""
			return in, err
		},
		changed: func(old, now *T) {
			edit(func() {
				if now == nil {
					delete(w.items, P(old).GetUID())
				} else {
					w.items[P(now).GetUID()] = now
				}
			})
		},
		settled: func(err error) { edit(func() { w.synced, w.err = err == nil, err }) },
	}
	go m.run(ctx)
	return w
}

// Get returns the objects, in no order. None may be modified. They are complete and current only if
// synced is true; otherwise err, once there is one, says why not.
func (w *ListWatch[T]) Get() (items []*T, synced bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.items)), w.synced, w.err
}

// Close ends the watch.
func (w *ListWatch[T]) Close() { w.stop() }
