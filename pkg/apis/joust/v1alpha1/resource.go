package v1alpha1

import (
	"strings"

	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Resource is one row of the UIs: what to build, deploy and serve, and how that is going.
// Its labels group it, and the ConfigMap NAME-disable switches it off.
type Resource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ResourceSpec   `json:"spec"`
	Status ResourceStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Resource) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// UncategorizedName names the resource of the Kubernetes objects that no other claims.
const UncategorizedName = "uncategorized"

// IsUncategorized reports whether name is UncategorizedName, or that name for one cluster among several.
func IsUncategorized(name string) bool {
	return name == UncategorizedName || strings.HasPrefix(name, UncategorizedName+"@")
}

// ResourceType says what runs a resource.
type ResourceType string

// The types of resource.
const (
	ResourceTiltfile   ResourceType = "tiltfile"
	ResourceLocal      ResourceType = "local"
	ResourceKubernetes ResourceType = "kubernetes"
	ResourceCompose    ResourceType = "compose"
	ResourceWorkload   ResourceType = "workload"
	ResourceModel      ResourceType = "model"
	ResourceCluster    ResourceType = "cluster"
)

var resourceTypes = []ResourceType{ResourceTiltfile, ResourceLocal, ResourceKubernetes, ResourceCompose, ResourceWorkload, ResourceModel, ResourceCluster}

// PodReadiness says what a Kubernetes resource needs of its pods to be ready.
type PodReadiness string

// The readiness modes. Empty means wait.
const (
	PodReadinessWait      PodReadiness = "wait"
	PodReadinessIgnore    PodReadiness = "ignore"
	PodReadinessSucceeded PodReadiness = "succeeded"
)

// ResourceSpec names the objects that an update runs, in order: images, then the deploy, then the server.
// A change to the spec of any of them asks for an update.
type ResourceSpec struct {
	// Type is tiltfile, local, kubernetes, compose, workload, model or cluster.
	Type ResourceType `json:"type"`
	// Cluster names the Cluster that it deploys to, unless that is the usual one of its type.
	Cluster string `json:"cluster,omitempty"`
	// Order is the resource's place in lists.
	Order int32 `json:"order,omitempty"`
	// TriggerMode is 0 for automatic, 1 for manual after a first update, 2 for manual,
	// and 3 for automatic with no first update.
	TriggerMode int32 `json:"triggerMode,omitempty"`
	// DependsOn names resources that must have been ready once before the first deploy.
	DependsOn []string `json:"dependsOn,omitempty"`
	// RerunOnDeps updates the resource again whenever one of DependsOn has updated.
	RerunOnDeps bool `json:"rerunOnDeps,omitempty"`
	// Exclusive makes its update run with no other beside it.
	Exclusive bool `json:"exclusive,omitempty"`
	// Links are shown before those that come from ports.
	Links []tiltv1.UIResourceLink `json:"links,omitempty"`
	// NoInferredLinks leaves out the links that come from ports.
	NoInferredLinks bool `json:"noInferredLinks,omitempty"`
	// FileWatches name the watches whose changes ask for an update, beside those of Images.
	FileWatches []string `json:"fileWatches,omitempty"`
	// Images are the builds that the deploy needs, base images included.
	Images []ResourceImage `json:"images,omitempty"`
	// Deploy is a Cmd, KubernetesApply, DockerComposeService, Workload, Playground, Service, LocalCluster or Tiltfile.
	Deploy *ObjectRef `json:"deploy,omitempty"`
	// LiveUpdates name the LiveUpdates that are tried when only their sources have changed.
	LiveUpdates []string `json:"liveUpdates,omitempty"`
	// Serve is a server to start anew after each successful update.
	Serve *tiltv1.CmdSpec `json:"serve,omitempty"`
	// Teardown is a command that `joust down` runs.
	Teardown *tiltv1.CmdSpec `json:"teardown,omitempty"`
	// PodReadiness is wait, ignore or succeeded.
	PodReadiness PodReadiness `json:"podReadiness,omitempty"`
}

// ObjectRef names an object of this API. The name of a namespaced one is NAMESPACE/NAME.
type ObjectRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ResourceImage is one image of a resource.
type ResourceImage struct {
	// Build is a DockerImage or a CmdImage. Its own imageMaps say which images it waits for.
	Build ObjectRef `json:"build"`
	// ImageMap receives the built reference.
	ImageMap string `json:"imageMap"`
	// FileWatch watches the image's inputs.
	FileWatch string `json:"fileWatch,omitempty"`
}

// Watches returns the names of all the FileWatches that feed the resource.
func (s *ResourceSpec) Watches() []string {
	names := slices.Clone(s.FileWatches)
	for _, image := range s.Images {
		if image.FileWatch != "" {
			names = append(names, image.FileWatch)
		}
	}
	return names
}

// StartsByItself reports whether a resource in this trigger mode has its first update unasked.
func StartsByItself(mode int32) bool {
	return mode == tiltv1.TriggerModeAuto || mode == tiltv1.TriggerModeManualWithAutoInit
}

// UpdatesByItself reports whether a change updates a resource in this trigger mode unasked.
func UpdatesByItself(mode int32) bool {
	return mode == tiltv1.TriggerModeAuto || mode == tiltv1.TriggerModeAutoWithManualInit
}

// Validate implements apis.Validator.
func (o *Resource) Validate() (problems field.ErrorList) {
	spec := field.NewPath("spec")
	if !slices.Contains(resourceTypes, o.Spec.Type) {
		problems = append(problems, field.NotSupported(spec.Child("type"), o.Spec.Type, resourceTypes))
	}
	if mode := o.Spec.TriggerMode; mode < tiltv1.TriggerModeAuto || mode > tiltv1.TriggerModeAutoWithManualInit {
		problems = append(problems, field.Invalid(spec.Child("triggerMode"), mode, "must be from 0 to 3"))
	}
	modes := []PodReadiness{PodReadinessWait, PodReadinessIgnore, PodReadinessSucceeded}
	if mode := o.Spec.PodReadiness; mode != "" && !slices.Contains(modes, mode) {
		problems = append(problems, field.NotSupported(spec.Child("podReadiness"), mode, modes))
	}
	if o.Spec.Serve != nil && len(o.Spec.Serve.Args) == 0 {
		problems = append(problems, field.Required(spec.Child("serve", "args"), ""))
	}
	return problems
}
