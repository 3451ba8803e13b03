package termtext

import (
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Next splits the first character, as a reader sees it, off plain text, and
// gives the number of cells that it takes.
func Next(text string) (char, rest string, width int) {
	if text == "" {
		return "", "", 0
	}
	if text[0] < utf8.RuneSelf && (len(text) == 1 || text[1] < utf8.RuneSelf) {
		return text[:1], text[1:], 1
	}
	char, rest, width, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	return char, rest, width
}

// Width returns the number of cells that plain text takes. A tab counts as one.
func Width(text string) int {
	total := 0
	for text != "" {
		var width int
		_, text, width = Next(text)
		total += width
	}
	return total
}

// Truncate shortens plain text to at most width cells, ending it with an
// ellipsis if anything was cut. It reads no further than it keeps.
func Truncate(text string, width int) string {
	if width <= 0 {
		return ""
	}
	used, keep := 0, 0
	for rest := text; rest != ""; {
		var w int
		_, rest, w = Next(rest)
		if used += w; used > width {
			return text[:keep] + "…"
		}
		if used < width {
			keep = len(text) - len(rest)
		}
	}
	return text
}

// Pad returns plain text cut or filled with spaces to exactly width cells.
func Pad(text string, width int) string {
	text = Truncate(text, width)
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// Wrap breaks plain text between words into lines of at most width cells, which start with first and then with rest.
func Wrap(text string, width int, first, rest string) string {
	var lines []string
	line := first
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
			line += word
		case Width(line)+1+Width(word) > width:
			lines, line = append(lines, line), rest+word
		default:
			line += " " + word
		}
	}
	return strings.Join(append(lines, line), "\n")
}
