package tui

import (
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"
)

// A choice is one row of a picker.
type choice struct {
	label, detail string
	run           func()
}

// A picker is a list that typing narrows: the palette, links, buttons or objects.
type picker struct {
	title      string
	field      field
	choices    []choice
	shown      []choice
	index, top int
}

func (u *ui) pick(title string, choices []choice) *picker {
	p := &picker{title: title, field: newField(u.theme, ""), choices: choices, shown: choices}
	u.dialog = p
	return p
}

// narrow keeps the choices that hold every typed word. Those that end with the last word, as a name does, come first.
func (p *picker) narrow() {
	words := strings.Fields(strings.ToLower(p.field.GetText()))
	var whole, partial []choice
	for _, c := range p.choices {
		text := strings.ToLower(c.label + " " + c.detail)
		switch {
		case slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }):
		case len(words) > 0 && endsWithWord(c.label, words[len(words)-1]):
			whole = append(whole, c)
		default:
			partial = append(partial, c)
		}
	}
	p.shown, p.index = append(whole, partial...), 0
}

func endsWithWord(label, word string) bool {
	return strings.EqualFold(label[strings.LastIndexAny(label, " /")+1:], word)
}

func (p *picker) move(rows int) { p.index = max(0, min(p.index+rows, len(p.shown)-1)) }

func (p *picker) choose(u *ui, index int) {
	if index < len(p.shown) {
		u.dialog = nil
		p.shown[index].run()
	}
}

func (p *picker) draw(u *ui, screen canvas) {
	const maxRows = 14
	t := u.theme
	c := screen.rows(1, screen.height-2).box(t, p.title, 68, max(1, min(len(p.shown), maxRows, screen.height*2/3-4))+2)
	c.print(0, 0, span{"›", t.accent})
	p.field.draw(c.sub(2, 0, c.width, 1), true)
	c.rows(1, 1).fill("─", t.rule)
	list := c.rows(2, c.height)
	u.onWheel(screen, p.move)
	if len(p.shown) == 0 && len(p.choices) > 0 {
		list.print(2, 0, span{"Nothing matches.", t.faint})
	}
	p.top = scrollTo(p.top, p.index, p.index, list.height, len(p.shown))
	for y, item := range p.shown[p.top:min(len(p.shown), p.top+list.height)] {
		row, index := list.rows(y, 1), p.top+y
		x := row.sub(row.width/2, 0, row.width, 1).printRight(0, span{item.detail + " ", t.faint}) + row.width/2
		row.sub(0, 0, x-1, 1).print(2, 0, span{item.label, t.text})
		if index == p.index {
			row.print(0, 0, span{"▌", t.accent})
			row.restyle(t.banded)
		}
		u.onClick(row, func() { p.choose(u, index) })
	}
}

func (p *picker) key(u *ui, name string, event *tcell.EventKey) {
	step := map[string]int{"down": 1, "tab": 1, "ctrl-n": 1, "up": -1, "shift-tab": -1, "ctrl-p": -1, "pgdn": 10, "pgup": -10}[name]
	switch {
	case name == "enter":
		p.choose(u, p.index)
	case step != 0:
		p.move(step)
	default:
		p.field.key(event)
		p.narrow()
	}
}

func (p *picker) paste(text string) {
	p.field.paste(text)
	p.narrow()
}

func (p *picker) hints() []hint {
	return []hint{{"enter", "choose", func(u *ui) { p.choose(u, p.index) }}, {"↑↓", "move", nil}, cancelHint}
}

// openPalette offers every command, button, link and resource.
func (u *ui) openPalette() {
	var choices []choice
	for _, section := range []string{actSection, viewSection, logSection, generalSection} {
		for _, b := range u.keys {
			if b.section == section && b.applies(u) && b.keys[0] != ":" {
				choices = append(choices, choice{b.help, b.keys[0], func() { b.run(u) }})
			}
		}
	}
	for _, r := range u.state.Resources {
		choices = append(choices, choice{"Go to " + r.Name, u.theme.symbol(r.Health).text, func() { u.goTo(r) }})
	}
	u.pick("Commands", slices.Concat(choices, u.buttonChoices(), u.linkChoices(), []choice{u.webChoice()}))
}
