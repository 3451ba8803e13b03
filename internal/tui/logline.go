package tui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
)

const (
	// maxShown is how much of one line is drawn.
	maxShown     = 16 << 10
	maxNameWidth = 16
)

// A layout is all that decides how a line looks.
type layout struct {
	width, nameWidth, shift        int
	wrap, timestamps, readableJSON bool
	search                         *regexp.Regexp
	marked                         uint64
}

func (u *ui) logLayout(width int) layout {
	p := &u.log
	look := layout{
		width: width, shift: p.shift, wrap: p.wrap, timestamps: p.timestamps, readableJSON: p.readableJSON,
		search: u.search, marked: p.marked,
	}
	if u.table.current().kind != resourceRow {
		look.nameWidth = max(len("joust"), min(u.table.nameWidth, maxNameWidth, width/6))
	}
	return look
}

// layOut brings an entry's rows up to date.
func (u *ui) layOut(e *entry, look layout) *entry {
	if e.layout == look {
		return e
	}
	t := u.theme
	e.layout, e.gutter = look, nil
	if look.timestamps {
		e.gutter = line{{e.Time.In(u.now.Location()).Format("15:04:05.000 "), t.faint}}
	}
	if name := e.Span.Resource; look.nameWidth > 0 {
		e.gutter = append(e.gutter, span{termtext.Pad(termtext.Plain(name), look.nameWidth), t.name(name)}, span{" │ ", t.rule})
	}
	matchStyle := t.match
	if e.Seq == look.marked {
		matchStyle = t.currentMatch
	}
	text := t.logText(e.Line, look.readableJSON).highlight(look.search, matchStyle)
	width := max(1, look.width-e.gutter.width())
	if look.wrap {
		e.rows = text.wrap(width, maxShown)
	} else {
		e.rows = text.wrap(look.shift+width+2, 1) // what overhangs is drawn as an ellipsis
	}
	return e
}

func (t *theme) logText(l logs.Line, readableJSON bool) line {
	segments, isRecord := segmentsOf(l.Text[:min(len(l.Text), maxShown)], readableJSON)
	base := t.text
	switch {
	case isRecord: // it shows its own level
	case l.Level == logs.Error:
		base = t.bad
	case l.Level == logs.Warn:
		base = t.busy
	case l.Level == logs.Debug:
		base = t.faint
	}
	text := make(line, len(segments), len(segments)+1)
	for i, s := range segments {
		text[i] = span{s.Text, t.logStyle(base, s.Style)}
	}
	if hidden := len(l.Text) - maxShown; hidden > 0 {
		text = append(text, span{fmt.Sprintf(" … %d more bytes; W saves whole lines", hidden), t.faint})
	}
	return text
}

// segmentsOf parses a line, as a JSON record if that is wanted and it is one, after a container's prefix or not.
func segmentsOf(text string, readableJSON bool) (segments []termtext.Segment, isRecord bool) {
	if readableJSON && strings.HasSuffix(text, "}") {
		start := 0
		if text[0] == '[' {
			start = strings.Index(text, "] {") + 2
		}
		if record, ok := termtext.ReadableJSON(text[start:]); ok {
			return append(termtext.Parse(text[:start]), record...), true
		}
	}
	return termtext.Parse(text), false
}

// firstRowIn returns the index of the first row with text in that style, or 0.
func firstRowIn(rows []line, style tcell.Style) int {
	return max(0, slices.IndexFunc(rows, func(row line) bool {
		return slices.ContainsFunc(row, func(s span) bool { return s.style == style })
	}))
}
