package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// LiveUpdate copies changed files into running containers, in place of a build.
type LiveUpdate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LiveUpdateSpec   `json:"spec"`
	Status LiveUpdateStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *LiveUpdate) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// LiveUpdateSpec says which files go where, and what runs afterwards.
type LiveUpdateSpec struct {
	// BasePath is the absolute path that the other local paths start from.
	BasePath string             `json:"basePath"`
	Selector LiveUpdateSelector `json:"selector"`
	Sources  []LiveUpdateSource `json:"sources,omitempty"`
	// StopPaths cause a full build when they change.
	StopPaths []string                  `json:"stopPaths,omitempty"`
	Syncs     []LiveUpdateSync          `json:"syncs,omitempty"`
	Execs     []LiveUpdateExec          `json:"execs,omitempty"`
	Restart   LiveUpdateRestartStrategy `json:"restart,omitempty"`
	// InitialSync copies every file into each new container.
	InitialSync *LiveUpdateInitialSync `json:"initialSync,omitempty"`
}

// LiveUpdateRestartStrategy says whether the container restarts after an update. Empty means none.
type LiveUpdateRestartStrategy string

// The values of LiveUpdateRestartStrategy.
const (
	LiveUpdateRestartStrategyNone   LiveUpdateRestartStrategy = "none"
	LiveUpdateRestartStrategyAlways LiveUpdateRestartStrategy = "always"
)

// LiveUpdateInitialSync has no options.
type LiveUpdateInitialSync struct{}

// LiveUpdateSelector finds the containers. It has one member.
type LiveUpdateSelector struct {
	Kubernetes    *LiveUpdateKubernetesSelector    `json:"kubernetes,omitempty"`
	DockerCompose *LiveUpdateDockerComposeSelector `json:"dockerCompose,omitempty"`
}

// LiveUpdateKubernetesSelector picks containers by one of image, containerName and imageMapName.
type LiveUpdateKubernetesSelector struct {
	// DiscoveryName names the KubernetesDiscovery that finds the pods.
	DiscoveryName string `json:"discoveryName"`
	// ApplyName names the KubernetesApply that made them.
	ApplyName     string `json:"applyName,omitempty"`
	Image         string `json:"image,omitempty"`
	ContainerName string `json:"containerName,omitempty"`
	ImageMapName  string `json:"imageMapName,omitempty"`
}

// LiveUpdateDockerComposeSelector picks the container of a service.
type LiveUpdateDockerComposeSelector struct {
	// Service names a DockerComposeService.
	Service string `json:"service"`
}

// LiveUpdateSource is a source of changes.
type LiveUpdateSource struct {
	// FileWatch names the FileWatch that reports them.
	FileWatch string `json:"fileWatch,omitempty"`
	// ImageMap names the ImageMap whose build already holds the earlier ones.
	ImageMap string `json:"imageMap,omitempty"`
}

// LiveUpdateSync maps a local file or folder into the container.
type LiveUpdateSync struct {
	LocalPath string `json:"localPath"`
	// ContainerPath is absolute.
	ContainerPath string `json:"containerPath"`
}

// LiveUpdateExec is a command to run in the container after the copy.
type LiveUpdateExec struct {
	Args []string `json:"args"`
	// TriggerPaths limits the command to updates that change one of them.
	TriggerPaths []string `json:"triggerPaths,omitempty"`
	// EchoOff keeps the command itself out of the log.
	EchoOff bool `json:"echoOff"`
}

// LiveUpdateStatus has an entry per container.
type LiveUpdateStatus struct {
	Containers []LiveUpdateContainerStatus `json:"containers,omitempty"`
	// Failed is set when only a full build can go on.
	Failed *LiveUpdateStateFailed `json:"failed,omitempty"`
}

// LiveUpdateContainerStatus says how current one container is.
type LiveUpdateContainerStatus struct {
	ContainerName      string                           `json:"containerName"`
	ContainerID        string                           `json:"containerID,omitempty"`
	PodName            string                           `json:"podName"`
	Namespace          string                           `json:"namespace"`
	LastFileTimeSynced metav1.MicroTime                 `json:"lastFileTimeSynced,omitempty"`
	LastExecError      string                           `json:"lastExecError,omitempty"`
	Waiting            *LiveUpdateContainerStateWaiting `json:"waiting,omitempty"`
}

// LiveUpdateContainerStateWaiting says why a container cannot be updated yet.
type LiveUpdateContainerStateWaiting struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// LiveUpdateStateFailed says why a full build is needed.
type LiveUpdateStateFailed struct {
	Reason             string           `json:"reason,omitempty"`
	Message            string           `json:"message,omitempty"`
	LastTransitionTime metav1.MicroTime `json:"lastTransitionTime,omitempty"`
}
