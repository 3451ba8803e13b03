package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// UIResource sums up one resource or Tiltfile. It is for reading.
type UIResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   UIResourceSpec   `json:"spec"`
	Status UIResourceStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *UIResource) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// UIResourceSpec is empty.
type UIResourceSpec struct{}

// UIResourceStatus is the state of a resource's updates and of what they run.
type UIResourceStatus struct {
	// UpdateStatus is none, pending, in_progress, ok, error or not_applicable.
	UpdateStatus UpdateStatus `json:"updateStatus,omitempty"`
	// RuntimeStatus is unknown, none, pending, ok, error or not_applicable.
	RuntimeStatus RuntimeStatus `json:"runtimeStatus,omitempty"`
	// Conditions are UpToDate and Ready.
	Conditions []UIResourceCondition `json:"conditions,omitempty"`
	// BuildHistory holds the last two updates, newest first.
	BuildHistory []UIBuildTerminated `json:"buildHistory,omitempty"`
	CurrentBuild *UIBuildRunning     `json:"currentBuild,omitempty"`
	// LastDeployTime is when the last successful update ended.
	LastDeployTime metav1.MicroTime `json:"lastDeployTime,omitempty"`
	// PendingBuildSince is the time of the oldest change that no update has taken in.
	PendingBuildSince metav1.MicroTime `json:"pendingBuildSince,omitempty"`
	HasPendingChanges bool             `json:"hasPendingChanges,omitempty"`
	// Queued is true from a trigger until its update starts.
	Queued bool `json:"queued,omitempty"`
	// TriggerMode is 0 for automatic, 1 for manual with a first run, 2 for manual, 3 for automatic without a first run.
	TriggerMode int32 `json:"triggerMode,omitempty"`
	// Order is the resource's place in the UIs.
	Order         int32                  `json:"order,omitempty"`
	EndpointLinks []UIResourceLink       `json:"endpointLinks,omitempty"`
	Specs         []UIResourceTargetSpec `json:"specs,omitempty"`
	// Waiting says why a pending update has not started.
	Waiting             *UIResourceStateWaiting `json:"waiting,omitempty"`
	DisableStatus       DisableResourceStatus   `json:"disableStatus"`
	LocalResourceInfo   *UIResourceLocal        `json:"localResourceInfo,omitempty"`
	ComposeResourceInfo *UIResourceCompose      `json:"composeResourceInfo,omitempty"`
	K8sResourceInfo     *UIResourceKubernetes   `json:"k8sResourceInfo,omitempty"`
}

// UpdateStatus is the state of a resource's updates.
type UpdateStatus string

// The values of UpdateStatus.
const (
	UpdateStatusNone          UpdateStatus = "none"
	UpdateStatusPending       UpdateStatus = "pending"
	UpdateStatusInProgress    UpdateStatus = "in_progress"
	UpdateStatusOK            UpdateStatus = "ok"
	UpdateStatusError         UpdateStatus = "error"
	UpdateStatusNotApplicable UpdateStatus = "not_applicable"
)

// RuntimeStatus is the state of what a resource runs.
type RuntimeStatus string

// The values of RuntimeStatus.
const (
	RuntimeStatusUnknown       RuntimeStatus = "unknown"
	RuntimeStatusNone          RuntimeStatus = "none"
	RuntimeStatusPending       RuntimeStatus = "pending"
	RuntimeStatusOK            RuntimeStatus = "ok"
	RuntimeStatusError         RuntimeStatus = "error"
	RuntimeStatusNotApplicable RuntimeStatus = "not_applicable"
)

// The values of UIResourceStatus.TriggerMode.
const (
	TriggerModeAuto int32 = iota
	TriggerModeManualWithAutoInit
	TriggerModeManual
	TriggerModeAutoWithManualInit
)

// UIResourceCondition is a fact that `wait --for=condition=TYPE` can wait for.
type UIResourceCondition struct {
	Type               UIResourceConditionType `json:"type"`
	Status             metav1.ConditionStatus  `json:"status"`
	LastTransitionTime metav1.MicroTime        `json:"lastTransitionTime,omitempty"`
	// Reason is Disabled, RuntimeError, UpdateError, RuntimePending, UpdatePending or Unknown while the status is False.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// UIResourceConditionType names a condition.
type UIResourceConditionType string

// The values of UIResourceConditionType.
const (
	UIResourceReady    UIResourceConditionType = "Ready"
	UIResourceUpToDate UIResourceConditionType = "UpToDate"
)

// UIBuildRunning is an update in progress.
type UIBuildRunning struct {
	StartTime metav1.MicroTime `json:"startTime,omitempty"`
	SpanID    string           `json:"spanID,omitempty"`
}

// UIBuildTerminated is a finished update.
type UIBuildTerminated struct {
	StartTime  metav1.MicroTime `json:"startTime,omitempty"`
	FinishTime metav1.MicroTime `json:"finishTime,omitempty"`
	Error      string           `json:"error,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
	SpanID     string           `json:"spanID,omitempty"`
}

// UIResourceLink is an address that the resource serves or points to.
type UIResourceLink struct {
	URL  string `json:"url,omitempty"`
	Name string `json:"name,omitempty"`
}

// UIResourceTargetSpec is one thing that an update builds or deploys.
type UIResourceTargetSpec struct {
	ID            string               `json:"id,omitempty"`
	Type          UIResourceTargetType `json:"type,omitempty"`
	HasLiveUpdate bool                 `json:"hasLiveUpdate,omitempty"`
}

// UIResourceTargetType is a sort of thing to build or deploy.
type UIResourceTargetType string

// The values of UIResourceTargetType.
const (
	UIResourceTargetTypeImage         UIResourceTargetType = "image"
	UIResourceTargetTypeKubernetes    UIResourceTargetType = "k8s"
	UIResourceTargetTypeDockerCompose UIResourceTargetType = "docker-compose"
	UIResourceTargetTypeLocal         UIResourceTargetType = "local"
)

// UIResourceStateWaiting says what holds an update back.
type UIResourceStateWaiting struct {
	Reason string                        `json:"reason"`
	On     []UIResourceStateWaitingOnRef `json:"on,omitempty"`
}

// The values of UIResourceStateWaiting.Reason.
const (
	WaitingTiltfileReload        = "tiltfile-reload"
	WaitingForLocal              = "waiting-for-local"
	WaitingUnparallelizableLocal = "is-unparallelizable-local"
	WaitingForUncategorized      = "waiting-for-uncategorized"
	WaitingBuildingComponent     = "building-component"
	WaitingForDep                = "waiting-for-dep"
	WaitingForDeploy             = "waiting-for-deploy"
	WaitingForCluster            = "waiting-for-cluster"
)

// UIResourceStateWaitingOnRef names an object that is waited for.
type UIResourceStateWaitingOnRef struct {
	Group      string `json:"group"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// DisableResourceStatus says whether a resource is switched on.
type DisableResourceStatus struct {
	State         DisableState    `json:"state"`
	EnabledCount  int32           `json:"enabledCount"`
	DisabledCount int32           `json:"disabledCount"`
	Sources       []DisableSource `json:"sources"`
}

// UIResourceLocal describes a local resource.
type UIResourceLocal struct {
	// PID is that of its server, while it runs.
	PID int64 `json:"pid,omitempty"`
}

// UIResourceCompose describes a Compose service.
type UIResourceCompose struct {
	HealthStatus string `json:"healthStatus,omitempty"`
}

// UIResourceKubernetes describes a resource's most recent pod.
type UIResourceKubernetes struct {
	PodName            string      `json:"podName,omitempty"`
	PodCreationTime    metav1.Time `json:"podCreationTime,omitempty"`
	PodUpdateStartTime metav1.Time `json:"podUpdateStartTime,omitempty"`
	PodStatus          string      `json:"podStatus,omitempty"`
	PodStatusMessage   string      `json:"podStatusMessage,omitempty"`
	AllContainersReady bool        `json:"allContainersReady,omitempty"`
	PodRestarts        int32       `json:"podRestarts,omitempty"`
	SpanID             string      `json:"spanID,omitempty"`
	// DisplayNames name the resource's objects as NAME:KIND.
	DisplayNames []string `json:"displayNames,omitempty"`
}
