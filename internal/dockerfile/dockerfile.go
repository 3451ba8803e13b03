// Package dockerfile finds the images that a Dockerfile builds on, and
// replaces them without moving any line, so that errors point at the user's file.
package dockerfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/joust-dev/joust/internal/imageref"
)

// BaseImages lists, once each and in order, the images named by FROM,
// COPY --from and RUN --mount=from. Build arguments are "NAME=value".
// Stages, scratch and names that are not references are left out.
func BaseImages(contents string, buildArgs []string) ([]imageref.Ref, error) {
	uses, err := findUses(contents, buildArgs)
	if err != nil {
		return nil, err
	}
	var refs []imageref.Ref
	for _, u := range uses {
		if !slices.Contains(refs, u.ref) {
			refs = append(refs, u.ref)
		}
	}
	return refs, nil
}

// Rewrite replaces each base image for which replace returns a reference.
func Rewrite(contents string, buildArgs []string, replace func(imageref.Ref) (string, bool)) (string, error) {
	uses, err := findUses(contents, buildArgs)
	if err != nil {
		return "", err
	}
	lines := strings.Split(contents, "\n")
	for _, u := range uses {
		if fresh, ok := replace(u.ref); ok && !u.replaceIn(lines, fresh) {
			return "", fmt.Errorf("line %d of the Dockerfile: cannot replace the image %s; write its name unquoted and on one line", u.firstLine, u.written)
		}
	}
	return strings.Join(lines, "\n"), nil
}

// A use is one place where an image is named.
type use struct {
	ref                 imageref.Ref
	prefix, written     string // the name as written, and what stands right before it
	firstLine, lastLine int
}

func (u use) replaceIn(lines []string, fresh string) bool {
	word := u.prefix + u.written
	for i := u.firstLine - 1; i < min(u.lastLine, len(lines)); i++ {
		line := lines[i]
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for at := range len(line) {
			rest, found := strings.CutPrefix(line[at:], word)
			starts := at == 0 || strings.ContainsRune(" \t", rune(line[at-1])) || u.prefix != ""
			if found && starts && (rest == "" || strings.ContainsRune(" \t\r,\\`\"", rune(rest[0]))) {
				lines[i] = line[:at] + u.prefix + fresh + rest
				return true
			}
		}
	}
	return false
}

func findUses(contents string, buildArgs []string) ([]use, error) {
	parsed, err := parser.Parse(strings.NewReader(contents))
	if err != nil {
		return nil, fmt.Errorf("cannot read the Dockerfile: %w", err)
	}
	s := scanner{lex: shell.NewLex(parsed.EscapeToken), given: shell.EnvsFromSlice(buildArgs)}
	for _, node := range parsed.AST.Children {
		switch strings.ToLower(node.Value) {
		case "arg":
			s.arg(node)
		case "from":
			s.from(node)
		case "copy", "run":
			s.flags(node)
		}
	}
	return s.uses, nil
}

type scanner struct {
	lex    *shell.Lex
	given  shell.EnvGetter
	args   []string // "NAME=value", declared before the first FROM
	stages []string
	uses   []use
}

func (s *scanner) expand(word string) string {
	expanded, _, err := s.lex.ProcessWord(word, shell.EnvsFromSlice(s.args))
	if err != nil {
		return word // the engine reports it, with better words
	}
	return expanded
}

func (s *scanner) arg(node *parser.Node) {
	if len(s.stages) > 0 {
		return
	}
	for word := node.Next; word != nil; word = word.Next {
		name, fallback, hasFallback := strings.Cut(word.Value, "=")
		if value, ok := s.given.Get(name); ok {
			s.args = append(s.args, name+"="+value)
		} else if hasFallback {
			s.args = append(s.args, name+"="+s.expand(fallback))
		}
	}
}

func (s *scanner) from(node *parser.Node) {
	image := node.Next
	if image == nil {
		return
	}
	s.add(node, "", image.Value)
	var stage string
	if as := image.Next; as != nil && as.Next != nil {
		stage = strings.ToLower(as.Next.Value)
	}
	s.stages = append(s.stages, stage)
}

func (s *scanner) flags(node *parser.Node) {
	for _, flag := range node.Flags {
		if image, ok := strings.CutPrefix(flag, "--from="); ok {
			s.add(node, "--from=", image)
		}
		if mount, ok := strings.CutPrefix(flag, "--mount="); ok {
			for field := range strings.SplitSeq(mount, ",") {
				if image, ok := strings.CutPrefix(field, "from="); ok {
					s.add(node, "from=", image)
				}
			}
		}
	}
}

func (s *scanner) add(node *parser.Node, prefix, written string) {
	name := s.expand(written)
	if _, err := strconv.Atoi(name); err == nil || name == "scratch" || slices.Contains(s.stages, strings.ToLower(name)) {
		return
	}
	if ref, err := imageref.Parse(name); err == nil {
		s.uses = append(s.uses, use{ref, prefix, written, node.StartLine, node.EndLine})
	}
}
