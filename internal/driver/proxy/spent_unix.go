//go:build unix

package proxy

import (
	"errors"
	"net"
	"syscall"
)

// isSpent reports, without waiting, whether the replica has closed an idle connection or written to it.
// It cannot tell for one through a tunnel.
func isSpent(conn net.Conn) (spent bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			var one [1]byte
			_, err := syscall.Read(int(fd), one[:])
			spent = !errors.Is(err, syscall.EAGAIN)
		})
	}
	return spent || err != nil
}
