// Package panics turns a panic into an error, so that a bug fails one object and not the daemon.
// Every goroutine of the daemon that does more than pass on a signal starts with one of its functions.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Catch returns the error of f, or its panic as one.
func Catch(f func() error) (err error) {
	defer Report(func(failure error) { err = failure })
	return f()
}

// Report, when deferred directly, ends a panic and hands it to fail.
func Report(fail func(error)) {
	if cause := recover(); cause != nil {
		fail(fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack()))
	}
}
