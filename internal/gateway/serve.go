package gateway

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/driver/proxy"
)

const (
	allowOrigin   = "Access-Control-Allow-Origin"
	headerTimeout = 30 * time.Second
)

// URL is the base URL of a gateway on that port.
func URL(port int32) string { return "http://127.0.0.1:" + strconv.Itoa(int(port)) + "/v1" }

func newServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, ErrorLog: log.New(io.Discard, "", 0)}
}

// Listen serves on a loopback port until stop is called. Requests under way then go on.
func (g *Gateway) Listen(port int32) (stop func(), err error) {
	ln, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return nil, err
	}
	server := newServer(http.HandlerFunc(g.serveLocal))
	go func() { _ = server.Serve(ln) }()
	return func() {
		server.SetKeepAlivesEnabled(false)
		_ = ln.Close()
	}, nil
}

// serveLocal admits the pages of this machine, and keeps other sites from reaching the port through a browser.
func (g *Gateway) serveLocal(w http.ResponseWriter, r *http.Request) {
	origin := r.Header.Get("Origin")
	if !isLocal("//"+r.Host) || origin != "" && !isLocal(origin) {
		refuse(http.StatusForbidden, "foreign_origin", "This gateway answers only to localhost, and to pages from there.").write(w)
		return
	}
	if origin != "" {
		w.Header().Set(allowOrigin, origin)
		w.Header().Set("Vary", "Origin")
	}
	if r.Method == http.MethodOptions {
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		w.WriteHeader(http.StatusNoContent)
		return
	}
	g.ServeHTTP(w, r)
}

func isLocal(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := strings.ToLower(u.Hostname())
	// Docker Desktop leads the last of these to the machine's loopback.
	return net.ParseIP(host).IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost") || host == "host.docker.internal"
}

// ServeConn serves one connection from a workload, until it or ctx ends.
func (g *Gateway) ServeConn(ctx context.Context, conn net.Conn) {
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	server := newServer(g)
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			ended()
		}
	}
	_ = server.Serve(proxy.ListenerOf(conn))
	<-ctx.Done()
	_ = conn.Close()
}
