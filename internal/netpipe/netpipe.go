// Package netpipe joins two connections, keeping the meaning of a half close.
package netpipe

import (
	"io"
	"net"
)

// CloseWrite tells the other end that no more will be sent. A connection that
// cannot be half closed is closed.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// Join copies both ways until both have ended or one fails, then closes a and b.
func Join(a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || CloseWrite(to) != nil {
			closeBoth()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, b)
	}()
	pass(b, a)
	<-done
}
