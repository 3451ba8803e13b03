package portforward

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/kube"
)

const (
	// holdTime is how long a connection waits for a pod that listens.
	holdTime = time.Minute
	// maxReplay is the most that a client may have sent for its connection to be tried again.
	maxReplay = 256 << 10
)

// carry returns an error only if the pod sent nothing. A pod that is still starting and refuses
// has seen none of the client's bytes, so the connection is held and made again.
func (p *port) carry(local *net.TCPConn) error {
	defer func() { _ = local.Close() }()
	defer context.AfterFunc(p.ctx, func() { _ = local.Close() })()
	deadline, sent := time.Now().Add(holdTime), &recorder{from: local}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		pod, err := p.dial(deadline)
		if err != nil {
			return err
		}
		early := pod.Early()
		sent.spoiled = sent.spoiled || !early
		uploaded, err := p.join(local, pod, sent)
		if !early || !kube.IsRefused(err) || time.Now().After(deadline) {
			return err
		}
		_ = local.SetReadDeadline(time.Unix(1, 0))
		<-uploaded
		if _ = local.SetReadDeadline(time.Time{}); sent.spoiled {
			return err
		}
		time.Sleep(pause)
	}
}

// join returns when the pod has no more to say. uploaded closes when sent is no longer read.
func (p *port) join(local *net.TCPConn, pod *kube.Conn, sent *recorder) (uploaded <-chan struct{}, _ error) {
	defer func() { _ = pod.Close() }()
	defer context.AfterFunc(p.ctx, func() { _ = pod.Close() })()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := pipe(pod, io.MultiReader(bytes.NewReader(sent.kept), sent)); err != nil {
			_ = pod.Close()
		} else {
			_ = pod.CloseWrite()
		}
	}()
	n, err := pipe(local, pod)
	if _, ours := errors.AsType[*net.OpError](err); n > 0 || ours {
		return done, nil
	}
	return done, err
}

// recorder keeps what a client sends, for another attempt.
type recorder struct {
	from io.Reader
	kept []byte
	// spoiled means that there can be none: too much was sent, or the client has given up.
	spoiled bool
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if r.spoiled || len(r.kept)+n > maxReplay || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		r.kept, r.spoiled = nil, true
	} else {
		r.kept = append(r.kept, p[:n]...)
	}
	return n, err
}

func (p *port) dial(deadline time.Time) (*kube.Conn, error) {
	for {
		r := p.remote.Load()
		ctx, cancel := context.WithDeadline(r.stale, deadline)
		conn, err := r.forwarder.Dial(ctx, r.port)
		cancel()
		if err == nil || p.remote.Load() == r {
			return conn, err
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func pipe(dst io.Writer, src io.Reader) (int64, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	// The wrappers hide TCPConn's own copying, which would allocate a buffer each time.
	return io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, buffer[:])
}
