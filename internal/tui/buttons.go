package tui

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// buttons returns those of the selected resources, then the global ones.
func (u *ui) buttons() (buttons []view.Button) {
	for _, r := range u.table.current().resources {
		buttons = append(buttons, r.Buttons...)
	}
	return append(buttons, u.state.Buttons...)
}

func (u *ui) buttonChoices() (choices []choice) {
	for _, button := range u.buttons() {
		owner := button.Spec.Location.ComponentID
		if owner == tiltv1.GlobalComponentID {
			owner = "global"
		}
		if button.Spec.Disabled {
			owner += ", disabled"
		}
		choices = append(choices, choice{button.Spec.Text, owner, func() { u.press(button) }})
	}
	return choices
}

func (u *ui) pickButton() {
	if choices := u.buttonChoices(); len(choices) > 0 {
		u.pick("Buttons", choices)
	} else {
		u.tell("There are no buttons for %s.", u.table.current().title())
	}
}

// press asks for the button's inputs and confirmation, if it wants them, and clicks it.
func (u *ui) press(button view.Button) {
	f := &form{button: button}
	for _, spec := range button.Spec.Inputs {
		in := input{spec: spec}
		switch {
		case spec.Text != nil:
			in.field = newField(u.theme, spec.Text.DefaultValue)
		case spec.Bool != nil:
			in.options = []string{strconv.FormatBool(spec.Bool.DefaultValue), strconv.FormatBool(!spec.Bool.DefaultValue)}
		case spec.Choice != nil && len(spec.Choice.Choices) > 0:
			in.options = spec.Choice.Choices
		default:
			continue
		}
		f.inputs = append(f.inputs, in)
	}
	switch {
	case button.Spec.Disabled:
		u.tell("%s is disabled.", button.Spec.Text)
	case len(f.inputs) > 0:
		u.dialog = f
	default:
		f.submit(u)
	}
}

// An input is text in a field, or one of some options.
type input struct {
	spec    tiltv1.UIInputSpec
	field   field
	options []string
	option  int
}

func (in *input) turn(by int) { in.option = (in.option + by + len(in.options)) % len(in.options) }

func (in *input) label() string { return cmp.Or(in.spec.Label, in.spec.Name) }

// A form fills in the inputs of a button.
type form struct {
	button view.Button
	inputs []input
	focus  int
}

func (f *form) submit(u *ui) {
	values := map[string]string{}
	for _, in := range f.inputs {
		if in.options != nil {
			values[in.spec.Name] = in.options[in.option]
		} else if text := in.field.GetText(); text != termtext.Plain(in.spec.Text.DefaultValue) { // else keep its line breaks
			values[in.spec.Name] = text
		}
	}
	spec := f.button.Spec
	click := func() {
		u.act("Pressed "+spec.Text+".", func(ctx context.Context, b view.Backend) error { return b.Click(ctx, f.button.Name, values) })
	}
	if u.dialog = nil; spec.RequiresConfirmation {
		u.confirm(spec.Text, "Are you sure?", click)
	} else {
		click()
	}
}

func (f *form) draw(u *ui, screen canvas) {
	t := u.theme
	c := screen.rows(1, screen.height-2).box(t, f.button.Spec.Text, 60, len(f.inputs)+2)
	list := c.rows(1, c.height-2)
	widest := slices.MaxFunc(f.inputs, func(a, b input) int { return termtext.Width(a.label()) - termtext.Width(b.label()) })
	valueAt := min(termtext.Width(widest.label())+4, c.width/2)
	top := scrollTo(0, f.focus, f.focus, list.height, len(f.inputs))
	for i := top; i < min(len(f.inputs), top+list.height); i++ {
		in, row := &f.inputs[i], list.rows(i-top, 1)
		label := span{in.label(), t.faint}
		if i == f.focus {
			label.style = t.strong
			row.print(0, 0, span{"▌", t.accent})
		}
		row.sub(0, 0, valueAt-1, 1).print(2, 0, label)
		value := row.sub(valueAt, 0, row.width, 1)
		switch {
		case in.spec.Text != nil:
			if in.field.draw(value, i == f.focus); in.field.GetText() == "" {
				value.print(0, 0, span{in.spec.Text.Placeholder, t.faint})
			}
			value.restyle(func(s tcell.Style) tcell.Style { return s.Underline(true) })
		case in.spec.Bool != nil:
			value.print(0, 0, span{map[string]string{"true": "[x]", "false": "[ ]"}[in.options[in.option]], t.text})
		default:
			value.print(0, 0, span{"‹ ", t.accent}, span{in.options[in.option], t.text}, span{" ›", t.accent})
		}
		u.onClick(row, func() {
			if f.focus = i; in.options != nil {
				in.turn(1)
			}
		})
	}
}

func (f *form) key(u *ui, name string, event *tcell.EventKey) {
	switch in := &f.inputs[f.focus]; {
	case name == "enter":
		f.submit(u)
	case name == "tab" || name == "down":
		f.focus = (f.focus + 1) % len(f.inputs)
	case name == "shift-tab" || name == "up":
		f.focus = (f.focus + len(f.inputs) - 1) % len(f.inputs)
	case in.options == nil:
		in.field.key(event)
	case name == "space" || name == "right" || name == "l":
		in.turn(1)
	case name == "left" || name == "h":
		in.turn(-1)
	}
}

func (f *form) paste(text string) {
	if in := f.inputs[f.focus]; in.options == nil {
		in.field.paste(text)
	}
}

func (f *form) hints() []hint {
	hints := []hint{{"enter", "press", f.submit}, {"tab", "next", nil}}
	if f.inputs[f.focus].options != nil {
		hints = append(hints, hint{"space", "change", nil})
	}
	return append(hints, cancelHint)
}
