package objprint

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
)

// Explain documents a kind, or the field at a path within it. With recursive it lists
// the fields at every depth, without their descriptions.
func Explain(out io.Writer, kind *apis.Kind, path []string, recursive bool) error {
	var b strings.Builder
	fmt.Fprintf(&b, "GROUP:      %s\nKIND:       %s\nVERSION:    %s\n\n", kind.GroupVersion.Group, kind.Name, kind.GroupVersion.Version)
	t, doc := kind.Type, apischema.KindDoc(kind)
	for i, name := range path {
		field, err := findField(t, name)
		if err != nil {
			return err
		}
		t, doc = field.Type, field.Doc()
		if typeDoc := apischema.TypeDoc(apischema.Element(t)); typeDoc != doc && apischema.IsObject(apischema.Element(t)) {
			doc += " " + typeDoc
		}
		if i == len(path)-1 {
			fmt.Fprintf(&b, "FIELD: %s <%s>\n\n", name, apischema.TypeName(t))
		}
	}
	b.WriteString("DESCRIPTION:\n" + wrap(cmp.Or(doc, "<empty>")))
	if len(fieldsOf(t)) > 0 {
		b.WriteString("\nFIELDS:\n")
		listFields(&b, []reflect.Type{apischema.Element(t)}, recursive)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func fieldsOf(t reflect.Type) []apischema.Field {
	if t = apischema.Element(t); apischema.IsObject(t) {
		return apischema.Fields(t)
	}
	return nil
}

func findField(t reflect.Type, name string) (apischema.Field, error) {
	var names []string
	for _, field := range fieldsOf(t) {
		if field.Name == name {
			return field, nil
		}
		names = append(names, field.Name)
	}
	return apischema.Field{}, fmt.Errorf("field %q does not exist%s", name, usererr.DidYouMean(name, names))
}

// listFields lists those of the last of the types, each of which is within the one before.
func listFields(b *strings.Builder, within []reflect.Type, recursive bool) {
	for _, field := range fieldsOf(within[len(within)-1]) {
		required := ""
		if field.Required {
			required = " -required-"
		}
		fmt.Fprintf(b, "%s%s\t<%s>%s\n", strings.Repeat("  ", len(within)), field.Name, apischema.TypeName(field.Type), required)
		if element := apischema.Element(field.Type); !recursive {
			b.WriteString(wrap(field.Doc()) + "\n")
		} else if !slices.Contains(within, element) {
			listFields(b, append(within, element), recursive)
		}
	}
}

// wrap breaks text into indented lines.
func wrap(text string) string {
	const indent, width = "    ", 80
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return termtext.Wrap(text, width, indent, indent) + "\n"
}
