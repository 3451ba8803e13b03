package lang

import (
	"fmt"
	"path/filepath"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Opaque supplies the methods of an immutable Starlark value that is true and has no hash.
// Embed it, and add String and Type.
type Opaque struct{}

// Freeze implements starlark.Value.
func (Opaque) Freeze() {}

// Truth implements starlark.Value.
func (Opaque) Truth() starlark.Bool { return true }

// Hash implements starlark.Value.
func (Opaque) Hash() (uint32, error) { return 0, fmt.Errorf("this value cannot be a dict key") }

// Blob is text that is not to be taken for a path.
type Blob struct {
	Opaque
	Text string
	// Origin names where the text came from, for error messages.
	Origin string
}

func (b Blob) String() string { return b.Text }

// Type implements starlark.Value.
func (Blob) Type() string { return "blob" }

// Truth implements starlark.Value.
func (b Blob) Truth() starlark.Bool { return b.Text != "" }

// CompareSameType implements starlark.Comparable.
func (b Blob) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, fmt.Errorf("blobs have no order; compare str() of them")
	}
	return (b.Text == other.(Blob).Text) == (op == syntax.EQL), nil
}

// GitRepo is what local_git_repo returns. It can stand for a path.
type GitRepo struct {
	Opaque
	Dir string
}

func (r GitRepo) String() string { return fmt.Sprintf("[git.Repo] %q", r.Dir) }

// Type implements starlark.Value.
func (GitRepo) Type() string { return "git.Repo" }

// AttrNames implements starlark.HasAttrs.
func (GitRepo) AttrNames() []string { return []string{"paths"} }

// Attr implements starlark.HasAttrs.
func (r GitRepo) Attr(name string) (starlark.Value, error) {
	if name != "paths" {
		return nil, nil
	}
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var path string
		err := starlark.UnpackArgs(name, args, kwargs, "paths", &path)
		return starlark.String(filepath.Join(r.Dir, path)), err
	}), nil
}

// List makes a list of strings.
func List(items []string) *starlark.List {
	values := make([]starlark.Value, len(items))
	for i, item := range items {
		values[i] = starlark.String(item)
	}
	return starlark.NewList(values)
}
