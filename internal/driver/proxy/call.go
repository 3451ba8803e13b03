package proxy

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	// DefaultHold is how long traffic waits for a replica.
	DefaultHold = 120 * time.Second
	maxWaiting  = 1000
)

// Refusal is an answer that the proxy gives in place of a replica's.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

func unavailable(format string, args ...any) *Refusal {
	return &Refusal{http.StatusServiceUnavailable, fmt.Sprintf(format, args...)}
}

// call is one request or stream, from its arrival through all its tries.
type call struct {
	service *Service
	config  *Config
	alias   string // the only replica that will do, if set
	stream  bool
	arrived time.Time
	latency time.Duration
	member  *member   // in use now
	tried   []*member // those that failed it
	pause   time.Duration
}

// waiter is a call in the queue. Its channel yields its replica, or nil if the Service closed.
type waiter struct {
	alias   string
	stream  bool
	tried   []*member
	granted chan *member
}

// begin counts a new call, which must be ended, and gives it a replica if one is free.
func (s *Service) begin(config *Config, alias string, stream bool) call {
	c := call{service: s, config: config, alias: alias, stream: stream, arrived: time.Now()}
	s.mu.Lock()
	woke := s.meter.arrive(c.arrived)
	if config.Closed == "" {
		c.member = s.take(alias, stream, nil)
	}
	s.mu.Unlock()
	if woke {
		s.onDemand()
	}
	return c
}

func (c *call) end() {
	s, now := c.service, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meter.add(now, -1)
	if c.latency > 0 {
		s.meter.observe(c.latency)
	}
	c.release()
}

// take claims the replica with the least in flight, preferring one not yet tried.
// Whatever is free here is of no use to any waiter, so the queue is not jumped.
func (s *Service) take(alias string, stream bool, tried []*member) *member {
	limit := s.config.Load().MaxConcurrency
	var best *member
	bestCost := 0
	s.turn++
	for i := range s.ready {
		m := s.ready[(s.turn+i)%len(s.ready)]
		cost := m.requests + m.streams
		if alias != "" && m.Alias != alias || limit > 0 && cost >= limit {
			continue
		}
		if slices.Contains(tried, m) {
			cost += 1 << 30
		}
		if best == nil || cost < bestCost {
			best, bestCost = m, cost
		}
	}
	if best != nil {
		*best.count(stream)++
	}
	return best
}

func (m *member) count(stream bool) *int {
	if stream {
		return &m.streams
	}
	return &m.requests
}

// release gives the call's replica back. The caller holds the Service's lock.
func (c *call) release() {
	if m := c.member; m != nil {
		c.member = nil
		*m.count(c.stream)--
		c.service.forgetIfDone(m)
		c.service.dispatch()
	}
}

// dispatch hands free replicas to the calls that wait.
func (s *Service) dispatch() {
	if len(s.waiting) == 0 {
		return
	}
	closed, full := s.config.Load().Closed != "", false
	s.waiting = slices.DeleteFunc(s.waiting, func(w *waiter) bool {
		var m *member
		if !closed && !full {
			m = s.take(w.alias, w.stream, w.tried)
			full = m == nil && w.alias == ""
		}
		if m == nil && !closed {
			return false
		}
		w.granted <- m
		return true
	})
}

// await gives the call a replica, waiting for one if need be.
func (c *call) await(ctx context.Context) error {
	if c.member != nil {
		return nil
	}
	c.backOff(ctx)
	s, w := c.service, &waiter{alias: c.alias, stream: c.stream, tried: c.tried, granted: make(chan *member, 1)}
	s.mu.Lock()
	if len(s.waiting) >= maxWaiting {
		s.mu.Unlock()
		return unavailable("%d requests are already waiting for a replica", maxWaiting)
	}
	s.waiting = append(s.waiting, w)
	s.dispatch()
	noneReady := len(s.ready) == 0
	s.mu.Unlock()
	if noneReady {
		s.onDemand()
	}

	hold := cmp.Or(c.config.Hold, DefaultHold)
	timer := time.NewTimer(hold)
	defer timer.Stop()
	select {
	case c.member = <-w.granted:
	case <-timer.C:
		return c.giveUp(w, nil, hold)
	case <-ctx.Done():
		return c.giveUp(w, ctx.Err(), hold)
	}
	if c.member == nil {
		return unavailable("%s", s.config.Load().Closed)
	}
	return nil
}

func (c *call) giveUp(w *waiter, err error, hold time.Duration) error {
	s := c.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting, w); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	} else {
		c.member = <-w.granted // granted at the last moment; end releases it
	}
	switch {
	case err != nil:
		return err
	case c.alias != "":
		return unavailable("%s was not ready within %v", c.alias, hold)
	case len(s.ready) > 0:
		return unavailable("every replica stayed at maxConcurrency for %v", hold)
	}
	return unavailable("no replica was ready within %v: %s", hold, cmp.Or(s.cause, "none has started"))
}

// backOff pauses before a retry that has no fresh replica to go to, until one comes.
func (c *call) backOff(ctx context.Context) {
	s := c.service
	s.mu.Lock()
	allTried := len(s.ready) > 0 && !slices.ContainsFunc(s.ready, func(m *member) bool {
		return (c.alias == "" || m.Alias == c.alias) && !slices.Contains(c.tried, m)
	})
	replaced := s.replaced.next()
	s.mu.Unlock()
	if c.pause == 0 || !allTried {
		return
	}
	timer := time.NewTimer(c.pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-replaced:
	case <-ctx.Done():
	}
}

// retry reports whether the rules allow another try after a fault, and if so
// gives up the call's replica.
func (c *call) retry(fault Conditions) bool {
	if fault&c.config.Retry.On == 0 || len(c.tried) >= c.config.Retry.Attempts {
		return false
	}
	c.tried = append(c.tried, c.member)
	c.pause = 25 * time.Millisecond
	if fault&(connectFailure|refusedStream) != 0 {
		// The replica is probably stopping, and word of its successor is on its way.
		c.pause = 250 * time.Millisecond << min(2*(len(c.tried)-1), 3)
	}
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	c.release()
	return true
}

// becomeStream stops Drain from waiting for the call's end.
func (c *call) becomeStream() {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	c.member.requests--
	c.member.streams++
	c.stream = true
	c.service.forgetIfDone(c.member)
}

func (c *call) timedOut() *Refusal {
	return &Refusal{http.StatusGatewayTimeout, fmt.Sprintf("%s sent no response headers within timeoutSeconds (%v)", c.member.ID, c.config.Timeout)}
}

func (c *call) failed(err error) *Refusal {
	return &Refusal{http.StatusBadGateway, fmt.Sprintf("%s did not answer: %v", c.member.ID, err)}
}
