//go:build unix

package daemon

import "syscall"

// errPortTaken is what listening on a port that is in use fails with.
const errPortTaken = syscall.EADDRINUSE
