package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// DockerComposeService is one service of a Compose project.
type DockerComposeService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DockerComposeServiceSpec   `json:"spec"`
	Status DockerComposeServiceStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *DockerComposeService) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// DockerComposeServiceSpec names the service.
type DockerComposeServiceSpec struct {
	Service string               `json:"service"`
	Project DockerComposeProject `json:"project"`
	// ImageMaps names the ImageMap objects of the images that it runs.
	ImageMaps     []string       `json:"imageMaps,omitempty"`
	DisableSource *DisableSource `json:"disableSource,omitempty"`
	// Image is the name that the Compose files give the service's image. A build from imageMaps gets this name too.
	Image string `json:"image,omitempty"`
	// ConfigHash changes when the service's resolved configuration does. Without one, every update runs Compose.
	ConfigHash string `json:"configHash,omitempty"`
	// Build, if set, has Compose build the image whenever these files have changed.
	Build *DockerComposeBuild `json:"build,omitempty"`
	// WaitFor lists the conditions of other services that must hold before a container starts.
	WaitFor []DockerComposeDependency `json:"waitFor,omitempty"`
}

// DockerComposeBuild names the files that a service's build section reads.
type DockerComposeBuild struct {
	Paths   []string    `json:"paths,omitempty"`
	Ignores []IgnoreDef `json:"ignores,omitempty"`
	// DockerfileHash changes when the Dockerfile does, which may be among the ignored files.
	DockerfileHash string `json:"dockerfileHash,omitempty"`
}

// DockerComposeDependency is an entry of depends_on.
type DockerComposeDependency struct {
	Service string `json:"service"`
	// Condition is service_healthy or service_completed_successfully.
	Condition string `json:"condition"`
	// Optional makes a failure of that service a warning.
	Optional bool `json:"optional,omitempty"`
}

// DockerComposeProject holds what Compose needs to load a project.
type DockerComposeProject struct {
	Name        string   `json:"name,omitempty"`
	ConfigPaths []string `json:"configPaths,omitempty"`
	// ProjectPath is the folder that relative paths start from.
	ProjectPath string `json:"projectPath,omitempty"`
	// YAML holds documents that are merged after configPaths.
	YAML     string   `json:"yaml,omitempty"`
	EnvFile  string   `json:"envFile,omitempty"`
	Profiles []string `json:"profiles,omitempty"`
	// Wait makes an update wait until the service is healthy.
	Wait bool `json:"wait,omitempty"`
}

// DockerComposeServiceStatus describes the service's container.
type DockerComposeServiceStatus struct {
	ContainerID         string                `json:"containerID,omitempty"`
	ContainerName       string                `json:"containerName,omitempty"`
	ContainerState      *DockerContainerState `json:"containerState,omitempty"`
	PortBindings        []DockerPortBinding   `json:"portBindings,omitempty"`
	ApplyError          string                `json:"applyError,omitempty"`
	LastApplyStartTime  metav1.MicroTime      `json:"lastApplyStartTime,omitempty"`
	LastApplyFinishTime metav1.MicroTime      `json:"lastApplyFinishTime,omitempty"`
	DisableStatus       *DisableStatus        `json:"disableStatus,omitempty"`
	// Replicas lists every container of the service. The fields above describe the first, or one that is failing.
	Replicas []DockerComposeReplica `json:"replicas,omitempty"`
}

// DockerComposeReplica is one container of a service.
type DockerComposeReplica struct {
	ID    string               `json:"id"`
	Name  string               `json:"name"`
	State DockerContainerState `json:"state"`
}

// DockerContainerState is a container's state as Docker reports it.
type DockerContainerState struct {
	// Status is created, running, paused, restarting, removing, exited or dead.
	Status     string           `json:"status,omitempty"`
	Running    bool             `json:"running,omitempty"`
	Error      string           `json:"error,omitempty"`
	ExitCode   int32            `json:"exitCode,omitempty"`
	StartedAt  metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt metav1.MicroTime `json:"finishedAt,omitempty"`
	// HealthStatus is starting, healthy or unhealthy, or empty without a health check.
	HealthStatus string `json:"healthStatus,omitempty"`
}

// DockerPortBinding is a published port.
type DockerPortBinding struct {
	ContainerPort int32  `json:"containerPort,omitempty"`
	HostPort      int32  `json:"hostPort,omitempty"`
	HostIP        string `json:"hostIP,omitempty"`
}

// DockerComposeLogStream copies a Compose service's logs to a resource's log.
type DockerComposeLogStream struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DockerComposeLogStreamSpec   `json:"spec"`
	Status DockerComposeLogStreamStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *DockerComposeLogStream) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// DockerComposeLogStreamSpec names the service.
type DockerComposeLogStreamSpec struct {
	Service string               `json:"service"`
	Project DockerComposeProject `json:"project"`
	// SinceTime leaves out earlier lines.
	SinceTime *metav1.Time `json:"sinceTime,omitempty"`
}

// DockerComposeLogStreamStatus is the state of the stream.
type DockerComposeLogStreamStatus struct {
	StartedAt metav1.MicroTime `json:"startedAt,omitempty"`
	Error     string           `json:"error,omitempty"`
}
