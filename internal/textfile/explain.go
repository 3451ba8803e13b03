package textfile

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
)

// CheckPlain refuses the forms that only Decode reads rightly, for a file that another program will read.
func CheckPlain(data []byte) error {
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return errors.New("it is encoded as UTF-16; save it as UTF-8")
	case endsLinesWithCR(data):
		return errors.New("its lines end in a lone CR; save it with LF or CRLF")
	}
	return nil
}

func endsLinesWithCR(data []byte) bool {
	return bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') >= 0
}

// FirstNonUTF8 returns the number of the first line that is not UTF-8, or 0.
func FirstNonUTF8(text string) (number int) {
	if utf8.ValidString(text) {
		return 0
	}
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			break
		}
	}
	return number
}

// Hint names, in brackets, what pasting has left in lines that a parser refused, or is "".
func Hint(lines ...string) string {
	text := strings.Join(lines, "\n")
	switch {
	case strings.HasPrefix(text, "```") || strings.Contains(text, "\n```"):
		return " (remove the ``` lines, which are Markdown)"
	case strings.Contains(text, "\u00a0"):
		return " (there is a no-break space here; type a plain one)"
	case strings.ContainsAny(text, "“”‘’"):
		return " (there are curly quotes here; type straight ones)"
	}
	return ""
}
