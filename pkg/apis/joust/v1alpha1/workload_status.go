package v1alpha1

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
)

// WorkloadStatus is what is known of a running workload.
type WorkloadStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Backend is process or kubernetes.
	Backend WorkloadBackend `json:"backend,omitempty"`
	// Endpoint is the proxy's URL.
	Endpoint string `json:"endpoint,omitempty"`
	// CanonicalEndpoint is the first direct port's URL, or else Endpoint.
	CanonicalEndpoint string `json:"canonicalEndpoint,omitempty"`
	// InternalName is what other workloads call it.
	InternalName string `json:"internalName,omitempty"`
	// ReplicaInternalNames are the replicas' own, with replicaDirect.
	ReplicaInternalNames []string `json:"replicaInternalNames,omitempty"`
	// LoadBalancer lists the direct ports and the replicas' own addresses.
	LoadBalancer []WorkloadAddress `json:"loadBalancer,omitempty"`
	// ParentID is the GVC.
	ParentID string `json:"parentId,omitempty"`

	// CurrentReplicaCount counts the replicas that exist.
	CurrentReplicaCount int32 `json:"currentReplicaCount"`
	// DesiredReplicas is what scaling asks for.
	DesiredReplicas int32 `json:"desiredReplicas"`
	// ReadyReplicas counts those that take traffic.
	ReadyReplicas int32 `json:"readyReplicas"`
	// Replicas lists those that exist, old versions included.
	Replicas []WorkloadReplica `json:"replicas,omitempty"`
	// HealthCheck is the latest readiness result.
	HealthCheck HealthCheck `json:"healthCheck,omitzero"`
	// ResolvedImages holds the digests that pods run.
	ResolvedImages *ResolvedImages `json:"resolvedImages,omitempty"`

	// Runs are a cron workload's, oldest first.
	Runs []WorkloadRun `json:"runs,omitempty"`
	// NextRunAt is when a cron workload is next due.
	NextRunAt metav1.Time `json:"nextRunAt,omitzero"`

	// Warnings name the values that cannot take effect.
	Warnings []Warning `json:"warnings,omitempty"`
	// Conditions has one, Ready, whose reason gives the state.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ConditionReady is the type of a workload's only condition.
const ConditionReady = "Ready"

// Ready returns the Ready condition, or nil before the workload has started.
func (s *WorkloadStatus) Ready() *metav1.Condition {
	return meta.FindStatusCondition(s.Conditions, ConditionReady)
}

// Reasons for which a workload is ready.
const (
	ReasonServing      = "Serving"
	ReasonScaledToZero = "ScaledToZero"
	ReasonScheduled    = "Scheduled"
	ReasonSuspended    = "Suspended"
)

// Reasons for which it is not. All but the first are errors.
const (
	ReasonStarting      = "Starting"
	ReasonCrashLoop     = "CrashLoop"
	ReasonNeedsCommand  = "NeedsCommand"
	ReasonSecretMissing = "SecretMissing"
	ReasonPortInUse     = "PortInUse"
	ReasonDeployFailed  = "DeployFailed"
)

// WorkloadAddress is a direct port or a replica's own listener.
type WorkloadAddress struct {
	Origin string `json:"origin"`
	URL    string `json:"url"`
}

// Values of WorkloadReplica.State.
const (
	ReplicaStarting    = "Starting"
	ReplicaRunning     = "Running"
	ReplicaCrashLoop   = "CrashLoop"
	ReplicaTerminating = "Terminating"
)

// WorkloadReplica is one replica: a group of processes, or a pod.
type WorkloadReplica struct {
	Name     string `json:"name"`
	Ready    bool   `json:"ready"`
	Restarts int32  `json:"restarts"`
	// PID is the first container's, on the process back end.
	PID int32  `json:"pid,omitempty"`
	Pod string `json:"pod,omitempty"`
	// State is Starting, Running, CrashLoop or Terminating.
	State     string      `json:"state,omitempty"`
	Message   string      `json:"message,omitempty"`
	CreatedAt metav1.Time `json:"createdAt,omitzero"`
	// Current means that it runs the latest version.
	Current bool `json:"current,omitempty"`
}

// ReplicaCmdName names the Cmd of one container of a replica on the process back end.
func ReplicaCmdName(replica, container string) string { return "workload:" + replica + ":" + container }

// HealthCheck is the latest readiness result, with its streak.
type HealthCheck struct {
	Active      bool        `json:"active"`
	Success     bool        `json:"success"`
	Code        int32       `json:"code,omitempty"`
	Message     string      `json:"message,omitempty"`
	Failures    int32       `json:"failures,omitempty"`
	Successes   int32       `json:"successes,omitempty"`
	LastChecked metav1.Time `json:"lastChecked,omitzero"`
}

// ResolvedImages says which digests a workload's tags stood for.
type ResolvedImages struct {
	ResolvedForVersion int64           `json:"resolvedForVersion,omitempty"`
	ResolvedAt         metav1.Time     `json:"resolvedAt,omitzero"`
	NextRetryAt        metav1.Time     `json:"nextRetryAt,omitzero"`
	ErrorMessages      []string        `json:"errorMessages,omitempty"`
	Images             []ResolvedImage `json:"images,omitempty"`
}

// ResolvedImage is one container's image.
type ResolvedImage struct {
	Digest    string             `json:"digest"`
	Manifests []ResolvedManifest `json:"manifests,omitempty"`
}

// ResolvedManifest is an image for one platform.
type ResolvedManifest struct {
	Image     string `json:"image"`
	MediaType string `json:"mediaType,omitempty"`
	Digest    string `json:"digest,omitempty"`
	Platform  string `json:"platform,omitempty"`
}

// Values of WorkloadRun.State.
const (
	RunActive    = "Active"
	RunSucceeded = "Succeeded"
	RunFailed    = "Failed"
	// RunRemoved is a run that was stopped: replaced, or past its deadline.
	RunRemoved = "Removed"
)

// WorkloadRun is one run of a cron workload.
type WorkloadRun struct {
	Name       string      `json:"name"`
	State      string      `json:"state"`
	StartedAt  metav1.Time `json:"startedAt,omitzero"`
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
	ExitCode   int32       `json:"exitCode"`
}

// Warning names a value that cannot take effect.
type Warning struct {
	Code    string `json:"code"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (w Warning) String() string { return w.Code + ": " + w.Field + ": " + w.Message }

// Columns implements apis.Tabular.
func (w *Workload) Columns() []apis.Column {
	state := ""
	if ready := w.Status.Ready(); ready != nil {
		state = ready.Reason
	}
	return []apis.Column{
		{Name: "Type", Value: string(w.Spec.Type)},
		{Name: "Ready", Value: fmt.Sprintf("%d/%d", w.Status.ReadyReplicas, w.Status.DesiredReplicas)},
		{Name: "State", Value: state},
		{Name: "Endpoint", Value: w.Status.Endpoint},
		{Name: "Backend", Value: string(w.Status.Backend), Wide: true},
	}
}
