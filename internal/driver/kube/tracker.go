package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/pace"
)

// tracker mirrors one namespace's pods, their events, and the metadata of
// every kind that turns up among their owners.
type tracker struct {
	ctx       context.Context
	client    *Client
	namespace string

	mu         sync.Mutex
	pods       map[types.UID]*corev1.Pod
	owners     map[types.UID]owner
	events     map[types.UID]map[types.UID]*corev1.Event // by the object that they are about
	podFeed    feedState
	ownerFeeds map[schema.GroupKind]*feedState
	watches    map[*PodWatch]bool
}

// owner is what matters of an object that may own pods.
type owner struct {
	owners   []metav1.OwnerReference
	created  metav1.Time
	revision int64 // of a Deployment or its ReplicaSet
}

type feedState struct {
	settled bool // it has listed or failed
	err     error
}

func (c *Client) startTracker(ctx context.Context, namespace string) *tracker {
	t := &tracker{
		ctx: ctx, client: c, namespace: namespace,
		pods:       map[types.UID]*corev1.Pod{},
		owners:     map[types.UID]owner{},
		events:     map[types.UID]map[types.UID]*corev1.Event{},
		ownerFeeds: map[schema.GroupKind]*feedState{},
		watches:    map[*PodWatch]bool{},
	}
	// Most pods come from a Deployment, and listing the whole chain at once saves two round trips.
	t.trackKinds([]metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet"}, {APIVersion: "apps/v1", Kind: "Deployment"}})
	go (&mirror[corev1.Pod, *corev1.Pod]{
		client: c, locate: at(podsIn(namespace)), changed: t.podChanged, settled: t.settle(&t.podFeed),
	}).run(ctx)
	go (&mirror[corev1.Event, *corev1.Event]{
		client: c, locate: at(collection{"v1", "events", namespace}), changed: t.eventChanged, settled: func(error) {},
	}).run(ctx)
	return t
}

func (t *tracker) settle(state *feedState) func(error) {
	return func(err error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		*state = feedState{true, err}
		for w := range t.watches {
			pace.Signal(w.changed)
		}
	}
}

// trackKinds starts to mirror the kinds among refs that are new.
func (t *tracker) trackKinds(refs []metav1.OwnerReference) {
	for _, ref := range refs {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		if t.ownerFeeds[kind] != nil || kind == (schema.GroupKind{Kind: "Node"}) {
			continue
		}
		t.ownerFeeds[kind] = &feedState{}
		go (&mirror[metav1.PartialObjectMetadata, *metav1.PartialObjectMetadata]{
			client: t.client,
			locate: func(ctx context.Context) (collection, error) {
				return t.client.locate(ctx, ref.APIVersion, ref.Kind, t.namespace)
			},
			metadataOnly: true, changed: t.ownerChanged, settled: t.settle(t.ownerFeeds[kind]),
		}).run(t.ctx)
	}
}

func (t *tracker) podChanged(old, now *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now != nil {
		t.pods[now.UID] = now
		t.trackKinds(now.OwnerReferences)
	} else {
		delete(t.pods, old.UID)
	}
	for _, pod := range []*corev1.Pod{old, now} {
		if pod != nil {
			t.notify(t.lineage(pod.UID, pod.OwnerReferences), pod)
		}
	}
}

func (t *tracker) ownerChanged(old, now *metav1.PartialObjectMetadata) {
	t.mu.Lock()
	defer t.mu.Unlock()
	uid := cmp.Or(now, old).UID
	before := t.lineage(uid, t.owners[uid].owners)
	if now == nil {
		delete(t.owners, uid)
	} else {
		revision, _ := strconv.ParseInt(now.Annotations["deployment.kubernetes.io/revision"], 10, 64)
		now.Annotations = nil // may hold a whole copy of the object
		t.owners[uid] = owner{now.OwnerReferences, now.CreationTimestamp, revision}
		t.trackKinds(now.OwnerReferences)
	}
	t.notify(append(before, t.lineage(uid, t.owners[uid].owners)...), nil)
}

func (t *tracker) eventChanged(old, now *corev1.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	about := cmp.Or(now, old).InvolvedObject.UID
	if now == nil {
		if delete(t.events[about], old.UID); len(t.events[about]) == 0 {
			delete(t.events, about)
		}
		return
	}
	if t.events[about] == nil {
		t.events[about] = map[types.UID]*corev1.Event{}
	}
	t.events[about][now.UID] = now
	t.notify(t.lineageOf(about), t.pods[about])
}

func (t *tracker) notify(lineage []types.UID, pod *corev1.Pod) {
	for w := range t.watches {
		if w.query.ancestorIn(lineage) != "" || pod != nil && w.query.selects(pod) {
			pace.Signal(w.changed)
		}
	}
}

// lineage is uid followed by all its known owners, nearest first.
func (t *tracker) lineage(uid types.UID, owners []metav1.OwnerReference) []types.UID {
	line := append(make([]types.UID, 0, 4), uid)
	for next := 1; ; next++ {
		for _, ref := range owners {
			if !slices.Contains(line, ref.UID) {
				line = append(line, ref.UID)
			}
		}
		if next == len(line) {
			return line
		}
		owners = t.owners[line[next]].owners
	}
}

func (t *tracker) lineageOf(uid types.UID) []types.UID {
	if pod := t.pods[uid]; pod != nil {
		return t.lineage(uid, pod.OwnerReferences)
	}
	return t.lineage(uid, t.owners[uid].owners)
}

// state says whether the first lists are in, and why the mirror may be behind.
func (t *tracker) state(needsOwners bool) (settled bool, err error) {
	settled, err = t.podFeed.settled, t.podFeed.err
	if !needsOwners {
		return settled, err
	}
	for kind, feed := range t.ownerFeeds {
		settled = settled && feed.settled
		// A rarer kind that cannot be listed only ends the chains that pass through it.
		_, unknown := errors.AsType[*unknownKindError](feed.err)
		if err == nil && (kind.Kind == "ReplicaSet" || !unknown && !apierrors.IsForbidden(feed.err) && !apierrors.IsNotFound(feed.err)) {
			err = feed.err
		}
	}
	return settled, err
}
