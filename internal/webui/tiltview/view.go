// Package tiltview presents a daemon in the shape of Tilt's /api/view, for outside tools and snapshots.
package tiltview

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// View is a whole daemon, or with IsComplete false what has changed in it.
type View struct {
	UISession     *tiltv1.UISession    `json:"uiSession,omitempty"`
	UIResources   []*tiltv1.UIResource `json:"uiResources,omitempty"`
	UIButtons     []*tiltv1.UIButton   `json:"uiButtons,omitempty"`
	Clusters      []*tiltv1.Cluster    `json:"clusters,omitempty"`
	LogList       LogList              `json:"logList"`
	TiltStartTime time.Time            `json:"tiltStartTime"`
	IsComplete    bool                 `json:"isComplete,omitempty"`
}

func (v *View) isEmpty() bool {
	return v.UISession == nil && len(v.UIResources)+len(v.UIButtons)+len(v.Clusters)+len(v.LogList.Segments) == 0
}

// Reader gives a whole view first, and then changes.
type Reader struct {
	Store     *store.Store
	Logs      *logs.Store
	StartedAt time.Time

	seen   map[store.Ref]apis.Object
	cursor uint64
}

// Next returns what has changed since the last call. A removal is a stub with a deletion time.
func (r *Reader) Next() *View {
	view := &View{TiltStartTime: r.StartedAt, IsComplete: r.seen == nil}
	now := map[store.Ref]apis.Object{}
	r.Store.Snapshot(func(objects store.Reader, _ uint64) {
		for _, kind := range kinds() {
			for _, obj := range objects.Objects(kind) {
				ref := store.RefOf(obj)
				if now[ref] = obj; r.seen[ref] != obj {
					view.add(obj)
				}
			}
		}
	})
	for ref := range r.seen {
		if now[ref] == nil {
			stub := ref.Kind.New()
			stub.SetName(ref.Key)
			stub.SetDeletionTimestamp(new(metav1.Now()))
			view.add(stub)
		}
	}
	view.sortResources()
	lines, end := r.Logs.After(r.cursor, logs.Filter{})
	view.LogList = newLogList(lines, r.cursor, end)
	r.seen, r.cursor = now, end
	return view
}

// Await is Next, once something has changed or ctx has ended.
func (r *Reader) Await(ctx context.Context) *View {
	written := make(chan struct{}, 1)
	defer r.Store.Subscribe(func([]store.Event) {
		select {
		case written <- struct{}{}:
		default:
		}
	})()
	for {
		if view := r.Next(); !view.isEmpty() || ctx.Err() != nil {
			return view
		}
		select {
		case <-written:
		case <-r.Logs.Changed(r.cursor):
		case <-ctx.Done():
		}
	}
}

func kinds() []*apis.Kind {
	return []*apis.Kind{
		apis.KindFor[tiltv1.UISession](), apis.KindFor[tiltv1.UIResource](),
		apis.KindFor[tiltv1.UIButton](), apis.KindFor[tiltv1.Cluster](),
	}
}

func (v *View) add(obj apis.Object) {
	// Tilt's clients refuse a kind and version here.
	obj = apis.Clone(obj)
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	switch obj := obj.(type) {
	case *tiltv1.UISession:
		v.UISession = obj
	case *tiltv1.UIResource:
		v.UIResources = append(v.UIResources, obj)
	case *tiltv1.UIButton:
		v.UIButtons = append(v.UIButtons, obj)
	case *tiltv1.Cluster:
		// They also refuse a field that Tilt lacks.
		obj.Status.ID = ""
		if to := obj.Spec.Connection; to != nil && to.Kubernetes != nil && to.Kubernetes.LocalCluster != "" {
			to.Kubernetes.Context, to.Kubernetes.LocalCluster = to.Kubernetes.LocalCluster, ""
		}
		v.Clusters = append(v.Clusters, obj)
	}
}

func (v *View) sortResources() {
	slices.SortStableFunc(v.UIResources, func(a, b *tiltv1.UIResource) int { return cmp.Compare(a.Status.Order, b.Status.Order) })
}
