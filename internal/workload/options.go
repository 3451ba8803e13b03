// Package workload works out what a Workload means: its options, warnings,
// replica count and rollout steps, and the processes or Kubernetes objects that
// stand for it. It also reads Control Plane's YAML. It starts nothing.
package workload

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Options are a workload's options at its location, with every default filled in.
type Options struct {
	Scaling
	Timeout        time.Duration
	MaxConcurrency int
	Suspend, Debug bool
}

// Seconds converts a field.
func Seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// OptionsOf resolves the options of a defaulted spec.
func OptionsOf(spec *joustv1.WorkloadSpec) Options {
	given := spec.Effective()
	auto := given.Autoscaling
	o := Options{
		Timeout: Seconds(ptr.Deref(given.TimeoutSeconds, 5)), MaxConcurrency: int(ptr.Deref(auto.MaxConcurrency, 0)),
		Suspend: ptr.Deref(given.Suspend, false), Debug: ptr.Deref(given.Debug, false),
	}
	o.Min = int(ptr.Deref(auto.MinScale, min(1, ptr.Deref(auto.MaxScale, 1))))
	o.Max = int(ptr.Deref(auto.MaxScale, max(5, int32(o.Min))))
	o.Delay = Seconds(ptr.Deref(auto.ScaleToZeroDelay, 300))
	o.Percentile = map[string]int{"p75": 75, "p99": 99, "p50": 50, "": 50}[auto.MetricPercentile]

	switch metric := cmp.Or(auto.Metric, defaultMetric(spec.Type, given.CapacityAI)); {
	case len(auto.Multi) > 0:
		o.Targets = auto.Multi
	case metric == joustv1.MetricKeda:
		o.Min = max(o.Min, 1)
		o.Max = o.Min
	case metric == joustv1.MetricDisabled:
		o.Max = min(o.Max, max(o.Min, 1))
	default:
		o.Targets = []joustv1.ScaleTarget{{Metric: metric, Target: ptr.Deref(auto.Target, 95)}}
	}
	if HasFixedPorts(spec) {
		o.Min, o.Max = min(o.Min, 1), min(o.Max, 1)
	}
	if o.Suspend || spec.Type == joustv1.WorkloadCron {
		o.Min, o.Max = 0, 0
	}
	return o
}

func defaultMetric(kind joustv1.WorkloadType, capacityAI *bool) joustv1.ScaleMetric {
	switch {
	case kind == joustv1.WorkloadServerless:
		return joustv1.MetricConcurrency
	case kind == joustv1.WorkloadStateful, capacityAI != nil && !*capacityAI:
		return joustv1.MetricCPU
	}
	return joustv1.MetricDisabled
}

// HasFixedPorts reports whether the workload's processes take the declared ports themselves.
func HasFixedPorts(spec *joustv1.WorkloadSpec) bool {
	for i := range spec.Containers {
		if spec.Containers[i].Local.FixedPorts {
			return spec.ResolvedBackend() == joustv1.BackendProcess
		}
	}
	return false
}

// Grace is the budget for stopping a replica.
func Grace(spec *joustv1.WorkloadSpec) time.Duration {
	return Seconds(*spec.RolloutOptions.TerminationGracePeriodSeconds)
}

// InternalName is the host name by which other workloads call this one.
func InternalName(w *joustv1.Workload) string { return w.Name + "." + w.Spec.GVC + internalDomain }

// Admits reports whether the internal firewall lets a workload call.
func Admits(spec *joustv1.WorkloadSpec, callerGVC, caller string) bool {
	rules := spec.FirewallConfig.Internal
	switch {
	case rules.InboundAllowType == joustv1.AllowSameOrg, rules.InboundAllowType == joustv1.AllowSameGVC && callerGVC == spec.GVC:
		return true
	case rules.InboundAllowType == joustv1.AllowNone:
		return false
	}
	for _, link := range rules.InboundAllowWorkload {
		if gvc, name, _ := joustv1.ParseWorkloadLink(link); name == caller && cmp.Or(gvc, spec.GVC) == callerGVC {
			return true
		}
	}
	return false
}

// Capacity is what counts as 100% of one replica for autoscaling.
func Capacity(spec *joustv1.WorkloadSpec) (cores, bytes float64) {
	for _, c := range spec.Containers {
		cpu, memory := 1.0, float64(1<<30)
		if c.CPU != nil {
			cpu = c.CPU.AsApproximateFloat64()
		}
		if c.Memory != nil {
			memory = c.Memory.AsApproximateFloat64()
		}
		cores, bytes = cores+cpu, bytes+memory
	}
	return cores, bytes
}

// bound turns a count or percentage into a count.
func bound(v *intstr.IntOrString, unset, of int, roundUp bool) int {
	if v == nil {
		return unset
	}
	n, percent, _ := joustv1.ParseReplicaBound(*v)
	switch {
	case !percent:
		return n
	case roundUp:
		return (n*of + 99) / 100
	}
	return n * of / 100
}
