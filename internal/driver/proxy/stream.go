package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/netpipe"
	"github.com/joust-dev/joust/internal/panics"
)

const (
	udpIdle     = 60 * time.Second
	udpBacklog  = 64
	maxDatagram = 64 << 10
)

// Ends are the two ends of a client's TCP connection or UDP flow.
type Ends struct{ Client, Listener netip.AddrPort }

type endsKey struct{}

func withEnds(ctx context.Context, client netip.AddrPort, listener net.Addr) context.Context {
	return context.WithValue(ctx, endsKey{}, Ends{client, addrPort(listener)})
}

// EndsOf tells a Replica's Dial, on a TCP or UDP route, whom it dials for.
func EndsOf(ctx context.Context) Ends {
	ends, _ := ctx.Value(endsKey{}).(Ends)
	return ends
}

// connect screens a TCP connection or UDP flow and dials a replica for it.
// If it returns a connection, the call must be ended.
func (s *Service) connect(ctx context.Context, network string, route Route, client netip.Addr) (net.Conn, *call) {
	config := s.config.Load()
	if rule := config.Firewall.refuses(route.caller(), client); rule != "" {
		config.debugf("%s from %v: refused by %s", network, client, rule)
		return nil, nil
	}
	c := s.begin(config, route.Replica, true)
	for {
		err := c.await(ctx)
		if err == nil {
			var conn net.Conn
			if conn, err = c.member.Dial(ctx, network, route.Port); err == nil {
				config.debugf("%s from %v: replica %s, try %d", network, client, c.member.ID, len(c.tried)+1)
				return conn, &c
			}
			if c.retry(connectFailure) {
				continue
			}
		}
		config.debugf("%s from %v: %v", network, client, err)
		c.end()
		return nil, nil
	}
}

func (c *Config) debugf(format string, args ...any) {
	if c.Debugf != nil {
		c.Debugf(format, args...)
	}
}

func (s *Service) serveTCP(ctx context.Context, conn net.Conn, route Route, client netip.Addr) {
	upstream, c := s.connect(withEnds(ctx, addrPort(conn.RemoteAddr()), conn.LocalAddr()), "tcp", route, client)
	if upstream == nil {
		return
	}
	defer c.end()
	defer context.AfterFunc(ctx, func() { _ = upstream.Close() })()
	netpipe.Join(conn, upstream)
}

func (s *Service) listenUDP(addr string, route Route) (*Listener, error) {
	packets, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go s.serveUDP(ctx, packets.(*net.UDPConn), route)
	return &Listener{socket: packets, port: int(addrPort(packets.LocalAddr()).Port()), cancel: cancel}, nil
}

func (s *Service) serveUDP(ctx context.Context, socket *net.UDPConn, route Route) {
	var flows sync.Map // from a client's address to its channel of datagrams
	buf := make([]byte, maxDatagram)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// Every datagram is screened, so that a new rule cuts an old flow.
		config, client := s.config.Load(), from.Addr().Unmap().WithZone("")
		if rule := config.Firewall.refuses(route.caller(), client); err != nil || rule != "" {
			config.debugf("udp from %v: dropped by %s", client, rule)
			continue
		}
		flow, ok := flows.Load(from)
		if !ok {
			inbound := make(chan []byte, udpBacklog)
			flow = inbound
			flows.Store(from, flow)
			go func() {
				defer flows.Delete(from)
				defer panics.Report(func(err error) { config.debugf("udp from %v: %v", client, err) })
				s.serveFlow(withEnds(ctx, from, socket.LocalAddr()), route, client, inbound, func(p []byte) { _, _ = socket.WriteToUDPAddrPort(p, from) })
			}()
		}
		select {
		case flow.(chan []byte) <- slices.Clone(buf[:n]):
		default:
		}
	}
}

// serveFlow ties one client to one replica, until it falls silent or the replica goes.
func (s *Service) serveFlow(ctx context.Context, route Route, client netip.Addr, inbound <-chan []byte, reply func([]byte)) {
	upstream, c := s.connect(ctx, "udp", route, client)
	if upstream == nil {
		return
	}
	defer c.end()
	defer func() { _ = upstream.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	idle := time.AfterFunc(udpIdle, cancel)
	defer idle.Stop()
	go func() {
		defer cancel()
		buf := make([]byte, maxDatagram)
		for {
			n, err := upstream.Read(buf)
			if err != nil {
				return
			}
			idle.Reset(udpIdle)
			reply(buf[:n])
		}
	}()
	for {
		s.mu.Lock()
		ready, replaced := c.member.ready, s.replaced.next()
		s.mu.Unlock()
		if !ready {
			return
		}
		select {
		case p := <-inbound:
			idle.Reset(udpIdle)
			_, _ = upstream.Write(p)
		case <-replaced:
		case <-ctx.Done():
			return
		}
	}
}
