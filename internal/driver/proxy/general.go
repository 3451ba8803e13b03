package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"

	"github.com/joust-dev/joust/internal/netpipe"
)

const replicaHostPrefix = "replica-"

// serveGeneral serves a connection with net/http, reading it through from.
func (s *Service) serveGeneral(ctx context.Context, conn net.Conn, from io.Reader, route Route, client netip.Addr) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveHTTP(w, r, route, client) }),
		BaseContext: func(net.Listener) context.Context { return ctx },
		Protocols:   new(http.Protocols),
		ErrorLog:    log.New(io.Discard, "", 0),

		DisableGeneralOptionsHandler: true,
	}
	if route.Token != "" {
		server.ReadHeaderTimeout = strangerPatience
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(ListenerOf(&handedConn{Conn: conn, from: from, closed: cancel}))
	<-ctx.Done()
}

// ListenerOf returns a listener that has a single connection to give.
func ListenerOf(conn net.Conn) net.Listener { return &oneConn{conn, conn.LocalAddr()} }

type oneConn struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }

// handedConn is a connection whose first bytes may already be in a buffer.
type handedConn struct {
	net.Conn
	from   io.Reader
	closed func()
}

func (c *handedConn) Read(p []byte) (int, error) { return c.from.Read(p) }
func (c *handedConn) CloseWrite() error          { return netpipe.CloseWrite(c.Conn) }

func (c *handedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func (s *Service) serveHTTP(w http.ResponseWriter, r *http.Request, route Route, client netip.Addr) {
	if route.Token != "" && !admit(w, r, route.Token) {
		return
	}
	config := s.config.Load()
	client, refusal := screen(config, r, route, client)
	if refusal != nil {
		config.debugf("%s %s from %v: %d, refused by %s", r.Method, r.URL.EscapedPath(), client, refusal.Status, refusal.Reason)
		refusal.write(w)
		return
	}
	if alias, _, ok := strings.Cut(r.Host, "."); ok && config.ReplicaByHost && route.Replica == "" && strings.HasPrefix(alias, replicaHostPrefix) {
		route.Replica = alias
	}
	forwarder := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			// Rewrite has dropped these; the lean path keeps them.
			p.Out.URL.RawQuery = r.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.Header[name]; ok {
					p.Out.Header[name] = values
				}
			}
			p.Out.Header.Set("X-Forwarded-For", strings.Join(append(r.Header["X-Forwarded-For"], client.String()), ", "))
		},
		Transport:     s.Transport(route),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refusal, ok := errors.AsType[*Refusal](err)
			if !ok {
				refusal = &Refusal{http.StatusBadGateway, err.Error()}
			}
			refusal.write(w)
		},
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		// An early flush would split a reply that is only a status into two frames,
		// which clients reject. Replies with messages have no length, and are flushed anyway.
		forwarder.FlushInterval = 0
	}
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // no guessing
	forwarder.ServeHTTP(w, r)
}

// screen applies the firewall, and returns the address that the client counts as.
func screen(config *Config, r *http.Request, route Route, client netip.Addr) (netip.Addr, *Refusal) {
	outside := route.caller() == nil
	if posed := r.Header.Get(ClientIPHeader); posed != "" && outside && client.IsLoopback() {
		addr, err := netip.ParseAddr(posed)
		if err != nil {
			return client, &Refusal{http.StatusBadRequest, ClientIPHeader + " must be an IP address"}
		}
		client = addr.Unmap().WithZone("")
	}
	r.Header.Del(ClientIPHeader)
	rule := config.Firewall.refuses(route.caller(), client)
	if rule == "" && outside {
		rule = config.Firewall.screenHeaders(r, client)
	}
	if rule != "" {
		return client, &Refusal{http.StatusForbidden, rule}
	}
	return client, nil
}

// line is the reason as a header can carry it.
func (r *Refusal) line() string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || c == 0x7f {
			return ' '
		}
		return c
	}, r.Reason)
}

func (r *Refusal) body() string { return http.StatusText(r.Status) + ": " + r.line() }

func (r *Refusal) write(w http.ResponseWriter) {
	w.Header().Set(ReasonHeader, r.line())
	http.Error(w, r.body(), r.Status)
}
