package store

import (
	"context"
	"errors"
	"slices"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/pkg/apis"
)

// historyLength is how many events a watch can resume across, at least.
const historyLength = 512

// ErrTooOld says that the events after a version are no longer kept.
var ErrTooOld = errors.New("that resource version is too old")

// Event is one change. Old is nil for a creation and New is nil for a deletion.
type Event struct {
	Ref
	Old, New apis.Object
	Version  uint64
}

// Latest returns the object as the event left it, or as it was when deleted.
func (e Event) Latest() apis.Object {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

type subscriber struct{ receive func([]Event) }

// Subscribe passes the events of each later batch to receive, until cancel is called.
// receive runs with the store locked: it must not block, use the store or modify its argument.
func (s *Store) Subscribe(receive func([]Event)) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscribe(receive)
}

// SubscribeAfter is Subscribe, starting with the events after version.
func (s *Store) SubscribeAfter(version uint64, receive func([]Event)) (cancel func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version < s.version {
		missed := s.version - version
		if missed > uint64(len(s.history)) {
			return nil, ErrTooOld
		}
		receive(slices.Clone(s.history[len(s.history)-int(missed):]))
	}
	return s.subscribe(receive), nil
}

func (s *Store) subscribe(receive func([]Event)) func() {
	sub := &subscriber{receive}
	s.subscribers = append(s.subscribers, sub)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.subscribers = slices.DeleteFunc(s.subscribers, func(other *subscriber) bool { return other == sub })
	}
}

func (s *Store) announce(events []Event) {
	if len(events) == 0 {
		return
	}
	s.history = append(s.history, events...)
	if len(s.history) > 2*historyLength {
		s.history = slices.Clone(s.history[len(s.history)-historyLength:])
	}
	for _, sub := range s.subscribers {
		sub.receive(events)
	}
}

// Await returns once done holds, trying it at once and after changes to the given kinds
// (or to any, if none is given).
func (s *Store) Await(ctx context.Context, done func() bool, kinds ...*apis.Kind) error {
	return s.await(ctx, done, func(e Event) bool { return len(kinds) == 0 || slices.Contains(kinds, e.Kind) })
}

// AwaitObject is Await for a condition on one object, so that many may wait on a kind that changes often.
func (s *Store) AwaitObject(ctx context.Context, ref Ref, done func() bool) error {
	return s.await(ctx, done, func(e Event) bool { return e.Ref == ref })
}

func (s *Store) await(ctx context.Context, done func() bool, matters func(Event) bool) error {
	changed := make(chan struct{}, 1)
	defer s.Subscribe(func(events []Event) {
		if slices.ContainsFunc(events, matters) {
			pace.Signal(changed)
		}
	})()
	for !done() {
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
