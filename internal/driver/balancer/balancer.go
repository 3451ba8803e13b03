// Package balancer is one role of a cluster's load balancer: a loopback port of the proxy
// whose connections are spread over nodes that pass a health check.
package balancer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/pace"
)

// dialTimeout is short, since a node that has died answers nothing and the next should be tried.
const dialTimeout = time.Second

const holdTime = 3 * time.Second

// Dialer reaches a node's port over "tcp" or "udp".
type Dialer func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error)

// Rules can change while connections stay open.
type Rules struct {
	// Backends are the nodes' ports, by node name.
	Backends map[string]netip.AddrPort
	// Sticky keeps each client address on one backend.
	Sticky bool
	// ProxyProtocol starts each TCP connection with a version 1 header.
	ProxyProtocol bool
	// Check replaces the health check of a TCP role, which is that a connection opens.
	Check func(ctx context.Context, conn net.Conn) error
}

// Backend is the state of one node.
type Backend struct {
	Name    string
	Healthy bool
	// Connections counts those it has been given, UDP flows included.
	Connections int64
}

type backend struct {
	Backend
	address netip.AddrPort
	// ctx ends when it is taken out of the rules.
	ctx    context.Context
	cancel context.CancelFunc
}

// Balancer is safe for concurrent use.
type Balancer struct {
	udp       bool
	dial      Dialer
	changed   func()
	listeners []*proxy.Listener

	mu       sync.Mutex
	rules    Rules
	backends []*backend // by name
	turn     int
}

// Listen opens a port on 127.0.0.1, and on ::1 if it can. Port 0 takes a free one.
// changed is called, and must not block, when a backend's health changes.
func Listen(port int, udp bool, dial Dialer, changed func()) (*Balancer, error) {
	b := &Balancer{udp: udp, dial: dial, changed: changed}
	service, route := proxy.NewService(func() {}), proxy.Route{Protocol: proxy.TCP}
	if udp {
		route.Protocol = proxy.UDP
	}
	service.Configure(proxy.Config{Firewall: proxy.Firewall{Allow: []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}}})
	service.SetReplicas([]proxy.Replica{{ID: "nodes", Dial: b.connect}}, "")
	first, err := service.Listen("127.0.0.1:"+strconv.Itoa(port), route)
	if err != nil {
		return nil, err
	}
	b.listeners = append(b.listeners, first)
	if second, err := service.Listen("[::1]:"+strconv.Itoa(first.Port()), route); err == nil {
		b.listeners = append(b.listeners, second)
	}
	return b, nil
}

// Port is the number of the open port.
func (b *Balancer) Port() int { return b.listeners[0].Port() }

// Close frees the port and cuts its connections.
func (b *Balancer) Close() {
	for _, listener := range b.listeners {
		listener.Close()
	}
	b.Configure(Rules{})
}

// Configure replaces the rules. A new backend counts as healthy until its checks say otherwise.
func (b *Balancer) Configure(rules Rules) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules = rules
	b.backends = slices.DeleteFunc(b.backends, func(old *backend) bool {
		gone := rules.Backends[old.Name] != old.address
		if gone {
			old.cancel()
		}
		return gone
	})
	for name, address := range rules.Backends {
		if slices.ContainsFunc(b.backends, func(known *backend) bool { return known.Name == name }) {
			continue
		}
		added := &backend{Backend: Backend{Name: name, Healthy: true}, address: address}
		added.ctx, added.cancel = context.WithCancel(context.Background())
		b.backends = append(b.backends, added)
		if !b.udp {
			go b.watch(added)
		}
	}
	slices.SortFunc(b.backends, func(x, y *backend) int { return cmp.Compare(x.Name, y.Name) })
}

// Backends reports on each node, by name.
func (b *Balancer) Backends() (all []Backend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, one := range b.backends {
		all = append(all, one.Backend)
	}
	return all
}

// candidates returns the backends in the order to try them. The unhealthy come last,
// since one may have recovered since its last check.
func (b *Balancer) candidates(client netip.Addr) ([]*backend, Rules) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var healthy, others []*backend
	for _, one := range b.backends {
		if one.Healthy {
			healthy = append(healthy, one)
		} else {
			others = append(others, one)
		}
	}
	if b.rules.Sticky {
		// Rendezvous hashing: a client moves only if its own backend goes.
		weight := func(one *backend) uint64 {
			sum := sha256.Sum256(append(client.AsSlice(), one.Name...))
			return binary.BigEndian.Uint64(sum[:])
		}
		slices.SortFunc(healthy, func(x, y *backend) int { return cmp.Compare(weight(x), weight(y)) })
	} else if len(healthy) > 0 {
		b.turn++
		first := b.turn % len(healthy)
		healthy = slices.Concat(healthy[first:], healthy[:first])
	}
	return append(healthy, others...), b.rules
}

// connect holds a TCP connection briefly if no node takes it, as none does until kube-proxy has heard of a ready pod.
func (b *Balancer) connect(ctx context.Context, network string, _ int) (net.Conn, error) {
	for deadline := time.Now().Add(holdTime); ; {
		conn, err := b.tryEach(ctx, network)
		if err == nil || b.udp || time.Now().After(deadline) || !pace.Sleep(ctx, 50*time.Millisecond) {
			return conn, err
		}
	}
}

func (b *Balancer) tryEach(ctx context.Context, network string) (net.Conn, error) {
	ends := proxy.EndsOf(ctx)
	candidates, rules := b.candidates(ends.Client.Addr())
	err := errors.New("no node is ready")
	for _, one := range candidates {
		var conn net.Conn
		if conn, err = b.open(ctx, network, one); err != nil {
			continue
		}
		b.mu.Lock()
		one.Connections++
		b.mu.Unlock()
		if b.udp {
			// Nothing else would tell a flow that its node has gone.
			return flow{conn, context.AfterFunc(one.ctx, func() { conn.Close() })}, nil
		}
		if rules.ProxyProtocol {
			fmt.Fprint(conn, proxyHeader(ends))
		}
		return conn, nil
	}
	return nil, err
}

func (b *Balancer) open(ctx context.Context, network string, one *backend) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return b.dial(ctx, network, one.address)
}

type flow struct {
	net.Conn
	release func() bool
}

func (f flow) Close() error {
	f.release()
	return f.Conn.Close()
}

func proxyHeader(ends proxy.Ends) string {
	family := "TCP6"
	if ends.Client.Addr().Is4() {
		family = "TCP4"
	}
	return fmt.Sprintf("PROXY %s %s %s %d %d\r\n", family, ends.Client.Addr(), ends.Listener.Addr(), ends.Client.Port(), ends.Listener.Port())
}
