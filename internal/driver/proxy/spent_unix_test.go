//go:build unix

package proxy

import (
	"io"
	"net"
	"net/http"
	"testing"
)

func TestClosedIdleConnectionIsSpent(t *testing.T) {
	replica := scripted(t, func(_ net.Conn, next func() *http.Request) { next() })
	conn, err := replica.Dial(t.Context(), "tcp", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if isSpent(conn) {
		t.Error("an open connection counts as spent")
	}
	_, _ = io.WriteString(conn, getRequest("/"))
	if _, _ = io.ReadAll(conn); !isSpent(conn) {
		t.Error("a connection that the replica has closed would get a POST")
	}
}
