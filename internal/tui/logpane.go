package tui

import (
	"regexp"
	"strings"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
)

// A place is a pod, or one container of it.
type place struct{ resource, pod, container string }

// A position is one row of a line, which has several when wrapped.
type position struct {
	seq uint64
	row int
}

// logPane is the view of the log: which lines, how they look, and where in them.
type logPane struct {
	store     *logs.Store
	resources []string
	place     place
	level     logs.Level
	source    logs.Source
	grep      *regexp.Regexp

	wrap, timestamps, readableJSON bool
	// shift is how far unwrapped lines are scrolled sideways.
	shift int

	window window
	paused bool
	// limit is the last line that the view may show. It stands still during a pause.
	limit uint64
	top   position
	// pending is scrolling that the next draw has yet to do.
	pending int
	// marked is the line that the last jump led to, and reveal means that it is yet to be shown.
	marked uint64
	reveal bool
	hunt   *hunt

	// These are as of the last draw.
	height int
	bottom uint64
	atEnd  bool
	busy   bool
}

func (p *logPane) follow() {
	p.paused, p.pending, p.marked, p.reveal, p.shift = false, 0, 0, false, 0
	p.refilter()
}

// refilter starts afresh after a change of filter, near the same place if paused.
func (p *logPane) refilter() {
	level, grep := p.level, p.grep
	p.hunt, p.window = nil, window{
		store: p.store,
		scope: logs.Filter{Resources: p.resources, Source: p.source, Pod: p.place.pod, Container: p.place.container},
		passes: func(l logs.Line) bool {
			return l.Level.AtLeast(level) && (grep == nil || grep.MatchString(termtext.Plain(l.Text)))
		},
	}
	if p.paused {
		p.window.reset(max(p.top.seq, 1) - 1)
	} else {
		p.window.reset(p.store.Last())
	}
}

func (p *logPane) togglePause() {
	if p.paused {
		p.follow()
	} else {
		p.paused = true
	}
}

// scroll pauses on the way up, and follows again on the way down past the end.
func (p *logPane) scroll(rows int) {
	switch {
	case rows > 0 && !p.paused:
	case rows > 0 && p.atEnd:
		p.follow()
	default:
		p.paused, p.pending = true, p.pending+rows
	}
}

// jump pauses with the line seq, or the first after it, at the top.
func (p *logPane) jump(seq uint64) {
	p.paused, p.limit, p.top, p.pending = true, p.store.Last(), position{seq: seq}, 0
	p.window.reset(max(seq, 1) - 1)
}

func (u *ui) drawLog(c canvas) {
	p, b := &u.log, newBudget()
	p.height = c.height
	u.continueHunt(b)
	look := u.logLayout(c.width - 1)
	rowsOf := func(i int) []line { return u.layOut(&p.window.entries[i], look).rows }
	if p.paused {
		p.settle(b, rowsOf, u.theme)
	} else {
		p.limit = p.store.Last()
		p.window.moveToEnd(c.height, p.limit, b)
		p.top = p.lastPage(rowsOf)
	}
	if p.busy = b.spent; p.busy {
		u.redrawWithin(0)
	} else if !p.paused {
		u.wish.logs = p.store.Changed(p.limit)
	}

	y, i := -p.top.row, p.window.index(p.top.seq)
	for ; i < len(p.window.entries) && y < c.height; i++ {
		e := u.layOut(&p.window.entries[i], look)
		for n, row := range e.rows {
			u.drawLogRow(c.rows(max(y, 0), min(y+1, 1)), e, n == 0 || y == 0, row)
			y++
		}
		p.bottom = e.Seq
	}
	p.atEnd = i == len(p.window.entries) && y <= c.height && p.window.to >= p.limit
	if len(p.window.entries) == 0 && !p.busy {
		c.print(3, min(1, c.height-1), span{p.emptyText(), u.theme.faint})
	}
}

func (u *ui) drawLogRow(c canvas, e *entry, first bool, row line) {
	if e.Seq == u.log.marked {
		c.print(0, 0, span{"▌", u.theme.busy})
	}
	x := 1 + e.gutter.width()
	if first {
		c.print(1, 0, e.gutter...)
	} else if e.layout.nameWidth > 0 {
		c.print(x-2, 0, span{"│", u.theme.rule})
	}
	c.sub(x, 0, c.width, 1).print(-u.log.shift, 0, row...)
}

func (p *logPane) emptyText() string {
	if p.grep != nil || p.source != "" || p.level.AtLeast(logs.Warn) {
		return "No line passes the filters. Esc clears them."
	}
	return "Nothing has been logged yet."
}

// lastPage returns the top of a view that ends with the window's last row.
func (p *logPane) lastPage(rowsOf func(int) []line) (top position) {
	room := p.height
	for i := len(p.window.entries) - 1; i >= 0 && room > 0; i-- {
		room -= len(rowsOf(i))
		top = position{p.window.entries[i].Seq, max(0, -room)}
	}
	return top
}

// settle fetches the lines around a paused view, and does the pending scrolling as far as they reach.
func (p *logPane) settle(b *budget, rowsOf func(int) []line, t *theme) {
	w := &p.window
	reach := max(windowLines, 2*p.height)
	w.extendForward(reach-(len(w.entries)-w.index(p.top.seq)), p.limit, b)
	w.extendBack(reach-w.index(p.top.seq), b)
	if len(w.entries) == 0 {
		return
	}
	i := min(w.index(p.top.seq), len(w.entries)-1)
	if p.reveal {
		p.reveal, p.pending = false, firstRowIn(rowsOf(i), t.currentMatch)-p.height/3
	}
	row := min(p.top.row, len(rowsOf(i))-1) + p.pending
	for ; row < 0 && i > 0; row += len(rowsOf(i)) {
		i--
	}
	for ; i < len(w.entries)-1 && row >= len(rowsOf(i)); i++ {
		row -= len(rowsOf(i))
	}
	p.top, p.pending = position{w.entries[i].Seq, max(0, min(row, len(rowsOf(i))-1))}, 0
	if b.spent {
		p.pending = row - p.top.row
	}
	if w.to >= p.limit {
		if last := p.lastPage(rowsOf); last.seq < p.top.seq || last.seq == p.top.seq && last.row < p.top.row {
			p.top = last
		}
	}
	w.trim(w.index(p.top.seq))
}

func (u *ui) logStatus() (items []span) {
	p, t := &u.log, u.theme
	if p.place.pod != "" {
		items = append(items, span{strings.TrimSuffix(p.place.pod+"/"+p.place.container, "/"), t.busy})
	}
	if p.source != "" {
		items = append(items, span{string(p.source), t.busy})
	}
	if p.level != logs.Info && p.level != "" {
		items = append(items, span{string(p.level) + "+", t.busy})
	}
	if p.grep != nil {
		items = append(items, span{"filter " + p.grep.String(), t.busy})
	}
	switch {
	case p.busy && (p.hunt != nil || p.grep != nil):
		return append(items, span{"searching…", t.busy})
	case p.paused:
		return append(items, span{"paused", t.busy.Bold(true)})
	}
	return append(items, span{"following", t.faint})
}
