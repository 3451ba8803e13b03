package reference

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/tiltfile/builtins"
)

var update = flag.Bool("update", false, "rewrite docs/reference")

const pagesDir = "../../../docs/reference"

func TestPagesAreCurrent(t *testing.T) {
	want := Pages()
	if *update {
		if err := os.MkdirAll(pagesDir, 0o755); err != nil {
			t.Fatal(err)
		}
		for name, text := range want {
			if err := os.WriteFile(filepath.Join(pagesDir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	entries, err := os.ReadDir(pagesDir)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(pagesDir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		if page := strings.ReplaceAll(string(text), "\r\n", "\n"); strings.HasPrefix(page, notice) {
			got[entry.Name()] = page
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/reference is stale; run `go generate ./internal/tiltfile/reference`:\n%s", diff)
	}
}

func TestEveryArgumentIsDocumented(t *testing.T) {
	seen := map[string]bool{}
	for _, b := range builtins.All() {
		if b.Doc == "" || seen[b.Name] {
			t.Errorf("%s has no doc, or is declared twice", b.Name)
		}
		seen[b.Name] = true
		text, err := Text(b.Name)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range params(b) {
			if p.Name == "" || p.Doc == "" || !strings.Contains(text, "\n  "+p.Name+": ") {
				t.Errorf("argument %q of %s is not documented", p.Name, b.Name)
			}
		}
	}
}

func TestStubs(t *testing.T) {
	dir := t.TempDir()
	if err := WriteStubs(dir); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"__init__.py":         `def k8s_kind(kind: "str", *, image_json_path: "str | list[str]"=None,`,
		"os/path/__init__.py": `def join(*parts: "str") -> "str":`,
		"config/__init__.py":  `main_dir: "str"`,
	} {
		if text, _ := os.ReadFile(filepath.Join(dir, file)); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s", file, want)
		}
	}
}
