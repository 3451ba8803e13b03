package v1alpha1

import (
	"cmp"
	"path"
)

// DefaultGVC is the group of workloads that name none.
const DefaultGVC = "default"

// Default fills in the omitted fields whose defaults depend on nothing else.
// Options come from Effective, as they vary with type and location.
func (w *Workload) Default() {
	s := &w.Spec
	s.Type = cmp.Or(s.Type, WorkloadStandard)
	s.GVC = cmp.Or(s.GVC, DefaultGVC)
	s.Backend = cmp.Or(s.Backend, BackendAuto)
	s.FirewallConfig.Internal.InboundAllowType = cmp.Or(s.FirewallConfig.Internal.InboundAllowType, AllowNone)
	s.RolloutOptions.ScalingPolicy = cmp.Or(s.RolloutOptions.ScalingPolicy, ScalingOrderedReady)
	s.RolloutOptions.TerminationGracePeriodSeconds = cmp.Or(s.RolloutOptions.TerminationGracePeriodSeconds, new(int32(90)))
	if job := s.Job; job != nil {
		job.ConcurrencyPolicy = cmp.Or(job.ConcurrencyPolicy, ConcurrencyForbid)
		job.RestartPolicy = cmp.Or(job.RestartPolicy, JobRestartNever)
		job.HistoryLimit = cmp.Or(job.HistoryLimit, new(int32(5)))
	}
	if len(s.Containers) == 1 {
		s.Containers[0].Name = cmp.Or(s.Containers[0].Name, "main")
	}
	for i := range s.Containers {
		s.Containers[i].setDefaults()
	}
}

func (c *WorkloadContainer) setDefaults() {
	for i := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, ProtocolHTTP)
	}
	for i := range c.Volumes {
		c.Volumes[i].RecoveryPolicy = cmp.Or(c.Volumes[i].RecoveryPolicy, RecoveryRetain)
	}
	if c.Metrics != nil {
		c.Metrics.Path = cmp.Or(c.Metrics.Path, "/metrics")
	}
	c.ReadinessProbe.setDefaults(0)
	c.StartupProbe.setDefaults(0)
	c.LivenessProbe.setDefaults(60)
}

func (p *WorkloadProbe) setDefaults(initialDelay int32) {
	if p == nil {
		return
	}
	p.InitialDelaySeconds = cmp.Or(p.InitialDelaySeconds, &initialDelay)
	p.PeriodSeconds = cmp.Or(p.PeriodSeconds, 10)
	p.TimeoutSeconds = cmp.Or(p.TimeoutSeconds, 1)
	p.SuccessThreshold = cmp.Or(p.SuccessThreshold, 1)
	p.FailureThreshold = cmp.Or(p.FailureThreshold, 3)
	if get := p.HTTPGet; get != nil {
		get.Path = cmp.Or(get.Path, "/")
		get.Scheme = cmp.Or(get.Scheme, "HTTP")
	}
}

// AppliesTo reports whether the options are for location, a name or a link.
func (o *LocalOptions) AppliesTo(location string) bool {
	return location != "" && path.Base(o.Location) == path.Base(location)
}

// Effective returns the default options overridden by those of the workload's
// location. Fields that neither sets stay unset.
func (s *WorkloadSpec) Effective() WorkloadOptions {
	o := s.DefaultOptions
	for _, local := range s.LocalOptions {
		if !local.AppliesTo(s.Location) {
			continue
		}
		o.TimeoutSeconds = cmp.Or(local.TimeoutSeconds, o.TimeoutSeconds)
		o.Suspend = cmp.Or(local.Suspend, o.Suspend)
		o.Debug = cmp.Or(local.Debug, o.Debug)
		o.CapacityAI = cmp.Or(local.CapacityAI, o.CapacityAI)
		a, over := &o.Autoscaling, local.Autoscaling
		switch {
		case len(over.Multi) > 0:
			a.Multi, a.Metric, a.Target = over.Multi, "", nil
		case over.Metric != "" || over.Target != nil:
			a.Multi, a.Metric, a.Target = nil, cmp.Or(over.Metric, a.Metric), cmp.Or(over.Target, a.Target)
		}
		a.MetricPercentile = cmp.Or(over.MetricPercentile, a.MetricPercentile)
		a.MinScale = cmp.Or(over.MinScale, a.MinScale)
		a.MaxScale = cmp.Or(over.MaxScale, a.MaxScale)
		a.ScaleToZeroDelay = cmp.Or(over.ScaleToZeroDelay, a.ScaleToZeroDelay)
		a.MaxConcurrency = cmp.Or(over.MaxConcurrency, a.MaxConcurrency)
		a.Keda = cmp.Or(over.Keda, a.Keda)
	}
	return o
}

// ResolvedBackend is the back end that the workload runs on, never auto.
func (s *WorkloadSpec) ResolvedBackend() WorkloadBackend {
	if s.Backend != BackendAuto && s.Backend != "" {
		return s.Backend
	}
	for _, c := range s.Containers {
		if c.Image != "" && len(c.Local.Command) == 0 {
			return BackendKubernetes
		}
	}
	return BackendProcess
}
