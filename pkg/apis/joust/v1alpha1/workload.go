package v1alpha1

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Workload keeps replicas of a service running, scales them, and gives them one
// address that outlives restarts. Its fields are those of Control Plane.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to run.
	Spec WorkloadSpec `json:"spec"`
	// Status is what is known of the replicas.
	Status WorkloadStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (w *Workload) DeepCopyObject() runtime.Object { return apis.Clone(w) }

// Annotations of a Workload.
const (
	AnnotationDescription = "joust.dev/description"
	// AnnotationTags holds a JSON object.
	AnnotationTags = "joust.dev/tags"
	// AnnotationLoadedFrom holds the FILE:LINE of an object that was written for another
	// platform, Control Plane or Claudie, whose limits then matter.
	AnnotationLoadedFrom = "joust.dev/loaded-from"
	// AnnotationLoadWarnings holds the warnings about that YAML, as a JSON list.
	AnnotationLoadWarnings = "joust.dev/load-warnings"
)

// WorkloadType says how a workload's replicas live.
type WorkloadType string

// The types of workload.
const (
	WorkloadStandard   WorkloadType = "standard"
	WorkloadStateful   WorkloadType = "stateful"
	WorkloadServerless WorkloadType = "serverless"
	WorkloadCron       WorkloadType = "cron"
)

// WorkloadBackend says where replicas run.
type WorkloadBackend string

// The back ends. Auto means processes if no container needs its image.
const (
	BackendAuto       WorkloadBackend = "auto"
	BackendProcess    WorkloadBackend = "process"
	BackendKubernetes WorkloadBackend = "kubernetes"
)

// WorkloadSpec is described field by field in docs/workload-fields.md.
type WorkloadSpec struct {
	// Type is standard (the default), stateful, serverless or cron. A change recreates the replicas.
	Type WorkloadType `json:"type,omitempty"`
	// GVC is a group for internal names and firewall rules.
	GVC string `json:"gvc,omitempty"`
	// Containers start and stop together in each replica.
	Containers []WorkloadContainer `json:"containers,omitempty"`
	// IdentityLink has no effect here, where every secret is readable.
	IdentityLink string `json:"identityLink,omitempty"`
	// SupportDynamicTags has pods roll when a tag gets a new digest, checked every 5 minutes and on a trigger.
	SupportDynamicTags bool `json:"supportDynamicTags,omitempty"`
	// Job schedules a cron workload, and is an error on any other.
	Job *WorkloadJob `json:"job,omitempty"`
	// RolloutOptions bound the replacement of replicas.
	RolloutOptions RolloutOptions `json:"rolloutOptions,omitzero"`
	// SecurityOptions set a pod's user and group. Processes get a warning.
	SecurityOptions SecurityOptions `json:"securityOptions,omitzero"`
	// Extras steer the scheduling of pods. Processes get a warning.
	Extras SchedulingExtras `json:"extras,omitzero"`
	// Sidecar configures an Envoy that joust does not run, and warns of.
	Sidecar Sidecar `json:"sidecar,omitzero"`
	// RequestRetryPolicy says when the proxy tries a request again.
	RequestRetryPolicy RetryPolicy `json:"requestRetryPolicy,omitzero"`
	// LoadBalancer adds raw ports, replicas' own addresses and geo headers.
	LoadBalancer LoadBalancer `json:"loadBalancer,omitzero"`
	// Config holds Control Plane's internals, which only raise a warning.
	Config PlatformConfig `json:"config,omitzero"`
	// DefaultOptions hold scaling and time limits.
	DefaultOptions WorkloadOptions `json:"defaultOptions,omitzero"`
	// LocalOptions override DefaultOptions; only the entry for Location applies.
	LocalOptions []LocalOptions `json:"localOptions,omitempty"`
	// FirewallConfig says who may call. Empty admits no one.
	FirewallConfig FirewallConfig `json:"firewallConfig,omitzero"`

	// The remaining fields are joust's own.

	// Backend is auto, process or kubernetes. Auto means processes if no container needs its image.
	Backend WorkloadBackend `json:"backend,omitempty"`
	// Cluster names the Cluster of the Kubernetes back end, unless that is "default".
	Cluster string `json:"cluster,omitempty"`
	// EndpointPort is the proxy's port on this machine. 0 picks one and remembers it.
	EndpointPort int32 `json:"endpointPort,omitempty"`
	// Location picks an entry of LocalOptions.
	Location string `json:"location,omitempty"`
	// PodTemplate is a strategic merge patch for the Kubernetes pod template.
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
	// GVCEnv is what containers with inheritEnv inherit.
	GVCEnv []WorkloadEnvVar `json:"gvcEnv,omitempty"`
	// VolumeSets sizes the volume sets that containers mount.
	VolumeSets []VolumeSet `json:"volumeSets,omitempty"`
	// DisableSource removes the replicas and closes the ports while it is on.
	DisableSource *tiltv1.DisableSource `json:"disableSource,omitempty"`
}

// VolumeSet is persistent storage.
type VolumeSet struct {
	// Name is the N of cpln://volumeset/N.
	Name string `json:"name"`
	// InitialCapacity is in GiB.
	InitialCapacity int32 `json:"initialCapacity,omitempty"`
}

// Values of WorkloadJob's policies.
const (
	ConcurrencyForbid  = "Forbid"
	ConcurrencyReplace = "Replace"
	ConcurrencyAllow   = "Allow"

	JobRestartNever     = "Never"
	JobRestartOnFailure = "OnFailure"
)

// WorkloadJob schedules the runs of a cron workload.
type WorkloadJob struct {
	// Schedule is five cron fields in UTC, or "@every DURATION".
	Schedule string `json:"schedule,omitempty"`
	// ConcurrencyPolicy says what to do if the last run is still going: Forbid (skip, the default), Replace or Allow.
	ConcurrencyPolicy string `json:"concurrencyPolicy,omitempty"`
	// HistoryLimit is how many finished runs are kept, 1 to 10. The default is 5.
	HistoryLimit *int32 `json:"historyLimit,omitempty"`
	// RestartPolicy is Never (the default), or OnFailure for up to 6 more tries.
	RestartPolicy string `json:"restartPolicy,omitempty"`
	// ActiveDeadlineSeconds stops a run that lasts longer.
	ActiveDeadlineSeconds *int32 `json:"activeDeadlineSeconds,omitempty"`
}

// Values of RolloutOptions.ScalingPolicy.
const (
	ScalingOrderedReady = "OrderedReady"
	ScalingParallel     = "Parallel"
)

// RolloutOptions bound the replacement of replicas.
type RolloutOptions struct {
	// MinReadySeconds is how long a new replica must be ready before the rollout goes on.
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// MaxSurgeReplicas is how many extra replicas there may be, as a count or percentage. The default is 1.
	MaxSurgeReplicas *intstr.IntOrString `json:"maxSurgeReplicas,omitempty"`
	// MaxUnavailableReplicas is how many may be missing, as a count or percentage. The default is 0.
	MaxUnavailableReplicas *intstr.IntOrString `json:"maxUnavailableReplicas,omitempty"`
	// ScalingPolicy starts stateful replicas in turn (OrderedReady, the default) or together (Parallel).
	ScalingPolicy string `json:"scalingPolicy,omitempty"`
	// TerminationGracePeriodSeconds is the time for drain, preStop and SIGTERM, before SIGKILL. The default is 90.
	TerminationGracePeriodSeconds *int32 `json:"terminationGracePeriodSeconds,omitempty"`
}

// SecurityOptions set a pod's user and group.
type SecurityOptions struct {
	// RunAsUser is the pod's runAsUser.
	RunAsUser *int64 `json:"runAsUser,omitempty"`
	// FilesystemGroupID is the pod's fsGroup.
	FilesystemGroupID *int64 `json:"filesystemGroupId,omitempty"`
}

// SchedulingExtras are copied to the pod.
type SchedulingExtras struct {
	// Affinity is copied to the pod.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations are copied to the pod.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// TopologySpreadConstraints are copied to the pod.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// Sidecar configures Control Plane's Envoy, which joust does not run.
type Sidecar struct {
	Envoy Envoy `json:"envoy,omitzero"`
}

// Envoy holds lists of Envoy configuration.
type Envoy struct {
	AccessLog            []runtime.RawExtension `json:"accessLog,omitempty"`
	Clusters             []runtime.RawExtension `json:"clusters,omitempty"`
	ExcludedExternalAuth []runtime.RawExtension `json:"excludedExternalAuth,omitempty"`
	ExcludedRateLimit    []runtime.RawExtension `json:"excludedRateLimit,omitempty"`
	HTTP                 []runtime.RawExtension `json:"http,omitempty"`
	Network              []runtime.RawExtension `json:"network,omitempty"`
	Volumes              []runtime.RawExtension `json:"volumes,omitempty"`
}

// PlatformConfig holds Control Plane's internals, which mean nothing here.
type PlatformConfig struct {
	Scheduling         *PlatformScheduling   `json:"scheduling,omitempty"`
	ThinProvision      *runtime.RawExtension `json:"thinProvision,omitempty"`
	PodZoneMap         *runtime.RawExtension `json:"podZoneMap,omitempty"`
	LocationPodZoneMap *runtime.RawExtension `json:"locationPodZoneMap,omitempty"`
	Proxy              *PlatformProxy        `json:"proxy,omitempty"`
	Subsets            *Switch               `json:"subsets,omitempty"`
}

// PlatformScheduling is part of PlatformConfig.
type PlatformScheduling struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	Version     int32  `json:"version,omitempty"`
}

// PlatformProxy is part of PlatformConfig.
type PlatformProxy struct {
	MinCPU *intstr.IntOrString `json:"minCpu,omitempty"`
}

// Switch is a feature with no other settings.
type Switch struct {
	Enabled bool `json:"enabled,omitempty"`
}

// RetryPolicy says when the proxy tries a request again.
type RetryPolicy struct {
	// Attempts counts the tries after the first.
	Attempts *int32 `json:"attempts,omitempty"`
	// RetryOn lists Envoy's names for faults, such as connect-failure, reset or 5xx.
	RetryOn CommaList `json:"retryOn,omitempty"`
}

// CommaList is a list that may also be written as one string with commas.
type CommaList []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *CommaList) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}

// WorkloadOptions may differ by location. An unset field keeps its default.
type WorkloadOptions struct {
	// Autoscaling says how many replicas there are.
	Autoscaling Autoscaling `json:"autoscaling,omitzero"`
	// TimeoutSeconds is the wait for a response's headers, after which the proxy answers 504.
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
	// Suspend removes the replicas and answers 503. A cron workload then runs only on a trigger.
	Suspend *bool `json:"suspend,omitempty"`
	// Debug logs each request with its replica, tries and rule.
	Debug *bool `json:"debug,omitempty"`
	// CapacityAI resizes nothing here. When false, a standard workload scales on cpu by default.
	CapacityAI *bool `json:"capacityAI,omitempty"`
	// CapacityAIUpdateMinutes only raises a warning.
	CapacityAIUpdateMinutes int32 `json:"capacityAIUpdateMinutes,omitempty"`
	// Spot only raises a warning.
	Spot bool `json:"spot,omitempty"`
	// MultiZone only raises a warning.
	MultiZone Switch `json:"multiZone,omitzero"`
}

// LocalOptions override the default options in one location.
type LocalOptions struct {
	// Location applies if its last path segment is the spec's location.
	Location        string `json:"location"`
	WorkloadOptions `json:",inline"`
}

// ScaleMetric is a measure of load.
type ScaleMetric string

// The metrics.
const (
	MetricConcurrency ScaleMetric = "concurrency"
	MetricCPU         ScaleMetric = "cpu"
	MetricMemory      ScaleMetric = "memory"
	MetricRPS         ScaleMetric = "rps"
	MetricLatency     ScaleMetric = "latency"
	MetricKeda        ScaleMetric = "keda"
	MetricDisabled    ScaleMetric = "disabled"
)

// Autoscaling says how many replicas there are.
type Autoscaling struct {
	// Metric is concurrency, rps, cpu, memory, latency, keda or disabled.
	Metric ScaleMetric `json:"metric,omitempty"`
	// Target is the load for one replica: a percentage for cpu and memory, milliseconds for latency. The default is 95.
	Target *int32 `json:"target,omitempty"`
	// MetricPercentile is the latency to look at: p50 (the default), p75 or p99.
	MetricPercentile string `json:"metricPercentile,omitempty"`
	// Multi replaces Metric and Target with several. The highest count wins.
	Multi []ScaleTarget `json:"multi,omitempty"`
	// MinScale is the fewest replicas. At 0, a request wakes one.
	MinScale *int32 `json:"minScale,omitempty"`
	// MaxScale is the most replicas.
	MaxScale *int32 `json:"maxScale,omitempty"`
	// ScaleToZeroDelay is how many seconds any lower count must hold before it applies.
	ScaleToZeroDelay *int32 `json:"scaleToZeroDelay,omitempty"`
	// MaxConcurrency caps each replica's requests, and the rest queue. 0 is no cap.
	MaxConcurrency *int32 `json:"maxConcurrency,omitempty"`
	// Keda is not run. The workload gets a warning and keeps at least one replica.
	Keda *runtime.RawExtension `json:"keda,omitempty"`
}

// ScaleTarget is the load that one replica should carry.
type ScaleTarget struct {
	// Metric is cpu, memory or rps.
	Metric ScaleMetric `json:"metric"`
	// Target is the load for one replica.
	Target int32 `json:"target"`
}
