package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// scripted is a replica that has serve answer each connection, byte for byte.
func scripted(t *testing.T, serve func(conn net.Conn, next func() *http.Request)) Replica {
	raw, err := Listen("127.0.0.1:0", func(_ context.Context, conn net.Conn) {
		defer func() { _ = conn.Close() }()
		in := bufio.NewReader(conn)
		serve(conn, func() *http.Request {
			req, err := http.ReadRequest(in)
			if err == nil {
				_, _ = io.Copy(io.Discard, req.Body)
			}
			return req
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(raw.Close)
	return replicaAt(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: raw.Port()})
}

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func TestHopByHopHeadersStopAtTheProxy(t *testing.T) {
	replica := scripted(t, func(conn net.Conn, next func() *http.Request) {
		if req := next(); req != nil && req.Header.Get("Proxy-Authorization") == "" {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nX-Hop: 1\r\nUpgrade: h2\r\nConnection: Upgrade, x-hop\r\nX-Kept: 1\r\nContent-Length: 0\r\n\r\n")
		}
	})
	onBothPaths(t, func(t *testing.T, config Config) {
		_, addr := start(t, config, HTTP, replica)
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\nProxy-Authorization: x\r\n\r\n")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if h := resp.Header; h.Get("X-Kept") == "" || h.Get("X-Hop")+h.Get("Upgrade")+h.Get("Connection") != "" {
			t.Errorf("got %s with %v", resp.Status, h)
		}
	})
}

func TestInterimResponsesAndStrayLineBreaks(t *testing.T) {
	_, addr := start(t, openConfig(), HTTP, scripted(t, func(conn net.Conn, next func() *http.Request) {
		for req := next(); req != nil; req = next() {
			if req.URL.Path == "/hints" {
				_, _ = io.WriteString(conn, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
			}
			_, _ = io.WriteString(conn, okReply)
		}
	}))
	// The last entry sends nothing, and reads the response that follows the hints.
	got := send(t, addr, postRequest("/", "abc")+"\r\n", getRequest("/hints"), "")
	if want := []string{"200 ok", "103", "200 ok"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFarewellOnAnIdleConnectionIsNoAnswer(t *testing.T) {
	_, addr := start(t, openConfig(), HTTP, scripted(t, func(conn net.Conn, next func() *http.Request) {
		next()
		_, _ = io.WriteString(conn, okReply)
		next() // as if the farewell and the request had crossed
		_, _ = io.WriteString(conn, "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	}))
	if got := strings.Join(send(t, addr, getRequest("/"), getRequest("/")), ","); got != "200 ok,200 ok" {
		t.Errorf("got %q", got)
	}
}
