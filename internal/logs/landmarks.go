package logs

import (
	"slices"
	"strings"
)

// What a long run of output must not push out: its start, and its first failures with the lines around them.
const (
	pinnedStart   = 32 << 10
	pinnedBefore  = 8 << 10
	pinnedAfter   = 64 << 10
	pinnedPerSign = 192 << 10
	// longRun is the size from which a run's start is worth pinning.
	longRun = resourceBudget / 4
)

// Passing tests print errors too, so verdicts have an allowance of their own.
// Errors are sought only in updates: their common letters would slow a server's flood.
var (
	verdictSigns = []string{"FAIL", "✕", "✗", "✖"}
	errorSigns   = []string{"ERROR", "rror:", "panic:", "Traceback", "not ok "}
)

// landmarks is how far a Span has got in finding them.
type landmarks struct {
	written          int
	verdicts, errors int // the bytes pinned for each
	trail            int // how many more bytes belong to the last failure
}

// pin marks the landmarks among c, which the span has just added, and the chunks before it.
func (sp *Span) pin(c *chunk) {
	l, s := &sp.landmarks, sp.store
	if l.written += c.size(); l.written >= longRun && l.written-c.size() < longRun {
		s.pin(sp.info, pinnedStart, false)
	}
	found := func(signs []string, spent *int) bool {
		if *spent >= pinnedPerSign || !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(c.text, sign) }) {
			return false
		}
		*spent += pinnedAfter - max(l.trail, 0)
		return true
	}
	// The daemon's own lines do not count, as they quote commands.
	if !c.own && (found(verdictSigns, &l.verdicts) || sp.info.Source == Build && found(errorSigns, &l.errors)) {
		s.pin(sp.info, c.size()+pinnedBefore, true)
		l.trail = pinnedAfter
	} else if l.trail > 0 {
		s.pin(sp.info, 1, true)
	}
	l.trail -= c.size()
}

// pin keeps about that many of a span's first or last bytes. A huge line would use up the room for all pins.
func (s *Store) pin(span *SpanInfo, bytes int, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order := slices.All[[]*chunk]
	if last {
		order = slices.Backward
	}
	for _, c := range order(s.shelves[span.Resource].chunks) {
		if bytes <= 0 {
			return
		}
		if c.span == span {
			c.pinned = c.dropped == 0 && len(c.text) <= 2*maxChunk
			bytes -= c.size()
		}
	}
}
