package buildcontext

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/ignore"
)

type tree struct {
	testing.TB
	dir string
}

func (tr tree) must(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

func (tr tree) path(name string) string { return filepath.Join(tr.dir, name) }

func (tr tree) write(name, text string) {
	tr.must(os.MkdirAll(filepath.Dir(tr.path(name)), 0o755))
	tr.must(os.WriteFile(tr.path(name), []byte(text), 0o644))
}

func (tr tree) scan(known Files, patterns ...string) Files {
	filter, err := ignore.New(ignore.List{Base: tr.dir, Patterns: append(patterns, "nothing")})
	tr.must(err)
	files, err := Scan(tr.Context(), []string{tr.dir}, filter, known)
	tr.must(err)
	return files
}

func (tr tree) expect(paths []string, names ...string) {
	tr.Helper()
	var want []string
	for _, name := range names {
		want = append(want, tr.path(name))
	}
	if diff := cmp.Diff(want, paths); diff != "" {
		tr.Error(diff)
	}
}

func TestScanKeepsOnlyTheFoldersOfWantedFiles(t *testing.T) {
	tr := tree{t, t.TempDir()}
	for _, name := range []string{"svc/a.py", "svc/lib/b.py", "svc/lib.py", "svc/docs/c.md", "top.py"} {
		tr.write(name, name)
	}
	tr.expect(Changed(nil, tr.scan(nil, "*", "!svc/**/*.py")), ".", "svc", "svc/a.py", "svc/lib", "svc/lib/b.py", "svc/lib.py")
}

func TestScanMergesRoots(t *testing.T) {
	tr := tree{t, t.TempDir()}
	tr.write("a/b", "")
	tr.write("a.txt", "")
	files, err := Scan(t.Context(), []string{tr.path("a.txt"), tr.path("missing"), tr.path("a/b"), tr.path("a")}, (*ignore.Matcher)(nil), nil)
	tr.must(err)
	tr.expect(Changed(nil, files), "a", "a/b", "a.txt")
}

func TestChangedLooksAtContent(t *testing.T) {
	tr := tree{t, t.TempDir()}
	past := time.Unix(1e9, 0)
	for _, name := range []string{"disguised", "gone", "mode", "rewritten", "still"} {
		tr.write(name, "one")
		tr.must(os.Chtimes(tr.path(name), past, past))
	}
	tr.must(os.Symlink("still", tr.path("link")))
	before := tr.scan(nil)

	tr.write("disguised", "two")
	tr.must(os.Chtimes(tr.path("disguised"), past, past))
	tr.must(os.Remove(tr.path("gone")))
	tr.must(os.Remove(tr.path("link")))
	tr.must(os.Symlink("mode", tr.path("link")))
	tr.must(os.Chmod(tr.path("mode"), 0o755))
	tr.write("new", "")
	tr.write("rewritten", "one")
	after := tr.scan(before)

	tr.expect(Changed(before, after), "disguised", "gone", "link", "mode", "new")
	tr.expect(Touched(before, after), "disguised", "gone", "link", "mode", "new", "rewritten")
	// A build may have seen any state of these, so even the first state again counts as a change.
	tr.expect(Changed(Settled(before, after), before), "disguised", "gone", "link", "mode", "new", "rewritten")
	tr.expect(Changed(Settled(after, after), after))
}

func TestScanTrustsOnlySettledHashes(t *testing.T) {
	tr := tree{t, t.TempDir()}
	tr.write("file", "text")
	known := tr.scan(nil)
	hash := known[1].Hash
	for recent, want := range map[bool]uint64{false: 42, true: hash} {
		known[1].Hash, known[1].Recent = 42, recent
		if got := tr.scan(known)[1].Hash; got != want {
			t.Errorf("recent=%v: hash %d, want %d", recent, got, want)
		}
	}
}

func TestFilesSurviveJSON(t *testing.T) {
	for _, files := range []Files{nil, {{Path: "/not\xffutf8", Mode: 0o644, Hash: 1 << 63}}} {
		var back Files
		data, err := json.Marshal(files)
		if err == nil {
			err = json.Unmarshal(data, &back)
		}
		if err != nil || !slices.Equal(files, back) {
			t.Errorf("got %v, %v", back, err)
		}
	}
}

func BenchmarkRescan10k(b *testing.B) {
	tr := tree{b, b.TempDir()}
	for i := range 10_000 {
		tr.write(fmt.Sprintf("%d/%d", i/50, i), "text")
	}
	known := tr.scan(nil)
	for i := range known {
		known[i].Recent = false
	}
	for b.Loop() {
		tr.scan(known)
	}
}
