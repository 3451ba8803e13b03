package apis

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Column is one cell of an object's row in `get`.
type Column struct {
	Name, Value string
	// Wide columns are shown only with `-o wide`.
	Wide bool
}

// Tabular is an object with columns of its own, between its name and its time of creation.
// Every object of a kind, the empty one too, must give the same names.
type Tabular interface{ Columns() []Column }

// Table lays out objects of the kind. Each row refers to its object.
func (k *Kind) Table(objs ...Object) *metav1.Table {
	table := &metav1.Table{Rows: make([]metav1.TableRow, 0, len(objs))}
	for _, c := range columns(k.New()) {
		definition := metav1.TableColumnDefinition{Name: c.Name, Type: "string"}
		if c.Wide {
			definition.Priority = 1
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, definition)
	}
	table.ColumnDefinitions[0].Format = "name"
	for _, obj := range objs {
		row := metav1.TableRow{Object: runtime.RawExtension{Object: obj}}
		for _, c := range columns(obj) {
			row.Cells = append(row.Cells, c.Value)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func columns(obj Object) []Column {
	all := []Column{{Name: "Name", Value: obj.GetName()}}
	if t, ok := obj.(Tabular); ok {
		all = append(all, t.Columns()...)
	}
	return append(all, Column{Name: "Created At", Value: obj.GetCreationTimestamp().UTC().Format(time.RFC3339)})
}
