package hostpath

import (
	"path/filepath"
	"testing"
)

func TestShortUndoesResolveOnlyInsideTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "project")
	outside := dir + "-other"
	for path, want := range map[string]string{"./a/../b": "b", "../project-other": outside, outside + "/.": outside} {
		if got := Short(dir, Resolve(dir, path)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
