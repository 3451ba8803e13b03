package logs

import (
	"container/heap"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"
)

// Filter selects lines. The zero value selects all.
type Filter struct {
	Resources []string
	Span      string
	Source    Source
	Pod       string
	Container string
	// Level is the least grave level that passes.
	Level Level
	Since time.Time
	// Match tests a line's text.
	Match func(text string) bool
}

func (f *Filter) admits(c *chunk) bool {
	sp := c.span
	return (f.Span == "" || f.Span == sp.ID) && (f.Source == "" || f.Source == sp.Source) &&
		(f.Pod == "" || f.Pod == sp.Pod) && (f.Container == "" || f.Container == sp.Container) &&
		!c.time.Before(f.Since)
}

// line returns a line of c, and whether it passes.
func (f *Filter) line(c *chunk, seq uint64, text string) (Line, bool) {
	if f.Match != nil && !f.Match(text) {
		return Line{}, false
	}
	level := c.level
	if level == "" {
		level = statedLevel(text)
	}
	return Line{Seq: seq, Time: c.time, Level: level, Text: text, Span: c.span, Own: c.own, Dropped: c.dropped}, level.AtLeast(f.Level)
}

// After yields the lines after the cursor, oldest first, up to and including the line end.
// A reader that has taken them all goes on with end as its cursor.
func (s *Store) After(cursor uint64, f Filter) (lines iter.Seq[Line], end uint64) {
	runs, end := s.runs(f, cursor, func(chunks []*chunk) []*chunk {
		return chunks[sort.Search(len(chunks), func(i int) bool { return chunks[i].last > cursor }):]
	})
	return func(yield func(Line) bool) {
		for c := range merge(runs, false) {
			if !f.admits(c) {
				continue
			}
			seq := c.first
			for text := range strings.SplitSeq(c.text, "\n") {
				if seq > cursor {
					if line, ok := f.line(c, seq, text); ok && !yield(line) {
						return
					}
				}
				seq++
			}
		}
	}, end
}

// Before yields the lines before seq, newest first. Zero means from the end.
func (s *Store) Before(seq uint64, f Filter) iter.Seq[Line] {
	newest := seq - 1
	runs, _ := s.runs(f, 0, func(chunks []*chunk) []*chunk {
		return chunks[:sort.Search(len(chunks), func(i int) bool { return chunks[i].first > newest })]
	})
	return func(yield func(Line) bool) {
		for c := range merge(runs, true) {
			if !f.admits(c) {
				continue
			}
			for rest, at := c.text, c.last; at >= c.first; at-- {
				start := strings.LastIndexByte(rest, '\n')
				if at <= newest {
					if line, ok := f.line(c, at, rest[start+1:]); ok && !yield(line) {
						return
					}
				}
				rest = rest[:max(start, 0)]
			}
		}
	}
}

// Tail returns the last n lines before seq, oldest first. Zero means from the end.
func (s *Store) Tail(n int, before uint64, f Filter) []Line {
	var lines []Line
	for line := range s.Before(before, f) {
		if len(lines) >= n {
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return lines
}

// runs returns the wanted part of each selected shelf that has a line after the cursor, and the Seq of the newest line.
// A follower pays only for the shelves that have been written to.
func (s *Store) runs(f Filter, cursor uint64, part func([]*chunk) []*chunk) (runs [][]*chunk, end uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for place := s.recent.Front(); place != nil; place = place.Next() {
		sh := place.Value.(*shelf)
		newest := sh.chunks[len(sh.chunks)-1]
		if newest.last <= cursor {
			break
		}
		if len(f.Resources) == 0 || slices.Contains(f.Resources, newest.span.Resource) {
			if run := part(sh.chunks); len(run) > 0 {
				runs = append(runs, run)
			}
		}
	}
	return runs, s.last
}

// merge yields the chunks of sorted runs in one order.
func merge(runs [][]*chunk, backward bool) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		m := &merger{slices.Clone(runs), backward}
		heap.Init(m)
		for m.Len() > 0 && yield(m.next(0)) {
			switch run := m.runs[0]; {
			case len(run) == 1:
				heap.Pop(m)
				continue
			case backward:
				m.runs[0] = run[:len(run)-1]
			default:
				m.runs[0] = run[1:]
			}
			heap.Fix(m, 0)
		}
	}
}

// merger is a heap of runs, by the chunk that each would give next.
type merger struct {
	runs     [][]*chunk
	backward bool
}

func (m *merger) next(i int) *chunk {
	if m.backward {
		return m.runs[i][len(m.runs[i])-1]
	}
	return m.runs[i][0]
}

func (m *merger) Len() int           { return len(m.runs) }
func (m *merger) Less(i, j int) bool { return (m.next(i).first < m.next(j).first) != m.backward }
func (m *merger) Swap(i, j int)      { m.runs[i], m.runs[j] = m.runs[j], m.runs[i] }
func (m *merger) Push(any)           { panic("runs are only taken from a merger") }
func (m *merger) Pop() any           { m.runs = m.runs[:len(m.runs)-1]; return nil }
