package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// FileWatch reports changes to files.
type FileWatch struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   FileWatchSpec   `json:"spec"`
	Status FileWatchStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *FileWatch) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// FileWatchSpec says which files to watch.
type FileWatchSpec struct {
	// WatchedPaths are absolute paths of files, or of folders with all below them. They need not exist yet.
	WatchedPaths  []string       `json:"watchedPaths"`
	Ignores       []IgnoreDef    `json:"ignores,omitempty"`
	DisableSource *DisableSource `json:"disableSource,omitempty"`
}

// FileWatchStatus holds the latest changes.
type FileWatchStatus struct {
	// ObservedGeneration is that of the spec which is being watched.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// MonitorStartTime is when watching began.
	MonitorStartTime metav1.MicroTime `json:"monitorStartTime,omitempty"`
	// LastEventTime is the time of the newest event.
	LastEventTime metav1.MicroTime `json:"lastEventTime,omitempty"`
	// FileEvents are the most recent events, oldest first.
	FileEvents    []FileEvent    `json:"fileEvents,omitempty"`
	Error         string         `json:"error,omitempty"`
	DisableStatus *DisableStatus `json:"disableStatus,omitempty"`
}

// FileEvent is a batch of changes.
type FileEvent struct {
	Time metav1.MicroTime `json:"time"`
	// SeenFiles are the absolute paths that were made, changed or removed.
	SeenFiles []string `json:"seenFiles"`
}
