package proxy

import "time"

// latencySamples is how many of a period's latest latencies are kept.
const latencySamples = 256

// Load is a Service's traffic between two calls of Sample.
type Load struct {
	// Concurrency is the mean number of requests and streams, waiting ones included.
	Concurrency float64
	// PerSecond is the rate at which they arrived.
	PerSecond float64
	// Latencies are times from arrival to response headers.
	Latencies []time.Duration
	// Active is how many there are now.
	Active int
}

// meter adds up load as it changes, so that nothing has to tick. It begins to
// run with the first request after a quiet spell.
type meter struct {
	running        bool
	since, changed time.Time
	active         int
	busy           time.Duration // the integral of active
	arrived        int
	answered       int
	latencies      []time.Duration
}

func (m *meter) add(now time.Time, delta int) {
	if now.After(m.changed) {
		if m.active > 0 {
			m.busy += time.Duration(m.active) * now.Sub(m.changed)
		}
		m.changed = now
	}
	m.active += delta
}

// arrive reports whether the request ends a quiet spell.
func (m *meter) arrive(now time.Time) (woke bool) {
	if woke = !m.running; woke {
		m.running, m.since = true, now
	}
	m.arrived++
	m.add(now, 1)
	return woke
}

func (m *meter) observe(latency time.Duration) {
	if len(m.latencies) < latencySamples {
		m.latencies = append(m.latencies, latency)
	} else {
		m.latencies[m.answered%latencySamples] = latency
	}
	m.answered++
}

// Sample returns the load since the last call. After a period with none, the
// next request calls onDemand, so a caller may stop sampling until then.
func (s *Service) Sample() Load {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, m := time.Now(), &s.meter
	if !m.running {
		return Load{}
	}
	m.add(now, 0)
	// A first period can be very short, and would turn one request into a flood.
	period := max(now.Sub(m.since), time.Second).Seconds()
	load := Load{Concurrency: m.busy.Seconds() / period, PerSecond: float64(m.arrived) / period, Latencies: m.latencies, Active: m.active}
	*m = meter{running: m.active > 0 || m.arrived > 0 || m.busy > 0, since: now, changed: now, active: m.active}
	return load
}

// Active returns how many requests and streams are waiting or under way.
func (s *Service) Active() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meter.active
}
