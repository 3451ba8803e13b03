// Package logs keeps the output of every resource, outside the object store.
//
// Writers get a Span. Lines are kept in immutable chunks, within a budget for each
// resource, so that a noisy one cannot evict a quiet one's. Readers hold a cursor,
// the Seq of the last line that they have seen, and search without holding a lock.
package logs

import (
	"container/list"
	"strings"
	"sync"
	"time"
)

// chunk is a run of lines from one write, or a gap where lines were dropped.
type chunk struct {
	first, last uint64 // Seq of its first and last line
	time        time.Time
	span        *SpanInfo
	level       Level  // empty for a program's output, whose lines may state their own
	text        string // lines joined by "\n"
	dropped     int    // above zero for a gap
	own         bool   // written by joust
	pinned      bool   // evicted only after all that is not; the one field that changes, under the Store's lock
}

// chunkOverhead is about what a chunk costs beside its text.
const chunkOverhead = 96

func (c *chunk) size() int { return len(c.text) + chunkOverhead }

// shelf holds one resource's chunks. The slice is appended to or replaced, never edited,
// so a reader may go on using a copy of its header.
type shelf struct {
	chunks []*chunk
	size   int
	place  *list.Element // in Store.recent
}

// Store is safe for concurrent use.
type Store struct {
	secrets secrets

	mu      sync.Mutex
	shelves map[string]*shelf
	recent  list.List // of shelves, the last written first
	size    int
	last    uint64
	changed chan struct{} // nil while nobody waits
	pace    pace
}

// New returns an empty store.
func New() *Store {
	return &Store{shelves: map[string]*shelf{}, secrets: secrets{known: map[string]bool{}}}
}

// Last returns the Seq of the newest line, or 0.
func (s *Store) Last() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// Size returns about how many bytes the kept lines take.
func (s *Store) Size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Changed returns a channel that is closed once there is a line after the cursor.
func (s *Store) Changed(cursor uint64) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last > cursor {
		done := make(chan struct{})
		close(done)
		return done
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Import adds lines read from another Store. They get this one's sequence numbers.
func (s *Store) Import(lines []Line) {
	for len(lines) > 0 {
		head := lines[0]
		var text strings.Builder
		text.WriteString(head.Text)
		n := 1
		for ; n < len(lines) && head.Dropped == 0 && text.Len() < maxChunk && continues(head, lines[n]); n++ {
			text.WriteByte('\n')
			text.WriteString(lines[n].Text)
		}
		s.add(&chunk{time: head.Time, span: head.Span, level: head.Level, own: head.Own, text: text.String(), dropped: head.Dropped}, nil)
		lines = lines[n:]
	}
}

func continues(head, next Line) bool {
	return next.Dropped == 0 && next.Level == head.Level && next.Own == head.Own && next.Time.Equal(head.Time) && *next.Span == *head.Span
}

// add stores c, whose text has been scrubbed of the known masks.
func (s *Store) add(c *chunk, known *[]mask) {
	lines := uint64(strings.Count(c.text, "\n")) + 1
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secrets.masks.Load() != known {
		c.text = s.Scrub(c.text)
	}
	c.first, c.last = s.last+1, s.last+lines
	s.last = c.last
	sh := s.shelves[c.span.Resource]
	if sh == nil {
		sh = &shelf{}
		s.shelves[c.span.Resource], sh.place = sh, s.recent.PushFront(sh)
	}
	s.recent.MoveToFront(sh.place)
	sh.chunks = append(sh.chunks, c)
	sh.size += c.size()
	s.size += c.size()
	s.pace.written += int64(c.size())
	s.keepWithinBudget(sh)
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
