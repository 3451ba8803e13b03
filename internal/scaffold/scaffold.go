// Package scaffold writes a first Tiltfile from what a folder holds.
package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/usererr"
)

// firstPort is the first local port for a service whose own is privileged or not known.
const firstPort = 8000

// Draft is a Tiltfile and what it was made from.
type Draft struct {
	Text string
	// Found describes each thing that the text covers.
	Found []string
	// Advice is what the user must do before it can run, if anything.
	Advice string
}

// writer builds a Draft from the folder's files.
type writer struct {
	folder
	draft Draft
	// context is the current one of the user's kubeconfig.
	context *kube.Config
	names   map[string]bool
	ports   map[int]bool
}

// Create writes dir's Tiltfile. It never overwrites one.
func Create(dir string, context *kube.Config) (Draft, error) {
	for _, name := range []string{"Joustfile", "Tiltfile"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return Draft{}, &usererr.Error{What: "this folder already has a " + name, Next: "Run `joust up`, or move it away to start again."}
		}
	}
	draft, err := Compose(dir, context)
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
// so only the first way found is used: Kubernetes, Compose, a Procfile, package.json and go.mod, then Dockerfiles.
func Compose(dir string, context *kube.Config) (Draft, error) {
	files, err := readFolder(dir)
	if err != nil {
		return Draft{}, err
	}
	w := &writer{folder: files, context: context, names: map[string]bool{}, ports: map[int]bool{}}
	w.line("# What `joust up` runs. Saving this file reloads it; `joust docs` lists the builtins.")
	w.firstOf(w.kubernetes, w.compose, w.procfile, w.programs, w.loneDockerfiles, w.example)
	return w.draft, nil
}

// firstOf stops at the first way of describing the project that finds something.
func (w *writer) firstOf(ways ...func()) {
	before := len(w.draft.Found)
	for _, describe := range ways {
		if describe(); len(w.draft.Found) > before {
			return
		}
	}
}

func (w *writer) line(format string, args ...any) { w.draft.Text += fmt.Sprintf(format+"\n", args...) }

// section starts the part for something found.
func (w *writer) section(found, comment string) {
	w.draft.Found = append(w.draft.Found, found)
	w.line("\n# %s", comment)
}

// name returns a resource name like hint that is not yet taken.
func (w *writer) name(hint string) string {
	base := cmp.Or(slug(hint), "app")
	name := base
	for n := 2; w.names[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	w.names[name] = true
	return name
}

// port returns a local port like hint that is not yet taken.
func (w *writer) port(hint int) int {
	if hint < 1024 || hint > 65000 {
		hint = firstPort
	}
	for w.ports[hint] {
		hint++
	}
	w.ports[hint] = true
	return hint
}

// quote writes a Starlark string.
func quote(text string) string {
	quoted := strconv.Quote(text)
	if strings.ContainsAny(text, `'"`) {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

// quoteAll writes a Starlark list, with a line for each item if it is long.
func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	if line := strings.Join(quoted, ", "); len(line) < 80 {
		return "[" + line + "]"
	}
	return "[\n    " + strings.Join(quoted, ",\n    ") + ",\n]"
}

func (w *writer) example() {
	w.line("\n# Nothing here said how to run this project. Replace this with its own command:")
	w.line("# `cmd` runs on each save of `deps`, and `serve_cmd` is a server that is then restarted.")
	w.line("local_resource('hello', cmd='echo Edit the Tiltfile and save it', deps=[])")
}
