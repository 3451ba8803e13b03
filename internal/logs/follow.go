package logs

import (
	"context"
	"iter"
	"time"
)

const (
	// maxLead is how far writers may run ahead of the follower.
	maxLead = resourceBudget / 4
	// stallTime is how long writers wait for a follower that takes nothing.
	stallTime = 2 * time.Second
)

// pace keeps a flood from evicting lines that the follower has yet to print.
type pace struct {
	written, taken int64
	progress       chan struct{} // closed when the follower takes more; nil while there is none to wait for
}

// Follow passes every line to take, in batches, until ctx ends and all are taken.
// A store has at most one follower. Writers slow down for it, as they would for a pipe,
// but only while it makes progress: a stalled follower loses lines and is told so.
func (s *Store) Follow(ctx context.Context, f Filter, take func(iter.Seq[Line])) {
	defer s.setPace(0, false)
	s.setPace(0, true)
	for cursor, ended := uint64(0), false; !ended; {
		select {
		case <-s.Changed(cursor):
		case <-ctx.Done():
		}
		ended = ctx.Err() != nil
		s.mu.Lock()
		written := s.pace.written
		s.mu.Unlock()
		var lines iter.Seq[Line]
		lines, cursor = s.After(cursor, f)
		take(lines)
		s.setPace(written, true)
	}
}

func (s *Store) setPace(taken int64, following bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pace.progress != nil {
		close(s.pace.progress)
	}
	s.pace.taken, s.pace.progress = taken, nil
	if following {
		s.pace.progress = make(chan struct{})
	}
}

func (s *Store) keepPace() {
	for {
		s.mu.Lock()
		progress, lead := s.pace.progress, s.pace.written-s.pace.taken
		s.mu.Unlock()
		if progress == nil || lead < maxLead {
			return
		}
		select {
		case <-progress:
		case <-time.After(stallTime):
			s.mu.Lock()
			if s.pace.progress == progress {
				close(progress)
				s.pace.progress = nil
			}
			s.mu.Unlock()
		}
	}
}
