package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Transport returns a way to send requests straight to the Service's replicas.
// They are queued, balanced, timed and retried, but pass no firewall. When the
// proxy gives up, the error is a *Refusal.
func (s *Service) Transport(route Route) http.RoundTripper { return routeTransport{s, route} }

type routeTransport struct {
	service *Service
	route   Route
}

var errHeaderTimeout = errors.New("no response headers in time")

// dialError is a failure before any of the request was sent.
type dialError struct{ error }

func (t routeTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := t.service.begin(t.service.config.Load(), t.route.Replica, false)
	resp, err := t.tryAll(&c, req)
	if err != nil {
		c.config.debugf("%s %s: %v (try %d)", req.Method, req.URL.EscapedPath(), err, len(c.tried)+1)
		c.end()
		return nil, err
	}
	c.config.debugf("%s %s: %d from replica %s, try %d, admitted by the firewall", req.Method, req.URL.EscapedPath(), resp.StatusCode, c.member.ID, len(c.tried)+1)
	c.latency = time.Since(c.arrived)
	if resp.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(resp.Header.Get("Content-Type"), eventStream) {
		c.becomeStream()
	}
	resp.Body.(*responseBody).done = c.end
	return resp, nil
}

func (t routeTransport) tryAll(c *call, req *http.Request) (*http.Response, error) {
	body := newReplay(req.Body)
	for {
		if err := c.await(req.Context()); err != nil {
			return nil, err
		}
		resp, err := t.try(c, req, body)
		var fault Conditions
		_, undialled := errors.AsType[dialError](err)
		switch {
		case err == nil:
			fault = statusFault(resp.StatusCode) | grpcFault(resp.Header.Get("Grpc-Status"))
		case req.Context().Err() != nil:
			return nil, err
		case errors.Is(err, errHeaderTimeout):
			return nil, c.timedOut()
		case undialled:
			fault = connectFailure
		case strings.Contains(err.Error(), "REFUSED_STREAM"), strings.Contains(err.Error(), "graceful shutdown GOAWAY"):
			fault = refusedStream // net/http does not export these errors
		default:
			fault = hangUpFault(isIdempotent(req.Method))
		}
		if !body.rewindIf(func() bool { return c.retry(fault) }) {
			if err != nil {
				return nil, c.failed(err)
			}
			return resp, nil
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
	}
}

// try sends the request once. The time limit runs from its last byte, so that
// uploads and streams of requests may take as long as they need.
func (t routeTransport) try(c *call, req *http.Request, body *replay) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	limit := headerTimer{after: c.config.Timeout, expire: func() { cancel(errHeaderTimeout) }}
	out := req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: limit.start}))
	target := *req.URL
	target.Scheme, target.Host = "http", net.JoinHostPort("localhost", strconv.Itoa(t.route.Port))
	out.URL, out.Body, out.GetBody = &target, body.reader(), nil

	useHTTP2 := t.route.Protocol == HTTP2 && req.Header.Get("Upgrade") == ""
	resp, err := c.member.transports.get(c.member, useHTTP2).RoundTrip(out)
	limit.stop()
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		cancel(nil)
		return nil, err
	}
	resp.Body = &responseBody{ReadCloser: resp.Body, cancel: cancel}
	return resp, nil
}

// headerTimer can be stopped before it starts, as a response may come before the request ends.
type headerTimer struct {
	after  time.Duration
	expire func()

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

func (h *headerTimer) start(httptrace.WroteRequestInfo) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.after > 0 && !h.stopped && h.timer == nil {
		h.timer = time.AfterFunc(h.after, h.expire)
	}
}

func (h *headerTimer) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	if h.timer != nil {
		h.timer.Stop()
	}
}

// responseBody ends its try, and its call, when it is closed. After an upgrade it can be written to.
type responseBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	done   func()
	once   sync.Once
}

func (b *responseBody) Write(p []byte) (int, error) {
	if w, ok := b.ReadCloser.(io.Writer); ok {
		return w.Write(p)
	}
	return 0, errors.ErrUnsupported
}

func (b *responseBody) Close() (err error) {
	b.once.Do(func() {
		b.cancel(nil)
		err = b.ReadCloser.Close()
		if b.done != nil {
			b.done()
		}
	})
	return err
}

// transports are a replica's net/http clients, made on first use.
type transports struct {
	mu           sync.Mutex
	http1, http2 *http.Transport
}

func (t *transports) get(m *member, useHTTP2 bool) *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	slot := &t.http1
	if useHTTP2 {
		slot = &t.http2
	}
	if *slot == nil {
		protocols := new(http.Protocols)
		protocols.SetHTTP1(!useHTTP2)
		protocols.SetUnencryptedHTTP2(useHTTP2)
		*slot = &http.Transport{
			DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
				port, _ := strconv.Atoi(strings.TrimPrefix(addr, "localhost:"))
				conn, err := m.Dial(ctx, "tcp", port)
				if err != nil {
					return nil, dialError{err}
				}
				return conn, nil
			},
			Protocols:             protocols,
			DisableCompression:    true,
			MaxIdleConnsPerHost:   maxIdleConns,
			IdleConnTimeout:       idleConnLife,
			ExpectContinueTimeout: time.Second,
		}
	}
	return *slot
}

func (t *transports) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, transport := range []*http.Transport{t.http1, t.http2} {
		if transport != nil {
			go transport.CloseIdleConnections()
		}
	}
}
