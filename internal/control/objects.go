package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/pkg/apis"
)

// Objects implements view.Backend. Kinds with no objects are left out.
func (b *Backend) Objects(context.Context) ([]view.ObjectList, error) {
	lists := []view.ObjectList{}
	for _, kind := range apis.Kinds() {
		list := view.ObjectList{Kind: kind.Name}
		for _, obj := range b.env.Store.Objects(kind) {
			list.Names = append(list.Names, apis.Key(obj))
		}
		if len(list.Names) > 0 {
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// ObjectYAML implements view.Backend.
func (b *Backend) ObjectYAML(_ context.Context, kindName, name string) (string, error) {
	kind := apis.Lookup(kindName)
	if kind == nil {
		return "", fmt.Errorf("no such kind of object %q", kindName)
	}
	obj := b.env.Store.Object(kind, name)
	if obj == nil {
		return "", fmt.Errorf("no such %s %q", kind.Name, name)
	}
	obj = apis.Clone(obj)
	obj.SetManagedFields(nil)
	encoded, err := json.Marshal(obj)
	if err != nil {
		return "", err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return "", err
	}
	text, err := yaml.Marshal(b.scrubbed(tree))
	return string(text), err
}

// scrubbed hides the secrets in a JSON value. That must come before YAML quotes and folds its strings.
func (b *Backend) scrubbed(value any) any {
	switch value := value.(type) {
	case string:
		return b.env.Logs.Scrub(value)
	case []any:
		for i, item := range value {
			value[i] = b.scrubbed(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = b.scrubbed(item)
		}
	}
	return value
}
