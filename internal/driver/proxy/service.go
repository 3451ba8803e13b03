// Package proxy puts one address before replicas that come and go.
//
// A Service holds the rules, the ready replicas and the requests waiting for
// one. Connections reach it from a Listener or through ServeConn. Ordinary
// HTTP/1.1 takes a lean path that allocates nothing (lean.go). A connection
// that shows anything else is handed, with the bytes already read, to net/http
// (general.go). Both paths share one queue and one retry loop (call.go).
//
// An idle Service has no goroutine and no timer.
package proxy

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// streamDrain is how long Drain waits for streams, which may never end by themselves.
const streamDrain = 2 * time.Second

// Config holds a Service's rules. The zero value admits no one.
type Config struct {
	Firewall Firewall
	Retry    Retry
	// Timeout bounds the wait for a response's headers. Zero is no bound.
	Timeout time.Duration
	// Hold bounds the wait for a replica. Zero means DefaultHold.
	Hold time.Duration
	// MaxConcurrency caps each replica's requests and streams. Zero is no cap.
	MaxConcurrency int
	// ReplicaByHost lets the first label of a request's Host pick a replica by its alias.
	ReplicaByHost bool
	// Closed, if set, is why every request is answered 503 at once.
	Closed string
	// Debugf, if set, is told of each request.
	Debugf func(format string, args ...any)
}

// Replica is one ready server.
type Replica struct {
	// ID is never reused for a server at another address.
	ID string
	// Alias is what a Route or a Host header calls it, such as "replica-0".
	Alias string
	// Dial connects to a Route's port over "tcp" or "udp".
	Dial func(ctx context.Context, network string, port int) (net.Conn, error)
}

// member is a replica with its traffic. Service.mu guards the counts and ready.
type member struct {
	Replica
	requests, streams int
	ready             bool
	pool              pool
	transports        transports
}

// Service balances traffic over replicas. Its methods are safe for concurrent use.
type Service struct {
	config   atomic.Pointer[Config]
	onDemand func()

	mu       sync.Mutex
	ready    []*member
	members  map[string]*member // those ready or still busy
	turn     int                // spreads ties
	waiting  []*waiter          // oldest first
	cause    string
	meter    meter
	replaced signal // the set of ready replicas changed
	eased    signal // a replica that is not ready finished something
}

// NewService returns a Service with no replicas. It calls onDemand, which must
// not block, when traffic ends a quiet spell or has to wait.
func NewService(onDemand func()) *Service {
	s := &Service{onDemand: onDemand, members: map[string]*member{}}
	s.config.Store(&Config{})
	return s
}

// Configure replaces the rules. Open connections follow them from their next request.
func (s *Service) Configure(c Config) {
	s.config.Store(&c)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatch()
}

// SetReplicas says which replicas take new traffic. The cause is what callers
// are told if they wait for one in vain.
func (s *Service) SetReplicas(replicas []Replica, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cause = cause
	if slices.EqualFunc(s.ready, replicas, func(m *member, r Replica) bool { return m.ID == r.ID }) {
		return
	}
	before := s.ready
	for _, m := range before {
		m.ready = false
	}
	s.ready = make([]*member, len(replicas))
	for i, r := range replicas {
		if s.members[r.ID] == nil {
			s.members[r.ID] = &member{Replica: r}
		}
		s.ready[i] = s.members[r.ID]
		s.ready[i].ready = true
	}
	for _, m := range before {
		s.forgetIfDone(m)
	}
	s.replaced.fire()
	s.dispatch()
}

func (s *Service) forgetIfDone(m *member) {
	if m.ready {
		return
	}
	s.eased.fire()
	if m.requests+m.streams == 0 {
		delete(s.members, m.ID)
		m.pool.close()
		m.transports.closeIdle()
	}
}

// Drain waits until a replica has left the ready set and answered its requests,
// or ctx ends. Streams get only a moment.
func (s *Service) Drain(ctx context.Context, id string) {
	patience := time.NewTimer(streamDrain)
	defer patience.Stop()
	for waitForStreams := true; ; {
		s.mu.Lock()
		m := s.members[id]
		done := m == nil || !m.ready && m.requests == 0 && !waitForStreams
		eased := s.eased.next()
		s.mu.Unlock()
		if done {
			return
		}
		select {
		case <-eased:
		case <-patience.C:
			waitForStreams = false
		case <-ctx.Done():
			return
		}
	}
}

// signal wakes whoever waits for its next firing. Its owner's lock guards it.
type signal struct{ ch chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
