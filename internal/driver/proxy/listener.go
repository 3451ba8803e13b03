package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/joust-dev/joust/internal/panics"
)

// Protocol is what replicas speak on a port.
type Protocol int

// The protocols. Clients of either HTTP may use HTTP/1.1 or cleartext HTTP/2.
const (
	HTTP Protocol = iota
	HTTP2
	TCP
	UDP
)

// IsHTTP reports whether p has requests, which can carry a token.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTP2 }

// Route says where the traffic of a listener or connection goes.
type Route struct {
	Protocol Protocol
	// Port is passed to Replica.Dial.
	Port int
	// Replica is the alias of the only replica to use, if set.
	Replica string
	// Caller, if not zero, makes the traffic internal.
	Caller Caller
	// Token, if set, is demanded of the HTTP requests of other machines.
	Token string
}

func (r *Route) caller() *Caller {
	if r.Caller == (Caller{}) {
		return nil
	}
	return &r.Caller
}

// Listener is an open port.
type Listener struct {
	socket io.Closer
	port   int
	cancel context.CancelFunc
}

// Listen serves a route at addr until the Listener is closed.
func (s *Service) Listen(addr string, route Route) (*Listener, error) {
	if route.Protocol == UDP {
		return s.listenUDP(addr, route)
	}
	return Listen(addr, func(ctx context.Context, conn net.Conn) { s.ServeConn(ctx, conn, route) })
}

// Listen calls serve, in a goroutine of its own, for each TCP connection to addr.
// The context ends when the Listener is closed.
func Listen(addr string, serve func(context.Context, net.Conn)) (*Listener, error) {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := ln.Accept()
			switch {
			case err == nil:
				go func() {
					defer panics.Report(func(error) { _ = conn.Close() })
					serve(ctx, conn)
				}()
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
			}
		}
	}()
	return &Listener{socket: ln, port: int(addrPort(ln.Addr()).Port()), cancel: cancel}, nil
}

// Port is the number of the open port.
func (l *Listener) Port() int { return l.port }

// Release frees the port. Open connections go on.
func (l *Listener) Release() { _ = l.socket.Close() }

// Close frees the port and cuts its connections.
func (l *Listener) Close() {
	l.cancel()
	l.Release()
}

// ServeConn serves one connection until it or ctx ends, and closes it.
func (s *Service) ServeConn(ctx context.Context, conn net.Conn, route Route) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { _ = recover() }() // as in net/http, a bug costs one connection and not the daemon
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	client := addrPort(conn.RemoteAddr()).Addr().Unmap().WithZone("")
	if route.Token != "" && fromThisMachine(conn) {
		route.Token = ""
	}
	switch {
	case route.Protocol == HTTP && route.Token == "":
		s.serveLean(ctx, cancel, conn, route, client)
	case route.Protocol.IsHTTP():
		s.serveGeneral(ctx, conn, conn, route, client)
	default:
		s.serveTCP(ctx, conn, route, client)
	}
}

func addrPort(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String())
	return parsed
}
