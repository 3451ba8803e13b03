package tui

import (
	"regexp"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
)

// A span is text in one style. Drawing makes it safe, so it may be a user's.
type span struct {
	text  string
	style tcell.Style
}

// A line is a row of spans.
type line []span

func (l line) width() int {
	total := 0
	for _, s := range l {
		total += termtext.Width(termtext.Plain(s.text))
	}
	return total
}

func (l line) String() string {
	var b strings.Builder
	for _, s := range l {
		b.WriteString(s.text)
	}
	return b.String()
}

// highlight returns the line with the matches of pattern, which may cross spans, in style.
func (l line) highlight(pattern *regexp.Regexp, style tcell.Style) line {
	if pattern == nil {
		return l
	}
	matches := pattern.FindAllStringIndex(l.String(), -1)
	if matches == nil {
		return l
	}
	var out line
	at := 0
	for _, s := range l {
		for s.text != "" {
			piece := s
			if len(matches) > 0 {
				edge := matches[0][0]
				if at >= edge {
					edge, piece.style = matches[0][1], style
				}
				piece.text = s.text[:min(len(s.text), edge-at)]
			}
			out, s.text, at = append(out, piece), s.text[len(piece.text):], at+len(piece.text)
			if len(matches) > 0 && at >= matches[0][1] {
				matches = matches[1:]
			}
		}
	}
	return out
}

const tabStop = 8

// wrap breaks the line into at most maxRows rows of width cells, with tabs expanded.
func (l line) wrap(width, maxRows int) []line {
	rows, used := []line{nil}, 0
	add := func(text string, style tcell.Style) {
		if text != "" {
			rows[len(rows)-1] = append(rows[len(rows)-1], span{text, style})
		}
	}
	for _, s := range l {
		text := termtext.Plain(s.text) // what is not yet in a row
		for rest := text; rest != ""; {
			char, after, cells := termtext.Next(rest)
			if used+cells > width && used > 0 {
				add(text[:len(text)-len(rest)], s.style)
				if len(rows) == maxRows {
					return rows
				}
				rows, used, text = append(rows, nil), 0, rest
			}
			if char == "\t" {
				cells = max(1, min(tabStop-used%tabStop, width-used))
				add(text[:len(text)-len(rest)], s.style)
				add(strings.Repeat(" ", cells), s.style)
				text = after
			}
			used, rest = used+cells, after
		}
		add(text, s.style)
	}
	return rows
}

// A canvas is a rectangle of the screen, with its own origin. Nothing is drawn outside it.
type canvas struct {
	screen              *frameScreen
	x, y, width, height int
}

func (c canvas) sub(x, y, width, height int) canvas {
	return canvas{c.screen, c.x + x, c.y + y, max(0, min(width, c.width-x)), max(0, min(height, c.height-y))}
}

func (c canvas) rows(y, height int) canvas { return c.sub(0, y, c.width, height) }

func (c canvas) contains(x, y int) bool {
	return x >= c.x && x < c.x+c.width && y >= c.y && y < c.y+c.height
}

// print draws spans from x, which may be left of the edge, and returns the column after them.
// Text that does not fit ends in an ellipsis.
func (c canvas) print(x, y int, spans ...span) int {
	if y < 0 || y >= c.height || x >= c.width {
		return x
	}
	for _, s := range spans {
		for rest := termtext.Plain(s.text); rest != ""; {
			var char string
			var cells int
			if char, rest, cells = termtext.Next(rest); char == "\t" {
				char = " "
			}
			if x+cells > c.width {
				if c.width > 0 {
					c.screen.set(c.x+c.width-1, c.y+y, "…", 1, s.style)
				}
				return c.width
			}
			if x >= 0 {
				c.screen.set(c.x+x, c.y+y, char, cells, s.style)
			}
			x += cells
		}
	}
	return x
}

// printRight draws spans against the right edge, and returns the column at which they start.
func (c canvas) printRight(y int, spans ...span) int {
	x := max(0, c.width-line(spans).width())
	c.print(x, y, spans...)
	return x
}

func (c canvas) fill(char string, style tcell.Style) {
	for y := range c.height {
		for x := range c.width {
			c.screen.set(c.x+x, c.y+y, char, 1, style)
		}
	}
}

// restyle changes the style of what has been drawn.
func (c canvas) restyle(change func(tcell.Style) tcell.Style) {
	for y := range c.height {
		for x := range c.width {
			cell := &c.screen.cells[(c.y+y)*c.screen.width+c.x+x]
			cell.style = change(cell.style)
		}
	}
}

// box fades c, draws a titled frame over its upper middle, and returns the frame's inside.
func (c canvas) box(t *theme, title string, width, height int) canvas {
	c.restyle(func(tcell.Style) tcell.Style { return t.rule })
	width, height = min(width+4, c.width), min(height+2, c.height)
	outer := c.sub((c.width-width)/2, min(c.height/6, c.height-height), width, height)
	outer.fill(" ", t.text)
	edge := strings.Repeat("─", max(0, width-2))
	for y := range height {
		outer.print(0, y, span{"│", t.accent})
		outer.print(width-1, y, span{"│", t.accent})
	}
	outer.print(0, 0, span{"╭" + edge + "╮", t.accent})
	outer.print(0, height-1, span{"╰" + edge + "╯", t.accent})
	outer.sub(2, 0, width-4, 1).print(0, 0, span{" " + title + " ", t.strong})
	return outer.sub(2, 1, width-4, height-2)
}

// scrollTo returns the top row nearest to top at which rows first to last of total are in sight.
func scrollTo(top, first, last, height, total int) int {
	return max(0, min(max(top, last-height+1), first, total-height))
}

// wrapWords is wrap for prose: it breaks after a space where it can.
func (l line) wrapWords(width, maxRows int) []line {
	rows, used := []line{nil}, 0
	for _, s := range l {
		for word := range strings.SplitAfterSeq(termtext.Plain(s.text), " ") {
			for _, piece := range (line{{word, s.style}}).wrap(width, maxRows) {
				if used > 0 && used+termtext.Width(strings.TrimSuffix(piece.String(), " ")) > width {
					if len(rows) == maxRows {
						return rows
					}
					rows, used = append(rows, nil), 0
				}
				if used += piece.width(); used > width && len(piece) > 0 { // a space that would hang over the edge
					piece[len(piece)-1].text = strings.TrimSuffix(piece[len(piece)-1].text, " ")
				}
				rows[len(rows)-1] = append(rows[len(rows)-1], piece...)
			}
		}
	}
	return rows
}
