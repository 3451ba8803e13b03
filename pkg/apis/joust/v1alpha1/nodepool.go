package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// LabelNodePool names the pool on each node of a LocalCluster.
const LabelNodePool = "joust.dev/node-pool"

// NodePool is a template of nodes. Each use by a LocalCluster, as control or compute, gets nodes of its own.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodePoolSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (o *NodePool) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// NodePoolSpec has either Count, or Min and Max.
type NodePoolSpec struct {
	// Count is a fixed number of nodes.
	Count *int32 `json:"count,omitempty"`
	// Min and Max bound the number that an autoscaler chooses.
	Min *int32 `json:"min,omitempty"`
	Max *int32 `json:"max,omitempty"`
	// CPU and Memory are what pods may request of one node: 1 and 1Gi unless given. A change replaces the nodes.
	CPU    resource.Quantity `json:"cpu,omitzero"`
	Memory resource.Quantity `json:"memory,omitzero"`
	// Labels, Annotations and Taints go on each Node, and change in place.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
	// NodeTypeLabel, if set, is the key of a label whose value is control or compute.
	NodeTypeLabel string `json:"nodeTypeLabel,omitempty"`
	// Region and Zone become the topology labels.
	Region string `json:"region,omitempty"`
	Zone   string `json:"zone,omitempty"`
	// Spot adds the label and the NoSchedule taint claudie.io/spot=true.
	Spot bool `json:"spot,omitempty"`
	// NodeImage is the image of the docker driver's nodes. A change replaces the nodes.
	NodeImage string `json:"nodeImage,omitempty"`
	// ScaleDownAfter is how long a node must be idle before an autoscaler removes it.
	ScaleDownAfter *metav1.Duration `json:"scaleDownAfter,omitempty"`
	// ScaleDownUtilization is the share of requested CPU and memory under which a node is idle.
	ScaleDownUtilization *float64 `json:"scaleDownUtilization,omitempty"`
}

// Autoscaled reports whether an autoscaler chooses the number of nodes.
func (s *NodePoolSpec) Autoscaled() bool { return s.Max != nil }

// Default implements apis.Defaulter.
func (o *NodePool) Default() {
	if o.Spec.CPU.IsZero() {
		o.Spec.CPU = resource.MustParse("1")
	}
	if o.Spec.Memory.IsZero() {
		o.Spec.Memory = resource.MustParse("1Gi")
	}
}
