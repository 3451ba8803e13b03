package process

import (
	"slices"
	"strings"
	"unicode"
)

const briefLength = 80

// Display returns a command as its user would have typed it.
func Display(args []string) string {
	if n := len(args); n > 0 && slices.Equal(args, Shell(args[n-1])) {
		return args[n-1]
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = Quote(arg)
	}
	return strings.Join(words, " ")
}

// Brief returns the start of Display on one line, between backticks, for an error message.
func Brief(args []string) string {
	text := []rune(strings.Join(strings.Fields(Display(args)), " "))
	if len(text) > briefLength {
		text = append(text[:briefLength], '…')
	}
	return "`" + string(text) + "`"
}

// Quote makes text one word of a POSIX shell.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:=@%+,", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
