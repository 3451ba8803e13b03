// Package scaffold writes a first Tiltfile from what a folder holds.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
)

// maxDepth is how many folders deep manifests, charts and Dockerfiles are looked for.
const maxDepth = 3

// Draft is a Tiltfile and what it was made from.
type Draft struct {
	Text string
	// Found describes each thing that the text covers.
	Found []string
}

// writer builds a Draft from the folder's files.
type writer struct {
	dir string
	// files are relative, with slashes, and sorted.
	files []string
	text  strings.Builder
	found []string
	names map[string]bool
}

// Create writes dir's Tiltfile. It never overwrites one.
func Create(dir string) (Draft, error) {
	for _, name := range []string{"Joustfile", "Tiltfile"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return Draft{}, &usererr.Error{What: "this folder already has a " + name, Next: "Run `joust up`, or move it away to start again."}
		}
	}
	draft, err := Compose(dir)
	if err != nil {
		return draft, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "Tiltfile"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return draft, err
	}
	_, err = file.WriteString(draft.Text)
	return draft, errors.Join(err, file.Close())
}

// Compose returns the Tiltfile for dir. A project usually describes the same services in several ways,
// so only the first way found is used: Kubernetes, Compose, a Procfile, then package.json and go.mod.
func Compose(dir string) (Draft, error) {
	w := &writer{dir: dir, names: map[string]bool{}}
	if err := w.list(); err != nil {
		return Draft{}, err
	}
	w.line("# What `joust up` runs. Saving this file reloads it; `joust docs` lists the builtins.")
	for _, describe := range []func(){w.kubernetes, w.compose, w.procfile, w.programs, w.loneDockerfile, w.example} {
		if describe(); len(w.found) > 0 {
			break
		}
	}
	return Draft{Text: w.text.String(), Found: w.found}, nil
}

func (w *writer) list() error {
	return fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case name == ".":
			return err
		case entry.IsDir() && (err != nil || base[0] == '.' || strings.Count(name, "/") >= maxDepth ||
			slices.Contains([]string{"node_modules", "vendor", "testdata", "target", "dist"}, base)):
			return fs.SkipDir
		case entry.Type().IsRegular():
			w.files = append(w.files, name)
		}
		return nil
	})
}

func (w *writer) has(name string) bool { return slices.Contains(w.files, name) }

// named returns the files with one of these base names.
func (w *writer) named(bases ...string) []string {
	return slices.DeleteFunc(slices.Clone(w.files), func(name string) bool { return !slices.Contains(bases, path.Base(name)) })
}

// read returns a file's text, or "" if it has none.
func (w *writer) read(name string) string {
	text, _ := textfile.Read(filepath.Join(w.dir, name))
	return string(text)
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(&w.text, format+"\n", args...) }

// section starts the part for something found.
func (w *writer) section(found, comment string) {
	w.found = append(w.found, found)
	w.line("\n# %s", comment)
}

// folderName is the name of a folder of the project, "." included.
func (w *writer) folderName(folder string) string { return filepath.Base(filepath.Join(w.dir, folder)) }

// name returns a resource name like hint that is not yet taken.
func (w *writer) name(hint string) string {
	base := strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(hint)), "-")
	if base == "" {
		base = "app"
	}
	name := base
	for n := 2; w.names[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	w.names[name] = true
	return name
}

// quote writes a Starlark string.
func quote(text string) string {
	quoted := strconv.Quote(text)
	if strings.ContainsAny(text, `'"`) {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (w *writer) example() {
	w.line("\n# Nothing here said how to run this project. Replace this with its own command:")
	w.line("# `cmd` runs on each save of `deps`, and `serve_cmd` is a server that is then restarted.")
	w.line("local_resource('hello', cmd='echo Edit the Tiltfile and save it', deps=[])")
}
