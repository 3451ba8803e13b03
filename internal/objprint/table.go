package objprint

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/liggitt/tabwriter"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/pkg/apis"
)

// TableOptions shape the tables of `get`.
type TableOptions = printers.PrintOptions

// Table writes objects as rows for people, with a header whenever the kind changes.
type Table struct {
	out     *tabwriter.Writer
	options TableOptions
	custom  []customColumn

	kind    *apis.Kind // of the last rows
	printer printers.ResourcePrinter
}

type customColumn struct {
	header string
	path   *objects.Path
}

// NewTable returns nil if the format is not a table: none, wide or custom-columns.
func (f Format) NewTable(out io.Writer, options TableOptions) (*Table, error) {
	name, spec, err := f.split()
	if err != nil || !slices.Contains([]string{"", "wide", "custom-columns"}, name) {
		return nil, err
	}
	options.Wide = name == "wide"
	t := &Table{out: printers.GetNewTabWriter(out), options: options}
	if name == "custom-columns" {
		t.custom, err = parseColumns(spec, strings.HasPrefix(f.Output, "custom-columns-file"))
	}
	return t, err
}

// parseColumns reads HEADER:PATH,..., or a file with a line of headers and a line of paths.
func parseColumns(spec string, file bool) (columns []customColumn, err error) {
	pairs := strings.Split(spec, ",")
	if file {
		first, second, _ := strings.Cut(spec, "\n")
		headers, paths := strings.Fields(first), strings.Fields(second)
		if len(headers) != len(paths) || len(headers) == 0 {
			return nil, fmt.Errorf("the columns file has %d headers and %d paths", len(headers), len(paths))
		}
		pairs = headers
		for i := range pairs {
			pairs[i] += ":" + paths[i]
		}
	}
	for _, pair := range pairs {
		header, expression, found := strings.Cut(pair, ":")
		if !found {
			return nil, fmt.Errorf("the custom column %q is not HEADER:PATH", pair)
		}
		path, err := objects.ParsePath(expression)
		if err != nil {
			return nil, err
		}
		columns = append(columns, customColumn{header, path})
	}
	return columns, nil
}

// Print adds rows. Later calls keep the columns' widths where they can.
func (t *Table) Print(objs []*objects.Object) error {
	for len(objs) > 0 {
		end := slices.IndexFunc(objs, func(obj *objects.Object) bool { return obj.GetKind() != objs[0].GetKind() })
		if end < 0 {
			end = len(objs)
		}
		if err := t.printKind(objects.TargetOf(objs[0]).Kind, objs[:end]); err != nil {
			return err
		}
		objs = objs[end:]
	}
	return t.out.Flush()
}

func (t *Table) printKind(kind *apis.Kind, objs []*objects.Object) error {
	first := t.kind == nil
	if t.custom != nil {
		t.kind = kind
		return t.printCustom(objs, first && !t.options.NoHeaders)
	}
	if kind != t.kind {
		if !first && !t.options.NoHeaders {
			_, _ = fmt.Fprintln(t.out) // Flush reports a failure
			t.out.SetRememberedWidths(nil)
		}
		options := t.options
		options.Kind, options.WithNamespace = kind.GVK().GroupKind(), options.WithNamespace && kind.Namespaced
		t.kind, t.printer = kind, printers.NewTablePrinter(options)
	}
	typed := make([]apis.Object, len(objs))
	for i, obj := range objs {
		typed[i] = kind.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed[i]); err != nil {
			return err
		}
	}
	table := kind.Table(typed...)
	for _, row := range table.Rows {
		for i, cell := range row.Cells {
			row.Cells[i] = termtext.Plain(text(cell))
		}
	}
	return t.printer.PrintObj(table, t.out)
}

func (t *Table) printCustom(objs []*objects.Object, headers bool) error {
	cells := make([]string, len(t.custom))
	if headers {
		for i, column := range t.custom {
			cells[i] = column.header
		}
		_, _ = fmt.Fprintln(t.out, strings.Join(cells, "\t")) // Flush reports a failure
	}
	for _, obj := range objs {
		for i, column := range t.custom {
			values, _ := column.path.Values(obj) // an index beyond a list's end is one more missing value
			texts := make([]string, len(values))
			for j, value := range values {
				texts[j] = termtext.Plain(text(value))
			}
			cells[i] = cmp.Or(strings.Join(texts, ","), "<none>")
		}
		if _, err := fmt.Fprintln(t.out, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return nil
}
