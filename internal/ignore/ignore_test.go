package ignore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
)

// base has the characters that would mean something in a pattern.
var base = filepath.Join(os.TempDir(), "Léa's [v2] (copy)")

func TestMatcher(t *testing.T) {
	for _, c := range []struct {
		lists          [][]string
		path           string
		ignored, skips bool
	}{
		{[][]string{{"*.log"}}, "a.log", true, true},
		{[][]string{{"*.log"}}, "deep/a.log", false, false},
		{[][]string{{"**/*.log"}}, "deep/a.log", true, true},
		{[][]string{{"**"}}, ".", false, false},
		{[][]string{{"**"}}, "../outside", false, false},
		{[][]string{{}}, "anything", true, true},
		{[][]string{{"../sibling"}}, "../sibling/file", true, true},
		{[][]string{{filepath.Join(base, "gen")}}, "gen/file", true, true},
		{[][]string{{"gen", "!gen/keep"}}, "gen", true, false},
		{[][]string{{"gen", "!gen/keep"}}, "gen/other", true, true},
		{[][]string{{"gen", "!gen/keep"}}, "gen/keep/file", false, false},
		{[][]string{{"gen"}, {"!gen/keep"}}, "gen/keep", true, true},
		{[][]string{{"*", "!svc/**/*.py"}}, "svc/lib/deep", true, false},
		{[][]string{{"*", "!svc/**/*.py"}}, "node_modules", true, true},
		{[][]string{Only([]string{"./www"})}, "www/index.html", false, false},
		{[][]string{Only([]string{"."})}, "file", false, false},
	} {
		var lists []List
		for _, patterns := range c.lists {
			lists = append(lists, List{Base: base, Patterns: patterns})
		}
		m, err := New(lists...)
		if err != nil {
			t.Fatal(err)
		}
		if path := filepath.Join(base, c.path); m.Ignores(path) != c.ignored || m.SkipsDir(path) != c.skips {
			t.Errorf("%q on %s: ignored %v, skipped %v", c.lists, c.path, m.Ignores(path), m.SkipsDir(path))
		}
	}
}

func TestParse(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".tiltignore")
	if patterns, err := Parse(path, []byte("/top\n# note\n\n\ufeff!keep\n")); err != nil || !slices.Equal(patterns, []string{"top", "!keep"}) {
		t.Errorf("got %q, %v", patterns, err)
	}
	for text, want := range map[string]string{"fine\n[open\n": `"[open"`, strings.Repeat("x", 70_000): "limit of 64 KiB"} {
		if _, err := Parse(path, []byte(text)); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEditorLitter(t *testing.T) {
	for name, want := range map[string]bool{
		".idea/x": true, "a___jb_tmp___": true, ".#a": true, "#a#": true, "4913": true, "a~": true, ".a.go.swp": true,
		"a.swp": false, ".env": false, "idea/x": false, "49130": false,
	} {
		if IsEditorLitter(filepath.Join(base, name)) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func drawPath(t *rapid.T, label string, names ...string) string {
	return filepath.Join(rapid.SliceOfN(rapid.SampledFrom(names), 1, 4).Draw(t, label)...)
}

// A Matcher agrees with Docker's, and never skips a folder that holds a kept path.
func agreesWithDocker(t *rapid.T) {
	var patterns []string
	for range rapid.IntRange(1, 4).Draw(t, "count") {
		sign := rapid.SampledFrom([]string{"", "!"}).Draw(t, "sign")
		patterns = append(patterns, sign+drawPath(t, "pattern", "a", "b", "*", "**", "a*", "?", "[ab]", "a[^x]b"))
	}
	path := drawPath(t, "path", "a", "b", "ab")
	ours, err := New(List{Base: base, Patterns: patterns})
	if err != nil {
		t.Fatal(err)
	}
	want, err := patternmatcher.MatchesOrParentMatches(path, patterns)
	if got := ours.Ignores(filepath.Join(base, path)); err != nil || got != want {
		t.Fatalf("ignored: %v; Docker says %v, %v", got, want, err)
	}
	for dir := filepath.Dir(path); dir != "." && !want; dir = filepath.Dir(dir) {
		if ours.SkipsDir(filepath.Join(base, dir)) {
			t.Fatalf("%s is skipped, but holds the kept %s", dir, path)
		}
	}
}

func TestAgreesWithDocker(t *testing.T) {
	cases := rapid.Custom(func(t *rapid.T) bool { agreesWithDocker(t); return true })
	for seed := range 2000 {
		cases.Example(seed)
	}
}

func FuzzAgreesWithDocker(f *testing.F) { proptest.Fuzz(f, agreesWithDocker) }

func FuzzAnyPattern(f *testing.F) {
	for _, seed := range []string{"!", "!!a", "**", "../..", `\`, "[", "/", "a/../.."} {
		f.Add(seed, "a/b")
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		m, err := New(List{Base: base, Patterns: []string{pattern}})
		if path := filepath.Join(base, name); err == nil && m.SkipsDir(path) != m.Ignores(path) {
			t.Errorf("one pattern %q both keeps and ignores %q", pattern, name)
		}
	})
}
