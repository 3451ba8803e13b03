package objprint

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/termtext"
)

// Describe writes every field of an object as an outline.
func Describe(out io.Writer, obj *objects.Object) error {
	var o outline
	annotations := obj.GetAnnotations()
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	o.pair("", "Name", obj.GetName())
	o.pair("", "Namespace", obj.GetNamespace())
	o.pair("", "Labels", entries(obj.GetLabels(), "="))
	o.pair("", "Annotations", entries(annotations, ": "))
	rest := obj.DeepCopy().Object
	for _, shown := range []string{"name", "namespace", "labels", "annotations", "managedFields"} {
		unstructured.RemoveNestedField(rest, "metadata", shown)
	}
	o.fields("", rest, heading)

	aligned := tabwriter.NewWriter(out, 0, 8, 2, ' ', 0)
	if _, err := io.WriteString(aligned, o.String()); err != nil {
		return err
	}
	return aligned.Flush()
}

func entries(m map[string]string, separator string) string {
	if len(m) == 0 {
		return "<none>"
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		lines = append(lines, key+separator+m[key])
	}
	return strings.Join(lines, "\n")
}

type outline struct{ strings.Builder }

func (o *outline) pair(indent, label, value string) {
	label = termtext.Plain(label) + ":"
	for line := range strings.SplitSeq(strings.TrimSuffix(value, "\n"), "\n") {
		o.WriteString(indent + label + "\t" + termtext.Plain(line) + "\n")
		label = ""
	}
}

func (o *outline) fields(indent string, fields map[string]any, labelOf func(key string) string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		label := termtext.Plain(labelOf(key))
		switch value := fields[key].(type) {
		case nil:
		case map[string]any:
			o.WriteString(indent + label + ":\n")
			if key == "data" || key == "labels" || key == "annotations" { // their keys are the user's
				o.fields(indent+"  ", value, func(key string) string { return key })
			} else {
				o.fields(indent+"  ", value, heading)
			}
		case []any:
			o.WriteString(indent + label + ":\n")
			o.items(indent+"  ", value)
		default:
			o.pair(indent, label, fmt.Sprint(value))
		}
	}
}

func (o *outline) items(indent string, items []any) {
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			o.fields(indent, fields, heading)
			continue
		}
		for line := range strings.SplitSeq(text(item), "\n") {
			o.WriteString(indent + termtext.Plain(line) + "\n")
		}
	}
}

// heading turns a JSON name such as containerID into "Container ID".
func heading(key string) string {
	var words []string
	start := 0
	for i, c := range key {
		if i > 0 && unicode.IsUpper(c) && !unicode.IsUpper(rune(key[i-1])) {
			words, start = append(words, key[start:i]), i
		}
	}
	words = append(words, key[start:])
	if first := words[0]; slices.Contains([]string{"api", "uid", "url", "id"}, first) {
		words[0] = strings.ToUpper(first)
	} else if first != "" {
		words[0] = strings.ToUpper(first[:1]) + first[1:]
	}
	return strings.Join(words, " ")
}
