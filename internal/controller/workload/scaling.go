package workload

import (
	"context"
	"time"

	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// scaling is an instance's autoscaler. It samples only while the count could change.
type scaling struct {
	scaler model.Scaler
	// nextSample is zero at rest.
	nextSample   time.Time
	count, ready int
	warnings     []joustv1.Warning
}

// scale returns how many replicas there should be now.
func (in *instance) scale(ctx context.Context, now time.Time, options model.Options) int {
	s, rules := &in.scaling, options.Scaling
	demand := in.demand.Swap(false)
	switch {
	case rules.Min == rules.Max:
		*s = scaling{count: s.count}
	case s.nextSample.IsZero():
		if !demand {
			in.service.Sample() // so that the next request counts as demand
		}
		if demand || !s.scaler.AtRest(rules) || in.service.Active() > 0 {
			s.nextSample = now.Add(model.SamplePeriod)
		}
	case !now.Before(s.nextSample):
		s.scaler.Observe(now, rules, in.sample(ctx, rules))
		if s.nextSample = now.Add(model.SamplePeriod); s.scaler.AtRest(rules) {
			s.nextSample = time.Time{}
		}
	}
	if rules.Min < rules.Max && in.service.Active() > 0 {
		s.scaler.Wake(now)
	}
	count := s.scaler.Count(rules)
	if count != s.count && rules.Min < rules.Max && in.step == nil {
		in.log.Infof("Scaling from %d to %d", s.count, count)
	}
	s.count = count
	return count
}

func (in *instance) sample(ctx context.Context, rules model.Scaling) model.Sample {
	load := in.service.Sample()
	sample := model.Sample{Concurrency: load.Concurrency, PerSecond: load.PerSecond, Latencies: load.Latencies, Replicas: in.scaling.ready}
	b := in.backends[in.accepted.Spec.ResolvedBackend()]
	in.scaling.warnings = nil
	if !rules.NeedsUsage() || b == nil {
		return sample
	}
	cores, bytes, err := b.usage(ctx)
	if err != nil {
		in.scaling.warnings = []joustv1.Warning{{
			Code: model.WarnMetricUnavailable, Field: "spec.defaultOptions.autoscaling", Message: "cpu and memory cannot be read: " + err.Error(),
		}}
	}
	fullCores, fullBytes := model.Capacity(&in.accepted.Spec)
	sample.CPU, sample.Memory = 100*cores/fullCores, 100*bytes/fullBytes
	return sample
}
