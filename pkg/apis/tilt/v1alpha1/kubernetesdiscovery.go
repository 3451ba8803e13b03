package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// KubernetesDiscovery finds pods, and keeps PodLogStream and PortForward objects pointed at them.
type KubernetesDiscovery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   KubernetesDiscoverySpec   `json:"spec"`
	Status KubernetesDiscoveryStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *KubernetesDiscovery) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// KubernetesDiscoverySpec says which pods to find.
type KubernetesDiscoverySpec struct {
	Watches []KubernetesWatchRef `json:"watches"`
	// ExtraSelectors add pods of the watched namespaces, whoever owns them.
	ExtraSelectors           []metav1.LabelSelector    `json:"extraSelectors,omitempty"`
	PortForwardTemplateSpec  *PortForwardTemplateSpec  `json:"portForwardTemplateSpec,omitempty"`
	PodLogStreamTemplateSpec *PodLogStreamTemplateSpec `json:"podLogStreamTemplateSpec,omitempty"`
	// Cluster names a Cluster. The default is "default".
	Cluster string `json:"cluster,omitempty"`
}

// KubernetesWatchRef finds the pod with a UID, or those that it owns through any chain of owners.
type KubernetesWatchRef struct {
	UID       string `json:"uid,omitempty"`
	Namespace string `json:"namespace"`
	// Name is only a note for readers.
	Name string `json:"name,omitempty"`
}

// PortForwardTemplateSpec is copied to one PortForward, on the best pod.
type PortForwardTemplateSpec struct {
	Forwards []Forward `json:"forwards"`
}

// PodLogStreamTemplateSpec is copied to one PodLogStream per pod.
type PodLogStreamTemplateSpec struct {
	SinceTime        *metav1.Time `json:"sinceTime,omitempty"`
	OnlyContainers   []string     `json:"onlyContainers,omitempty"`
	IgnoreContainers []string     `json:"ignoreContainers,omitempty"`
}

// KubernetesDiscoveryStatus lists the pods found.
type KubernetesDiscoveryStatus struct {
	MonitorStartTime metav1.MicroTime `json:"monitorStartTime,omitempty"`
	Pods             []Pod            `json:"pods"`
	// Waiting is set while pods cannot be looked for.
	Waiting *StateWaiting                    `json:"waiting,omitempty"`
	Running *KubernetesDiscoveryStateRunning `json:"running,omitempty"`
	// ObservedGeneration is the generation of the spec whose pods are listed, and whose forwards have been tried.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// KubernetesDiscoveryStateRunning is the state while pods are looked for.
type KubernetesDiscoveryStateRunning struct {
	StartTime metav1.MicroTime `json:"startTime"`
}

// Pod sums up a pod of the cluster.
type Pod struct {
	UID       string      `json:"uid"`
	Name      string      `json:"name"`
	Namespace string      `json:"namespace"`
	CreatedAt metav1.Time `json:"createdAt"`
	Phase     string      `json:"phase"`
	// Status is a short text such as Running, Init:0/2 or CrashLoopBackOff.
	Status   string `json:"status"`
	Deleting bool   `json:"deleting"`
	// Errors are gathered from the pod and its containers.
	Errors         []string       `json:"errors"`
	Conditions     []PodCondition `json:"conditions,omitempty"`
	InitContainers []Container    `json:"initContainers,omitempty"`
	Containers     []Container    `json:"containers"`
	// AncestorUID is the watched UID that led here. It is empty for a pod that a selector found.
	AncestorUID string    `json:"ancestorUID,omitempty"`
	Owner       *PodOwner `json:"owner,omitempty"`
	// PodTemplateSpecHash ties the pod to the deploy that made it.
	PodTemplateSpecHash string `json:"podTemplateSpecHash,omitempty"`
	Node                string `json:"node,omitempty"`
	// Superseded marks a pod of an older revision of its workload, or one that its workload has replaced.
	Superseded bool `json:"superseded,omitempty"`
	// Events are the cluster's recent events about the pod, oldest first.
	Events []PodEvent `json:"events,omitempty"`
}

// PodOwner is a pod's direct owner.
type PodOwner struct {
	APIVersion        string      `json:"apiVersion"`
	Kind              string      `json:"kind"`
	Name              string      `json:"name"`
	CreationTimestamp metav1.Time `json:"creationTimestamp,omitempty"`
}

// PodCondition is a condition as the cluster reports it.
type PodCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
}

// PodEvent is something that the cluster said about a pod.
type PodEvent struct {
	Time metav1.Time `json:"time,omitempty"`
	// Type is Normal or Warning.
	Type    string `json:"type,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Container is one container of a pod.
type Container struct {
	Name string `json:"name"`
	// ID has no runtime prefix.
	ID    string `json:"id"`
	Image string `json:"image"`
	Ready bool   `json:"ready"`
	// Restarts includes those before the daemon started.
	Restarts int32          `json:"restarts"`
	Ports    []int32        `json:"ports"`
	State    ContainerState `json:"state"`
}

// ContainerState has at most one member. None means waiting.
type ContainerState struct {
	Waiting    *ContainerStateWaiting    `json:"waiting"`
	Running    *ContainerStateRunning    `json:"running"`
	Terminated *ContainerStateTerminated `json:"terminated"`
}

// ContainerStateWaiting is the state of a container that is yet to start.
type ContainerStateWaiting struct {
	Reason string `json:"reason"`
}

// ContainerStateRunning is the state of a live container.
type ContainerStateRunning struct {
	StartedAt metav1.Time `json:"startedAt"`
}

// ContainerStateTerminated is the state of a container that ended.
type ContainerStateTerminated struct {
	ExitCode   int32       `json:"exitCode"`
	StartedAt  metav1.Time `json:"startedAt"`
	FinishedAt metav1.Time `json:"finishedAt"`
	Reason     string      `json:"reason,omitempty"`
}
