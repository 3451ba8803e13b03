// Package v1alpha1 holds the kinds that serve language models. Their groups and field names are those of llmaz.
package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// The groups of these kinds.
var (
	CoreGroupVersion      = schema.GroupVersion{Group: "llmaz.io", Version: "v1alpha1"}
	InferenceGroupVersion = schema.GroupVersion{Group: "inference.llmaz.io", Version: "v1alpha1"}
)

// Kinds lists the kinds of both groups.
var Kinds = []*apis.Kind{
	apis.Define[OpenModel](apis.Kind{GroupVersion: CoreGroupVersion, ShortNames: []string{"om"}}),
	apis.Define[BackendRuntime](apis.Kind{GroupVersion: InferenceGroupVersion, ShortNames: []string{"br"}}),
	apis.Define[Playground](apis.Kind{GroupVersion: InferenceGroupVersion, ShortNames: []string{"pl"}, Namespaced: true}),
	apis.Define[Service](apis.Kind{GroupVersion: InferenceGroupVersion, ShortNames: []string{"isvc"}, Namespaced: true}),
}

// Labels and annotations.
const (
	LabelModelName   = "llmaz.io/model-name"
	LabelModelFamily = "llmaz.io/model-family-name"

	// AnnotationPreheat, if "true", has an OpenModel fetched though nothing claims it.
	AnnotationPreheat = "llmaz.io/model-preheat"
	// AnnotationSkipLoader, if "true", leaves the fetching of models to the runtime.
	AnnotationSkipLoader = "llmaz.io/skip-model-loader"
	// AnnotationBackend is "process" or "kubernetes". Without it, a program that is installed runs as a process.
	AnnotationBackend = "joust.dev/backend"
	// AnnotationCluster names the Cluster of the Kubernetes back end, unless that is "default".
	AnnotationCluster = "joust.dev/cluster"
	// AnnotationAutoscaling holds a Workload's autoscaling, as JSON.
	AnnotationAutoscaling = "joust.dev/autoscaling"
	// AnnotationProgram names what stands for the image's entry point in a process.
	AnnotationProgram = "joust.dev/program"
	// AnnotationImageMap names the ImageMap whose latest build is the runner's image.
	AnnotationImageMap = "joust.dev/image-map"
)

// The types of condition.
const (
	ConditionPending      = "Pending"
	ConditionReady        = "Ready"
	ConditionLocalProgram = "LocalProgram"
	ConditionProgressing  = "Progressing"
	ConditionAvailable    = "Available"
)

// Reasons of conditions. A model that cannot be fetched has the reason that its download gives.
const (
	ReasonUnclaimed   = "Unclaimed"
	ReasonDownloading = "Downloading"
	ReasonCached      = "Cached"
	ReasonFound       = "Found"
	ReasonNotFound    = "NotFound"
	ReasonValid       = "Valid"
	ReasonBadTemplate = "BadTemplate"
	ReasonPending     = "Pending"
	ReasonComplete    = "Complete"
	ReasonBlocked     = "AbortProcessing"
)

// DefaultGatewayPort is where the gateway listens unless the Tiltfile says otherwise.
const DefaultGatewayPort = 10380

// ModelWatchName names the FileWatch of a model that is a path on this machine.
func ModelWatchName(model string) string { return "model:" + model }

// problems collects the mistakes in one object.
type problems field.ErrorList

func (p *problems) require(ok bool, at *field.Path, detail string) {
	if !ok {
		*p = append(*p, field.Required(at, detail))
	}
}

func (p *problems) invalid(when bool, at *field.Path, detail string) {
	if when {
		*p = append(*p, field.Invalid(at, field.OmitValueType{}, detail))
	}
}

func (p *problems) label(at *field.Path, name string) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		*p = append(*p, field.Invalid(at, name, "must be at most 63 lower-case letters, digits and inner hyphens"))
	}
}
