package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	inlineCommand = regexp.MustCompile("`(joust [^`\n]+)`")
	blockCommand  = regexp.MustCompile(`^\s*(?:\$ )?(joust .+)`)
	endOfCommand  = regexp.MustCompile(`\s(#|\||&&|;|>)`)
)

// commandLines returns the joust command lines in a page's code blocks and code spans.
func commandLines(page string) (lines []string) {
	fenced := false
	for line := range strings.Lines(page) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
		}
		pattern := inlineCommand
		if fenced || strings.HasPrefix(line, "    ") {
			pattern = blockCommand
		}
		for _, match := range pattern.FindAllStringSubmatch(line, -1) {
			lines = append(lines, endOfCommand.Split(match[1], 2)[0])
		}
	}
	return lines
}

// unknownWord returns the first command or flag of the line that does not exist, or "".
func unknownWord(line string) string {
	words := strings.Fields(line)[1:]
	if i := slices.Index(words, "--"); i >= 0 {
		words = words[:i]
	}
	root := newRootCommand("joust")
	root.InitDefaultHelpCmd()
	cmd, _, err := root.Find(words)
	if err != nil {
		return words[0]
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	flags := cmd.Flags()
	flags.AddFlagSet(cmd.InheritedFlags())
	for _, word := range words {
		name, _, _ := strings.Cut(strings.Trim(word, "[]"), "=")
		switch {
		case strings.HasPrefix(name, "--"):
			if flags.Lookup(name[2:]) == nil {
				return name
			}
		case len(name) > 1 && name[0] == '-':
			// The flags after the name in `create cmd NAME PROGRAM -x` are the program's.
			if flags.ShorthandLookup(name[1:2]) == nil && cmd.CommandPath() != "joust create cmd" {
				return name
			}
		}
	}
	return ""
}

func TestDocumentedCommandLinesExist(t *testing.T) {
	for line, want := range map[string]string{"joust upp": "upp", "joust up --nope=1": "--nope", "joust logs -Z": "-Z"} {
		if got := unknownWord(line); got != want {
			t.Fatalf("unknownWord(%q) = %q, want %q", line, got, want)
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	checked := 0
	for _, path := range append(pages, "../../README.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range commandLines(string(page)) {
			checked++
			if word := unknownWord(line); word != "" {
				t.Errorf("%s: `%s`: there is no %s", path, line, word)
			}
		}
	}
	if checked == 0 {
		t.Error("found no command line in the docs")
	}
}
