package daemon

import "golang.org/x/sys/windows"

// errPortTaken is what listening on a port that is in use fails with. Winsock never returns syscall.EADDRINUSE.
const errPortTaken = windows.WSAEADDRINUSE
