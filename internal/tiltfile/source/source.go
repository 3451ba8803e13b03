// Package source names places in Tiltfiles and renders the errors that point at them.
package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/joust-dev/joust/internal/textfile"
)

const (
	maxCallers = 10
	// excerptWidth keeps a generated one-line file from flooding the message.
	excerptWidth = 160
	maxMessage   = 8000
)

// Frame is a position in a file.
type Frame struct {
	File      string
	Line, Col int
}

func (f Frame) String() string { return fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Col) }

// Place is a position and the calls that led to it, innermost first.
type Place []Frame

func (p Place) String() string {
	if len(p) == 0 {
		return "an unknown place"
	}
	return fmt.Sprintf("%s:%d", p[0].File, p[0].Line)
}

// Errorf returns an error that points at p. With no place it is a plain error.
func (p Place) Errorf(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	if len(p) == 0 {
		return cause
	}
	return &Error{Place: p, Cause: cause, excerpt: excerpt(p[0])}
}

// Error is a fault at a place. It shows the line as it was when the fault was found.
type Error struct {
	Place   Place
	Cause   error
	excerpt string
}

func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s%s", e.Place[0], shorten(strings.TrimRight(e.Cause.Error(), "\n")), e.excerpt)
	callers := slices.Compact(slices.Clone(e.Place))[1:]
	for i, frame := range callers {
		switch {
		case i < maxCallers-1 || i == len(callers)-1:
			fmt.Fprintf(&b, "\n  called from %s", frame)
		case i == maxCallers-1:
			fmt.Fprintf(&b, "\n  (%d more calls)", len(callers)-maxCallers)
		}
	}
	return b.String()
}

func shorten(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage/2]+" [...] "+message[len(message)-maxMessage/2:], "")
}

// excerpt returns the frame's line with a caret under its column, or "" if the line is gone.
func excerpt(f Frame) string {
	text, err := textfile.Read(f.File)
	if err != nil {
		return ""
	}
	lines := strings.Split(string(text), "\n")
	if f.Line < 1 || f.Line > len(lines) {
		return ""
	}
	line := []rune(lines[f.Line-1])
	col := min(max(f.Col-1, 0), len(line))
	start := max(0, min(col-excerptWidth/2, len(line)-excerptWidth))
	line = line[start:min(len(line), start+excerptWidth)]
	for i, r := range line {
		if unicode.IsControl(r) {
			line[i] = ' '
		}
	}
	return fmt.Sprintf("\n%6d | %s\n       | %s^", f.Line, string(line), strings.Repeat(" ", col-start))
}
