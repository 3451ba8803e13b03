package builtins

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/joust-dev/joust/internal/ignore"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// ignoring checks patterns and anchors them at base. No patterns give no list,
// since a list without patterns would ignore all of base.
func ignoring(base string, patterns []string) ([]tiltv1.IgnoreDef, error) {
	patterns = slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return p == "" })
	if len(patterns) == 0 {
		return nil, nil
	}
	if _, err := ignore.New(ignore.List{Base: base, Patterns: patterns}); err != nil {
		return nil, err
	}
	return []tiltv1.IgnoreDef{{BasePath: base, Patterns: patterns}}, nil
}

// readIgnoreFile anchors a file's patterns at base, and reports whether the file exists.
func (e *evaluation) readIgnoreFile(base, path string) ([]tiltv1.IgnoreDef, bool, error) {
	if _, err := e.Files.Read(path); errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	patterns, err := ignore.ReadFile(path)
	if err != nil {
		return nil, true, err
	}
	list, err := ignoring(base, patterns)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", path, err)
	}
	return list, true, nil
}

func (e *evaluation) readTiltignore() (err error) {
	dir := filepath.Dir(e.mainPath())
	e.plan.Settings.WatchIgnores, _, err = e.readIgnoreFile(dir, filepath.Join(dir, ".tiltignore"))
	for _, list := range e.plan.Settings.WatchIgnores {
		e.plan.Settings.Tiltignore = list.Patterns
	}
	return err
}
