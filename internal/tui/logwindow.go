package tui

import (
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/joust-dev/joust/internal/logs"
)

const (
	// windowLines is how many lines are kept at hand on each side of the view.
	windowLines = 300
	// scanTime bounds the search through the log in one draw, so that no filter holds up a key.
	scanTime = 8 * time.Millisecond
)

// A budget ends a scan when its time is up. The next draw goes on from there.
type budget struct {
	deadline time.Time
	bytes    int
	spent    bool
}

func newBudget() *budget { return &budget{deadline: time.Now().Add(scanTime)} }

// within yields lines until the budget is spent. It always lets a few through, so that every scan gets on.
func (b *budget) within(lines iter.Seq[logs.Line]) iter.Seq[logs.Line] {
	const lookEvery, lineCost = 16 << 10, 64
	return func(yield func(logs.Line) bool) {
		for line := range lines {
			if !yield(line) {
				return
			}
			if b.bytes += len(line.Text) + lineCost; b.bytes >= lookEvery {
				if b.bytes = 0; time.Now().After(b.deadline) {
					b.spent = true
					return
				}
			}
		}
	}
}

// An entry is a log line, with its rows as they were last laid out.
type entry struct {
	logs.Line
	layout layout
	gutter line
	rows   []line
}

// A window holds every line that passes the filter with from < Seq <= to.
// It slides over the log, so that the UI's memory does not grow with it.
type window struct {
	store *logs.Store
	// scope is what the store can select without reading text; passes is the rest of the filter.
	scope    logs.Filter
	passes   func(logs.Line) bool
	entries  []entry
	from, to uint64
}

func (w *window) reset(cursor uint64) { w.entries, w.from, w.to = nil, cursor, cursor }

// index returns the place of the first entry at or after seq.
func (w *window) index(seq uint64) int {
	return sort.Search(len(w.entries), func(i int) bool { return w.entries[i].Seq >= seq })
}

// extendBack adds up to n earlier lines.
func (w *window) extendBack(n int, b *budget) {
	if w.from == 0 || n <= 0 {
		return
	}
	var found []entry
	for line := range b.within(w.store.Before(w.from+1, w.scope)) {
		if w.from = line.Seq - 1; w.passes(line) {
			if found = append(found, entry{Line: line}); len(found) == n {
				break
			}
		}
	}
	if len(found) < n && !b.spent {
		w.from = 0
	}
	slices.Reverse(found)
	w.entries = append(found, w.entries...)
}

// extendForward adds up to n later lines, none beyond limit. It returns how many.
func (w *window) extendForward(n int, limit uint64, b *budget) (added int) {
	if w.to >= limit || n <= 0 {
		return 0
	}
	lines, _ := w.store.After(w.to, w.scope)
	for line := range b.within(lines) {
		if line.Seq > limit {
			break
		}
		if w.to = line.Seq; w.passes(line) {
			w.entries = append(w.entries, entry{Line: line})
			if added++; added == n {
				return added
			}
		}
	}
	if !b.spent {
		w.to = limit
	}
	return added
}

// moveToEnd makes the window hold the last n lines up to end.
func (w *window) moveToEnd(n int, end uint64, b *budget) {
	if w.extendForward(n, end, b) == n {
		w.reset(end) // a flood: skip what would scroll past unseen
	}
	w.extendBack(n-len(w.entries), b)
	w.trim(len(w.entries))
}

// trim drops the entries that are far from the one at index.
func (w *window) trim(index int) {
	if end := index + 2*windowLines; end < len(w.entries) {
		w.to, w.entries = w.entries[end].Seq-1, slices.Delete(w.entries, end, len(w.entries))
	}
	if start := index - 2*windowLines; start > 0 {
		w.from, w.entries = w.entries[start-1].Seq, slices.Delete(w.entries, 0, start)
	}
}
