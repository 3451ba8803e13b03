package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// Tiltfile is a file to evaluate. It owns the objects that the file declares.
type Tiltfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TiltfileSpec   `json:"spec"`
	Status TiltfileStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Tiltfile) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// TiltfileSpec says which file to evaluate and when.
type TiltfileSpec struct {
	// Path is absolute.
	Path string `json:"path"`
	// Args are what config.parse() reads.
	Args []string `json:"args,omitempty"`
	// Labels are put on the file's own resource.
	Labels    map[string]string `json:"labels,omitempty"`
	RestartOn *RestartOnSpec    `json:"restartOn,omitempty"`
	StopOn    *StopOnSpec       `json:"stopOn,omitempty"`
}

// TiltfileStatus holds at most one of waiting, running and terminated.
type TiltfileStatus struct {
	Waiting    *StateWaiting            `json:"waiting,omitempty"`
	Running    *TiltfileStateRunning    `json:"running,omitempty"`
	Terminated *TiltfileStateTerminated `json:"terminated,omitempty"`
}

// TiltfileStateRunning is an evaluation in progress.
type TiltfileStateRunning struct {
	Reasons   []string         `json:"reasons,omitempty"`
	StartedAt metav1.MicroTime `json:"startedAt,omitempty"`
}

// TiltfileStateTerminated is a finished evaluation.
type TiltfileStateTerminated struct {
	Reasons      []string         `json:"reasons,omitempty"`
	Error        string           `json:"error,omitempty"`
	StartedAt    metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt   metav1.MicroTime `json:"finishedAt,omitempty"`
	WarningCount int32            `json:"warningCount,omitempty"`
}
