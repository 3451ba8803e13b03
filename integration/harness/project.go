package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Files maps a project's relative paths to their text.
type Files map[string]string

// Project is a scratch folder with a HOME and a web port of its own, and no cluster.
type Project struct {
	T    testing.TB
	Dir  string
	Home string
	Port int
	// Binary is the joust that it runs.
	Binary string
	// Env is that of every command. Later entries win.
	Env []string
	// Namespace is set by UseCluster.
	Namespace string

	scratch string
	daemon  *Process
}

var sharedGoEnv = sync.OnceValue(goEnv)

// New makes a project of these files. All that it starts is stopped when the test ends.
func New(t testing.TB, files Files) *Project {
	t.Helper()
	// Not t.TempDir: its long names overflow socket paths.
	scratch, err := os.MkdirTemp("", "joust-")
	if err == nil {
		scratch, err = filepath.EvalSymlinks(scratch)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	p := &Project{T: t, Binary: Binary, scratch: scratch, Dir: filepath.Join(scratch, "project"), Home: filepath.Join(scratch, "home"), Port: FreePort(t)}
	p.must(os.Mkdir(p.Dir, 0o755))
	p.must(os.Mkdir(p.Home, 0o700))
	p.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"XDG_", "TILT_", "JOUST_", "KUBECONFIG=", "CI=", "NO_COLOR=", "TMUX"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	p.Env = append(p.Env, sharedGoEnv()...)
	p.Env = append(p.Env, "HOME="+p.Home, "TILT_PORT="+strconv.Itoa(p.Port),
		"PATH="+filepath.Dir(Binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	for name, text := range files {
		p.Write(name, text)
	}
	return p
}

// Example makes a project of a copy of the named folder of examples/.
func Example(t testing.TB, name string) *Project {
	t.Helper()
	p := New(t, nil)
	p.must(os.CopyFS(p.Dir, os.DirFS(filepath.Join(Root, "examples", name))))
	return p
}

// Path returns the absolute path of a file of the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write saves a file in one step, so that nothing sees it half written. Text that starts with #! is executable.
func (p *Project) Write(name, text string) {
	p.T.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	// A script open for writing in a forked child cannot be run, so no fork happens meanwhile.
	forks.Lock()
	defer forks.Unlock()
	draft := filepath.Join(p.scratch, "draft")
	p.must(os.WriteFile(draft, []byte(text), mode))
	p.must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	p.must(os.Rename(draft, p.Path(name)))
}

// Read returns a file's text, or "" if there is none.
func (p *Project) Read(name string) string {
	data, _ := os.ReadFile(p.Path(name))
	return string(data)
}

// Exists reports whether the project has that file.
func (p *Project) Exists(name string) bool { return exists(p.Path(name)) }

// Remove deletes a file or folder.
func (p *Project) Remove(name string) { p.T.Helper(); p.must(os.RemoveAll(p.Path(name))) }

// AwaitFile waits until a file has exactly this text.
func (p *Project) AwaitFile(name, text string) {
	p.T.Helper()
	Eventually(p.T, name+" to read "+strconv.Quote(text), func() bool { return p.Exists(name) && p.Read(name) == text })
}

func (p *Project) must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}
