package agent

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/agent/inside"
	"github.com/joust-dev/joust/internal/agent/protocol"
	"github.com/joust-dev/joust/internal/proptest"
)

// Whatever files, folders and links are written and removed, and in whatever order, nothing beside the root changes.
func staysInItsRoot(t *rapid.T) {
	top, err := os.MkdirTemp("", "confine-")
	defer func() { _ = os.RemoveAll(top) }()
	// Even a path that did climb out would stay in top.
	parent := filepath.Join(top, "1/2/3/4/5/6/7/8/9")
	root, beside := filepath.Join(parent, "root"), filepath.Join(parent, "a")
	if err := cmp.Or(err, os.MkdirAll(root, 0o755), os.Mkdir(beside, 0o755), os.WriteFile(filepath.Join(beside, "b"), []byte("safe"), 0o644)); err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	for range rapid.IntRange(1, 8).Draw(t, "operations") {
		path := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "..", "."}), 1, 3).Draw(t, "path"), "/")
		entry := protocol.Entry{
			Root: []byte(root), Path: []byte(path), Mode: rapid.SampledFrom([]fs.FileMode{fs.ModeSymlink, 0o600, fs.ModeDir | 0o700}).Draw(t, "mode"),
			Link: []byte(rapid.SampledFrom([]string{"..", "../a", "../a/b", "b", beside, beside + "/b"}).Draw(t, "link")),
		}
		operation := rapid.SampledFrom([]protocol.Type{protocol.Write, protocol.Write, protocol.Remove}).Draw(t, "operation")
		_ = protocol.SendJSON(&stream, operation, entry)
		if operation == protocol.Write && entry.Mode.IsRegular() {
			_, _ = protocol.Send(&stream, protocol.Data, []byte("new")), protocol.Send(&stream, protocol.Data, nil)
		}
		_ = protocol.Send(&stream, protocol.Commit, nil)
	}
	if err := inside.Serve(&stream, io.Discard); err != nil {
		t.Fatal(err)
	}
	above, _ := filepath.Glob(parent + "/*")
	within, _ := filepath.Glob(beside + "/*")
	text, _ := os.ReadFile(filepath.Join(beside, "b"))
	if !slices.Equal(above, []string{beside, root}) || len(within) != 1 || string(text) != "safe" {
		t.Fatalf("beside the root there are now %v and %v, with %q", above, within, text)
	}
}

func TestStaysInItsRoot(t *testing.T) { rapid.Check(t, staysInItsRoot) }
func FuzzStaysInItsRoot(f *testing.F) { proptest.Fuzz(f, staysInItsRoot) }
