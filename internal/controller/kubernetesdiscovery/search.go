package kubernetesdiscovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// search is what is kept of one discovery between passes.
type search struct {
	uid        types.UID
	generation int64
	watches    []*kube.PodWatch // one for each namespace
	changed    chan struct{}
	cancel     context.CancelFunc

	forwarded types.UID // the pod that has the forward
	logged    map[warning]bool
	guessed   map[int32]bool // local ports whose container port was a guess
}

func newSearch(ctx context.Context, uid types.UID, wake func()) *search {
	s := &search{uid: uid, changed: make(chan struct{}, 1), guessed: map[int32]bool{}}
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-s.changed:
				wake()
			}
		}
	}()
	return s
}

func (s *search) aim(client *kube.Client, discovery *tiltv1.KubernetesDiscovery) error {
	var selectors []labels.Selector
	for _, extra := range discovery.Spec.ExtraSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&extra)
		if err != nil {
			return err
		}
		selectors = append(selectors, selector)
	}
	uids := map[string]map[types.UID]bool{}
	for _, watch := range discovery.Spec.Watches {
		if uids[watch.Namespace] == nil {
			uids[watch.Namespace] = map[types.UID]bool{}
		}
		if watch.UID != "" {
			uids[watch.Namespace][types.UID(watch.UID)] = true
		}
	}
	s.unwatch()
	for _, namespace := range slices.Sorted(maps.Keys(uids)) {
		s.watches = append(s.watches, client.WatchPods(namespace, kube.PodQuery{UIDs: uids[namespace], Selectors: selectors}, s.changed))
	}
	s.generation = discovery.Generation
	return nil
}

func (s *search) unwatch() {
	for _, watch := range s.watches {
		watch.Close()
	}
	s.watches = nil
}

func (s *search) stop() {
	s.cancel()
	s.unwatch()
}

func (s *search) get() kube.Pods {
	all := kube.Pods{Settled: true}
	for _, watch := range s.watches {
		found := watch.Get()
		all.Items, all.Warnings = append(all.Items, found.Items...), append(all.Warnings, found.Warnings...)
		all.Settled, all.Err = all.Settled && found.Settled, cmp.Or(all.Err, found.Err)
	}
	return all
}

type warning struct {
	about   types.UID
	message string
}

// logWarnings logs each warning once, however often the cluster repeats it.
func (s *search) logWarnings(log *logs.Span, events []*corev1.Event, since time.Time) {
	logged := map[warning]bool{}
	for _, e := range events {
		if kube.EventTime(e).Before(since.Truncate(time.Second)) {
			continue
		}
		w := warning{e.InvolvedObject.UID, e.Message}
		if !logged[w] && !s.logged[w] {
			log.Warnf("[event: %s %s] %s", strings.ToLower(e.InvolvedObject.Kind), e.InvolvedObject.Name, strings.TrimSpace(e.Message))
		}
		logged[w] = true
	}
	s.logged = logged
}

func logRestarts(log *logs.Span, before, now []tiltv1.Pod) {
	for _, pod := range now {
		i := slices.IndexFunc(before, func(old tiltv1.Pod) bool { return old.UID == pod.UID })
		if i < 0 {
			continue
		}
		for j, c := range pod.Containers {
			if j < len(before[i].Containers) && c.Restarts > before[i].Containers[j].Restarts {
				log.Warnf("The container %s of the pod %s has restarted (%d in all).", c.Name, pod.Name, c.Restarts)
			}
		}
	}
}
