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
	text, err := e.Files.Text(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, true, err
	}
	e.checkEncoding(path, text)
	patterns, err := ignore.Parse(path, text)
	if err != nil {
		return nil, true, err
	}
	list, err := ignoring(base, patterns)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", path, err)
	}
	return list, true, nil
}

func (e *evaluation) readTiltignore() error {
	dir := filepath.Dir(e.mainPath())
	lists, _, err := e.readIgnoreFile(dir, filepath.Join(dir, ".tiltignore"))
	for _, list := range lists {
		e.plan.Settings.Tiltignore = list.Patterns
	}
	e.silence(lists)
	return err
}

// silence adds lists, which have been checked, to those that every watch ignores.
func (e *evaluation) silence(more []tiltv1.IgnoreDef) {
	e.plan.Settings.WatchIgnores = append(e.plan.Settings.WatchIgnores, more...)
	var lists []ignore.List
	for _, def := range e.plan.Settings.WatchIgnores {
		lists = append(lists, ignore.List{Base: def.BasePath, Patterns: def.Patterns})
	}
	matcher, _ := ignore.New(lists...)
	e.Files.Ignore(matcher)
}
