// Package usererr holds the error that is shown to a user: what failed, why, and what to do next.
package usererr

import "strings"

// Error reads "What: Cause. Next".
type Error struct {
	What string
	// Cause may be nil.
	Cause error
	// Next is a full sentence, or empty.
	Next string
}

func (e *Error) Error() string {
	text := e.What
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	switch {
	case e.Next == "":
		return text
	case strings.Contains(text, "\n"):
		return strings.TrimRight(text, "\n") + "\n" + e.Next
	default:
		return strings.TrimRight(text, ". ") + ". " + e.Next
	}
}

func (e *Error) Unwrap() error { return e.Cause }
