package decode

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Outline knows the lines of one YAML document's fields.
type Outline struct {
	start int
	root  *yaml.Node // nil if the document does not parse
}

// OutlineAt reads the document that starts at a line of text.
func OutlineAt(text string, start int) Outline {
	for range start - 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	var document yaml.Node
	if yaml.NewDecoder(strings.NewReader(text)).Decode(&document) != nil || len(document.Content) == 0 {
		return Outline{start: start}
	}
	return Outline{start, document.Content[0]}
}

// Line finds a field such as spec.ports[0], or else the nearest one above it.
func (o Outline) Line(path string) int {
	if o.root == nil {
		return o.start
	}
	node, line := o.root, o.root.Line
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		var next *yaml.Node
		if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && 0 <= i && i < len(node.Content) {
			next, line = node.Content[i], node.Content[i].Line
		}
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				next, line = node.Content[i+1], node.Content[i].Line
			}
		}
		if node = next; node == nil {
			break
		}
	}
	return o.start + line - 1
}
