package ignore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/moby/patternmatcher/ignorefile"

	"github.com/joust-dev/joust/internal/textfile"
)

// ReadFile returns the patterns of a .dockerignore or .tiltignore, and none if
// it is missing. Mind that a List with no patterns ignores its whole base.
func ReadFile(path string) ([]string, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err == nil {
		_, err = New(List{Base: filepath.Dir(path), Patterns: patterns})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return patterns, nil
}

// Only returns patterns that ignore everything but the given paths.
func Only(paths []string) []string {
	patterns := []string{"**"}
	for _, path := range paths {
		patterns = append(patterns, "!"+path)
	}
	return patterns
}
