package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// Cluster is a connection to Kubernetes or Docker.
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec   `json:"spec"`
	Status ClusterStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Cluster) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// ClusterSpec says what to connect to.
type ClusterSpec struct {
	Connection *ClusterConnection `json:"connection,omitempty"`
	// DefaultRegistry receives images when the cluster announces no registry of its own.
	DefaultRegistry *RegistryHosting `json:"defaultRegistry,omitempty"`
}

// ClusterConnection has one member.
type ClusterConnection struct {
	Kubernetes *KubernetesClusterConnection `json:"kubernetes,omitempty"`
	Docker     *DockerClusterConnection     `json:"docker,omitempty"`
}

// KubernetesClusterConnection overrides the kubeconfig's current choices.
type KubernetesClusterConnection struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// LocalCluster names a LocalCluster to reach in place of a context of the user's kubeconfig.
	LocalCluster string `json:"localCluster,omitempty"`
}

// LocalCluster names the LocalCluster that it leads to, or is "".
func (o *Cluster) LocalCluster() string {
	if connection := o.Spec.Connection; connection != nil && connection.Kubernetes != nil {
		return connection.Kubernetes.LocalCluster
	}
	return ""
}

// DockerClusterConnection overrides the environment's Docker engine.
type DockerClusterConnection struct {
	Host string `json:"host,omitempty"`
}

// ClusterStatus describes the connection.
type ClusterStatus struct {
	// Arch is the processor architecture, as Go names it.
	Arch        string            `json:"arch,omitempty"`
	Version     string            `json:"version,omitempty"`
	Error       string            `json:"error,omitempty"`
	ConnectedAt *metav1.MicroTime `json:"connectedAt,omitempty"`
	// Registry is the registry that the cluster announces.
	Registry   *RegistryHosting         `json:"registry,omitempty"`
	Connection *ClusterConnectionStatus `json:"connection,omitempty"`
	// ID is the UID of the namespace kube-system, which differs for a cluster that has been made anew. Tilt has no such field.
	ID string `json:"id,omitempty"`
}

// ClusterConnectionStatus is what the connection resolved to.
type ClusterConnectionStatus struct {
	Kubernetes *KubernetesClusterConnectionStatus `json:"kubernetes,omitempty"`
}

// KubernetesClusterConnectionStatus names the cluster in use.
type KubernetesClusterConnectionStatus struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Product   string `json:"product,omitempty"`
	// ConfigPath is a kubeconfig that holds only this connection.
	ConfigPath string `json:"configPath,omitempty"`
}

// RegistryHosting is a registry's address as seen from several places.
type RegistryHosting struct {
	// Host is its address from this machine.
	Host string `json:"host"`
	// HostFromClusterNetwork is its address from inside a pod.
	HostFromClusterNetwork string `json:"hostFromClusterNetwork,omitempty"`
	// HostFromContainerRuntime is its address from a node's container runtime.
	HostFromContainerRuntime string `json:"hostFromContainerRuntime,omitempty"`
	Help                     string `json:"help,omitempty"`
	// SingleName is one repository that receives every image.
	SingleName string `json:"singleName,omitempty"`
}
