package instance

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestOnlyLiveRecordsAreListedAndOnlyKnownOnesRemoved(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	registry, err := Open()
	must(t, err)
	remove, err := registry.Add(Record{Port: 1})
	must(t, err)
	registry.Close()
	for id, text := range map[string]string{"dead": `{"format":1,"port":2}`, "damaged": "{", "newer": `{"format":2,"port":3}`} {
		write(t, filepath.Join(registryDir(), id+".json"), text)
		write(t, filepath.Join(registryDir(), id+".alive"), "")
	}
	running, err := List()
	if err != nil || len(running) != 1 || running[0].Port != 1 || running[0].PID != os.Getpid() {
		t.Fatalf("got %+v, %v", running, err)
	}
	remove()
	must(t, AwaitEnd(t.Context(), running[0]))
	if left, _ := filepath.Glob(filepath.Join(registryDir(), "*.json")); len(left) != 1 || filepath.Base(left[0]) != "newer.json" {
		t.Errorf("left: %v", left)
	}
}

func TestForFolder(t *testing.T) {
	top := t.TempDir()
	at := func(path string) string { return filepath.Join(top, path) }
	write(t, at("app/trees/fix/.git"), "gitdir: ../../.git/worktrees/fix")
	write(t, at("app/vendored/.git"), "gitdir: ../.git/modules/vendored")
	for _, dir := range []string{"app/nested/src", "application", "repo/deploy"} {
		must(t, os.MkdirAll(at(dir), 0o700))
	}
	must(t, os.Symlink("app", at("link")))
	running := []Record{
		{Port: 1, Tiltfile: at("app/nested/Tiltfile"), Dir: at("app/nested")},
		{Port: 2, Tiltfile: at("app/Tiltfile"), Dir: at("app")},
		{Port: 3, Tiltfile: at("repo/deploy/Tiltfile"), Dir: at("repo")},
	}
	for dir, want := range map[string][]int{
		"app": {2}, "link": {2}, "app/vendored": {2}, "app/nested/src": {1}, "repo": {3}, "application": nil, "app/trees/fix": nil, ".": nil,
	} {
		var got []int
		for _, r := range ForFolder(running, at(dir)) {
			got = append(got, r.Port)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", dir, got, want)
		}
	}
	if !running[1].Runs(at("link/Tiltfile")) || running[1].Runs(at("app/Joustfile")) {
		t.Error("Runs must see through links, and tell files apart")
	}
}
