package tui

import (
	"fmt"
	"strings"

	"github.com/gdamore/tcell/v2"
)

// help lists every key, in as many columns as fit.
type help struct{ top int }

func (u *ui) openHelp() { u.dialog = &help{} }

// helpSections returns the lines of each section.
func (u *ui) helpSections() (sections [][]line) {
	t, title := u.theme, ""
	for _, b := range u.keys {
		if b.section != title {
			title, sections = b.section, append(sections, []line{{{b.section, t.strong}}})
		}
		keys := b.keys[0]
		if len(keys) == 1 && len(b.keys) > 1 && len(b.keys[1]) <= 5 {
			keys = strings.Join(b.keys, " ")
		}
		last := &sections[len(sections)-1]
		*last = append(*last, line{{fmt.Sprintf("%-10s", keys), t.accent}, {b.help, t.text}})
	}
	legend := []line{{{"Symbols", t.strong}}}
	for i, meaning := range [len(healthOrder)]string{"Failing", "Updating", "Waiting or starting", "Ready", "Never triggered", "Disabled"} {
		legend = append(legend, line{t.symbol(healthOrder[i]), {"         " + meaning, t.text}})
	}
	return append(sections, legend)
}

func (h *help) draw(u *ui, screen canvas) {
	const columnWidth = 38
	columns := make([][]line, max(1, min(3, (screen.width-4)/columnWidth)))
	sections, tallest := u.helpSections(), 0
	for i, section := range sections {
		column := &columns[i*len(columns)/len(sections)]
		*column = append(append(*column, section...), nil)
		tallest = max(tallest, len(*column)-1)
	}
	c := screen.rows(0, screen.height-1).box(u.theme, "Keys", len(columns)*columnWidth, tallest)
	h.top = max(0, min(h.top, tallest-c.height))
	for i, column := range columns {
		for y, text := range column {
			c.sub(i*columnWidth, 0, columnWidth, c.height).print(0, y-h.top, text...)
		}
	}
	u.onWheel(screen, func(rows int) { h.top += rows })
}

func (h *help) key(u *ui, name string, _ *tcell.EventKey) {
	if name == "q" || name == "?" || name == "enter" {
		u.dialog = nil
	}
	h.top += map[string]int{"j": 1, "down": 1, "k": -1, "up": -1, "pgdn": 10, "space": 10, "pgup": -10, "G": 100, "g": -100}[name]
}

func (h *help) paste(string) {}

func (h *help) hints() []hint {
	return []hint{{"esc", "close", cancelHint.run}, {"j k", "scroll", nil}}
}
