package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Parse reads the objects of a YAML or JSON stream and flattens Lists.
// The text must be UTF-8; file names it in errors, which are of type [*Error].
func Parse(file, text string) ([]*Object, error) {
	documents, err := Documents(file, text)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	for _, d := range documents {
		if objects, err = appendObjects(objects, d.Value, file, d.Line); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func appendObjects(objects []*Object, value any, file string, line int) ([]*Object, error) {
	m, ok := value.(fields)
	if !ok {
		return nil, &Error{File: file, Line: line, Message: "this document is not a Kubernetes object: want a mapping with apiVersion and kind"}
	}
	kind := stringAt(m, "kind")
	items, isList := m["items"].([]any)
	if kind == "List" || isList && strings.HasSuffix(kind, "List") && stringAt(mapAt(m, "metadata"), "name") == "" {
		for _, item := range items {
			if item, ok := item.(fields); ok && kind != "List" && item["kind"] == nil {
				// The items of a typed list, such as a PodList, may leave their type out.
				item["apiVersion"], item["kind"] = m["apiVersion"], strings.TrimSuffix(kind, "List")
			}
			var err error
			if objects, err = appendObjects(objects, item, file, line); err != nil {
				return nil, err
			}
		}
		return objects, nil
	}
	if problem := shapeProblem(m); problem != "" {
		return nil, &Error{File: file, Line: line, Message: problem}
	}
	return append(objects, &Object{Unstructured: unstructured.Unstructured{Object: m}, File: file, Line: line}), nil
}

// shapeProblem checks the fields that are read before the cluster sees the object.
func shapeProblem(m fields) string {
	for _, key := range []string{"kind", "apiVersion"} {
		if stringAt(m, key) == "" {
			return "this Kubernetes object has no " + key
		}
	}
	metadata, ok := m["metadata"].(fields)
	if !ok && m["metadata"] != nil {
		return "metadata must be a mapping"
	}
	notString := func(path string, value any) string {
		if _, ok := value.(string); ok || value == nil {
			return ""
		}
		return fmt.Sprintf("%s of this %s must be a string, not %.60s; put it in quotes", path, m["kind"], fmt.Sprint(value))
	}
	for _, key := range []string{"name", "namespace"} {
		if problem := notString("metadata."+key, metadata[key]); problem != "" {
			return problem
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		if _, ok := metadata[key].(fields); !ok && metadata[key] != nil {
			return "metadata." + key + " must be a mapping"
		}
		for name, value := range mapAt(metadata, key) {
			if problem := notString("metadata."+key+"."+name, value); problem != "" {
				return problem
			}
		}
	}
	return ""
}
