//go:build !linux

package box

import "errors"

// Run is only for Linux.
func Run(string) error { return errors.New("a node runs only on Linux") }

// ThisMachine is unknown where no node can run.
func ThisMachine(string) Machine { return Machine{} }
