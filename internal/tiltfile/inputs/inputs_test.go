package inputs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
)

type fixture struct {
	Set
	t   *testing.T
	dir string
}

var longAgo = time.Now().Add(-time.Hour)

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

// write dates the file some minutes after longAgo.
func (f *fixture) write(name, text string, minutes time.Duration) string {
	path, at := f.path(name), longAgo.Add(minutes*time.Minute)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, at, at)); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func (f *fixture) expect(why, got, want string) {
	f.t.Helper()
	if got = filepath.ToSlash(strings.TrimPrefix(got, f.dir+string(filepath.Separator))); got != want {
		f.t.Errorf("%s: got %q, want %q", why, got, want)
	}
}

func TestChangedFiles(t *testing.T) {
	f := &fixture{t: t, dir: t.TempDir()}
	file, missing := f.write("file", "a", 0), f.path("missing")
	_, _ = f.Program(file)
	_, _ = f.Read(missing)
	f.expect("untouched", f.Changed(file)+f.Changed(missing), "")

	f.write("file", "a", 1)
	f.expect("touched", f.Changed(file), "file")
	f.Command(func() { f.write("file", "a", 2) })
	f.expect("rewritten alike by the evaluation itself", f.Changed(file), "")

	f.write("file", "b", 2)
	f.expect("edited within the clock's resolution", f.Changed(file), "file")
	f.expect("the program", f.EditedProgram(), "file")

	twice := f.write("twice", "a", 0)
	f.Watch(twice)
	f.Command(func() { f.write("twice", "b", 1) })
	f.Watch(twice)
	f.expect("saved between two uses", f.Changed(twice), "twice")

	f.write(".env/python", "", 0)
	_, _ = f.Read(f.path(".env"))
	f.expect("a folder where a file was sought", f.Changed(f.path(".env")), "")

	f.write("missing", "", 0)
	f.expect("created", f.Changed(missing), "missing")
}

func TestChangedFolders(t *testing.T) {
	for _, c := range []struct {
		during func(*fixture)
		want   string
	}{
		{func(f *fixture) { f.write("src/deep/old", "a", 1) }, ""},
		{func(f *fixture) { f.write("src/noise.log", "a", 1) }, ""},
		{func(f *fixture) { f.write("src/deep/old", "b", 0) }, "src/deep/old"},
		{func(f *fixture) { f.write("src/moved-in", "a", -60) }, "src/moved-in"},
		{func(f *fixture) { _ = os.RemoveAll(f.path("src/deep")) }, "src/deep/old"},
	} {
		f := &fixture{t: t, dir: t.TempDir()}
		ignored, _ := ignore.New(ignore.List{Base: f.dir, Patterns: []string{"**/*.log"}})
		f.Ignore(ignored)
		f.write("src/deep/old", "a", 0)
		f.Watch(f.path("src"))
		f.Command(func() { c.during(f) })
		f.expect("the folder", f.Changed(f.path("src")), c.want)
		f.expect("the paths", strings.Join(f.Paths(), " "), "src")
	}
}

func TestEditedData(t *testing.T) {
	f := &fixture{t: t, dir: t.TempDir()}
	_, _ = f.Read(f.write("data", "a", 0))
	f.Command(func() { f.write("data", "b", 1) })
	f.expect("written by a command that has ended", f.EditedData(), "")
	for i, step := range []struct{ text, want string }{{"", ""}, {"a", ""}, {"c", "data"}} {
		f.write("data", step.text, time.Duration(2+i))
		f.expect("saved as "+step.text, f.EditedData(), step.want)
	}
}
