package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/joust-dev/joust/internal/driver/proxy"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// The codes of warnings.
const (
	WarnCloudOnly           = "CloudOnly"
	WarnEnvoyNotRun         = "EnvoyNotRun"
	WarnGpuNotReserved      = "GpuNotReserved"
	WarnImageNotUsed        = "ImageNotUsed"
	WarnKedaNotRun          = "KedaNotRun"
	WarnKindSkipped         = "KindSkipped"
	WarnLimitsNotEnforced   = "LimitsNotEnforced"
	WarnMetricUnavailable   = "MetricUnavailable"
	WarnNoScheduler         = "NoScheduler"
	WarnNotForType          = "NotForType"
	WarnOtherLocation       = "OtherLocation"
	WarnOutboundNotEnforced = "OutboundNotEnforced"
	WarnPathMissing         = "PathMissing"
	WarnPlatformLimit       = "PlatformLimit"
	WarnReadOnlyField       = "ReadOnlyField"
	WarnRetryCondition      = "RetryCondition"
	WarnSecurityNotApplied  = "SecurityNotApplied"
	WarnStatefulRollout     = "StatefulRollout"
	WarnUnknownWorkload     = "UnknownWorkload"
	WarnVolumeRemapped      = "VolumeRemapped"
)

const onlyInCloud = "has a meaning only on Control Plane"

// warner collects the warnings of one workload.
type warner struct {
	spec      *joustv1.WorkloadSpec
	world     World
	isProcess bool
	found     []joustv1.Warning
}

func (w *warner) warn(when bool, code, field, format string, args ...any) {
	if when {
		w.found = append(w.found, joustv1.Warning{Code: code, Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

func isSet[T comparable](v T) bool {
	var zero T
	return v != zero
}

// Warnings lists the values of a defaulted workload that cannot take effect.
func Warnings(workload *joustv1.Workload, world World, dirExists func(string) bool) []joustv1.Warning {
	s := &workload.Spec
	w := &warner{spec: s, world: world, isProcess: s.ResolvedBackend() == joustv1.BackendProcess}
	if loaded := workload.Annotations[joustv1.AnnotationLoadWarnings]; loaded != "" {
		_ = json.Unmarshal([]byte(loaded), &w.found)
	}
	w.warn(s.IdentityLink != "", WarnCloudOnly, "spec.identityLink", "%s; every secret is readable here", onlyInCloud)
	w.warn(isSet(s.Config), WarnCloudOnly, "spec.config", onlyInCloud)
	w.warn(s.LoadBalancer.Direct.IPSet != "", WarnCloudOnly, "spec.loadBalancer.direct.ipSet", onlyInCloud)
	bounded := s.RolloutOptions.MaxSurgeReplicas != nil || s.RolloutOptions.MaxUnavailableReplicas != nil
	w.warn(bounded && s.Type == joustv1.WorkloadStateful, WarnStatefulRollout, "spec.rolloutOptions", "stateful replicas are replaced one at a time, highest first")
	w.warn(bounded && HasFixedPorts(s), WarnNotForType, "spec.rolloutOptions", "a replica with fixed ports stops before its successor starts")
	if w.isProcess {
		extras := s.Extras
		w.warn(s.SupportDynamicTags, WarnImageNotUsed, "spec.supportDynamicTags", "a process has no image")
		w.warn(isSet(s.SecurityOptions), WarnSecurityNotApplied, "spec.securityOptions", "a process runs as you")
		w.warn(extras.Affinity != nil || len(extras.Tolerations)+len(extras.TopologySpreadConstraints) > 0, WarnNoScheduler, "spec.extras", "a process is not scheduled to a node")
		w.warn(len(s.VolumeSets) > 0, WarnLimitsNotEnforced, "spec.volumeSets", "a process's volume set is a folder of any size")
		w.warn(s.PodTemplate != nil, WarnNoScheduler, "spec.podTemplate", "a process has no pod")
		w.warn(s.Cluster != "", WarnNoScheduler, "spec.cluster", "a process runs on this machine")
	}
	for i := range s.Containers {
		w.container(fmt.Sprintf("spec.containers[%d]", i), &s.Containers[i], dirExists)
	}
	w.options()
	w.network()
	w.envoy(s.Sidecar.Envoy)
	if workload.Annotations[joustv1.AnnotationLoadedFrom] != "" {
		w.platformLimits(workload.Name)
	}
	return w.found
}

func (w *warner) container(at string, c *joustv1.WorkloadContainer, dirExists func(string) bool) {
	for _, v := range c.Env {
		w.warn(strings.HasPrefix(v.Value, "cpln://") && !strings.HasPrefix(v.Value, secretScheme), WarnCloudOnly, at+".env", "%s is passed as written: %s", v.Name, v.Value)
		links := map[string]Link{}
		findLinks(v.Value, w.spec.GVC, w.world, links)
		unlinked := (&Template{links: links}).relink(v.Value, func(Link) string { return "" })
		w.warn(strings.Contains(unlinked, internalDomain), WarnUnknownWorkload, at+".env",
			"%s is passed as written, because it is not NAME.GVC%s:PORT with a port that a workload here declares", v.Name, internalDomain)
	}
	if w.spec.Type == joustv1.WorkloadCron {
		w.warn(c.ReadinessProbe != nil || c.LivenessProbe != nil || c.StartupProbe != nil, WarnNotForType, at, "a cron run is not probed")
	}
	remapsWorkingDir := false
	for i, volume := range c.Volumes {
		field := fmt.Sprintf("%s.volumes[%d]", at, i)
		kind, _ := volume.Source()
		w.warn(kind == joustv1.VolumeCloud || w.isProcess && kind == joustv1.VolumeKubernetesSecret, WarnCloudOnly, field, "%s is an empty folder here", volume.URI)
		w.warn(w.isProcess && kind != joustv1.VolumeHost, WarnVolumeRemapped, field,
			"a process cannot mount %s, so that path is replaced in its arguments and variables, and is in $JOUST_VOLUME_%d", volume.Path, i)
		remapsWorkingDir = remapsWorkingDir || remap(c.WorkingDir, map[string]string{volume.Path: ""}) != c.WorkingDir
	}
	if !w.isProcess {
		w.warn(c.GPU.Nvidia != nil && c.GPU.Nvidia.Model != "", WarnCloudOnly, at+".gpu.nvidia.model", "any NVIDIA GPU is asked for")
		w.warn(c.Local.FixedPorts || len(c.Local.Command) > 0, WarnNotForType, at+".local", "is only for a process, and this runs in Kubernetes")
		return
	}
	w.warn(c.Image != "", WarnImageNotUsed, at+".image", "the container runs as a process")
	w.warn(cmp.Or(c.CPU, c.Memory, c.MinCPU, c.MinMemory) != nil, WarnLimitsNotEnforced, at, "a process is not held to cpu and memory; they only set 100%% for autoscaling")
	w.warn(isSet(c.GPU), WarnGpuNotReserved, at+".gpu", "a process shares this machine's GPUs")
	w.warn(c.WorkingDir != "" && !remapsWorkingDir && !dirExists(c.WorkingDir), WarnPathMissing, at+".workingDir", "%s does not exist here, so local.dir is used", c.WorkingDir)
}

func (w *warner) options() {
	s := w.spec
	cloudOnly := func(at string, o joustv1.WorkloadOptions) {
		w.warn(ptr.Deref(o.CapacityAI, false), WarnCloudOnly, at+".capacityAI", onlyInCloud)
		w.warn(o.CapacityAIUpdateMinutes != 0, WarnCloudOnly, at+".capacityAIUpdateMinutes", onlyInCloud)
		w.warn(o.Spot, WarnCloudOnly, at+".spot", onlyInCloud)
		w.warn(o.MultiZone.Enabled, WarnCloudOnly, at+".multiZone", onlyInCloud)
	}
	cloudOnly("spec.defaultOptions", s.DefaultOptions)
	for i, local := range s.LocalOptions {
		at := fmt.Sprintf("spec.localOptions[%d]", i)
		if local.AppliesTo(s.Location) {
			cloudOnly(at, local.WorkloadOptions)
		} else {
			w.warn(true, WarnOtherLocation, at, "is for %s, and spec.location is %q", local.Location, s.Location)
		}
	}
	const at = "spec.defaultOptions.autoscaling"
	auto := s.Effective().Autoscaling
	several := max(ptr.Deref(auto.MinScale, 0), ptr.Deref(auto.MaxScale, 0)) > 1
	w.warn(auto.Keda != nil || auto.Metric == joustv1.MetricKeda, WarnKedaNotRun, at+".keda", "KEDA's triggers are not run")
	w.warn(several && s.Type == joustv1.WorkloadCron, WarnNotForType, at, "a cron run has one replica")
	w.warn(several && HasFixedPorts(s), WarnNotForType, at, "a workload with fixed ports has one replica")
}

func (w *warner) network() {
	s := w.spec
	ext, internal := s.FirewallConfig.External, s.FirewallConfig.Internal
	open := slices.Contains(ext.OutboundAllowCIDR, "0.0.0.0/0") && len(ext.OutboundBlockedCIDR)+len(ext.OutboundAllowPort) == 0
	w.warn(!open, WarnOutboundNotEnforced, "spec.firewallConfig.external", "replicas can reach whatever this machine can")
	for _, link := range internal.InboundAllowWorkload {
		const at = "spec.firewallConfig.internal.inboundAllowWorkload"
		gvc, name, _ := joustv1.ParseWorkloadLink(link)
		caller := w.world.Workload(name)
		w.warn(caller == nil || caller.Spec.GVC != cmp.Or(gvc, s.GVC), WarnUnknownWorkload, at, "%s matches no workload", link)
		w.warn(internal.InboundAllowType == joustv1.AllowNone, WarnNotForType, at, "%s is not admitted while inboundAllowType is none", link)
	}
	for _, name := range s.RequestRetryPolicy.RetryOn {
		w.warn(proxy.ParseCondition(name) == 0, WarnRetryCondition, "spec.requestRetryPolicy.retryOn", "%q is not a condition that the proxy retries on", name)
	}
	lb := s.LoadBalancer
	w.warn(s.Type == joustv1.WorkloadCron && (lb.Direct.Enabled || lb.GeoLocation.Enabled), WarnNotForType, "spec.loadBalancer", "a cron workload takes no traffic")
}

func (w *warner) envoy(e joustv1.Envoy) {
	for _, list := range []struct {
		field   string
		entries []runtime.RawExtension
	}{
		{"accessLog", e.AccessLog}, {"clusters", e.Clusters}, {"excludedExternalAuth", e.ExcludedExternalAuth},
		{"excludedRateLimit", e.ExcludedRateLimit}, {"http", e.HTTP}, {"network", e.Network}, {"volumes", e.Volumes},
	} {
		for i, raw := range list.entries {
			var entry struct{ Name string }
			_ = json.Unmarshal(raw.Raw, &entry)
			consequence := ""
			if strings.Contains(entry.Name, "auth") || strings.Contains(entry.Name, "rbac") {
				consequence = ", so requests are not authenticated"
			}
			w.warn(true, WarnEnvoyNotRun, fmt.Sprintf("spec.sidecar.envoy.%s[%d]", list.field, i), "there is no Envoy to run %s%s", cmp.Or(entry.Name, "this"), consequence)
		}
	}
}
