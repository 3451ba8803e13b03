package apiserver

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

const (
	// maxBacklog is how many events may wait for a client before it has to list again.
	maxBacklog       = 100_000
	bookmarkInterval = time.Minute
)

// watcher passes the store's events to one client, which can never hold a writer up.
type watcher struct {
	kind     *apis.Kind
	selected selector
	out      chan watch.Event
	stop     context.CancelFunc
	wake     chan struct{}

	mu      sync.Mutex
	backlog []store.Event
	seen    uint64 // the version of the store's last event, of any kind
	lost    bool
}

func (s *storage) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	var after uint64
	if options.ResourceVersion != "" {
		var err error
		if after, err = strconv.ParseUint(options.ResourceVersion, 10, 64); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not a resource version", options.ResourceVersion))
		}
	}
	sendInitial := after == 0
	if options.SendInitialEvents != nil {
		sendInitial = *options.SendInitialEvents
	}
	w := &watcher{kind: s.kind, selected: selectorOf(ctx, options), out: make(chan watch.Event), wake: make(chan struct{}, 1)}
	initial, after, unsubscribe, err := s.subscribe(w, after, sendInitial)
	if err != nil {
		return nil, err
	}
	if options.SendInitialEvents != nil && sendInitial && options.AllowWatchBookmarks {
		end := w.bookmark(after)
		end.Object.(apis.Object).SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		initial = append(initial, end)
	}
	ctx, w.stop = context.WithCancel(ctx)
	go func() {
		defer close(w.out)
		defer unsubscribe()
		if w.send(ctx, initial) {
			w.follow(ctx, after, options.AllowWatchBookmarks)
		}
	}()
	return w, nil
}

// subscribe returns the events to begin with, and the version after which the store's count.
func (s *storage) subscribe(w *watcher, after uint64, sendInitial bool) (initial []watch.Event, from uint64, cancel func(), err error) {
	var current uint64
	s.store.Snapshot(func(_ store.Reader, version uint64) { current = version })
	switch {
	case after > current:
		return nil, 0, nil, apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is not one of this server's", after))
	case sendInitial:
		cancel = s.store.Subscribe(w.receive) // first, so that nothing falls between the two
		objs, version := s.snapshot(w.selected)
		for _, obj := range objs {
			initial = append(initial, watch.Event{Type: watch.Added, Object: forEncoding(obj)})
		}
		return initial, version, cancel, nil
	case after == 0:
		return nil, current, s.store.Subscribe(w.receive), nil
	}
	if cancel, err = s.store.SubscribeAfter(after, w.receive); err != nil {
		return nil, 0, nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", after, current))
	}
	return nil, after, cancel, nil
}

func (w *watcher) Stop()                          { w.stop() }
func (w *watcher) ResultChan() <-chan watch.Event { return w.out }

func (w *watcher) receive(events []store.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range events {
		if e.Kind == w.kind && !w.lost {
			w.backlog = append(w.backlog, e)
		}
		w.seen = e.Version
	}
	if len(w.backlog) > maxBacklog {
		w.backlog, w.lost = nil, true
	}
	if len(w.backlog) > 0 || w.lost {
		pace.Signal(w.wake)
	}
}

func (w *watcher) follow(ctx context.Context, after uint64, bookmarks bool) {
	var ticks <-chan time.Time
	if bookmarks {
		ticks = time.Tick(bookmarkInterval)
	}
	for {
		bookmarkDue := false
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-ticks:
			bookmarkDue = true
		}
		w.mu.Lock()
		backlog, seen, lost := w.backlog, w.seen, w.lost
		w.backlog = nil
		w.mu.Unlock()
		if lost {
			tooSlow := apierrors.NewResourceExpired("the client fell too far behind")
			w.send(ctx, []watch.Event{{Type: watch.Error, Object: &tooSlow.ErrStatus}})
			return
		}
		events := w.translate(backlog, after)
		if bookmarkDue {
			events = append(events, w.bookmark(max(seen, after)))
		}
		if !w.send(ctx, events) {
			return
		}
	}
}

// translate shows an object that enters or leaves the selection as added or deleted.
func (w *watcher) translate(backlog []store.Event, after uint64) []watch.Event {
	var events []watch.Event
	for _, e := range backlog {
		switch was, is := w.selected(e.Old), w.selected(e.New); {
		case e.Version <= after:
		case was && is:
			events = append(events, watch.Event{Type: watch.Modified, Object: forEncoding(e.New)})
		case is:
			events = append(events, watch.Event{Type: watch.Added, Object: forEncoding(e.New)})
		case was:
			gone := forEncoding(e.Old)
			gone.SetResourceVersion(formatVersion(e.Version))
			events = append(events, watch.Event{Type: watch.Deleted, Object: gone})
		}
	}
	return events
}

func (w *watcher) bookmark(version uint64) watch.Event {
	obj := w.kind.New()
	obj.SetResourceVersion(formatVersion(version))
	return watch.Event{Type: watch.Bookmark, Object: obj}
}

func (w *watcher) send(ctx context.Context, events []watch.Event) bool {
	for _, e := range events {
		select {
		case w.out <- e:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
