package v1alpha1

import (
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// BackendRuntime says how to run an inference server. One named like a built-in runtime replaces it.
type BackendRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BackendRuntimeSpec   `json:"spec"`
	Status BackendRuntimeStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (r *BackendRuntime) DeepCopyObject() runtime.Object { return apis.Clone(r) }

// BackendRuntimeSpec is a container that serves on port 8080.
type BackendRuntimeSpec struct {
	// Image has no tag. Version is the tag.
	Image   string `json:"image"`
	Version string `json:"version"`
	// Command replaces the image's entry point. As a process, its base name is looked for on PATH.
	Command        []string          `json:"command,omitempty"`
	Envs           []corev1.EnvVar   `json:"envs,omitempty"`
	Lifecycle      *corev1.Lifecycle `json:"lifecycle,omitempty"`
	StartupProbe   *corev1.Probe     `json:"startupProbe,omitempty"`
	ReadinessProbe *corev1.Probe     `json:"readinessProbe,omitempty"`
	LivenessProbe  *corev1.Probe     `json:"livenessProbe,omitempty"`
	// RecommendedConfigs are the ways to run it, of which a Playground picks one.
	RecommendedConfigs []RecommendedConfig `json:"recommendedConfigs,omitempty"`
}

// The configs that a Playground picks unless it names one.
const (
	ConfigDefault     = "default"
	ConfigSpeculative = "speculative-decoding"
)

// RecommendedConfig is one way to run a runtime.
type RecommendedConfig struct {
	Name string `json:"name"`
	// Args may hold {{ .ModelName }}, {{ .ModelPath }} and {{ .DraftModelPath }}.
	Args      []string  `json:"args,omitempty"`
	Resources Resources `json:"resources,omitzero"`
	// SharedMemorySize sizes a memory volume at /dev/shm.
	SharedMemorySize *resource.Quantity `json:"sharedMemorySize,omitempty"`
	ScaleTrigger     *ScaleTrigger      `json:"scaleTrigger,omitempty"`
}

// Resources are those of a container.
type Resources struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
	Limits   corev1.ResourceList `json:"limits,omitempty"`
}

// ScaleTrigger says what an elastic Playground follows.
type ScaleTrigger struct {
	HPA HPATrigger `json:"hpa,omitzero"`
}

// HPATrigger has the fields of a HorizontalPodAutoscaler. The utilization of cpu and
// memory and the window for scaling down apply; the rest raises a warning.
type HPATrigger struct {
	Metrics  []autoscalingv2.MetricSpec                    `json:"metrics,omitempty"`
	Behavior autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitzero"`
}

// BackendRuntimeStatus has the conditions Ready and LocalProgram.
type BackendRuntimeStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Validate implements apis.Validator.
func (r *BackendRuntime) Validate() field.ErrorList {
	var p problems
	spec := field.NewPath("spec")
	p.label(field.NewPath("metadata", "name"), r.Name)
	p.require(r.Spec.Image != "", spec.Child("image"), "")
	p.require(r.Spec.Version != "", spec.Child("version"), "the image's tag")
	configs := r.Spec.RecommendedConfigs
	for i, config := range configs {
		at := spec.Child("recommendedConfigs").Index(i)
		p.require(config.Name != "", at.Child("name"), "")
		p.invalid(slices.ContainsFunc(configs[:i], func(c RecommendedConfig) bool { return c.Name == config.Name }), at.Child("name"), "is used twice")
		p.resources(at.Child("resources"), config.Resources)
	}
	return field.ErrorList(p)
}

func (p *problems) resources(at *field.Path, r Resources) {
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		limit := r.Limits[name]
		p.invalid(limit.Cmp(r.Requests[name]) < 0, at.Child("limits", string(name)), "must not be below its request")
	}
}

func reasonOf(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return c.Reason
	}
	return ""
}

// Columns implements apis.Tabular.
func (r *BackendRuntime) Columns() []apis.Column {
	return []apis.Column{
		{Name: "State", Value: reasonOf(r.Status.Conditions, ConditionReady)},
		{Name: "Program", Value: reasonOf(r.Status.Conditions, ConditionLocalProgram)},
		{Name: "Image", Value: r.Spec.Image + ":" + r.Spec.Version, Wide: true},
	}
}
