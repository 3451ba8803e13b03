package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// PodLogStream copies a pod's logs to a resource's log, across restarts of its containers.
type PodLogStream struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodLogStreamSpec   `json:"spec"`
	Status PodLogStreamStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *PodLogStream) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// PodLogStreamSpec says which logs to follow.
type PodLogStreamSpec struct {
	Pod       string `json:"pod,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// SinceTime leaves out earlier lines.
	SinceTime *metav1.Time `json:"sinceTime,omitempty"`
	// OnlyContainers wins over ignoreContainers.
	OnlyContainers   []string `json:"onlyContainers,omitempty"`
	IgnoreContainers []string `json:"ignoreContainers,omitempty"`
	// Cluster names a Cluster. The default is "default".
	Cluster string `json:"cluster,omitempty"`
}

// PodLogStreamStatus has an entry per container.
type PodLogStreamStatus struct {
	ContainerStatuses []ContainerLogStreamStatus `json:"containerStatuses,omitempty"`
	Error             string                     `json:"error,omitempty"`
}

// ContainerLogStreamStatus is the state of one container's stream.
type ContainerLogStreamStatus struct {
	Name       string `json:"name,omitempty"`
	Active     bool   `json:"active,omitempty"`
	Terminated bool   `json:"terminated,omitempty"`
	Error      string `json:"error,omitempty"`
}
