package scaffold

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/textfile"
)

// maxDepth is how many folders deep files are looked for.
const maxDepth = 5

// passedOver are folders that hold others' code, output or samples.
var passedOver = []string{
	"node_modules", "vendor", "third_party", "venv", "target", "dist", "testdata", "fixtures", "test", "tests", "e2e", "example", "examples", "samples", "docs",
}

// developmentWords and otherWords name the variants of a deployment.
var (
	developmentWords = []string{"dev", "development", "local"}
	otherWords       = []string{"prod", "production", "staging", "stage"}
)

// folder is the project's files.
type folder struct {
	dir string
	// files are relative, with slashes, and sorted.
	files []string
}

func readFolder(dir string) (folder, error) {
	f := folder{dir: dir}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case name == ".":
			return err
		case entry.IsDir() && (err != nil || base[0] == '.' || base[0] == '_' || depth(name) >= maxDepth || slices.Contains(passedOver, base)):
			return fs.SkipDir
		case entry.Type().IsRegular():
			f.files = append(f.files, name)
		}
		return nil
	})
	slices.Sort(f.files)
	return f, err
}

func (f folder) has(name string) bool {
	_, found := slices.BinarySearch(f.files, name)
	return found
}

// exists also knows of folders, and of what was passed over.
func (f folder) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(f.dir, name))
	return err == nil
}

// named returns the files with one of these base names.
func (f folder) named(bases ...string) []string {
	return slices.DeleteFunc(slices.Clone(f.files), func(name string) bool { return !slices.Contains(bases, path.Base(name)) })
}

// read returns a file's text, or "" if it has none.
func (f folder) read(name string) string {
	if !f.has(name) {
		return ""
	}
	text, _ := textfile.Read(filepath.Join(f.dir, name))
	return string(text)
}

// decode reports whether a file of YAML fits into v.
func (f folder) decode(name string, v any) bool {
	return yaml.Unmarshal([]byte(f.read(name)), v) == nil
}

// folderName is the name of a folder of the project, "." included.
func (f folder) folderName(name string) string { return filepath.Base(filepath.Join(f.dir, name)) }

func depth(name string) int { return strings.Count(name, "/") }

func within(name, folder string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// developmentFirst sorts paths that speak of development first, and those that speak of production last.
func developmentFirst(paths []string) []string {
	rank := func(name string) (rank int) {
		for word := range strings.SplitSeq(slug(name), "-") {
			if slices.Contains(developmentWords, word) {
				return -1
			}
			if slices.Contains(otherWords, word) {
				rank = 1
			}
		}
		return rank
	}
	slices.SortStableFunc(paths, func(a, b string) int { return rank(a) - rank(b) })
	return paths
}

// slug keeps the letters and digits of ASCII, in lower case, with hyphens between.
func slug(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}
