package objects

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
)

// readFiles reads everything before anything is sent, so that a typing error changes nothing.
func (q *Query) readFiles(ctx context.Context) ([]Target, error) {
	selector, err := labels.Parse(q.Labels)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	var targets []Target
	add := func(name string, text []byte) error {
		found, err := Parse(name, text, q.namespace())
		targets = append(targets, found...)
		return err
	}
	for _, path := range q.Files {
		if err := q.readPath(path, add); err != nil {
			return nil, err
		}
	}
	if q.Kustomize != "" {
		text, err := kustomize(ctx, q.Kustomize)
		if err == nil {
			err = add(q.Kustomize, text)
		}
		if err != nil {
			return nil, err
		}
	}
	targets = slices.DeleteFunc(targets, func(t Target) bool { return !selector.Matches(labels.Set(t.Manifest.GetLabels())) })
	if len(targets) == 0 {
		return nil, errors.New("no objects were found in the input")
	}
	return targets, nil
}

func (q *Query) readPath(root string, add func(name string, text []byte) error) error {
	if root == "-" {
		text, err := io.ReadAll(io.LimitReader(q.Stdin, textfile.MaxSize+1))
		if err != nil {
			return err
		}
		if len(text) > textfile.MaxSize {
			return fmt.Errorf("standard input is longer than %d MiB", textfile.MaxSize>>20)
		}
		return add("standard input", text)
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && !q.Recursive:
			return fs.SkipDir
		case entry.IsDir(), path != root && !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(path)):
			return nil
		}
		text, err := textfile.Read(path)
		if err != nil {
			return err
		}
		return add(path, text)
	})
}

func kustomize(ctx context.Context, dir string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "kustomize", "build", "--", dir)
	if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "kubectl", "kustomize", "--", dir)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return text, nil
}

// Parse reads the objects of a YAML or JSON text. Those of a namespaced kind that name no namespace get the one given.
func Parse(file string, text []byte, namespace string) ([]Target, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	parsed, err := manifest.Parse(file, string(text))
	if err != nil {
		return nil, err
	}
	targets := make([]Target, len(parsed))
	for i, p := range parsed {
		obj := &Object{Object: p.Object}
		t := Target{Kind: kindOf(obj), Name: obj.GetName(), Manifest: obj, Place: p.Place()}
		if t.Kind == nil {
			return nil, unknownKind(t.Place, obj)
		}
		if t.Kind.Namespaced {
			t.Namespace = cmp.Or(obj.GetNamespace(), namespace)
		}
		targets[i] = t
	}
	return targets, nil
}

func unknownKind(place string, obj *Object) error {
	next := "`joust api-resources` lists the kinds. Objects for a cluster go to kubectl."
	if near := apis.Lookup(obj.GetKind()); near != nil {
		next = fmt.Sprintf("The daemon has kind %s in %s.", near.Name, near.GroupVersion)
	}
	return &usererr.Error{What: fmt.Sprintf("%s: no matches for kind %q in version %q", place, obj.GetKind(), obj.GetAPIVersion()), Next: next}
}
