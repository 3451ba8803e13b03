// Package ignore decides which paths are left out of watches and build contexts.
//
// Patterns have .dockerignore syntax and are anchored at the base of their
// list. Lists are independent: a "!" in one cannot undo another.
package ignore

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher"
)

const separator = string(filepath.Separator)

// List is a set of patterns below an absolute Base. With no patterns, it
// ignores Base and everything in it. A pattern may be absolute or start with "..".
type List struct {
	Base     string
	Patterns []string
}

// Matcher tests clean absolute paths against lists. It is safe for concurrent
// use, and a nil Matcher ignores nothing.
type Matcher struct {
	lists [][]rule
}

// rule is one pattern. Its base is literal text, so a project may live in a
// folder with "[" or "*" in its name.
type rule struct {
	base     string
	pattern  *patternmatcher.PatternMatcher // nil for base itself
	segments []string
	keeps    bool // the pattern started with "!"
}

// New compiles lists. Its error names the first malformed pattern.
func New(lists ...List) (*Matcher, error) {
	m := &Matcher{}
	for _, list := range lists {
		base := filepath.Clean(list.Base)
		if len(list.Patterns) == 0 {
			m.lists = append(m.lists, []rule{{base: base}})
			continue
		}
		var rules []rule
		for _, pattern := range list.Patterns {
			if pattern = strings.TrimSpace(pattern); pattern == "" {
				continue
			}
			r, err := compile(base, pattern)
			if err != nil {
				return nil, fmt.Errorf("ignore pattern %q: %w", pattern, err)
			}
			rules = append(rules, r)
		}
		m.lists = append(m.lists, rules)
	}
	return m, nil
}

func compile(base, pattern string) (rule, error) {
	pattern, keeps := strings.CutPrefix(pattern, "!")
	if pattern = strings.TrimSpace(pattern); pattern == "" {
		return rule{}, filepath.ErrBadPattern
	}
	pattern = filepath.Clean(pattern)
	if filepath.IsAbs(pattern) {
		for !Within(base, pattern) && base != filepath.Dir(base) {
			base = filepath.Dir(base)
		}
		if !Within(base, pattern) {
			base = filepath.VolumeName(pattern) + separator
		}
		pattern, _ = relative(base, pattern)
	}
	for pattern == ".." || strings.HasPrefix(pattern, ".."+separator) {
		base, pattern = filepath.Dir(base), strings.TrimPrefix(pattern[2:], separator)
	}
	r := rule{base: base, keeps: keeps}
	if pattern == "" || pattern == "." {
		return r, nil
	}
	if pattern[0] == '!' {
		pattern = "[!]" + pattern[1:]
	}
	var err error
	if r.pattern, err = patternmatcher.New([]string{pattern}); err != nil {
		return rule{}, err
	}
	r.segments = strings.Split(pattern, separator)
	// The library compiles on first use, which is neither checked nor safe later.
	_, err = r.pattern.MatchesOrParentMatches("x")
	return r, err
}

// Ignores reports whether path, or a folder above it, is ignored. An ignored
// folder may still hold kept files: see SkipsDir.
func (m *Matcher) Ignores(path string) bool {
	if m == nil {
		return false
	}
	for _, rules := range m.lists {
		if i := lastMatch(rules, path); i >= 0 && !rules[i].keeps {
			return true
		}
	}
	return false
}

// SkipsDir reports whether dir and all that it could hold are ignored, so a
// walk need not enter it.
func (m *Matcher) SkipsDir(dir string) bool {
	if m == nil {
		return false
	}
lists:
	for _, rules := range m.lists {
		i := lastMatch(rules, dir)
		if i < 0 || rules[i].keeps {
			continue
		}
		for _, later := range rules[i+1:] {
			if later.keeps && later.couldMatchBelow(dir) {
				continue lists
			}
		}
		return true
	}
	return false
}

func lastMatch(rules []rule, path string) int {
	for i := len(rules) - 1; i >= 0; i-- {
		if rules[i].matches(path) {
			return i
		}
	}
	return -1
}

func (r *rule) matches(path string) bool {
	rel, ok := relative(r.base, path)
	if !ok || r.pattern == nil {
		return ok
	}
	if rel == "" {
		return false
	}
	matched, _ := r.pattern.MatchesOrParentMatches(rel) // compile has ruled out errors
	return matched
}

func (r *rule) couldMatchBelow(dir string) bool {
	if Within(dir, r.base) {
		return true
	}
	rel, ok := relative(r.base, dir)
	if !ok {
		return false
	}
	for i, name := range strings.Split(rel, separator) {
		// "**" and a character class can both span a separator.
		if i >= len(r.segments) || strings.Contains(r.segments[i], "**") || strings.Contains(r.segments[i], "[") {
			return true
		}
		if matched, err := filepath.Match(r.segments[i], name); !matched && err == nil {
			return false
		}
	}
	return true
}

// Within reports whether the clean path is dir or lies below it.
func Within(dir, path string) bool {
	_, ok := relative(dir, path)
	return ok
}

// relative is filepath.Rel for a path within dir, with no allocation; dir itself gives "".
func relative(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	if !ok || rest == "" || strings.HasSuffix(dir, separator) {
		return rest, ok
	}
	return strings.CutPrefix(rest, separator)
}
