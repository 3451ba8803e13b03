package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/spdystream"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/websocket"
)

const (
	// A tunnel that has been idle may have hung unnoticed, and dialling another costs little.
	// One that has just been dialled is only slow.
	oldTunnelPatience, newTunnelPatience = 2 * time.Second, 30 * time.Second
	// pingPatience is how long a tunnel that is in doubt has to show a sign of life.
	pingPatience = 4 * time.Second
	// tunnelPingPeriod keeps load balancers from dropping a quiet tunnel.
	tunnelPingPeriod = 25 * time.Second
)

// tunnel is one connection to a pod's runtime, for ports or a command. It speaks
// SPDY itself so as to open all the streams of either in one round trip.
type tunnel struct {
	spdy     *spdystream.Connection
	raw      *frameConn
	dialled  time.Time
	requests atomic.Int64
	pinging  atomic.Bool
}

func (c *Client) dialTunnel(ctx context.Context, namespace, pod string) (*tunnel, error) {
	s, err := c.current()
	if err != nil {
		return nil, err
	}
	r := request{path: podsIn(namespace).path(pod, "portforward"), upgrade: portforward.PortForwardProtocolV1Name}
	raw, err := c.upgradeToSPDY(ctx, s, r)
	if refusesSPDY(err) {
		if tunnelled, err := upgradeToWebSocket(ctx, s, s.url(r.path, nil).String()); err == nil {
			return c.newTunnel(s.ctx, tunnelled)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.newTunnel(s.ctx, raw)
}

// refusesSPDY reports whether err may come from a proxy that passes no upgrade but to WebSockets.
func refusesSPDY(err error) bool {
	return apierrors.IsUnexpectedServerError(err) && !apierrors.IsNotFound(err) && !apierrors.IsUnauthorized(err) ||
		apierrors.IsBadRequest(err) && strings.Contains(strings.ToLower(err.Error()), "upgrade")
}

func (c *Client) upgradeToSPDY(ctx context.Context, s *session, r request) (io.ReadWriteCloser, error) {
	limited, cancel := context.WithTimeout(ctx, newTunnelPatience)
	defer cancel()
	go func(woken <-chan struct{}) {
		select {
		case <-woken:
			time.AfterFunc(pingPatience, cancel) // it was begun in an outage, and may never be answered
		case <-limited.Done():
		}
	}(c.wakes.next())
	resp, err := s.send(limited, r)
	if err != nil {
		return nil, c.noAnswer(ctx, s, err)
	}
	if raw, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return raw, nil
	}
	return nil, c.refusal(resp)
}

func upgradeToWebSocket(ctx context.Context, s *session, target string) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, newTunnelPatience)
	defer cancel()
	line, err := s.login.line(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(line.rest)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, req, "SPDY/3.1+"+portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	return portforward.NewTunnelingConnection("joust", conn), nil
}

// newTunnel takes raw over, until ctx ends.
func (c *Client) newTunnel(ctx context.Context, raw io.ReadWriteCloser) (*tunnel, error) {
	t := &tunnel{raw: &frameConn{raw: raw}, dialled: time.Now()}
	var err error
	if t.spdy, err = spdystream.NewConnection(t.raw, false); err != nil {
		t.close()
		return nil, err
	}
	go t.spdy.Serve(func(s *spdystream.Stream) { _ = s.Refuse() })
	go func(doubted <-chan struct{}) {
		defer t.close()
		defer context.AfterFunc(ctx, t.close)()
		for {
			select {
			case <-t.spdy.CloseChan():
				return
			case <-time.After(tunnelPingPeriod):
				t.ping()
			case <-doubted:
				if doubted = c.checks.next(); t.hung() {
					return
				}
			}
		}
	}(c.checks.next())
	return t, nil
}

// ping does not wait, and sends none while another is unanswered.
func (t *tunnel) ping() {
	if t.pinging.CompareAndSwap(false, true) {
		go func() {
			defer t.pinging.Store(false)
			_, _ = t.spdy.Ping()
		}()
	}
}

// hung reports whether a ping brings nothing at all. If nobody is reading, as in a paused download, that cannot be told.
func (t *tunnel) hung() bool {
	before := t.raw.reads.Load()
	t.ping()
	select {
	case <-t.spdy.CloseChan():
		return true
	case <-time.After(pingPatience):
		return t.raw.reads.Load() == before && before%2 == 1
	}
}

// close skips SPDY's farewell, which blocks on a connection that has hung.
func (t *tunnel) close() { _ = t.raw.Close() }

func (t *tunnel) closed() bool {
	select {
	case <-t.spdy.CloseChan():
		return true
	default:
		return false
	}
}

// frameConn sends each SPDY frame in one write. The library makes three or
// more, and each would cross the API server and the kubelet by itself.
type frameConn struct {
	net.Conn // nil: the library only reads, writes and closes
	raw      io.ReadWriteCloser
	pending  []byte
	// reads counts the starts and ends of reads, so it is odd while one waits.
	reads atomic.Int64
}

func (c *frameConn) Read(p []byte) (int, error) {
	c.reads.Add(1)
	defer c.reads.Add(1)
	return c.raw.Read(p)
}

func (c *frameConn) Close() error { return c.raw.Close() }

func (c *frameConn) Write(p []byte) (int, error) {
	const header = 8 // ends with the length of the rest, in 24 bits
	c.pending = append(c.pending, p...)
	if f := c.pending; len(f) < header || len(f) < header+int(f[5])<<16+int(f[6])<<8+int(f[7]) {
		return len(p), nil
	}
	_, err := c.raw.Write(c.pending)
	c.pending = c.pending[:0]
	return len(p), err
}

// Conn is a TCP connection to a port of a pod.
type Conn struct {
	data, errors *spdystream.Stream
	reported     chan struct{} // closed once failure is final
	failure      error
	release      func(clean bool)
	closeOnce    sync.Once
	pool         *tunnelPool
	// unready is whether the pod was so when the connection was made.
	unready bool
}

// open starts a connection. If it fails, nothing has reached the pod's process.
func (t *tunnel) open(ctx context.Context, port int32) (*Conn, error) {
	id := strconv.FormatInt(t.requests.Add(1), 10)
	create := func(streamType string, sendsNothing bool) (*spdystream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, id)
		return t.spdy.CreateStream(headers, nil, sendsNothing)
	}
	c := &Conn{reported: make(chan struct{})}
	patience := oldTunnelPatience
	if time.Since(t.dialled) < oldTunnelPatience {
		patience = newTunnelPatience
	}
	opened := make(chan error, 1)
	go func() {
		var err error
		if c.errors, err = create(corev1.StreamTypeError, true); err == nil {
			go c.readReport(t)
			if c.data, err = create(corev1.StreamTypeData, false); err == nil {
				err = c.data.WaitTimeout(patience)
			}
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		if err != nil {
			return nil, fmt.Errorf("the tunnel to the pod does not answer: %w", err)
		}
		return c, nil
	case <-t.spdy.CloseChan():
		return nil, errTunnelClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

var errTunnelClosed = errors.New("the tunnel to the pod was closed")

func (c *Conn) readReport(t *tunnel) {
	defer close(c.reported)
	if message, _ := io.ReadAll(c.errors); len(message) > 0 {
		c.failure = errors.New(string(message))
	} else if t.closed() {
		c.failure = errTunnelClosed
	}
}

// Read returns the runtime's complaint, such as a refused connection, in place of io.EOF.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.data.Read(p)
	if n > 0 {
		c.pool.answered.Store(true)
	}
	if errors.Is(err, io.EOF) && c.awaitReport(time.Second) && c.failure != nil {
		err = c.failure
	}
	return n, err
}

// startUpTime is how long a pod with no readiness probe may be taken to be starting.
const startUpTime = 15 * time.Second

// Early reports whether the pod may not be listening yet: it is not ready, or is new and has never answered.
func (c *Conn) Early() bool {
	return c.unready || !c.pool.answered.Load() && time.Since(c.pool.created) < startUpTime
}

// IsRefused reports whether err says that nothing in the pod listens on the port. Runtimes say so only in words.
func IsRefused(err error) bool {
	return err != nil && !IsUnreachable(err) && !apierrors.IsInternalError(err) && strings.Contains(strings.ToLower(err.Error()), "connection refused")
}

func (c *Conn) awaitReport(limit time.Duration) bool {
	select {
	case <-c.reported:
		return true
	case <-time.After(limit):
		return false
	}
}

func (c *Conn) Write(p []byte) (int, error) { return c.data.Write(p) }

// CloseWrite tells the pod that no more will be sent.
func (c *Conn) CloseWrite() error { return c.data.Close() }

// Close ends the connection without waiting.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		go func() {
			// A write to a hung tunnel would block, so the verdict does not wait for these.
			go func() { _ = c.data.Reset() }()
			c.release(c.awaitReport(2*time.Second) && c.failure == nil)
			_ = c.errors.Reset()
		}()
	})
	return nil
}
