package objects

import (
	"context"
	"path"
	"slices"

	"github.com/joust-dev/joust/pkg/client"
)

// Dropped returns the objects that an earlier Apply made, that match a label selector, and that
// are not among kept. It looks at the kinds named as GROUP/VERSION/KIND, or else at those of kept.
func Dropped(ctx context.Context, c *client.Client, kept []Target, kinds []string, selector string) ([]*Object, error) {
	isKept := map[Target]bool{}
	var collections []Target
	add := func(t Target) {
		if !t.Kind.Namespaced {
			t.Namespace = ""
		}
		if t.Labels = selector; !slices.Contains(collections, t) {
			collections = append(collections, t)
		}
	}
	for _, t := range kept {
		isKept[Target{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name}] = true
		if len(kinds) == 0 {
			add(Target{Kind: t.Kind, Namespace: t.Namespace})
		}
	}
	for _, name := range kinds {
		kind, err := LookupKind(path.Base(name))
		if err != nil {
			return nil, err
		}
		for _, t := range kept {
			if t.Namespace != "" || !kind.Namespaced {
				add(Target{Kind: kind, Namespace: t.Namespace})
			}
		}
	}
	objs, err := FetchAll(ctx, c, collections, false)
	return slices.DeleteFunc(objs, func(obj *Object) bool { return obj.GetAnnotations()[lastApplied] == "" || isKept[TargetOf(obj)] }), err
}
