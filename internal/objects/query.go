// Package objects does what kubectl's verbs do, for the daemon's API: it picks objects from
// arguments and files, applies them, and waits for them. Objects stay untyped, so that what
// a user wrote reaches the server as written.
package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	"github.com/joust-dev/joust/pkg/client"
)

// Object is an API object of any kind.
type Object = unstructured.Unstructured

// Query is how a command line picks objects.
type Query struct {
	// Args are TYPE[,TYPE...] [NAME...], or TYPE/NAME...
	Args []string
	// Files are files, folders, or "-" for Stdin.
	Files     []string
	Recursive bool
	Kustomize string
	Stdin     io.Reader

	Labels, Fields string
	// Namespace defaults to "default". Most kinds have none.
	Namespace     string
	AllNamespaces bool
}

// Target is one object, or those of a kind that selectors pick.
type Target struct {
	Kind            *apis.Kind
	Namespace, Name string
	Labels, Fields  string
	// Manifest is set for an object from a file, and Place says where it stood.
	Manifest *Object
	Place    string
}

// LookupKind is apis.Lookup with an error for users.
func LookupKind(name string) (*apis.Kind, error) {
	if kind := apis.Lookup(name); kind != nil {
		return kind, nil
	}
	var known []string
	for _, kind := range apis.Kinds() {
		known = append(known, kind.Singular())
	}
	return nil, &usererr.Error{
		What: fmt.Sprintf("the server doesn't have a resource type %q%s", name, usererr.DidYouMean(name, known)),
		Next: "`joust api-resources` lists the types.",
	}
}

// Targets reads the query's arguments or files.
func (q *Query) Targets(ctx context.Context) ([]Target, error) {
	fromFiles := len(q.Files) > 0 || q.Kustomize != ""
	switch {
	case fromFiles && len(q.Args) > 0:
		return nil, fmt.Errorf("unexpected argument %q: name objects by file or by type, not both", q.Args[0])
	case fromFiles:
		return q.readFiles(ctx)
	case len(q.Args) == 0:
		return nil, errors.New("name a type, such as uiresources. `joust api-resources` lists them")
	}
	var targets []Target
	for _, pair := range q.typesAndNames() {
		kind, err := LookupKind(pair.kind)
		switch {
		case err != nil:
			return nil, err
		case pair.named && pair.name == "":
			return nil, errors.New("a name is empty: write TYPE NAME... or TYPE/NAME...")
		case pair.named && (q.Labels != "" || q.Fields != ""):
			return nil, errors.New("give a name or a selector, not both")
		}
		t := Target{Kind: kind, Name: pair.name, Labels: q.Labels, Fields: q.Fields}
		if kind.Namespaced && (pair.named || !q.AllNamespaces) {
			t.Namespace = q.namespace()
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (q *Query) namespace() string { return cmp.Or(q.Namespace, "default") }

type typeAndName struct {
	kind, name string
	named      bool
}

func (q *Query) typesAndNames() (pairs []typeAndName) {
	if strings.Contains(q.Args[0], "/") {
		for _, arg := range q.Args {
			kind, name, _ := strings.Cut(arg, "/")
			pairs = append(pairs, typeAndName{kind, name, true})
		}
		return pairs
	}
	for kind := range strings.SplitSeq(q.Args[0], ",") {
		if len(q.Args) == 1 {
			pairs = append(pairs, typeAndName{kind: kind})
		}
		for _, name := range q.Args[1:] {
			pairs = append(pairs, typeAndName{kind, name, true})
		}
	}
	return pairs
}

// Request returns a request for the target.
func (t Target) Request(method string) client.Request {
	r := client.Request{Method: method, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Query: url.Values{}}
	if t.Labels != "" {
		r.Query.Set("labelSelector", t.Labels)
	}
	if t.Fields != "" {
		r.Query.Set("fieldSelector", t.Fields)
	}
	return r
}

// Collection returns a request for the same objects as a list, which can be watched.
func (t Target) Collection() client.Request {
	if t.Name != "" {
		t.Name, t.Fields = "", fields.OneTermEqualSelector("metadata.name", t.Name).String()
	}
	return t.Request("")
}

// NotFound is the server's error for a named target that does not exist.
func (t Target) NotFound() error { return apierrors.NewNotFound(t.Kind.GVR().GroupResource(), t.Name) }

// TargetAt returns the object that has this path on the API server.
func TargetAt(path string) (Target, error) {
	parts := strings.Split(path, "/")
	t := Target{Name: parts[len(parts)-1], Namespace: parts[max(len(parts)-3, 0)]}
	for _, t.Kind = range apis.Kinds() {
		if t.Name != "" && t.Kind.Path(t.Namespace, t.Name) == path {
			return t, nil
		}
	}
	return Target{}, fmt.Errorf("%q is not the path of an object, as /apis/tilt.dev/v1alpha1/cmds/NAME is", path)
}

// TargetOf names an object that the server has returned.
func TargetOf(obj *Object) Target {
	return Target{Kind: kindOf(obj), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// kindOf returns nil for an object of no known kind.
func kindOf(obj *Object) *apis.Kind {
	kinds := apis.Kinds()
	if i := slices.IndexFunc(kinds, func(k *apis.Kind) bool { return k.GVK() == obj.GroupVersionKind() }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// Fetch returns the target's objects.
func (t Target) Fetch(ctx context.Context, c *client.Client) ([]*Object, error) {
	if t.Name != "" {
		obj := &Object{}
		if err := c.Do(ctx, t.Request(""), obj); err != nil {
			return nil, err
		}
		return []*Object{obj}, nil
	}
	var list unstructured.UnstructuredList
	if err := c.Do(ctx, t.Request(""), &list); err != nil {
		return nil, err
	}
	objs := make([]*Object, len(list.Items))
	for i := range list.Items {
		objs[i] = &list.Items[i]
	}
	return objs, nil
}

// FetchAll returns what it could fetch, beside the errors of the rest.
func FetchAll(ctx context.Context, c *client.Client, targets []Target, ignoreNotFound bool) (all []*Object, err error) {
	err = Each(targets, func(t Target) error {
		objs, err := t.Fetch(ctx, c)
		all = append(all, objs...)
		if ignoreNotFound && apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	return all, err
}

// Each goes on past the server's refusals, and returns them joined. Any other error ends it.
func Each[T any](items []T, do func(T) error) error {
	var errs []error
	for _, item := range items {
		err := do(item)
		errs = append(errs, err)
		if _, refused := errors.AsType[*apierrors.StatusError](err); err != nil && !refused {
			break
		}
	}
	return errors.Join(errs...)
}
