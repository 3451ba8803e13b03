package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// PodQuery picks the pods that meet any of its fields.
type PodQuery struct {
	// UIDs picks pods that have one, or that one owns through any chain of owners.
	UIDs      map[types.UID]bool
	Selectors []labels.Selector
	Name      string
}

func (q PodQuery) ancestorIn(lineage []types.UID) types.UID {
	for _, uid := range lineage {
		if q.UIDs[uid] {
			return uid
		}
	}
	return ""
}

func (q PodQuery) selects(pod *corev1.Pod) bool {
	return pod.Name == q.Name ||
		slices.ContainsFunc(q.Selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// Pod is a pod that a query found. Nothing in it may be modified.
type Pod struct {
	*corev1.Pod
	Ancestor     types.UID // the query's UID that led here, if any
	OwnerCreated metav1.Time
	// Superseded is set when the pod's Deployment has a newer ReplicaSet.
	Superseded bool
	Events     []*corev1.Event // oldest first
}

// Pods is what a query finds at one moment.
type Pods struct {
	Items []Pod // oldest first
	// Warnings are the abnormal events about the pods, the query's UIDs and what lies between.
	Warnings []*corev1.Event
	// Settled is false until the cluster has first answered or failed.
	Settled bool
	// Err says why Items may be out of date.
	Err error
}

// PodWatch follows a query through the watches that its namespace shares.
type PodWatch struct {
	tracker *tracker
	query   PodQuery
	changed chan struct{}
	release func()
}

// WatchPods follows query. Whenever its result may have changed, a token is
// left in changed, which needs a capacity of one and may serve many watches.
func (c *Client) WatchPods(namespace string, query PodQuery, changed chan struct{}) *PodWatch {
	t, release := c.trackers.acquire(namespace, func(ctx context.Context) *tracker { return c.startTracker(ctx, namespace) })
	w := &PodWatch{t, query, changed, release}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches[w] = true
	return w
}

// Prefetch mirrors a namespace for a moment, so that a watch which soon follows finds it ready.
func (c *Client) Prefetch(namespace string) { c.WatchPods(namespace, PodQuery{}, nil).Close() }

// Close ends the watch.
func (w *PodWatch) Close() {
	w.tracker.mu.Lock()
	delete(w.tracker.watches, w)
	w.tracker.mu.Unlock()
	w.release()
}

// Get returns the current result.
func (w *PodWatch) Get() Pods {
	t, byOwner := w.tracker, len(w.query.UIDs) > 0
	t.mu.Lock()
	defer t.mu.Unlock()
	var result Pods
	result.Settled, result.Err = t.state(byOwner)
	for _, pod := range t.pods {
		found := Pod{Pod: pod}
		if byOwner {
			found.Ancestor = w.query.ancestorIn(t.lineage(pod.UID, pod.OwnerReferences))
		}
		if found.Ancestor == "" && !w.query.selects(pod) {
			continue
		}
		if ref := DirectOwner(pod); ref != nil {
			direct := t.owners[ref.UID]
			found.OwnerCreated = direct.created
			found.Superseded = direct.revision > 0 && len(direct.owners) > 0 && t.owners[direct.owners[0].UID].revision > direct.revision
		}
		found.Events = slices.SortedFunc(maps.Values(t.events[pod.UID]), compareEvents)
		result.Items = append(result.Items, found)
	}
	slices.SortFunc(result.Items, func(a, b Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if w.query.Name == "" {
		result.Warnings = w.warnings()
	}
	return result
}

func (w *PodWatch) warnings() []*corev1.Event {
	t := w.tracker
	var warnings []*corev1.Event
	for about, events := range t.events {
		for _, event := range events {
			if event.Type == corev1.EventTypeNormal {
				continue
			}
			if pod := t.pods[about]; w.query.ancestorIn(t.lineageOf(about)) != "" || pod != nil && w.query.selects(pod) {
				warnings = append(warnings, event)
			}
		}
	}
	slices.SortFunc(warnings, compareEvents)
	return warnings
}

// DirectOwner is the pod's controller, or else its first owner, or nil.
func DirectOwner(pod *corev1.Pod) *metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil || len(pod.OwnerReferences) == 0 {
		return ref
	}
	return &pod.OwnerReferences[0]
}

// EventTime is when an event last happened. Its writers use different fields for that.
func EventTime(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

func compareEvents(a, b *corev1.Event) int {
	// Names end in the time of creation, which orders the events of one second.
	return cmp.Or(EventTime(a).Compare(EventTime(b)), cmp.Compare(a.Name, b.Name))
}
