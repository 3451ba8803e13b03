package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Snippet is a fenced block of the manual.
type Snippet struct {
	// Page is its file's name less .md, and Place its file and line.
	Page, Place string
	Language    string
	Text        string
	// RunBy is the test that a comment "<!-- run by TestName -->" before the block names.
	RunBy string
}

// Snippets returns the blocks of README.md, docs/ and the reference of the commands.
func Snippets(t testing.TB) (snippets []Snippet) {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(Root, "docs", "*.md"))
	for _, path := range append(pages, filepath.Join(Root, "README.md"), filepath.Join(Root, "docs", "reference", "cli.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, lines := filepath.Base(path), strings.Split(string(text), "\n")
		var open *Snippet
		for i, line := range lines {
			switch language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
			case isFence && open == nil:
				open = &Snippet{Page: strings.TrimSuffix(file, ".md"), Place: fmt.Sprintf("%s:%d", file, i+1), Language: language}
				_, _ = fmt.Sscanf(lines[max(i-1, 0)], "<!-- run by %s -->", &open.RunBy) // most have none
			case isFence:
				snippets, open = append(snippets, *open), nil
			case open != nil:
				open.Text += line + "\n"
			}
		}
	}
	return snippets
}
