package webui

import (
	"iter"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/wire"
)

// room is an allowance of lines and bytes.
type room struct{ lines, bytes int }

var (
	// firstRoom fills a screen or two.
	firstRoom = room{300, 64 << 10}
	// frameRoom is what a page takes in without a noticeable pause.
	frameRoom = room{5000, 1 << 20}
	// pageRoom is what a page holds. web/src/logs/buffer.ts has the same figures.
	pageRoom = room{100_000, 16 << 20}
)

func (r room) spent() bool { return r.lines <= 0 || r.bytes <= 0 }

func (r *room) spend(lines ...logs.Line) {
	for _, line := range lines {
		r.lines--
		r.bytes -= len(line.Text)
	}
}

// take returns as many lines as fit, and whether that was all of them.
func (r room) take(lines iter.Seq[logs.Line]) (taken []logs.Line, all bool) {
	for line := range lines {
		if r.spent() {
			return taken, false
		}
		r.spend(line)
		taken = append(taken, line)
	}
	return taken, true
}

// logFeed turns one subscription into updates. A nil feed has none.
type logFeed struct {
	store   *logs.Store
	id      int
	filter  logs.Filter
	floor   uint64 // lines up to this one are not wanted
	refusal error

	started        bool
	appended       bool   // the last update was an Append
	oldest, newest uint64 // the page has the wanted lines between these two, inclusive
	history        wire.History
	left           room // of pageRoom
	lastRead       time.Time
}

func newLogFeed(store *logs.Store, sub wire.Subscription) *logFeed {
	if sub.Query == nil {
		return nil
	}
	feed := &logFeed{store: store, id: sub.ID, floor: sub.Query.After}
	feed.filter, feed.refusal = sub.Query.Filter()
	return feed
}

// changed returns a channel that is closed once next may have more.
func (f *logFeed) changed() <-chan struct{} {
	if f == nil || f.refusal != nil {
		return nil
	}
	return f.store.Changed(f.newest)
}

// pause returns a timer for the rest of the frame in which the store was last read, or nil if that is over.
func (f *logFeed) pause() <-chan time.Time {
	if rest := view.Frame - time.Since(f.lastRead); rest > 0 {
		return time.After(rest)
	}
	return nil
}

// next returns the next update, or nil if the page has everything.
func (f *logFeed) next() *wire.LogUpdate {
	switch {
	case f == nil || f.started && f.refusal != nil:
		return nil
	case f.refusal != nil:
		f.started = true
		return &wire.LogUpdate{ID: f.id, Placement: wire.Replace, History: wire.HistoryComplete, Error: f.refusal.Error()}
	case !f.started:
		return f.startOver()
	case f.appended && f.history == wire.HistoryLoading:
		// New and earlier lines take turns, or a busy log would never get its history.
		return f.update(wire.Prepend, f.earlier(frameRoom))
	}
	lines, end := f.store.After(max(f.newest, f.floor), f.filter)
	fresh, all := frameRoom.take(lines)
	if !all {
		return f.startOver()
	}
	if end > f.newest {
		f.newest, f.lastRead = end, time.Now()
	}
	switch {
	case len(fresh) > 0:
		f.left.spend(fresh...)
		return f.update(wire.Append, fresh)
	case f.history == wire.HistoryLoading:
		return f.update(wire.Prepend, f.earlier(frameRoom))
	}
	return nil
}

func (f *logFeed) startOver() *wire.LogUpdate {
	f.started, f.newest, f.left = true, f.store.Last(), pageRoom
	f.oldest = f.newest + 1
	return f.update(wire.Replace, f.earlier(firstRoom))
}

// earlier returns the lines before those that the page has, oldest first.
func (f *logFeed) earlier(most room) []logs.Line {
	most = room{min(most.lines, f.left.lines), min(most.bytes, f.left.bytes)}
	lines, all := most.take(func(yield func(logs.Line) bool) {
		for line := range f.store.Before(f.oldest, f.filter) {
			if line.Seq <= f.floor || !yield(line) {
				return
			}
		}
	})
	slices.Reverse(lines)
	if len(lines) > 0 {
		f.oldest = lines[0].Seq
	}
	switch f.left.spend(lines...); {
	case all:
		f.history = wire.HistoryComplete
	case f.left.spent():
		f.history = wire.HistoryCut
	default:
		f.history = wire.HistoryLoading
	}
	return lines
}

func (f *logFeed) update(placement wire.Placement, lines []logs.Line) *wire.LogUpdate {
	f.appended = placement == wire.Append
	return &wire.LogUpdate{ID: f.id, Placement: placement, Batch: wire.Pack(lines), History: f.history}
}
