package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// ResourceStatus is all that the daemon has concluded about a resource.
type ResourceStatus struct {
	// ObservedGeneration is 0 until the resource has been looked at.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Disabled           bool  `json:"disabled,omitempty"`
	// TriggerMode is the spec's, unless a user has overridden it.
	TriggerMode int32 `json:"triggerMode"`
	// Update is none (nothing was asked for), pending, in_progress, ok, error, or
	// not_applicable (a server with no command before it). Changes that wait for a trigger leave it as it was.
	Update tiltv1.UpdateStatus `json:"update,omitempty"`
	// Runtime is none, pending, ok, error, or not_applicable (nothing goes on running).
	Runtime tiltv1.RuntimeStatus `json:"runtime,omitempty"`
	// RuntimeMessage says why Runtime is pending or error.
	RuntimeMessage string `json:"runtimeMessage,omitempty"`
	// RuntimeSince is when Runtime last changed.
	RuntimeSince metav1.MicroTime `json:"runtimeSince,omitzero"`
	// Running means that a process or container has started, ready or not.
	Running bool `json:"running,omitempty"`
	// Ready means that Runtime is ok, or not_applicable after a successful update.
	Ready bool `json:"ready"`
	// LastReadyTime is when it last became ready. Dependents wait until it is set.
	LastReadyTime metav1.MicroTime `json:"lastReadyTime,omitzero"`
	// Failure is set while Update or Runtime is error.
	Failure *Failure `json:"failure,omitempty"`
	// Waiting says why a wanted update has not started or cannot go on.
	Waiting *Waiting `json:"waiting,omitempty"`
	// Pending is what the next update will take up.
	Pending *Change `json:"pending,omitempty"`
	// Queued means that a trigger waits its turn.
	Queued bool `json:"queued,omitempty"`
	// Current is the update under way.
	Current *Update `json:"current,omitempty"`
	// History holds the latest finished updates, newest first.
	History []Update `json:"history,omitempty"`
	// LastDeployTime is when the last successful update ended.
	LastDeployTime metav1.MicroTime `json:"lastDeployTime,omitzero"`
	// Links are the spec's, then those of forwarded or published ports.
	Links []tiltv1.UIResourceLink `json:"links,omitempty"`
	// CurrentPods names the pods of the last deploy, newest first.
	CurrentPods   []string `json:"currentPods,omitempty"`
	Replicas      int32    `json:"replicas,omitempty"`
	ReadyReplicas int32    `json:"readyReplicas,omitempty"`
	Restarts      int32    `json:"restarts,omitempty"`
	// ServeCmd names the Cmd of a local server.
	ServeCmd string `json:"serveCmd,omitempty"`
	// PID is that of a running local server.
	PID int32 `json:"pid,omitempty"`
}

// Busy reports whether the resource is on its way somewhere, with no trigger needed.
// One that is neither busy nor failed is as live as it will get.
func (s *ResourceStatus) Busy() bool {
	return s.ObservedGeneration == 0 || s.Update == tiltv1.UpdateStatusPending || s.Update == tiltv1.UpdateStatusInProgress ||
		s.Failure == nil && s.Runtime == tiltv1.RuntimeStatusPending
}

// Failure is the cause of an error, and where in the log to read more.
type Failure struct {
	// Stage is update or runtime.
	Stage string `json:"stage"`
	// Message is a few lines at most.
	Message string `json:"message"`
	// SpanID is the log span of the failed update or server.
	SpanID string `json:"spanID,omitempty"`
	// Pod and Container select the log of a failed container.
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// The stages of a Failure.
const (
	StageUpdate  = "update"
	StageRuntime = "runtime"
)

// Waiting is a reason not to go on yet.
type Waiting struct {
	// Reason is one of UIResource's waiting reasons, waiting-for-slot or waiting-for-watch.
	Reason string `json:"reason"`
	// On names the resources that are in the way.
	On []string `json:"on,omitempty"`
	// Message says the same for people.
	Message string `json:"message"`
}

// The waiting reasons that Tilt lacks.
const (
	WaitingForSlot  = "waiting-for-slot"
	WaitingForWatch = "waiting-for-watch"
)

// Reason is a cause of an update.
type Reason string

// The causes of an update.
const (
	ReasonFirst      Reason = "first update"
	ReasonFiles      Reason = "files changed"
	ReasonConfig     Reason = "configuration changed"
	ReasonArgs       Reason = "arguments changed"
	ReasonTrigger    Reason = "triggered"
	ReasonDependency Reason = "a dependency updated"
	ReasonSyncFailed Reason = "live update failed"
)

// Change is what asks for an update.
type Change struct {
	// Since is the time of its earliest part.
	Since   metav1.MicroTime `json:"since"`
	Reasons []Reason         `json:"reasons"`
	// Files are the first few changed files, of FileCount.
	Files     []string `json:"files,omitempty"`
	FileCount int32    `json:"fileCount,omitempty"`
	// Details name the changed objects, arguments or dependencies.
	Details []string `json:"details,omitempty"`
}

// Method is how an update was made.
type Method string

// The methods.
const (
	// MethodFull runs every step.
	MethodFull Method = "full"
	// MethodSync copies files into running containers.
	MethodSync Method = "sync"
	// MethodResume found every step done by an earlier daemon.
	MethodResume Method = "resume"
)

// Update is one attempt to bring a resource up to date.
type Update struct {
	SpanID string `json:"spanID"`
	Change Change `json:"change"`
	// Method is full, sync or resume.
	Method Method `json:"method"`
	// WhyNotSync says why a resource with images was rebuilt for a change of files.
	WhyNotSync string           `json:"whyNotSync,omitempty"`
	Steps      []UpdateStep     `json:"steps,omitempty"`
	StartedAt  metav1.MicroTime `json:"startedAt"`
	FinishedAt metav1.MicroTime `json:"finishedAt,omitzero"`
	// ReadyAt is when the resource was first ready after it.
	ReadyAt metav1.MicroTime `json:"readyAt,omitzero"`
	Error   string           `json:"error,omitempty"`
	// Superseded means that a later change stopped it, and the next update took up its own.
	Superseded bool     `json:"superseded,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// UpdateStep is the run of one object within an update.
type UpdateStep struct {
	// Name is for people, such as "build api" or "deploy".
	Name       string           `json:"name"`
	StartedAt  metav1.MicroTime `json:"startedAt"`
	FinishedAt metav1.MicroTime `json:"finishedAt,omitzero"`
	// Done and Total count its parts, when it knows them, and Detail names the one under way.
	Done   int32  `json:"done,omitempty"`
	Total  int32  `json:"total,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Skipped means that it found nothing to do.
	Skipped bool `json:"skipped,omitempty"`
	Failed  bool `json:"failed,omitempty"`
}
