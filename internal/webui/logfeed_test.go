package webui

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/wire"
)

// page keeps the numbers of its lines as the app keeps the lines.
type page struct {
	seqs    []uint64
	history wire.History
}

// take applies the feed's next update, and reports whether there was one.
func (p *page) take(t rapid.TB, feed *logFeed) bool {
	update := feed.next()
	if update == nil {
		return false
	}
	lines, err := update.Batch.Unpack()
	if err != nil || len(lines) > frameRoom.lines {
		t.Fatalf("an update of %d lines: %v", len(lines), err)
	}
	seqs := seqsOf(lines)
	switch p.history = update.History; update.Placement {
	case wire.Replace:
		p.seqs = seqs
	case wire.Append:
		p.seqs = append(p.seqs, seqs...)
	case wire.Prepend:
		p.seqs = append(seqs, p.seqs...)
	}
	return true
}

func (p *page) drain(t rapid.TB, feed *logFeed) {
	for more := true; more; {
		more = p.take(t, feed)
	}
}

func seqsOf(lines []logs.Line) (seqs []uint64) {
	for _, line := range lines {
		seqs = append(seqs, line.Seq)
	}
	return seqs
}

func writeLines(store *logs.Store, resource string, n int) {
	_, _ = store.Span(logs.SpanInfo{ID: resource, Resource: resource}).Write([]byte(strings.Repeat("x\n", n)))
}

func TestFeedLosesAndDoublesNoLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := logs.New()
		query := view.LogQuery{Resources: []string{"shown"}, After: rapid.Uint64Range(0, 400).Draw(t, "cleared")}
		feed, p := newLogFeed(store, wire.Subscription{Query: &query}), &page{}
		sizes := rapid.SampledFrom([]int{1, 2, firstRoom.lines, firstRoom.lines + 1, frameRoom.lines + 1})
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"shown", "other", "read", "read"}), 1, 8).Draw(t, "steps") {
			if step == "read" {
				p.take(t, feed)
			} else {
				writeLines(store, step, sizes.Draw(t, "lines"))
			}
		}
		p.drain(t, feed)
		lines, _ := store.After(query.After, logs.Filter{Resources: query.Resources})
		if want := seqsOf(slices.Collect(lines)); !slices.Equal(p.seqs, want) || p.history != wire.HistoryComplete {
			t.Fatalf("the page has %d lines and its history is %s; the store has %d", len(p.seqs), p.history, len(want))
		}
	})
}

func TestFeedStopsAtWhatAPageHolds(t *testing.T) {
	store := logs.New()
	writeLines(store, "loud", pageRoom.lines+7)
	p := &page{}
	p.drain(t, newLogFeed(store, wire.Subscription{Query: &view.LogQuery{}}))
	if len(p.seqs) != pageRoom.lines || p.seqs[0] != 8 || p.history != wire.HistoryCut {
		t.Errorf("the page has %d lines from %d, and its history is %s", len(p.seqs), p.seqs[0], p.history)
	}
}

func TestFeedReportsABadPatternOnce(t *testing.T) {
	feed := newLogFeed(logs.New(), wire.Subscription{ID: 3, Query: &view.LogQuery{Grep: "("}})
	if update := feed.next(); update.ID != 3 || !strings.Contains(update.Error, "missing closing )") {
		t.Errorf("got %+v", update)
	}
	if update := feed.next(); update != nil {
		t.Errorf("then got %+v", update)
	}
}
