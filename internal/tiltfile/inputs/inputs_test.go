package inputs

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestChanged(t *testing.T) {
	dir := t.TempDir()
	long := time.Now().Add(-time.Hour)
	write := func(name, text string, at time.Time) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, at, at); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var s Set
	expect := func(why, path string, want bool) {
		t.Helper()
		if got := s.Changed(path, func(path string) bool { return filepath.Ext(path) == ".log" }); got != want {
			t.Errorf("%s: Changed is %v", why, got)
		}
	}

	file, missing := write("file", "a", long), filepath.Join(dir, "missing")
	_, _ = s.Program(file)
	_, _ = s.Read(missing)
	s.Watch(dir)
	for _, path := range []string{file, missing, dir} {
		expect("untouched", path, false)
	}

	write("file", "a", long.Add(time.Minute))
	expect("touched", file, true)
	s.Settle()
	expect("rewritten alike by the evaluation itself", file, false)

	write("file", "b", long.Add(time.Minute))
	expect("edited within the clock's resolution", file, true)
	if got := s.EditedProgram(); got != file {
		t.Errorf("EditedProgram is %q", got)
	}

	watched := write("watched", "a", long)
	s.Watch(watched)
	write("watched", "b", long)
	s.Settle()
	expect("saved while a command ran", watched, true)

	write("noise.log", "", time.Now().Add(time.Hour))
	expect("an ignored file in a folder", dir, false)
	write("missing", "", time.Now().Add(time.Hour))
	expect("created", missing, true)
	expect("a new file in a folder", dir, true)
}
