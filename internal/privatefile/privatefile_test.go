package privatefile

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestWriteReplacesAndCreateKeeps(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	for _, step := range []struct {
		put        func(string, []byte) error
		data, want string
	}{{Create, "one", "one"}, {Create, "two", "one"}, {Write, "three", "three"}} {
		if err := step.put(path, []byte(step.data)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != step.want {
			t.Errorf("after putting %q the file holds %q, want %q", step.data, got, step.want)
		}
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
			t.Errorf("the folder holds %v, want the file alone", entries)
		}
	}
}

func TestWriteClosesAnOpenFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, []byte("secret")); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}
