//go:build !linux

package box

import "errors"

// Run is only for Linux.
func Run(string) error { return errors.New("a node runs only on Linux") }
