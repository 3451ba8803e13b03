package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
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
	// streamReplyTimeout is how long a tunnel may take to open a stream before it counts as hung.
	streamReplyTimeout = 5 * time.Second
	// tunnelPingPeriod keeps load balancers from dropping a quiet tunnel.
	tunnelPingPeriod = 25 * time.Second
)

// tunnel is one port-forward connection to a pod's runtime. It speaks SPDY
// itself so as to open a connection's two streams in one round trip.
type tunnel struct {
	spdy     *spdystream.Connection
	raw      io.Closer
	requests atomic.Int64
}

func (c *Client) dialTunnel(ctx context.Context, namespace, pod string) (*tunnel, error) {
	s, err := c.current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	target := s.url(podsIn(namespace).path(pod, "portforward"), nil).String()
	raw, err := c.upgradeToSPDY(ctx, s, target)
	if apierrors.IsBadRequest(err) || apierrors.IsUnexpectedServerError(err) {
		// Some proxies pass no upgrade but to WebSockets.
		if tunnelled, err := upgradeToWebSocket(ctx, s, target); err == nil {
			return newTunnel(s.ctx, tunnelled)
		}
	}
	if err != nil {
		return nil, err
	}
	return newTunnel(s.ctx, raw)
}

func (c *Client) upgradeToSPDY(ctx context.Context, s *session, target string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	req.Header.Set("X-Stream-Protocol-Version", portforward.PortForwardProtocolV1Name)
	resp, err := s.upgrades.Do(req)
	if err != nil {
		return nil, c.noAnswer(ctx, s, err)
	}
	if raw, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return raw, nil
	}
	return nil, c.refusal(resp)
}

func upgradeToWebSocket(ctx context.Context, s *session, target string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(s.rest)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, req, "SPDY/3.1+"+portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	return portforward.NewTunnelingConnection("joust", conn), nil
}

func newTunnel(session context.Context, raw io.ReadWriteCloser) (*tunnel, error) {
	spdy, err := spdystream.NewConnection(&frameConn{raw: raw}, false)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	t := &tunnel{spdy: spdy, raw: raw}
	go spdy.Serve(func(s *spdystream.Stream) { _ = s.Refuse() })
	go func() {
		defer t.close()
		defer context.AfterFunc(session, t.close)()
		for {
			select {
			case <-spdy.CloseChan():
				return
			case <-time.After(tunnelPingPeriod):
				_, _ = spdy.Ping()
			}
		}
	}()
	return t, nil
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
}

func (c *frameConn) Read(p []byte) (int, error) { return c.raw.Read(p) }
func (c *frameConn) Close() error               { return c.raw.Close() }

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
	opened := make(chan error, 1)
	go func() {
		var err error
		if c.errors, err = create(corev1.StreamTypeError, true); err == nil {
			go c.readReport(t)
			if c.data, err = create(corev1.StreamTypeData, false); err == nil {
				err = c.data.WaitTimeout(streamReplyTimeout)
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
	if errors.Is(err, io.EOF) && c.awaitReport(time.Second) && c.failure != nil {
		err = c.failure
	}
	return n, err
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
