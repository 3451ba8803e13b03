// Package watch reports changed files to any number of named subscriptions
// through one connection to the operating system.
//
// The Watcher mirrors the folders that subscriptions need (tree.go). An event,
// a poll and the rescan after an overflow all do the same thing: compare an
// entry with the disk. The mirror holds real paths; a subscription's roots map
// them back to the paths that it asked for (subscription.go).
package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
)

const (
	minPollInterval = 250 * time.Millisecond
	pauseAfterPanic = 250 * time.Millisecond
	// markerPatience bounds a Sync whose marker the system has swallowed.
	markerPatience = 20 * time.Second
)

// Spec says what a subscription watches.
type Spec struct {
	// Paths are absolute files or folders, which need not exist and may be symbolic links.
	Paths  []string
	Ignore *ignore.Matcher
	// FollowLinks also watches what links inside the folders lead to.
	FollowLinks bool
}

// Change is one batch of a subscription's created, changed and deleted paths, sorted.
type Change struct {
	Name  string
	Paths []string
}

// Options configures a Watcher. The callbacks must not call the Watcher.
type Options struct {
	// Changed gets together the batches that one save has caused.
	Changed func([]Change)
	// Warn tells a subscription's user, once, why part of it is polled or not watched.
	Warn func(name, message string)
	// Poll turns notifications off, for file systems that send none.
	Poll bool
}

// Watcher is the shared watcher. It opens nothing until the first Set.
type Watcher struct {
	options Options
	open    func(*queue) (backend, error)
	queue   *queue
	stopped chan struct{}

	mu      sync.Mutex
	backend backend // nil until first needed
	subs    map[string]*subscription
	pending map[*subscription]bool // those with a batch in the making
	tree
	routes
	nextPoll time.Time
	panicked bool // the last step did, so events may be lost

	// One marker is in flight at a time; a Sync that comes meanwhile needs the next.
	marked, unmarked []chan struct{}
	markerDeadline   time.Time
}

// New returns a Watcher, which reports nothing until Run is called.
func New(options Options) *Watcher {
	w := &Watcher{
		options: options, open: openNative, queue: newQueue(), stopped: make(chan struct{}),
		subs: map[string]*subscription{}, pending: map[*subscription]bool{},
		tree:   tree{folders: map[string]*folder{}, polled: map[*folder]bool{}},
		routes: routes{roots: map[string][]*root{}, pivots: map[string]map[*subscription]bool{}},
	}
	if options.Poll {
		w.open = func(*queue) (backend, error) { return noBackend{errPollByChoice}, nil }
	}
	return w
}

// Set starts or changes a subscription. Every save after it returns is reported.
func (w *Watcher) Set(name string, spec Spec) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.queue.wake()
	if w.backend == nil {
		w.connect()
	}
	w.drain()
	s := w.subs[name]
	if s == nil {
		s = &subscription{name: name, warned: map[string]bool{}}
		w.subs[name] = s
	} else if s.stale {
		w.refresh(s, true)
	}
	s.spec = spec
	w.refresh(s, false)
}

// Remove ends a subscription and drops what it has not yet been told.
func (w *Watcher) Remove(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.subs[name]; s != nil {
		s.spec = Spec{}
		w.refresh(s, false)
		delete(w.subs, name)
		delete(w.pending, s)
	}
}

// Sync returns once every save made before the call has been passed to Changed.
func (w *Watcher) Sync(ctx context.Context) error {
	done := make(chan struct{})
	w.mu.Lock()
	w.unmarked = append(w.unmarked, done)
	w.mu.Unlock()
	w.queue.wake()
	select {
	case <-done:
		return nil
	case <-w.stopped:
		return errors.New("the file watcher has stopped")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Run delivers changes until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	defer w.close()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		if next := w.step(); next.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-w.queue.ready:
		case <-timer.C:
		}
	}
}

func (w *Watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.backend != nil {
		w.backend.close()
	}
	w.backend = noBackend{errPollByChoice}
	close(w.stopped)
}

func (w *Watcher) connect() {
	var err error
	if w.backend, err = w.open(w.queue); err != nil {
		w.backend = noBackend{err}
	}
}

// step does all that is due and returns when more will be, if ever.
func (w *Watcher) step() (next time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			w.notePanic(cause)
			next = time.Now().Add(pauseAfterPanic)
		}
	}()
	if w.panicked && w.backend != nil {
		w.recover()
	}
	w.panicked = false
	w.drain()
	w.sendMarker()
	if len(w.polled) > 0 && !time.Now().Before(w.nextPoll) {
		w.poll()
	}
	w.deliver(false)

	consider := func(t time.Time) {
		if next.IsZero() || t.Before(next) {
			next = t
		}
	}
	for s := range w.pending {
		consider(s.batch.due())
	}
	if len(w.polled) > 0 {
		consider(w.nextPoll)
	}
	if len(w.marked) > 0 {
		consider(w.markerDeadline)
	}
	return next
}

// notePanic has the next step start afresh, so that a bug does not end watching for good.
func (w *Watcher) notePanic(cause any) {
	w.panicked = true
	const key = "panic"
	for _, s := range w.subs {
		if !s.warned[key] {
			s.warned[key] = true
			w.options.Warn(s.name, fmt.Sprintf(
				"The file watcher restarts and may have missed a save. Internal error, please report it: %v\n%s", cause, debug.Stack()))
		}
	}
}

func (w *Watcher) drain() {
	now := time.Now()
	for _, e := range w.queue.take() {
		switch e.op {
		case opOverflow:
			w.recover()
			return
		case opMount:
			if w.pivots[e.path] != nil || w.folders[e.path] != nil {
				w.turn(e.path, now)
				w.recover()
				return
			}
		case opMarker:
			w.poll()
			w.finishSync()
		default:
			w.apply(e, now)
		}
	}
}

func (w *Watcher) sendMarker() {
	if len(w.marked) > 0 && time.Now().After(w.markerDeadline) {
		w.recover()
	}
	if len(w.marked) > 0 || len(w.unmarked) == 0 {
		return
	}
	w.marked, w.unmarked = w.unmarked, nil
	w.markerDeadline = time.Now().Add(markerPatience)
	if w.backend == nil || !w.backend.mark() {
		w.rescan(slices.Collect(maps.Values(w.folders)))
		w.finishSync()
	}
}

func (w *Watcher) finishSync() {
	w.deliver(true)
	for _, done := range w.marked {
		close(done)
	}
	w.marked = nil
}

// recover starts afresh after events were lost, since watches may be lost with them.
func (w *Watcher) recover() {
	w.backend.close()
	w.queue.take()
	w.connect()
	folders := slices.Collect(maps.Values(w.folders))
	for _, f := range folders {
		f.unnotified = w.backend.add(f.path)
		w.file(f)
	}
	w.rescan(folders)
	w.finishSync()
}

// poll compares the folders that get no notifications with the disk, taking at
// most a tenth of the time, and moves them back to notifications when it can.
func (w *Watcher) poll() {
	began := time.Now()
	folders := slices.Collect(maps.Keys(w.polled))
	for _, f := range folders {
		if errors.Is(f.unnotified, errShared) {
			continue
		}
		if w.backend.add(f.path) != nil {
			break
		}
		f.unnotified = nil
		w.file(f)
	}
	w.rescan(folders)
	w.nextPoll = time.Now().Add(max(minPollInterval, 10*time.Since(began)))
}

// deliver passes on the batches that are due, or all of them.
func (w *Watcher) deliver(all bool) {
	now := time.Now()
	var changes []Change
	for _, s := range slices.Collect(maps.Keys(w.pending)) {
		if !all && now.Before(s.batch.due()) {
			continue
		}
		if s.stale {
			w.refresh(s, true) // files found in new folders prolong the batch
		}
		if !all && !s.batch.settled(now) {
			continue
		}
		if paths := slices.Sorted(maps.Keys(s.batch.paths)); len(paths) > 0 {
			changes = append(changes, Change{Name: s.name, Paths: paths})
		}
		s.batch = batch{}
		delete(w.pending, s)
	}
	if len(changes) > 0 {
		slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
		w.options.Changed(changes)
	}
}
