package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// ImageMap maps an image's name in deployed objects to its latest build.
type ImageMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ImageMapSpec   `json:"spec"`
	Status ImageMapStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *ImageMap) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// ImageMapSpec says which image references to replace.
type ImageMapSpec struct {
	// Selector is an image name.
	Selector string `json:"selector"`
	// MatchExact requires the tag to match too.
	MatchExact bool `json:"matchExact,omitempty"`
	// MatchInEnvVars also replaces values of environment variables.
	MatchInEnvVars  bool                     `json:"matchInEnvVars,omitempty"`
	OverrideCommand *ImageMapOverrideCommand `json:"overrideCommand,omitempty"`
	OverrideArgs    *ImageMapOverrideArgs    `json:"overrideArgs,omitempty"`
}

// ImageMapOverrideCommand replaces the command of containers that run the image.
type ImageMapOverrideCommand struct {
	Command []string `json:"command"`
}

// ImageMapOverrideArgs replaces the arguments of containers that run the image.
type ImageMapOverrideArgs struct {
	Args []string `json:"args"`
}

// ImageMapStatus is the latest build.
type ImageMapStatus struct {
	// Image is the same as imageFromCluster.
	Image string `json:"image,omitempty"`
	// ImageFromLocal is the reference that works on this machine.
	ImageFromLocal string `json:"imageFromLocal,omitempty"`
	// ImageFromCluster is the reference that works in the cluster.
	ImageFromCluster string            `json:"imageFromCluster,omitempty"`
	BuildStartTime   *metav1.MicroTime `json:"buildStartTime,omitempty"`
	// Supervised means that the image starts its program through joust's agent, which can restart it.
	Supervised bool `json:"supervised,omitempty"`
}

// DockerImage is an image that is built from a Dockerfile.
type DockerImage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DockerImageSpec   `json:"spec"`
	Status DockerImageStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *DockerImage) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// DockerImageSpec mirrors docker_build().
type DockerImageSpec struct {
	// Ref is the image's name.
	Ref                string `json:"ref"`
	DockerfileContents string `json:"dockerfileContents,omitempty"`
	// Context is the absolute path of the build context.
	Context        string      `json:"context,omitempty"`
	ContextIgnores []IgnoreDef `json:"contextIgnores,omitempty"`
	// Args are build arguments, as KEY=VALUE or KEY.
	Args []string `json:"args,omitempty"`
	// Target is the stage to build.
	Target string `json:"target,omitempty"`
	// SSHAgentConfigs are values of `docker build --ssh`.
	SSHAgentConfigs []string `json:"sshAgentConfigs,omitempty"`
	// Secrets are values of `docker build --secret`.
	Secrets []string `json:"secrets,omitempty"`
	Network string   `json:"network,omitempty"`
	// Pull fetches base images even when they are present.
	Pull       bool     `json:"pull,omitempty"`
	CacheFrom  []string `json:"cacheFrom,omitempty"`
	Platform   string   `json:"platform,omitempty"`
	ExtraTags  []string `json:"extraTags,omitempty"`
	ExtraHosts []string `json:"extraHosts,omitempty"`
	// ImageMaps names the ImageMap objects of its base images.
	ImageMaps []string `json:"imageMaps,omitempty"`
	// Cluster names the Cluster that will run the image.
	Cluster      string            `json:"cluster,omitempty"`
	ClusterNeeds ClusterImageNeeds `json:"clusterNeeds,omitempty"`
}

// ClusterImageNeeds says whether a cluster runs an image or it is only a base of others.
type ClusterImageNeeds string

// The values of ClusterImageNeeds.
const (
	ClusterImageNeedsPush ClusterImageNeeds = "push"
	ClusterImageNeedsBase ClusterImageNeeds = "base-image"
)

// DockerImageStatus describes the current or last build.
type DockerImageStatus struct {
	// Ref is the built image.
	Ref           string                   `json:"ref,omitempty"`
	Waiting       *StateWaiting            `json:"waiting,omitempty"`
	Building      *ImageStateBuilding      `json:"building,omitempty"`
	Completed     *ImageStateCompleted     `json:"completed,omitempty"`
	StageStatuses []DockerImageStageStatus `json:"stageStatuses,omitempty"`
}

// ImageStateBuilding is a build in progress.
type ImageStateBuilding struct {
	Reason    string           `json:"reason,omitempty"`
	StartedAt metav1.MicroTime `json:"startedAt,omitempty"`
}

// ImageStateCompleted is a finished build.
type ImageStateCompleted struct {
	Reason     string           `json:"reason,omitempty"`
	Error      string           `json:"error,omitempty"`
	StartedAt  metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt metav1.MicroTime `json:"finishedAt,omitempty"`
}

// DockerImageStageStatus is one step of a build.
type DockerImageStageStatus struct {
	Name       string            `json:"name"`
	Cached     bool              `json:"cached,omitempty"`
	StartedAt  *metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	Error      string            `json:"error,omitempty"`
}

// CmdImage is an image that a command builds.
type CmdImage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CmdImageSpec   `json:"spec"`
	Status CmdImageStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *CmdImage) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// CmdImageSpec mirrors custom_build().
type CmdImageSpec struct {
	// Ref is the image's name.
	Ref string `json:"ref"`
	// Args is the program and its arguments.
	Args []string `json:"args,omitempty"`
	Dir  string   `json:"dir,omitempty"`
	Env  []string `json:"env,omitempty"`
	// ImageMaps names the ImageMap objects of its base images.
	ImageMaps []string `json:"imageMaps,omitempty"`
	// OutputMode says where the command leaves the image.
	OutputMode CmdImageOutputMode `json:"outputMode,omitempty"`
	// OutputTag is the tag that the command gives the image, if it does not use $EXPECTED_REF.
	OutputTag string `json:"outputTag,omitempty"`
	// OutputsImageRefTo is a file to which the command writes the image's reference.
	OutputsImageRefTo string `json:"outputsImageRefTo,omitempty"`
	// Cluster names the Cluster that will run the image.
	Cluster      string            `json:"cluster,omitempty"`
	ClusterNeeds ClusterImageNeeds `json:"clusterNeeds,omitempty"`
}

// CmdImageOutputMode says where a command leaves its image. Empty means local-docker.
type CmdImageOutputMode string

// The values of CmdImageOutputMode.
const (
	CmdImageOutputLocalDocker          CmdImageOutputMode = "local-docker"
	CmdImageOutputLocalDockerAndRemote CmdImageOutputMode = "local-docker-and-remote"
	CmdImageOutputRemote               CmdImageOutputMode = "remote"
)

// CmdImageStatus describes the current or last build.
type CmdImageStatus struct {
	// Ref is the built image.
	Ref       string               `json:"ref,omitempty"`
	Waiting   *StateWaiting        `json:"waiting,omitempty"`
	Building  *ImageStateBuilding  `json:"building,omitempty"`
	Completed *ImageStateCompleted `json:"completed,omitempty"`
}
