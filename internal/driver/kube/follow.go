package kube

import (
	"context"
	"encoding/json"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/pace"
)

// rawObject leaves decoding to the few who ask for the object.
type rawObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec,omitempty"`
	Status            json.RawMessage `json:"status,omitempty"`
}

// follower is the shared watch of one collection.
type follower struct {
	mu      sync.Mutex
	items   map[string]*rawObject
	watches map[*chan struct{}]string // to the name that each follows
}

func (c *Client) startFollower(ctx context.Context, kind Ref) *follower {
	f := &follower{items: map[string]*rawObject{}, watches: map[*chan struct{}]string{}}
	locate := func(ctx context.Context) (collection, error) { return c.locateRef(ctx, kind) }
	m := &mirror[rawObject, *rawObject]{client: c, locate: locate, changed: f.changed, settled: func(error) {}}
	go m.run(ctx)
	return f
}

func (f *follower) changed(old, now *rawObject) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var name string
	if now != nil {
		name, now.Annotations = now.Name, nil // they may hold a whole copy of the object
		f.items[name] = now
	} else {
		name = old.Name
		delete(f.items, name)
	}
	for changed, followed := range f.watches {
		if followed == name {
			pace.Signal(*changed)
		}
	}
}

// ObjectWatch follows one object through the watch that its kind and namespace share.
type ObjectWatch[T any] struct {
	follower *follower
	name     string
	changed  chan struct{}
	release  func()
}

// WatchObject follows an object's metadata, spec and status, decoded as a T.
// Each change leaves a token in changed, which needs a capacity of one.
func WatchObject[T any](c *Client, ref Ref, changed chan struct{}) *ObjectWatch[T] {
	name, kind := ref.Name, Ref{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace}
	f, release := c.followers.acquire(kind, func(ctx context.Context) *follower { return c.startFollower(ctx, kind) })
	w := &ObjectWatch[T]{f, name, changed, release}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watches[&w.changed] = name
	return w
}

// Get returns the object, or nil if it has not been seen or has gone.
func (w *ObjectWatch[T]) Get() *T {
	w.follower.mu.Lock()
	raw := w.follower.items[w.name]
	w.follower.mu.Unlock()
	if raw == nil {
		return nil
	}
	var value T
	if text, err := json.Marshal(raw); err != nil || json.Unmarshal(text, &value) != nil {
		return nil
	}
	return &value
}

// Close ends the watch.
func (w *ObjectWatch[T]) Close() {
	w.follower.mu.Lock()
	delete(w.follower.watches, &w.changed)
	w.follower.mu.Unlock()
	w.release()
}
