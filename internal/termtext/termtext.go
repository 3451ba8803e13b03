// Package termtext makes other programs' output safe to show on a terminal.
//
// Colour and emphasis (SGR sequences) are understood. Every other escape
// sequence and control character is dropped, so text can neither move the
// cursor nor set the title or the clipboard. Invalid UTF-8 becomes U+FFFD and
// hides nothing around it. Of text that redraws itself with carriage returns,
// the last frame is kept. Tabs are kept, and a style never outlives its line.
package termtext

import (
	"strings"
	"unicode/utf8"
)

const esc = 0x1b

// A Segment is a run of printable text and tabs in one style.
type Segment struct {
	Text  string
	Style Style
}

// Parse splits one line into styled segments. A newline counts as a space.
func Parse(line string) []Segment {
	if line == "" {
		return nil
	}
	if isClean(line) {
		return []Segment{{Text: line}}
	}
	var p parser
	p.parse(line)
	return p.segments
}

// Plain returns text as one line with no styles. A newline counts as a space.
func Plain(text string) string {
	if isClean(text) {
		return text
	}
	return Join(Parse(text))
}

// Join returns the text of segments without their styles.
func Join(segments []Segment) string {
	if len(segments) == 1 {
		return segments[0].Text
	}
	var b strings.Builder
	for _, s := range segments {
		b.WriteString(s.Text)
	}
	return b.String()
}

// Styled returns text as one line whose only escape sequences are colour and
// emphasis. It leaves the terminal in the default style.
func Styled(text string) string {
	if isClean(text) {
		return text
	}
	var out []byte
	for _, s := range Parse(text) {
		out = s.Style.appendText(out, s.Text)
	}
	return string(out)
}

// Block is Styled, or Plain when styles are not wanted, for text of several
// lines. It keeps the newlines.
func Block(text string, styled bool) string {
	clean := Plain
	if styled {
		clean = Styled
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = clean(line)
	}
	return strings.Join(lines, "\n")
}

// isClean reports whether s holds only printable text and tabs.
func isClean(s string) bool { return cleanPrefix(s) == len(s) }

// cleanPrefix returns the length of the printable text and tabs that s starts with.
func cleanPrefix(s string) int {
	for i := 0; i < len(s); {
		if c := s[i]; c < utf8.RuneSelf {
			if (c < ' ' && c != '\t') || c == 0x7f {
				return i
			}
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 || isControl(r) {
			return i
		}
		i += size
	}
	return len(s)
}

// isControl reports whether a non-ASCII rune instructs the terminal instead of
// printing: C1 controls, line separators, and the overrides that reorder text.
func isControl(r rune) bool {
	return r <= 0x9f || (r >= 0x2028 && r <= 0x202e) || (r >= 0x2066 && r <= 0x2069) || r == 0xfeff
}

type parser struct {
	segments     []Segment
	text         []byte // the segment being gathered
	textStyle    Style
	style        Style // as last set by an SGR sequence
	returned     bool  // a carriage return came after the last text
	unterminated bool  // no string terminator lies ahead, so do not search again
}

func (p *parser) parse(s string) {
	for s != "" {
		if n := cleanPrefix(s); n > 0 {
			p.add(s[:n])
			s = s[n:]
			continue
		}
		r, size := utf8.DecodeRuneInString(s)
		s = s[size:]
		switch r {
		case esc:
			s = p.escape(s)
		case '\r':
			p.returned = true
		case '\n':
			p.returned = false
			p.add(" ")
		case utf8.RuneError:
			p.add("\uFFFD")
		}
	}
	p.flush()
}

func (p *parser) add(text string) {
	if p.returned {
		p.segments, p.text, p.returned = p.segments[:0], p.text[:0], false
	}
	if p.style != p.textStyle {
		p.flush()
		p.textStyle = p.style
	}
	p.text = append(p.text, text...)
}

func (p *parser) flush() {
	if len(p.text) > 0 {
		p.segments = append(p.segments, Segment{string(p.text), p.textStyle})
		p.text = p.text[:0]
	}
}

// escape consumes the sequence that follows an ESC and returns the rest.
func (p *parser) escape(s string) string {
	if s == "" {
		return s
	}
	switch s[0] {
	case '[':
		end := skipRange(s, 1, 0x20, 0x3f)
		if end == len(s) || s[end] < 0x40 || s[end] > 0x7e {
			return s[end:]
		}
		if s[end] == 'm' {
			p.style = p.style.apply(s[1:end])
		}
		return s[end+1:]
	case ']', 'P', 'X', '^', '_', 'k':
		return p.controlString(s[1:])
	}
	end := skipRange(s, 0, 0x20, 0x2f)
	if end < len(s) && s[end] >= 0x30 && s[end] <= 0x7e {
		end++
	}
	return s[end:]
}

// controlString skips the body of a title, clipboard or similar sequence.
// A body that never ends is left to be shown, so that it hides no text.
func (p *parser) controlString(s string) string {
	if p.unterminated {
		return s
	}
	end := strings.IndexAny(s, "\a\x1b")
	switch {
	case end < 0:
		p.unterminated = true
		return s
	case s[end] == '\a':
		return s[end+1:]
	case strings.HasPrefix(s[end:], "\x1b\\"):
		return s[end+2:]
	}
	return s
}

func skipRange(s string, i int, low, high byte) int {
	for i < len(s) && s[i] >= low && s[i] <= high {
		i++
	}
	return i
}
