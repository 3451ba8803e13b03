package workload

import (
	"math"
	"slices"
	"time"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// SamplePeriod is how often a Scaler that is not at rest wants a Sample.
	SamplePeriod = time.Second
	sampleWindow = 5
)

// Scaling says how the count of replicas follows load.
type Scaling struct {
	Min, Max int
	// Targets is empty if only the wake from zero applies.
	Targets    []joustv1.ScaleTarget
	Percentile int
	// Delay is how long a lower count must hold before it applies.
	Delay time.Duration
}

// NeedsUsage reports whether samples must carry CPU and memory.
func (s Scaling) NeedsUsage() bool {
	return s.Max > max(s.Min, 1) && slices.ContainsFunc(s.Targets, func(t joustv1.ScaleTarget) bool {
		return t.Metric == joustv1.MetricCPU || t.Metric == joustv1.MetricMemory
	})
}

// Sample is the load on all replicas together during one period.
type Sample struct {
	Concurrency, PerSecond float64
	// CPU and Memory are in percent of one replica's capacity.
	CPU, Memory float64
	Latencies   []time.Duration
	// Replicas is how many were ready.
	Replicas int
}

func (s Sample) hasTraffic() bool { return s.Concurrency > 0 || s.PerSecond > 0 }

// Scaler turns samples into a count of replicas. The zero value is ready.
type Scaler struct {
	window []Sample
	// wishes are the counts wanted within the delay, oldest and highest first.
	wishes []wish
}

type wish struct {
	count int
	at    time.Time
}

// Wake asks for at least one replica, as a request is waiting.
func (s *Scaler) Wake(now time.Time) { s.wish(now, 1) }

func (s *Scaler) wish(now time.Time, count int) {
	s.wishes = slices.DeleteFunc(s.wishes, func(w wish) bool { return w.count <= count })
	s.wishes = append(s.wishes, wish{count, now})
}

// Observe takes in the sample of the period that ended now.
func (s *Scaler) Observe(now time.Time, rules Scaling, sample Sample) {
	s.window = append(s.window[max(len(s.window)+1-sampleWindow, 0):], sample)
	wanted := 0
	for _, target := range rules.Targets {
		// The allowance keeps rounding in the mean from buying a replica.
		wanted = max(wanted, int(math.Ceil(s.load(target.Metric, rules.Percentile)/float64(target.Target)-1e-3)))
	}
	switch {
	case slices.ContainsFunc(s.window, Sample.hasTraffic):
		wanted = max(wanted, 1)
	case rules.Min == 0 && wanted == 1:
		wanted = 0 // an idle process still uses some memory
	}
	s.wishes = slices.DeleteFunc(s.wishes, func(w wish) bool { return now.Sub(w.at) > rules.Delay })
	s.wish(now, min(wanted, rules.Max))
}

func (s *Scaler) load(metric joustv1.ScaleMetric, percentile int) float64 {
	var sum float64
	var latencies []time.Duration
	for _, sample := range s.window {
		switch metric {
		case joustv1.MetricConcurrency:
			sum += sample.Concurrency
		case joustv1.MetricRPS:
			sum += sample.PerSecond
		case joustv1.MetricCPU:
			sum += sample.CPU
		case joustv1.MetricMemory:
			sum += sample.Memory
		case joustv1.MetricLatency:
			latencies = append(latencies, sample.Latencies...)
		}
	}
	if len(latencies) == 0 {
		return sum / float64(len(s.window))
	}
	slices.Sort(latencies)
	observed := latencies[(len(latencies)*percentile+99)/100-1]
	return float64(s.window[len(s.window)-1].Replicas) * float64(observed) / float64(time.Millisecond)
}

// Count is how many replicas there should be.
func (s *Scaler) Count(rules Scaling) int {
	count := 0
	if len(s.wishes) > 0 {
		count = s.wishes[0].count
	}
	return min(max(count, rules.Min), rules.Max)
}

// AtRest reports whether only new traffic could change the count, so that sampling may stop.
func (s *Scaler) AtRest(rules Scaling) bool {
	count := s.Count(rules)
	return rules.Min == rules.Max ||
		count == rules.Min && !slices.ContainsFunc(s.window, Sample.hasTraffic) && (count == 0 || !rules.NeedsUsage())
}
