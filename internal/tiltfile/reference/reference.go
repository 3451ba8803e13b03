// Package reference describes the builtins, from their own declarations: as the pages
// of docs/reference, as text for a terminal, and as stubs for editors.
package reference

//go:generate go test -run TestPagesAreCurrent -update

import (
	"fmt"
	"strings"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/tiltfile/builtins"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/usererr"
)

const joustOnly = "Not in Tilt."

const notice = "<!-- Generated from the builtins by `go generate ./internal/tiltfile/reference`. Do not edit. -->\n\n"

// Names lists every builtin.
func Names() (names []string) {
	for _, b := range builtins.All() {
		names = append(names, b.Name)
	}
	return names
}

// Index lists the builtins by family, for a terminal.
func Index() string {
	var text strings.Builder
	for _, family := range builtins.Families() {
		var names []string
		for _, b := range family.Builtins {
			names = append(names, b.Name)
		}
		fmt.Fprintf(&text, "%s:\n%s\n\n", family.Title, wrap(strings.Join(names, " "), "  ", "  "))
	}
	return text.String()
}

// Text describes one builtin, for a terminal.
func Text(name string) (string, error) {
	for _, b := range builtins.All() {
		if b.Name != name {
			continue
		}
		var text strings.Builder
		fmt.Fprintf(&text, "%s\n\n%s\n", signature(b), wrap(summary(b), "", ""))
		for _, p := range params(b) {
			fmt.Fprintf(&text, "\n  %s: %s\n%s\n", p.Name, p.Type, wrap(paramDoc(p), "      ", "      "))
		}
		return text.String(), nil
	}
	return "", &usererr.Error{What: fmt.Sprintf("there is no builtin %q%s", name, usererr.DidYouMean(name, Names())), Next: "`joust docs` lists them."}
}

// Pages returns the Markdown files by name.
func Pages() map[string]string {
	pages := map[string]string{}
	var index strings.Builder
	index.WriteString(notice + "# Tiltfile reference\n\n`joust docs NAME` prints one entry. An optional argument given as `None` counts as omitted. " +
		"[Tiltfiles](../tiltfile.md) covers the language, and [Commands](cli.md) the CLI.\n\n| Page | Builtins |\n| --- | --- |\n")
	for _, family := range builtins.Families() {
		var page strings.Builder
		var names []string
		fmt.Fprintf(&page, "%s# %s\n", notice, family.Title)
		for _, b := range family.Builtins {
			names = append(names, "`"+b.Name+"`")
			writeEntry(&page, b)
		}
		pages[family.Page+".md"] = page.String()
		fmt.Fprintf(&index, "| [%s](%s.md) | %s |\n", family.Title, family.Page, strings.Join(names, ", "))
	}
	pages["README.md"] = index.String()
	return pages
}

func writeEntry(page *strings.Builder, b *builtins.Builtin) {
	fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n```\n\n%s\n", b.Name, signature(b), summary(b))
	cell := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`).Replace
	for i, p := range params(b) {
		if i == 0 {
			page.WriteString("\n| Argument | Type | Meaning |\n| --- | --- | --- |\n")
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", p.Name, cell(p.Type), cell(paramDoc(p)))
	}
}

func params(b *builtins.Builtin) []lang.Param {
	if b.Params == nil {
		return nil
	}
	return b.Params()
}

func summary(b *builtins.Builtin) string {
	if b.JoustOnly {
		return b.Doc + " " + joustOnly
	}
	return b.Doc
}

func paramDoc(p lang.Param) string {
	if p.JoustOnly {
		return p.Doc + " " + joustOnly
	}
	return p.Doc
}

func signature(b *builtins.Builtin) string {
	if b.Params == nil {
		return b.Name + ": " + b.Type
	}
	text := b.Name + "(" + parameterList(b, func(lang.Param) string { return "" }) + ")"
	if b.Type != "" {
		text += " -> " + b.Type
	}
	return wrap(text, "", "    ")
}

// parameterList writes the parameters as Python does, with what annotate adds after each name.
func parameterList(b *builtins.Builtin, annotate func(lang.Param) string) string {
	var list []string
	starred := false
	for _, p := range b.Params() {
		if p.Keyword && !starred {
			list, starred = append(list, "*"), true
		}
		text := p.Name + annotate(p)
		switch {
		case p.Default != "":
			text += "=" + p.Default
		case !p.Required && !strings.HasPrefix(p.Name, "*"):
			text += "=None"
		}
		list = append(list, text)
	}
	return strings.Join(list, ", ")
}

func wrap(text, first, rest string) string { return termtext.Wrap(text, 100, first, rest) }
