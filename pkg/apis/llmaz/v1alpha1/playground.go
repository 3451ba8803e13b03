package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// Playground serves a model with a runtime, through a Service of its own name.
type Playground struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PlaygroundSpec `json:"spec"`
	Status ServingStatus  `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (p *Playground) DeepCopyObject() runtime.Object { return apis.Clone(p) }

// PlaygroundSpec has exactly one of ModelClaim and ModelClaims.
type PlaygroundSpec struct {
	// Replicas defaults to 1.
	Replicas             *int32               `json:"replicas,omitempty"`
	ModelClaim           *ModelClaim          `json:"modelClaim,omitempty"`
	ModelClaims          *ModelClaims         `json:"modelClaims,omitempty"`
	BackendRuntimeConfig BackendRuntimeConfig `json:"backendRuntimeConfig,omitzero"`
	ElasticConfig        *ElasticConfig       `json:"elasticConfig,omitempty"`
}

// ModelClaim asks for one model.
type ModelClaim struct {
	ModelName        string   `json:"modelName"`
	InferenceFlavors []string `json:"inferenceFlavors,omitempty"`
}

// BackendRuntimeConfig picks a runtime and adjusts it.
type BackendRuntimeConfig struct {
	// BackendName defaults to vllm.
	BackendName string `json:"backendName,omitempty"`
	// Version overrides the image's tag.
	Version string `json:"version,omitempty"`
	// ConfigName defaults to default, or to speculative-decoding if there is a draft model.
	ConfigName string `json:"configName,omitempty"`
	// Args follow the config's, and are not templated.
	Args []string `json:"args,omitempty"`
	// Envs replace the runtime's of the same name.
	Envs []corev1.EnvVar `json:"envs,omitempty"`
	// Resources override the config's, key by key.
	Resources        Resources          `json:"resources,omitzero"`
	SharedMemorySize *resource.Quantity `json:"sharedMemorySize,omitempty"`
}

// ElasticConfig lets the number of replicas follow the load.
type ElasticConfig struct {
	// MinReplicas defaults to 1. At 0 an idle model stops, and a request wakes it.
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	MaxReplicas int32  `json:"maxReplicas"`
	// ScaleTrigger overrides the config's. With neither, a replica carries 4 requests at once.
	ScaleTrigger *ScaleTrigger `json:"scaleTrigger,omitempty"`
}

// Claims implements Server.
func (p *Playground) Claims() ModelClaims {
	switch one := p.Spec.ModelClaim; {
	case one != nil:
		return ModelClaims{Models: []ModelRef{{Name: one.ModelName, Role: RoleMain}}, InferenceFlavors: one.InferenceFlavors}
	case p.Spec.ModelClaims != nil:
		return *p.Spec.ModelClaims
	}
	return ModelClaims{}
}

// Serving implements Server.
func (p *Playground) Serving() *ServingStatus { return &p.Status }

// Scale implements apis.Scalable.
func (p *Playground) Scale() (wanted *int32, actual int32, selector string) {
	return p.Spec.Replicas, p.Status.Replicas, p.Status.Selector
}

// Columns implements apis.Tabular.
func (p *Playground) Columns() []apis.Column { return serverColumns(p) }

// Default implements apis.Defaulter.
func (p *Playground) Default() {
	s := &p.Spec
	s.Replicas = cmp.Or(s.Replicas, new(int32(1)))
	s.BackendRuntimeConfig.BackendName = cmp.Or(s.BackendRuntimeConfig.BackendName, "vllm")
	if s.ModelClaims != nil {
		s.ModelClaims.setDefaults()
	}
	if s.ElasticConfig != nil {
		s.ElasticConfig.MinReplicas = cmp.Or(s.ElasticConfig.MinReplicas, new(int32(1)))
	}
	metav1.SetMetaDataLabel(&p.ObjectMeta, LabelModelName, p.Claims().Named(RoleMain))
}

// Validate implements apis.Validator.
func (p *Playground) Validate() field.ErrorList {
	var found problems
	s, spec := &p.Spec, field.NewPath("spec")
	found.server(p, *s.Replicas)
	switch {
	case (s.ModelClaim == nil) == (s.ModelClaims == nil):
		found.invalid(true, spec, "must have exactly one of modelClaim and modelClaims")
	case s.ModelClaim != nil:
		found.label(spec.Child("modelClaim", "modelName"), s.ModelClaim.ModelName)
	default:
		found.claims(spec.Child("modelClaims"), s.ModelClaims)
	}
	found.resources(spec.Child("backendRuntimeConfig", "resources"), s.BackendRuntimeConfig.Resources)
	if e, at := s.ElasticConfig, spec.Child("elasticConfig"); e != nil {
		found.invalid(*e.MinReplicas < 0, at.Child("minReplicas"), "must be 0 or more")
		found.invalid(e.MaxReplicas < max(*e.MinReplicas, 1), at.Child("maxReplicas"), "must be at least 1, and at least minReplicas")
	}
	return field.ErrorList(found)
}
