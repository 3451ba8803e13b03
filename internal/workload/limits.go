package workload

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

var reservedPorts = []int32{8012, 8022, 9090, 9091, 15000, 15001, 15006, 15020, 15021, 15090, 41000}

func (w *warner) limit(broken bool, field, rule string) {
	w.warn(broken, WarnPlatformLimit, field, "works here, but Control Plane %s", rule)
}

// platformLimits warns of what Control Plane would refuse.
func (w *warner) platformLimits(name string) {
	s := w.spec
	w.limit(len(name) > 49 || strings.HasSuffix(name, "-headless"), "name", "allows 49 characters, and no -headless at the end")
	w.limit(len(s.Containers) > 8, "spec.containers", "allows 8")
	w.limit(s.Job != nil && strings.HasPrefix(s.Job.Schedule, "@every"), "spec.job.schedule", "has no @every")
	w.limit(*s.RolloutOptions.TerminationGracePeriodSeconds > 900, "spec.rolloutOptions.terminationGracePeriodSeconds", "allows 900")
	for _, port := range s.LoadBalancer.Direct.Ports {
		w.limit(port.ExternalPort < 22 || port.ExternalPort > 32768, "spec.loadBalancer.direct.ports", "allows external ports from 22 to 32768")
	}
	w.limit(len(s.FirewallConfig.External.InboundAllowCIDR) > 250, "spec.firewallConfig.external.inboundAllowCIDR", "allows 250")
	for _, port := range s.FirewallConfig.External.OutboundAllowPort {
		w.limit(port.Number < 80 || port.Number > 65000, "spec.firewallConfig.external.outboundAllowPort", "allows 80 to 65000")
	}

	const at = "spec.defaultOptions.autoscaling"
	auto, serverless := s.Effective().Autoscaling, s.Type == joustv1.WorkloadServerless
	delay := ptr.Deref(auto.ScaleToZeroDelay, 300)
	w.limit(auto.Metric == joustv1.MetricConcurrency && !serverless, at+".metric", "has concurrency only for serverless workloads")
	w.limit(ptr.Deref(auto.MinScale, 1) == 0 && !serverless && auto.Metric != joustv1.MetricKeda, at+".minScale", "allows 0 only with serverless or keda")
	w.limit(delay < 30 || delay > 3600, at+".scaleToZeroDelay", "allows 30 to 3600")
	for i := range s.Containers {
		w.containerLimits(fmt.Sprintf("spec.containers[%d]", i), &s.Containers[i])
	}
}

func (w *warner) containerLimits(at string, c *joustv1.WorkloadContainer) {
	w.limit(strings.HasPrefix(c.Name, "cpln-"), at+".name", "keeps the prefix cpln- for itself")
	w.limit(slices.ContainsFunc(c.Env, func(v joustv1.WorkloadEnvVar) bool { return strings.HasPrefix(v.Name, "CPLN_") }), at+".env", "keeps the prefix CPLN_ for itself")
	for _, port := range c.AllPorts() {
		w.limit(port.Number < 80 || slices.Contains(reservedPorts, port.Number), at+".ports", fmt.Sprintf("does not allow port %d", port.Number))
	}
	w.limit(c.CPU != nil && c.CPU.MilliValue() < 25, at+".cpu", "needs at least 25m")
	w.limit(c.Memory != nil && c.Memory.Value() < 32<<20, at+".memory", "needs at least 32Mi")
	w.limit(len(c.Volumes) > 15, at+".volumes", "allows 15")
	if gpu := c.GPU.Nvidia; gpu != nil {
		w.limit(gpu.Model != "t4" && gpu.Model != "a10g" || ptr.Deref(gpu.Quantity, 1) > 4, at+".gpu.nvidia", "has up to 4 of t4 or a10g")
	}
	w.limit(c.GPU.Custom != nil && ptr.Deref(c.GPU.Custom.Quantity, 1) > 8, at+".gpu.custom.quantity", "allows 8")
}
