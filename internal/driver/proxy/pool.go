package proxy

import (
	"bufio"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	maxIdleConns = 512
	// idleConnLife is shorter than the keep-alive of common servers, so that the
	// proxy, not they, closes an idle connection.
	idleConnLife = time.Second
	// upstreamBuffer is also the longest response head.
	upstreamBuffer = 64 << 10
)

var upstreamReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, upstreamBuffer) }}

// upstream is a connection to a replica on the lean path.
type upstream struct {
	conn      net.Conn
	in        *bufio.Reader // reads through Read
	port      int
	idleSince time.Time
	user      *leanConn
}

func newUpstream(conn net.Conn, port int) *upstream {
	u := &upstream{conn: conn, port: port, in: upstreamReaders.Get().(*bufio.Reader)}
	u.in.Reset(u)
	return u
}

// Read sends the client what is pending before it waits for more. The first
// deadline to pass is only a sign that the exchange is slow.
func (u *upstream) Read(p []byte) (int, error) {
	if err := u.user.out.Flush(); err != nil {
		return 0, err
	}
	n, err := u.conn.Read(p)
	if err != nil && !u.user.slow && isTimeout(err) {
		u.user.slowDown(u)
		return u.conn.Read(p)
	}
	return n, err
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return errors.Is(err, os.ErrDeadlineExceeded) || ok && timeout.Timeout()
}

func (u *upstream) close() {
	_ = u.conn.Close()
	u.in.Reset(nil)
	upstreamReaders.Put(u.in)
}

// pool holds a replica's idle connections, newest last. Its timer runs only while it has some.
type pool struct {
	mu       sync.Mutex
	idle     []*upstream
	sweeping bool
}

// get returns a connection that has been idle since after oldest, or nil.
func (p *pool) get(port int, oldest time.Time) *upstream {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, u := range slices.Backward(p.idle) {
		if u.idleSince.Before(oldest) {
			break
		}
		if u.port == port {
			p.idle = slices.Delete(p.idle, i, i+1)
			return u
		}
	}
	return nil
}

func (p *pool) put(u *upstream) {
	u.user, u.idleSince = nil, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= maxIdleConns {
		u.close()
		return
	}
	p.idle = append(p.idle, u)
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(idleConnLife, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(u *upstream) bool {
		expired := time.Since(u.idleSince) >= idleConnLife
		if expired {
			u.close()
		}
		return expired
	})
	if p.sweeping = len(p.idle) > 0; p.sweeping {
		time.AfterFunc(idleConnLife/2, p.sweep)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Closing a tunnelled connection writes to the tunnel, which may be stuck.
	go func(idle []*upstream) {
		for _, u := range idle {
			u.close()
		}
	}(p.idle)
	p.idle = nil
}
