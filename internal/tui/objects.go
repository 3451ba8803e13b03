package tui

import (
	"context"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/view"
)

// objectRefresh is how often the object on show is read again.
const objectRefresh = time.Second

// objectPane is the YAML tab. It shows the selected resource until another object is picked.
type objectPane struct {
	kind, name string
	text       string
	err        error
	askedAt    time.Time
	fetching   bool
	doc        document // text, laid out
}

func (u *ui) describeObject(width int, selected row) document {
	o := &u.object
	if r := selected.resource(); o.kind == "" && r != nil {
		o.kind, o.name = "Resource", r.Name
	}
	d := document{width: width}
	if o.kind == "" {
		d.add()
		d.add(span{"  Select a resource, or press O to pick any object.", u.theme.faint})
		return d
	}
	if u.redrawWithin(objectRefresh); !o.fetching && u.now.Sub(o.askedAt) >= objectRefresh {
		u.fetchObject()
	}
	if o.err != nil {
		d.addText(span{"✗ ", u.theme.bad}, o.err.Error(), u.theme.bad)
		return d
	}
	if o.doc.width != width {
		for text := range strings.Lines(o.text) {
			for _, row := range u.theme.yamlLine(strings.TrimSuffix(text, "\n")).wrap(width, maxShown) {
				d.add(row...)
			}
		}
		o.doc = d
	}
	return o.doc
}

func (u *ui) fetchObject() {
	o := &u.object
	kind, name := o.kind, o.name
	o.fetching, o.askedAt = true, u.now
	fetch(u, func(ctx context.Context, b view.Backend) (string, error) { return b.ObjectYAML(ctx, kind, name) },
		func(text string, err error) {
			if o.kind != kind || o.name != name {
				return
			}
			if o.fetching, o.err = false, err; text != o.text {
				o.text, o.doc = text, document{}
			}
		})
}

// yamlLine colours a line's key.
func (t *theme) yamlLine(text string) line {
	start := len(text) - len(strings.TrimLeft(text, " -"))
	key, _, _ := strings.Cut(text[start:], " ")
	if !strings.HasSuffix(key, ":") {
		return line{{text, t.text}}
	}
	return line{{text[:start], t.faint}, {key, t.accent}, {text[start+len(key):], t.text}}
}

func (u *ui) pickObject() {
	p := u.pick("Objects", nil)
	fetch(u, func(ctx context.Context, b view.Backend) ([]view.ObjectList, error) { return b.Objects(ctx) },
		func(lists []view.ObjectList, err error) {
			if err != nil {
				u.complain(err)
			}
			for _, list := range lists {
				for _, name := range list.Names {
					p.choices = append(p.choices, choice{label: list.Kind + "/" + name, run: func() {
						u.tab, u.zoomed, u.pager, u.object = yamlTab, true, pager{}, objectPane{kind: list.Kind, name: name}
					}})
				}
			}
			p.narrow()
		})
}
