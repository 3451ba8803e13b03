package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/pace"
)

// unreachableError is a failure to get any answer from the API server.
type unreachableError struct {
	server string
	cause  error
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("cannot reach the cluster at %s: %v", e.server, e.cause)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// IsUnreachable reports whether err means that the API server did not answer.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*unreachableError](err)
	return ok
}

// NeedsLogin reports whether err means that the credentials were refused or could not be had.
func NeedsLogin(err error) bool {
	_, failed := errors.AsType[*loginError](err)
	return failed || apierrors.IsUnauthorized(err)
}

// IsOutage reports whether err is about the cluster or the way to it, and not about what was asked.
func IsOutage(err error) bool {
	return IsUnreachable(err) || NeedsLogin(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) ||
		apierrors.IsInternalError(err) && strings.Contains(err.Error(), "etcd") && !isTooLarge(err)
}

// Suspect receives when a call has failed in a way that puts the whole connection in doubt.
func (c *Client) Suspect() <-chan struct{} { return c.suspect }

// Doubts counts those failures.
func (c *Client) Doubts() int64 { return c.doubts.Load() }

func (c *Client) doubt() {
	c.doubts.Add(1)
	pace.Signal(c.suspect)
}

// Wake says that an outage is over: everything that is waiting to retry does so now.
func (c *Client) Wake() { c.wakes.send() }

// CheckTunnels ends the forwards and commands whose connections have hung. It is for when one
// connection has failed and a new one works, as after sleep or a change of network.
func (c *Client) CheckTunnels() { c.checks.send() }

// broadcast is an event that many may wait for. The zero value is ready.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next is closed by the next send.
func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// Backoff spaces retries out, and cuts the wait short when the cluster comes back.
type Backoff struct {
	client       *Client
	delay, limit time.Duration
	woken        <-chan struct{}
}

// NewBackoff starts at 25 ms and doubles up to limit.
func (c *Client) NewBackoff(limit time.Duration) *Backoff {
	return &Backoff{client: c, limit: limit, woken: c.wakes.next()}
}

// Reset makes the next wait the shortest.
func (b *Backoff) Reset() { b.delay = 0 }

// Wait returns when it is time to retry, or early receives. It is false once ctx has ended.
func (b *Backoff) Wait(ctx context.Context, early <-chan struct{}) bool {
	b.delay = min(max(2*b.delay, 25*time.Millisecond), b.limit)
	timer := time.NewTimer(b.delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-early:
	case <-b.woken:
		b.delay, b.woken = 0, b.client.wakes.next()
	}
	return ctx.Err() == nil
}
