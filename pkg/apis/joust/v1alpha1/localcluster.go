package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// LocalCluster is a Kubernetes cluster of real nodes on this machine. It owns the Cluster of the same name.
// Deleting the object leaves the cluster running: only `joust cluster delete` removes it.
type LocalCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LocalClusterSpec   `json:"spec"`
	Status LocalClusterStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *LocalCluster) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// The drivers of a LocalCluster.
const (
	DriverAuto      = "auto"
	DriverNamespace = "namespace"
	DriverDocker    = "docker"
)

// Who sizes a LocalCluster's autoscaled pools.
const (
	AutoscalerBuiltin  = "builtin"
	AutoscalerExternal = "external"
	AutoscalerOff      = "off"
)

// The modes of a NodeProxy.
const (
	ProxyOn      = "on"
	ProxyOff     = "off"
	ProxyDefault = "default"
)

// DefaultNodeNetwork is the subnet of a LocalCluster that names none. Clusters may share one.
const DefaultNodeNetwork = "10.99.0.0/24"

// LocalClusterSpec describes a cluster.
type LocalClusterSpec struct {
	// Control names the NodePools that run the control plane. With none, there is one node as large as the machine.
	Control []string `json:"control,omitempty"`
	// Compute names the NodePools that run pods. If there are any, control nodes are tainted.
	Compute []string `json:"compute,omitempty"`
	// Driver is auto, namespace or docker. It is fixed once the cluster exists.
	Driver string `json:"driver,omitempty"`
	// Version is a Kubernetes version, such as 1.34. Empty means the installed one.
	Version string `json:"version,omitempty"`
	// Network is the IPv4 subnet of the nodes. It is fixed once the cluster exists.
	Network string `json:"network,omitempty"`
	// Proxy is how nodes pull images.
	Proxy *NodeProxy `json:"proxy,omitempty"`
	// Autoscaler is builtin, external or off.
	Autoscaler string `json:"autoscaler,omitempty"`
	// Default makes it the target of what names no cluster.
	Default bool `json:"default,omitempty"`
	// Notices come from importing a manifest. A refusal among them stops all changes.
	Notices []ClusterNotice `json:"notices,omitempty"`
	// DisableSource stops changes and closes load balancers. The nodes go on running.
	DisableSource *tiltv1.DisableSource `json:"disableSource,omitempty"`
}

// NodeProxy sets the proxy variables of each node's container runtime.
type NodeProxy struct {
	// Mode is on, off or default, which takes the daemon's own variables.
	Mode     string `json:"mode,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// NoProxy lists more exempt hosts, with commas between. Loopback and the cluster's ranges always are.
	NoProxy string `json:"noProxy,omitempty"`
}

// ClusterNotice tells of something that has no meaning here, or cannot be done.
type ClusterNotice struct {
	// Type is Warning or Refusal.
	Type string `json:"type"`
	// Reason is a name, such as CloudSimulated or NeedsRoot.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The types of ClusterNotice.
const (
	NoticeWarning = "Warning"
	NoticeRefusal = "Refusal"
)

func (n ClusterNotice) String() string { return n.Reason + ": " + n.Message }

// Default implements apis.Defaulter.
func (o *LocalCluster) Default() {
	o.Spec.Driver = cmp.Or(o.Spec.Driver, DriverAuto)
	o.Spec.Network = cmp.Or(o.Spec.Network, DefaultNodeNetwork)
	o.Spec.Autoscaler = cmp.Or(o.Spec.Autoscaler, AutoscalerBuiltin)
	if o.Spec.Proxy != nil {
		o.Spec.Proxy.Mode = cmp.Or(o.Spec.Proxy.Mode, ProxyDefault)
	}
}
