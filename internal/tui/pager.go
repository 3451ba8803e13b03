package tui

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/prose"
)

// A document is the text of the pods, why or YAML tab. It is laid out for one width.
type document struct {
	width int
	rows  []documentRow
}

type documentRow struct {
	text line
	// place is set on the rows that can be chosen.
	place place
}

func (d *document) add(spans ...span) { d.rows = append(d.rows, documentRow{text: spans}) }

// addText adds wrapped text of any number of lines, with a label before the first.
func (d *document) addText(label span, text string, style tcell.Style) {
	const maxRows = 50
	indent := span{text: strings.Repeat(" ", line{label}.width())}
	for paragraph := range strings.Lines(strings.TrimRight(text, "\n")) {
		for _, row := range (line{{strings.TrimSuffix(paragraph, "\n"), style}}).wrapWords(max(1, d.width-len(indent.text)), maxRows) {
			d.add(append(line{label}, row...)...)
			label = indent
		}
	}
}

// A pager scrolls a document. If rows of it can be chosen, it moves between those.
type pager struct {
	document
	top, height int
	chosen      place
	marked      int // the row of the current match, counted from 1
}

func (p *pager) scroll(rows int) { p.top = max(0, min(p.top+rows, len(p.rows)-p.height)) }

// move goes by rows that can be chosen, and scrolls on where there are no more.
func (p *pager) move(steps int) {
	var choices []int
	at := 0
	for i, row := range p.rows {
		if row.place != (place{}) {
			if row.place == p.chosen {
				at = len(choices)
			}
			choices = append(choices, i)
		}
	}
	if len(choices) == 0 {
		p.scroll(steps)
		return
	}
	to := max(0, min(at+steps, len(choices)-1))
	p.chosen = p.rows[choices[to]].place
	p.top = scrollTo(p.top, choices[to]-1, choices[to], p.height, len(p.rows))
	p.scroll(at + steps - to)
}

// find marks the next row that matches, round and round.
func (p *pager) find(pattern *regexp.Regexp, back bool) bool {
	n, step, at := len(p.rows), 1, p.marked-1
	if back {
		step = n - 1
	}
	if p.marked == 0 {
		at = p.top - 1
	}
	for range n {
		if at = (at + step + n) % n; pattern.MatchString(p.rows[at].text.String()) {
			p.marked, p.top = at+1, scrollTo(p.top, at-1, at+1, p.height, n)
			return true
		}
	}
	return false
}

func (u *ui) drawDocument(c canvas) {
	p, selected := &u.pager, u.table.current()
	p.document, p.height = document{width: c.width - 2}, c.height
	switch u.tab {
	case podsTab:
		u.describePods(&p.document, selected)
	case whyTab:
		u.describeWhy(&p.document, selected)
	default:
		p.document = u.describeObject(p.width, selected)
	}
	if !slices.ContainsFunc(p.rows, func(r documentRow) bool { return r.place == p.chosen && r.place != place{} }) {
		p.chosen = place{}
		if first := slices.IndexFunc(p.rows, func(r documentRow) bool { return r.place != place{} }); first >= 0 {
			p.chosen = p.rows[first].place
		}
	}
	p.scroll(0)
	for y, row := range p.rows[p.top:min(len(p.rows), p.top+c.height)] {
		style := u.theme.match
		if p.top+y+1 == p.marked {
			style = u.theme.currentMatch
		}
		c.print(1, y, row.text.highlight(u.search, style)...)
		if row.place == (place{}) {
			continue
		}
		current := u.zoomed && row.place == p.chosen
		if current {
			c.print(0, y, span{"▌", u.theme.accent})
			c.rows(y, 1).restyle(u.theme.banded)
		}
		u.onClick(c.rows(y, 1), func() {
			if u.zoomed, p.chosen = true, row.place; current {
				u.open()
			}
		})
	}
	if more := len(p.rows) - p.top - c.height; more > 0 {
		c.printRight(c.height-1, span{" " + prose.Count(more, "more line") + " ", u.theme.faint})
	}
}
