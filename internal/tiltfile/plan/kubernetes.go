package plan

import (
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Kubernetes is the YAML and what was said about it. It is grouped only once all is known.
type Kubernetes struct {
	Objects       []*manifest.Object
	Kinds         []Kind
	CustomDeploys []*CustomDeploy
	Calls         []*ResourceCall
	// Targets holds every cluster= that the Tiltfile gives.
	Targets []Target
	// ObjectTargets holds the cluster= of the objects that have one. The rest go to the current context.
	ObjectTargets map[*manifest.Object]string
	// NameWorkload, if set, gives the name of a workload's resource.
	NameWorkload func(*manifest.Object) (string, error)
}

// Target is one cluster= argument, which names a LocalCluster or else a kubeconfig context.
type Target struct {
	Name  string
	Place source.Place
}

// Kind makes workloads of the objects that it selects.
type Kind struct {
	Selector     manifest.Selector
	Locators     []tiltv1.KubernetesImageLocator
	PodReadiness joustv1.PodReadiness
}

// CustomDeploy is a k8s_custom_deploy.
type CustomDeploy struct {
	Name          string
	Place         source.Place
	Target        string
	Apply, Delete *tiltv1.KubernetesApplyCmd
	Paths         []string
	ImageDeps     []imageref.Ref
	// LiveUpdate goes to the containers that run ImageSelector, or else to those named ContainerSelector.
	LiveUpdate                       *tiltv1.LiveUpdateSpec
	ImageSelector, ContainerSelector string
}

// ResourceCall is one call of k8s_resource.
type ResourceCall struct {
	Place             source.Place
	Workload, NewName string
	// Objects are NAME[:KIND[:NAMESPACE]].
	Objects []string
	Options
	Forwards     []tiltv1.Forward
	PodSelectors []map[string]string
	PodReadiness joustv1.PodReadiness
	Discovery    tiltv1.KubernetesDiscoveryStrategy
}
