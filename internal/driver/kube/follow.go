package kube

import (
	"context"
	"encoding/json"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func (c *Client) startFollower(ctx context.Context, in collection) *follower {
	f := &follower{items: map[string]*rawObject{}, watches: map[*chan struct{}]string{}}
	m := &mirror[rawObject, *rawObject]{client: c, locate: at(in), changed: f.changed, settled: func(error) {}}
	go m.run(ctx)
	return f
}

func (f *follower) changed(old, now *rawObject) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var name string
	if now != nil {
		name = now.Name
		f.items[name] = now
	} else {
		name = old.Name
		delete(f.items, name)
	}
	for changed, followed := range f.watches {
		if followed == name {
			signal(*changed)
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

// WatchJob follows a Job. Each change leaves a token in changed, which needs a capacity of one.
func (c *Client) WatchJob(namespace, name string, changed chan struct{}) *ObjectWatch[batchv1.Job] {
	return watchObject[batchv1.Job](c, collection{"batch/v1", "jobs", namespace}, name, changed)
}

// WatchService is WatchJob for a Service.
func (c *Client) WatchService(namespace, name string, changed chan struct{}) *ObjectWatch[corev1.Service] {
	return watchObject[corev1.Service](c, collection{"v1", "services", namespace}, name, changed)
}

func watchObject[T any](c *Client, in collection, name string, changed chan struct{}) *ObjectWatch[T] {
	f, release := c.followers.acquire(in, func(ctx context.Context) *follower { return c.startFollower(ctx, in) })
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
