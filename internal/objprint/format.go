// Package objprint prints API objects and their schemas in kubectl's forms.
package objprint

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/joust-dev/joust/internal/objects"
)

// Formats lists the values of --output that every verb has.
const Formats = "json, yaml, name, jsonpath=..., jsonpath-as-json=..., jsonpath-file=..., go-template=..., go-template-file=..."

// Format is a choice of output.
type Format struct {
	// Output is one of Formats. What follows "=" may be given as Template.
	Output, Template  string
	AllowMissingKeys  bool
	ShowManagedFields bool
}

// Printer writes objects for programs to read.
type Printer struct {
	out     io.Writer
	printer printers.ResourcePrinter
}

// split returns the format's name and its template, read from a file if the name says so.
func (f Format) split() (name, template string, err error) {
	name, template, _ = strings.Cut(f.Output, "=")
	template = cmp.Or(template, f.Template)
	if name == "" && template != "" {
		name = "go-template"
	}
	if short, inFile := strings.CutSuffix(name, "file"); inFile {
		text, err := os.ReadFile(template)
		return strings.TrimSuffix(short, "-"), string(text), err
	}
	return name, template, nil
}

// NewPrinter returns nil if the format names none, which leaves the choice to the verb.
func (f Format) NewPrinter(out io.Writer) (*Printer, error) {
	name, template, err := f.split()
	if err != nil || name == "" {
		return nil, err
	}
	p := &Printer{out: out}
	switch name {
	case "json":
		p.printer = &printers.JSONPrinter{}
	case "yaml":
		p.printer = &printers.YAMLPrinter{}
	case "name":
		p.printer = &printers.NamePrinter{ShortOutput: true}
	case "jsonpath", "jsonpath-as-json", "go-template", "template":
		if p.printer, err = f.templatePrinter(name, template); err != nil {
			return nil, fmt.Errorf("--output %s: %w", name, err)
		}
	default:
		return nil, fmt.Errorf("unknown output format %q: use %s", f.Output, Formats)
	}
	if !f.ShowManagedFields {
		p.printer = &printers.OmitManagedFieldsPrinter{Delegate: p.printer}
	}
	return p, nil
}

func (f Format) templatePrinter(name, template string) (printers.ResourcePrinter, error) {
	if template == "" {
		return nil, fmt.Errorf("a template is missing: write %s=TEMPLATE", name)
	}
	if strings.HasSuffix(name, "template") {
		p, err := printers.NewGoTemplatePrinter([]byte(template))
		if err == nil {
			p.AllowMissingKeys(f.AllowMissingKeys)
		}
		return p, err
	}
	p, err := printers.NewJSONPathPrinter(template)
	if err == nil {
		p.AllowMissingKeys(f.AllowMissingKeys).EnableJSONOutput(name == "jsonpath-as-json")
	}
	return p, err
}

// Print writes one object.
func (p *Printer) Print(obj *objects.Object) error { return p.printer.PrintObj(obj, p.out) }

// PrintList writes objects as one List.
func (p *Printer) PrintList(objs []*objects.Object) error {
	list := &unstructured.UnstructuredList{
		Object: map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"resourceVersion": ""}},
		Items:  make([]objects.Object, len(objs)),
	}
	for i, obj := range objs {
		list.Items[i] = *obj
	}
	return p.printer.PrintObj(list, p.out)
}

// Sort orders objects by the first value at a JSONPath. Those that have none come first.
func Sort(objs []*objects.Object, by string) error {
	path, err := objects.ParsePath(by)
	if err != nil {
		return err
	}
	keys := map[*objects.Object]any{}
	for _, obj := range objs {
		if values, err := path.Values(obj); err == nil && len(values) > 0 {
			keys[obj] = values[0]
		}
	}
	if len(objs) > 0 && len(keys) == 0 {
		return fmt.Errorf("no object has a field at %q", by)
	}
	slices.SortStableFunc(objs, func(a, b *objects.Object) int {
		numberA, _ := keys[a].(int64)
		numberB, _ := keys[b].(int64)
		return cmp.Or(cmp.Compare(numberA, numberB), cmp.Compare(text(keys[a]), text(keys[b])))
	})
	return nil
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
