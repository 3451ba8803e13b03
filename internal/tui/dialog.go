package tui

import (
	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/joust-dev/joust/internal/termtext"
)

// A dialog takes the keys and the mouse until it sets ui.dialog to nil, or Esc does.
type dialog interface {
	// draw gets the whole screen, whose last row is the footer's.
	draw(u *ui, screen canvas)
	key(u *ui, name string, event *tcell.EventKey)
	paste(text string)
	hints() []hint
}

var cancelHint = hint{"esc", "cancel", func(u *ui) { u.dialog = nil }}

// A field is a line of text being edited. Its text is never read as markup.
type field struct{ *tview.InputField }

func newField(t *theme, text string) field {
	f := field{tview.NewInputField().SetFieldStyle(t.text)}
	f.SetBackgroundColor(tcell.ColorDefault)
	f.paste(text)
	return f
}

func (f field) key(event *tcell.EventKey) { f.InputHandler()(event, func(tview.Primitive) {}) }

func (f field) paste(text string) { f.PasteHandler()(termtext.Plain(text), func(tview.Primitive) {}) }

func (f field) draw(c canvas, focused bool) {
	if !focused {
		c.print(0, 0, span{f.GetText(), f.GetFieldStyle()})
		return
	}
	f.Focus(func(tview.Primitive) {})
	f.SetRect(c.x, c.y, c.width, c.height)
	f.Draw(c.screen)
}

// A prompt asks for one line, in place of the footer.
type prompt struct {
	label string
	field field
	// accept may refuse the text, which keeps the prompt open.
	accept func(text string) error
	err    error
}

func (u *ui) ask(label, text string, accept func(string) error) {
	u.dialog = &prompt{label: label, field: newField(u.theme, text), accept: accept}
}

func (p *prompt) draw(u *ui, screen canvas) {
	u.notice = span{}
	c := screen.rows(screen.height-1, 1)
	x := c.print(1, 0, span{p.label, u.theme.accent.Bold(true)})
	p.field.draw(c.sub(x, 0, c.width, 1), true)
	if p.err != nil {
		above := screen.rows(screen.height-2, 1)
		above.fill(" ", u.theme.text)
		above.print(1, 0, span{"✗ " + p.err.Error(), u.theme.bad})
	}
}

func (p *prompt) key(u *ui, name string, event *tcell.EventKey) {
	if p.err = nil; name != "enter" {
		p.field.key(event)
	} else if p.err = p.accept(p.field.GetText()); p.err == nil {
		u.dialog = nil
	}
}

func (p *prompt) paste(text string) { p.field.paste(text) }

func (p *prompt) hints() []hint { return nil }

// A confirmation asks yes or no.
type confirmation struct {
	question, detail string
	yes              func()
}

func (u *ui) confirm(question, detail string, yes func()) {
	u.dialog = &confirmation{question, detail, yes}
}

func (d *confirmation) draw(u *ui, screen canvas) {
	width := min(56, screen.width-4)
	rows := line{{d.detail, u.theme.text}}.wrapWords(width, 4)
	c := screen.box(u.theme, d.question, width, len(rows)+3)
	for y, row := range rows {
		c.print(0, y+1, row...)
	}
	u.drawHints(c.sub(c.width-14, c.height-1, 14, 1), d.hints())
}

func (d *confirmation) key(u *ui, name string, _ *tcell.EventKey) {
	switch name {
	case "y", "Y", "enter":
		u.dialog = nil
		d.yes()
	case "n", "N", "q":
		u.dialog = nil
	}
}

func (d *confirmation) paste(string) {}

func (d *confirmation) hints() []hint {
	return []hint{{"y", "yes", func(u *ui) { d.key(u, "y", nil) }}, {"n", "no", cancelHint.run}}
}
