package v1alpha1

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Service serves models from a pod template, through a Workload.
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ServiceSpec   `json:"spec"`
	Status ServingStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (s *Service) DeepCopyObject() runtime.Object { return apis.Clone(s) }

// RunnerName names the container that serves the model.
const RunnerName = "model-runner"

// ServiceSpec says what to run.
type ServiceSpec struct {
	ModelClaims ModelClaims `json:"modelClaims"`
	// Replicas defaults to 1.
	Replicas         *int32           `json:"replicas,omitempty"`
	WorkloadTemplate WorkloadTemplate `json:"workloadTemplate"`
	RolloutStrategy  RolloutStrategy  `json:"rolloutStrategy,omitzero"`
}

// The roles of a model.
const (
	RoleMain  = "main"
	RoleDraft = "draft"
)

// ModelClaims asks for one main model, and at most one draft.
type ModelClaims struct {
	Models []ModelRef `json:"models"`
	// InferenceFlavors name flavors of the main model. The first applies.
	InferenceFlavors []string `json:"inferenceFlavors,omitempty"`
}

// ModelRef names an OpenModel.
type ModelRef struct {
	Name string `json:"name"`
	// Role is main, the default, or draft.
	Role string `json:"role,omitempty"`
}

// Named returns the name of the model in a role, or "".
func (c ModelClaims) Named(role string) string {
	for _, model := range c.Models {
		if cmp.Or(model.Role, RoleMain) == role {
			return model.Name
		}
	}
	return ""
}

func (c *ModelClaims) setDefaults() {
	for i := range c.Models {
		c.Models[i].Role = cmp.Or(c.Models[i].Role, RoleMain)
	}
}

// WorkloadTemplate is a group of pods. Only a group of one runs.
type WorkloadTemplate struct {
	// WorkerTemplate has a container named model-runner. Its first port, or else 8080, serves.
	WorkerTemplate corev1.PodTemplateSpec `json:"workerTemplate"`
	// LeaderTemplate, if given, is used in place of WorkerTemplate.
	LeaderTemplate *corev1.PodTemplateSpec `json:"leaderTemplate,omitempty"`
	// Size is the number of pods in a group. The default is 1.
	Size *int32 `json:"size,omitempty"`
	// RestartPolicy is for larger groups, and raises a warning.
	RestartPolicy string `json:"restartPolicy,omitempty"`
	// SubGroupPolicy is for larger groups, and raises a warning.
	SubGroupPolicy *runtime.RawExtension `json:"subGroupPolicy,omitempty"`
}

// Pod is the template of a group of one.
func (t *WorkloadTemplate) Pod() *corev1.PodTemplateSpec {
	return cmp.Or(t.LeaderTemplate, &t.WorkerTemplate)
}

// Runner returns the container of Pod that serves, or nil.
func (t *WorkloadTemplate) Runner() *corev1.Container {
	containers := t.Pod().Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == RunnerName }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// RolloutStrategy bounds the replacement of replicas.
type RolloutStrategy struct {
	// Type is RollingUpdate.
	Type                       string        `json:"type,omitempty"`
	RollingUpdateConfiguration RollingUpdate `json:"rollingUpdateConfiguration,omitzero"`
}

// RollingUpdate holds counts or percentages.
type RollingUpdate struct {
	// MaxUnavailable defaults to 1.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MaxSurge defaults to 0.
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// ServingStatus is the status of a Playground or a Service.
type ServingStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Replicas           int32 `json:"replicas"`
	// Selector matches its pods.
	Selector string `json:"selector,omitempty"`
	// Workload names the Workload, once there is one.
	Workload string `json:"workload,omitempty"`
	// Endpoint is the Workload's URL, which leads to these replicas alone.
	Endpoint string `json:"endpoint,omitempty"`
	// Gateway is the OpenAI-compatible URL of all models.
	Gateway string `json:"gateway,omitempty"`
	// ServedName is what the runtime calls the main model.
	ServedName string             `json:"servedName,omitempty"`
	Warnings   []joustv1.Warning  `json:"warnings,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Progress returns the reason and message of the Progressing condition.
func (s *ServingStatus) Progress() (reason, message string) {
	if c := meta.FindStatusCondition(s.Conditions, ConditionProgressing); c != nil {
		return c.Reason, c.Message
	}
	return ReasonPending, "it has not been started"
}

// Server is a Playground or a Service.
type Server interface {
	apis.Object
	Claims() ModelClaims
	Serving() *ServingStatus
}

// WorkloadName names the Workload of a Server, and its resource.
func WorkloadName(s Server) string {
	if s.GetNamespace() == metav1.NamespaceDefault {
		return s.GetName()
	}
	return s.GetNamespace() + "-" + s.GetName()
}

// Claims implements Server.
func (s *Service) Claims() ModelClaims { return s.Spec.ModelClaims }

// Serving implements Server.
func (s *Service) Serving() *ServingStatus { return &s.Status }

// Scale implements apis.Scalable.
func (s *Service) Scale() (wanted *int32, actual int32, selector string) {
	return s.Spec.Replicas, s.Status.Replicas, s.Status.Selector
}

// Columns implements apis.Tabular.
func (s *Service) Columns() []apis.Column { return serverColumns(s) }

func serverColumns(s Server) []apis.Column {
	state, _ := s.Serving().Progress()
	return []apis.Column{
		{Name: "Model", Value: s.Claims().Named(RoleMain)},
		{Name: "Replicas", Value: fmt.Sprint(s.Serving().Replicas)},
		{Name: "State", Value: state},
		{Name: "Endpoint", Value: s.Serving().Endpoint},
	}
}

// Default implements apis.Defaulter.
func (s *Service) Default() {
	spec := &s.Spec
	spec.Replicas, spec.WorkloadTemplate.Size = cmp.Or(spec.Replicas, new(int32(1))), cmp.Or(spec.WorkloadTemplate.Size, new(int32(1)))
	spec.ModelClaims.setDefaults()
	spec.RolloutStrategy.Type = cmp.Or(spec.RolloutStrategy.Type, "RollingUpdate")
	bounds := &spec.RolloutStrategy.RollingUpdateConfiguration
	bounds.MaxUnavailable, bounds.MaxSurge = cmp.Or(bounds.MaxUnavailable, new(intstr.FromInt32(1))), cmp.Or(bounds.MaxSurge, new(intstr.FromInt32(0)))
	metav1.SetMetaDataLabel(&s.ObjectMeta, LabelModelName, s.Claims().Named(RoleMain))
}

// Validate implements apis.Validator.
func (s *Service) Validate() field.ErrorList {
	var p problems
	spec, template := field.NewPath("spec"), &s.Spec.WorkloadTemplate
	p.server(s, *s.Spec.Replicas)
	p.claims(spec.Child("modelClaims"), &s.Spec.ModelClaims)
	p.invalid(s.Spec.RolloutStrategy.Type != "RollingUpdate", spec.Child("rolloutStrategy", "type"), "must be RollingUpdate")
	p.invalid(*template.Size < 1, spec.Child("workloadTemplate", "size"), "must be 1 or more")
	used := "workerTemplate"
	if template.LeaderTemplate != nil {
		used = "leaderTemplate"
	}
	p.require(template.Runner() != nil, spec.Child("workloadTemplate", used, "spec", "containers"), "one must be named "+RunnerName)
	return field.ErrorList(p)
}

func (p *problems) server(s Server, replicas int32) {
	at := field.NewPath("metadata")
	p.label(at.Child("name"), s.GetName())
	p.label(at.Child("namespace"), s.GetNamespace())
	p.invalid(len(WorkloadName(s)) > 63, at.Child("name"), "must have at most 63 characters together with its namespace")
	p.invalid(!slices.Contains([]joustv1.WorkloadBackend{"", joustv1.BackendProcess, joustv1.BackendKubernetes}, BackendOf(s)),
		at.Child("annotations").Key(AnnotationBackend), "must be process or kubernetes")
	p.invalid(replicas < 0, field.NewPath("spec", "replicas"), "must be 0 or more")
}

// BackendOf returns the back end that a Server asks for, or "".
func BackendOf(s Server) joustv1.WorkloadBackend {
	return joustv1.WorkloadBackend(s.GetAnnotations()[AnnotationBackend])
}

func (p *problems) claims(at *field.Path, claims *ModelClaims) {
	roles := map[string]int{}
	for i, model := range claims.Models {
		p.label(at.Child("models").Index(i).Child("name"), model.Name)
		p.invalid(model.Role != RoleMain && model.Role != RoleDraft, at.Child("models").Index(i).Child("role"), "must be main or draft")
		roles[model.Role]++
	}
	p.invalid(roles[RoleMain] != 1 || roles[RoleDraft] > 1, at.Child("models"), "must have one main model and at most one draft")
}
