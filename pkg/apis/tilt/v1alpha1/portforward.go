package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// PortForward connects ports of this machine to a pod, and reconnects for ever.
type PortForward struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PortForwardSpec   `json:"spec"`
	Status PortForwardStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *PortForward) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// PortForwardSpec says what to connect.
type PortForwardSpec struct {
	PodName   string    `json:"podName"`
	Namespace string    `json:"namespace,omitempty"`
	Forwards  []Forward `json:"forwards"`
	// Cluster names a Cluster. The default is "default".
	Cluster string `json:"cluster,omitempty"`
}

// Forward is one port.
type Forward struct {
	// LocalPort is 0 to take a free port, which the status then shows.
	LocalPort     int32 `json:"localPort,omitempty"`
	ContainerPort int32 `json:"containerPort"`
	// DeclaredPort is what localPort was before --isolate moved it. It stands in for localPort when a missing containerPort is inferred.
	DeclaredPort int32 `json:"declaredPort,omitempty"`
	// Host is the address to listen on. The default is localhost.
	Host string `json:"host,omitempty"`
	// Name labels the link.
	Name string `json:"name,omitempty"`
	// Path is added to the link.
	Path string `json:"path,omitempty"`
	// Service names a Service to reach in place of the pod. containerPort is then a port of the Service.
	Service string `json:"service,omitempty"`
}

// PortForwardStatus has an entry per port.
type PortForwardStatus struct {
	ForwardStatuses []ForwardStatus `json:"forwardStatuses,omitempty"`
}

// ForwardStatus is the state of one port.
type ForwardStatus struct {
	LocalPort     int32 `json:"localPort"`
	ContainerPort int32 `json:"containerPort"`
	// Addresses are those listened on.
	Addresses []string         `json:"addresses"`
	StartedAt metav1.MicroTime `json:"startedAt,omitempty"`
	Error     string           `json:"error,omitempty"`
}
