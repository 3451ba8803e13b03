package builtins

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	resolver "go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

// The snippets name files and clusters that do not exist, so they are resolved and not run.
func TestDocumentedSnippetsUseRealBuiltins(t *testing.T) {
	byName, globals := map[string]*Builtin{}, map[string]bool{}
	for _, b := range All() {
		module, _, _ := strings.Cut(b.Name, ".")
		byName[b.Name], globals[module] = b, true
	}
	dialect := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	snippet := regexp.MustCompile("(?s)```python\r?\n(.*?)```")
	pages, _ := filepath.Glob("../../../docs/*.md")
	calls := 0
	for _, path := range append(pages, "../../../README.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range snippet.FindAllSubmatch(page, -1) {
			file, err := dialect.Parse(path, match[1], 0)
			if err == nil {
				err = resolver.File(file, func(name string) bool { return globals[name] }, starlark.Universe.Has)
			}
			if err != nil {
				t.Errorf("%v, in:\n%s", err, match[1])
				continue
			}
			syntax.Walk(file, func(node syntax.Node) bool {
				if call, ok := node.(*syntax.CallExpr); ok {
					if b := byName[calledName(call.Fn)]; b != nil && b.Params != nil {
						calls++
						for _, name := range unknownKeywords(call, b.Params()) {
							t.Errorf("%s: %s has no argument %s", path, b.Name, name)
						}
					}
				}
				return true
			})
		}
	}
	if calls == 0 {
		t.Error("found no call of a builtin in the docs")
	}
}

func calledName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Ident:
		return e.Name
	case *syntax.DotExpr:
		return calledName(e.X) + "." + e.Name.Name
	}
	return ""
}

func unknownKeywords(call *syntax.CallExpr, params []lang.Param) (unknown []string) {
	for _, arg := range call.Args {
		if pair, ok := arg.(*syntax.BinaryExpr); ok && pair.Op == syntax.EQ {
			name := calledName(pair.X)
			if !slices.ContainsFunc(params, func(p lang.Param) bool { return p.Name == name || strings.HasPrefix(p.Name, "**") }) {
				unknown = append(unknown, name)
			}
		}
	}
	return unknown
}
