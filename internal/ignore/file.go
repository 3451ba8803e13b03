package ignore

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/moby/patternmatcher/ignorefile"
)

// Parse returns the patterns in the decoded text of the .dockerignore or .tiltignore at path.
// Mind that a List with no patterns ignores its whole base.
func Parse(path string, text []byte) ([]string, error) {
	// Files that were joined together keep their byte order marks.
	patterns, err := ignorefile.ReadAll(bytes.NewReader(bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))))
	if errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("a line is longer than the limit of %d KiB", bufio.MaxScanTokenSize>>10)
	} else if err == nil {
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
