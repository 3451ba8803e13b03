package builtins

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/textfile"
)

// checkEncoding only warns, since a comment in another encoding does no harm.
func (e *evaluation) checkEncoding(path string, text []byte) {
	if !utf8.Valid(text) && textfile.CheckPlain(text) == nil {
		e.Log.Warnf("%s:%d: this line's encoding is not UTF-8, so its accents may come out wrong. Save the file as UTF-8.",
			path, textfile.FirstNonUTF8(string(text)))
	}
}

// blameEncoding adds to a tool's failure the first YAML file or template, at or below paths, that is saved in a form which tools misread.
func blameEncoding(failure error, paths ...string) error {
	for _, root := range paths {
		var odd error
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if !slices.Contains([]string{".yaml", ".yml", ".json", ".tpl"}, filepath.Ext(path)) {
				return nil
			}
			data, _ := textfile.ReadBytes(path) // the tool has reported one that cannot be read
			if odd = textfile.CheckPlain(data); odd == nil {
				return nil
			}
			odd = fmt.Errorf("%w\nThe cause may be %s: %w", failure, path, odd)
			return fs.SkipAll
		})
		if odd != nil {
			return odd
		}
	}
	return failure
}

// checkKustomized refuses a file of which kustomize would take the first document and drop the rest without a word.
func checkKustomized(path string) error {
	data, _ := textfile.ReadBytes(path)
	odd := textfile.CheckPlain(data)
	if odd == nil {
		return nil
	}
	text, _ := textfile.Decode(data)
	if objects, _ := manifest.Parse(path, string(text)); len(objects) > 1 {
		return fmt.Errorf("kustomize would read only the first document of %s, since %w", path, odd)
	}
	return nil
}
