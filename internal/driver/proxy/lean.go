package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

const (
	// slowAfter is when an exchange becomes worth a goroutine that watches for the client hanging up.
	slowAfter = 50 * time.Millisecond
	// freshConnLife bounds the age of a pooled connection used for a request that
	// cannot be repeated if the replica turns out to have closed it.
	freshConnLife = 50 * time.Millisecond
	clientBuffer  = 8 << 10
)

// leanConn is a client's connection on the lean path. One goroutine serves it.
type leanConn struct {
	ctx    context.Context
	hangUp context.CancelFunc
	conn   net.Conn
	in     *bufio.Reader
	out    *bufio.Writer
	route  Route

	// The rest is about the current request.
	message   []byte    // the request as replicas get it
	reply     []byte    // the response's head as the client gets it
	headersBy time.Time // zero once they have come, or with no limit
	slow      bool
	unhook    func() bool   // spares the upstream connection if the client hangs up
	watching  chan struct{} // closed when the watcher ends
}

func (s *Service) serveLean(ctx context.Context, hangUp context.CancelFunc, conn net.Conn, route Route, client netip.Addr) {
	c := &leanConn{
		ctx: ctx, hangUp: hangUp, conn: conn, route: route,
		in: bufio.NewReaderSize(conn, clientBuffer), out: bufio.NewWriterSize(conn, clientBuffer),
	}
	clientText := client.String()
	for {
		// Some clients end a body with a line break that its length leaves out.
		if first, err := c.in.Peek(1); err != nil {
			return
		} else if first[0] == '\r' || first[0] == '\n' {
			_, _ = c.in.Discard(1)
			continue
		}
		head, err := peekHead(c.in)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		config := s.config.Load()
		var req request
		var plain bool
		c.message, req, plain = rewriteRequest(c.message[:0], head, clientText)
		if !plain || config.Debugf != nil || config.Firewall.readsHeaders() || config.Firewall.refuses(c.route.caller(), client) != "" {
			s.serveGeneral(ctx, conn, c.in, route, client)
			return
		}
		_, _ = c.in.Discard(len(head))
		end := len(c.message)
		c.message = slices.Grow(c.message, req.bodySize)[:end+req.bodySize]
		if _, err := io.ReadFull(c.in, c.message[end:]); err != nil {
			return
		}

		call := s.begin(config, route.Replica, false)
		more := c.exchange(&call, req)
		call.end()
		if c.out.Flush() != nil || !more {
			return
		}
		c.stopWatching()
	}
}

// exchange answers one request, and reports whether the connection can carry another.
func (c *leanConn) exchange(call *call, req request) bool {
	for {
		if call.member == nil {
			c.watch()
			if err := call.await(c.ctx); err != nil {
				return c.refuse(err, req)
			}
		}
		member := call.member
		u, resp, fault, err := c.try(call, req)
		switch {
		case err == nil && !call.retry(statusFault(resp.status)):
			call.latency = time.Since(call.arrived)
			if resp.events {
				call.becomeStream()
			}
			return c.relay(u, &member.pool, req, resp)
		case err == nil:
			c.detach()
			u.close()
		case c.ctx.Err() != nil:
			return false
		case fault == 0 && isTimeout(err):
			return c.refuse(call.timedOut(), req)
		case !call.retry(fault):
			return c.refuse(call.failed(err), req)
		}
	}
}

// try sends the request to the call's replica and reads the response's head.
func (c *leanConn) try(call *call, req request) (*upstream, response, Conditions, error) {
	life := freshConnLife
	if req.idempotent {
		life = idleConnLife
	}
	now := time.Now()
	u := call.member.pool.get(c.route.Port, now.Add(-life))
	if u != nil && !req.idempotent && isSpent(u.conn) {
		u.close()
		u = nil
	}
	for {
		pooled := u != nil
		if !pooled {
			conn, err := call.member.Dial(c.ctx, "tcp", c.route.Port)
			if err != nil {
				return nil, response{}, connectFailure, err
			}
			u, now = newUpstream(conn, c.route.Port), time.Now()
		}
		u.user, c.headersBy = c, time.Time{}
		if call.config.Timeout > 0 {
			c.headersBy = now.Add(call.config.Timeout)
		}
		_ = u.conn.SetReadDeadline(now.Add(slowAfter))
		resp, err := c.send(u)
		if err == nil && pooled && resp.status == http.StatusRequestTimeout && resp.last && req.idempotent {
			c.detach()
			u.close()
			u = nil // that was the replica's farewell to an idle connection
			continue
		}
		if err == nil {
			return u, resp, 0, nil
		}
		silent := u.in.Buffered() == 0
		c.detach()
		u.close()
		switch {
		case isTimeout(err) || !silent:
			return nil, resp, 0, err
		case !pooled || !req.idempotent || c.ctx.Err() != nil:
			return nil, resp, hangUpFault(req.idempotent), err
		}
		u = nil // the replica had closed it while it was idle
	}
}

func (c *leanConn) send(u *upstream) (resp response, err error) {
	if _, err := u.conn.Write(c.message); err != nil {
		return resp, err
	}
	for {
		head, err := peekHead(u.in)
		if errors.Is(err, bufio.ErrBufferFull) {
			return resp, fmt.Errorf("its response headers are over %d KiB", upstreamBuffer>>10)
		} else if err != nil {
			return resp, err
		}
		if c.reply, resp, err = rewriteResponse(c.reply[:0], head); err != nil {
			return resp, err
		}
		_, _ = u.in.Discard(len(head))
		if resp.status >= http.StatusOK {
			return resp, nil
		}
		_, _ = c.out.Write(append(c.reply, '\r', '\n')) // early hints, say
	}
}

// relay passes the response on, and reports whether the client's connection can carry another.
func (c *leanConn) relay(u *upstream, pool *pool, req request, resp response) bool {
	if c.headersBy = (time.Time{}); c.slow {
		_ = u.conn.SetReadDeadline(time.Time{})
	}
	if req.isHead || resp.status == http.StatusNoContent || resp.status == http.StatusNotModified {
		resp.bodySize, resp.chunked = 0, false
	}
	endless := resp.bodySize < 0 && !resp.chunked
	_, _ = c.out.Write(c.reply)
	if req.last || endless {
		_, _ = c.out.WriteString("Connection: close\r\n")
	}
	_, _ = c.out.WriteString("\r\n")
	var err error
	if resp.chunked {
		err = copyChunks(c.out, u.in)
	} else {
		err = copyBytes(c.out, u.in, resp.bodySize)
	}
	if intact := c.detach(); intact && err == nil && !resp.last && u.in.Buffered() == 0 {
		pool.put(u)
	} else {
		u.close()
	}
	return err == nil && !req.last
}

// copyBytes copies n bytes, or, if n is negative, until an error.
func copyBytes(out *bufio.Writer, in *bufio.Reader, n int64) error {
	for n != 0 {
		if _, err := in.Peek(1); err != nil {
			return err
		}
		size := in.Buffered()
		if n > 0 {
			size = int(min(n, int64(size)))
			n -= int64(size)
		}
		part, _ := in.Peek(size)
		if _, err := out.Write(part); err != nil {
			return err
		}
		_, _ = in.Discard(size)
	}
	return nil
}

// copyChunks copies a chunked body as it is, with its trailers.
func copyChunks(out *bufio.Writer, in *bufio.Reader) error {
	for inTrailers := false; ; {
		raw, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		line, _ := cutLine(raw)
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size := parseSize(bytes.TrimSpace(digits), 16)
		if size < 0 && !inTrailers {
			return errBadResponse
		}
		_, _ = out.Write(raw)
		switch {
		case inTrailers && len(line) == 0:
			return nil
		case inTrailers || size == 0:
			inTrailers = true
		default:
			if err := copyBytes(out, in, size+int64(len("\r\n"))); err != nil {
				return err
			}
		}
	}
}

func (c *leanConn) refuse(err error, req request) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return false
	}
	body := refusal.body() + "\n"
	_, _ = fmt.Fprintf(c.out, "HTTP/1.1 %d %s\r\n%s: %s\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\nContent-Length: %d\r\n\r\n",
		refusal.Status, http.StatusText(refusal.Status), ReasonHeader, refusal.line(), len(body))
	if !req.isHead {
		_, _ = c.out.WriteString(body)
	}
	return !req.last
}

// slowDown swaps the short deadline for the real one, and has a client that hangs up cancel its request.
func (c *leanConn) slowDown(u *upstream) {
	conn := u.conn
	c.slow, c.unhook = true, context.AfterFunc(c.ctx, func() { _ = conn.Close() })
	_ = conn.SetReadDeadline(c.headersBy)
	c.watch()
}

// detach undoes slowDown, and reports whether the upstream connection is still open.
func (c *leanConn) detach() bool {
	slow := c.slow
	c.slow = false
	return !slow || c.unhook()
}

func (c *leanConn) watch() {
	if c.watching != nil {
		return
	}
	done := make(chan struct{})
	c.watching = done
	go func() {
		defer close(done)
		_, err := c.in.Peek(c.in.Buffered() + 1)
		if err != nil && !isTimeout(err) && !errors.Is(err, bufio.ErrBufferFull) {
			c.hangUp()
		}
	}()
}

func (c *leanConn) stopWatching() {
	if c.watching != nil {
		_ = c.conn.SetReadDeadline(time.Unix(1, 0))
		<-c.watching
		_ = c.conn.SetReadDeadline(time.Time{})
		c.watching = nil
	}
}
