package harness

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"

	"github.com/joust-dev/joust/internal/netpipe"
)

// Cable stands between a daemon and a part of the testbed, so that a test can part them without
// disturbing any other test. It starts out cut.
type Cable struct {
	// Address is where it listens.
	Address string

	t               testing.TB
	network, target string

	mu       sync.Mutex
	listener net.Listener
	open     map[net.Conn]bool
	// flowing ends when the connections made so far are to carry no more.
	flowing context.Context
	stall   context.CancelFunc
}

// NewCable leads from a free loopback port to a TCP address.
func NewCable(t testing.TB, target string) *Cable {
	return newCable(t, "tcp", "127.0.0.1:"+strconv.Itoa(FreePort(t)), target)
}

// NewSocketCable leads from a new Unix socket to another.
func NewSocketCable(t testing.TB, path, target string) *Cable {
	return newCable(t, "unix", path, target)
}

func newCable(t testing.TB, network, address, target string) *Cable {
	c := &Cable{Address: address, t: t, network: network, target: target, open: map[net.Conn]bool{}}
	c.flowing, c.stall = context.WithCancel(context.Background())
	t.Cleanup(c.Cut)
	return c
}

// Plug carries new connections. Those that Hang has stopped stay so, as after a change of network.
func (c *Cable) Plug() {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flowing.Err() != nil {
		c.flowing, c.stall = context.WithCancel(context.Background())
	}
	if c.listener != nil {
		return
	}
	// A child that is being forked may hold the last listener for a moment.
	Eventually(c.t, c.Address+" to be free", func() bool {
		c.listener, _ = net.Listen(c.network, c.Address)
		return c.listener != nil
	})
	go func(listener net.Listener) {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(near, listener)
		}
	}(c.listener)
}

// Hang keeps connections open, old and new, and loses all that they send.
func (c *Cable) Hang() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stall()
}

// Cut closes every connection and refuses new ones.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listener != nil {
		_ = c.listener.Close()
	}
	for conn := range c.open {
		_ = conn.Close()
	}
	c.listener = nil
	clear(c.open)
}

func (c *Cable) carry(near net.Conn, from net.Listener) {
	far, err := net.Dial(c.network, c.target)
	if err != nil {
		_ = near.Close()
		return
	}
	c.mu.Lock()
	flowing, cut := c.flowing, c.listener != from
	c.open[near], c.open[far] = true, true
	c.mu.Unlock()
	if !cut {
		var directions sync.WaitGroup
		directions.Go(func() { pass(flowing, far, near) })
		directions.Go(func() { pass(flowing, near, far) })
		directions.Wait()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range []net.Conn{near, far} {
		_ = conn.Close()
		delete(c.open, conn)
	}
}

// pass copies one way while flowing lasts. After that not even the end gets through.
func pass(flowing context.Context, to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if flowing.Err() != nil {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			_ = netpipe.CloseWrite(to)
			return
		}
	}
}
