package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// Session decides when the daemon is done. There is one, named Tiltfile.
type Session struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SessionSpec   `json:"spec"`
	Status SessionStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Session) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// SessionSpec says when to end.
type SessionSpec struct {
	TiltfilePath string `json:"tiltfilePath"`
	// ExitCondition is manual for `up` and ci for `ci`.
	ExitCondition ExitCondition  `json:"exitCondition"`
	CI            *SessionCISpec `json:"ci,omitempty"`
}

// ExitCondition says what ends a session.
type ExitCondition string

// The values of ExitCondition.
const (
	ExitConditionManual ExitCondition = "manual"
	ExitConditionCI     ExitCondition = "ci"
)

// SessionCISpec holds the time limits of `ci`.
type SessionCISpec struct {
	// Timeout limits the whole run. The default is 30m; 0 means no limit.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// ReadinessTimeout limits how long a started server may be unready. The default is 5m; 0 means no limit.
	ReadinessTimeout *metav1.Duration `json:"readinessTimeout,omitempty"`
	// K8sGracePeriod is how long after a deploy its pods may fail and recover.
	K8sGracePeriod *metav1.Duration `json:"k8sGracePeriod,omitempty"`
}

// SessionStatus says whether the session is done, and what it waits for.
type SessionStatus struct {
	// PID is the daemon's process ID.
	PID       int64            `json:"pid"`
	StartTime metav1.MicroTime `json:"startTime"`
	Done      bool             `json:"done"`
	// Error is why a session that is done failed.
	Error   string   `json:"error,omitempty"`
	Targets []Target `json:"targets"`
}

// Target is one thing that `ci` waits for.
type Target struct {
	// Name is tiltfile:update, R:update, R:runtime or R:serve for a resource R.
	Name      string      `json:"name"`
	Type      TargetType  `json:"type"`
	Resources []string    `json:"resources"`
	State     TargetState `json:"state"`
}

// TargetType says whether a target should end or keep running.
type TargetType string

// The values of TargetType.
const (
	TargetTypeJob    TargetType = "job"
	TargetTypeServer TargetType = "server"
)

// TargetState has at most one member. With none, the target has not been asked to run.
type TargetState struct {
	Waiting    *TargetStateWaiting    `json:"waiting,omitempty"`
	Active     *TargetStateActive     `json:"active,omitempty"`
	Terminated *TargetStateTerminated `json:"terminated,omitempty"`
	Disabled   *TargetStateDisabled   `json:"disabled,omitempty"`
}

// TargetStateWaiting is the state of a target that will run.
type TargetStateWaiting struct {
	WaitReason string `json:"waitReason"`
}

// TargetStateActive is the state of a running target.
type TargetStateActive struct {
	StartTime     metav1.MicroTime `json:"startTime"`
	Ready         bool             `json:"ready"`
	LastReadyTime metav1.MicroTime `json:"lastReadyTime"`
}

// TargetStateTerminated is the state of a target that ended.
type TargetStateTerminated struct {
	StartTime   metav1.MicroTime  `json:"startTime"`
	FinishTime  metav1.MicroTime  `json:"finishTime"`
	Error       string            `json:"error,omitempty"`
	GraceStatus TargetGraceStatus `json:"graceStatus,omitempty"`
}

// TargetGraceStatus says whether a failure is still within the grace period.
type TargetGraceStatus string

// The values of TargetGraceStatus.
const (
	TargetGraceNotApplicable TargetGraceStatus = ""
	TargetGraceTolerated     TargetGraceStatus = "Tolerated"
	TargetGraceExceeded      TargetGraceStatus = "Exceeded"
)

// TargetStateDisabled is the state of a target that is switched off.
type TargetStateDisabled struct{}
