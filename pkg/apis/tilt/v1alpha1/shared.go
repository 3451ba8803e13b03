package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DisableSource says what switches an object off.
type DisableSource struct {
	// ConfigMap disables the object while its value is true.
	ConfigMap *ConfigMapDisableSource `json:"configMap,omitempty"`
	// EveryConfigMap disables the object while all of its values are true.
	EveryConfigMap []ConfigMapDisableSource `json:"everyConfigMap,omitempty"`
}

// ConfigMapDisableSource names a value that is "true" or "false".
type ConfigMapDisableSource struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// DisableState says whether an object is switched on. It is empty until that is known.
type DisableState string

// The values of DisableState.
const (
	DisableStatePending  DisableState = ""
	DisableStateEnabled  DisableState = "Enabled"
	DisableStateDisabled DisableState = "Disabled"
	DisableStateError    DisableState = "Error"
)

// DisableStatus is what a controller made of a DisableSource.
type DisableStatus struct {
	Disabled bool         `json:"disabled"`
	State    DisableState `json:"state"`
	Reason   string       `json:"reason"`
	// LastUpdateTime is when the state last changed.
	LastUpdateTime metav1.Time `json:"lastUpdateTime"`
}

// RestartOnSpec lists the events that run an object again.
type RestartOnSpec struct {
	// FileWatches names FileWatch objects; a file event of any of them counts.
	FileWatches []string `json:"fileWatches,omitempty"`
	// UIButtons names UIButton objects; a click on any of them counts.
	UIButtons []string `json:"uiButtons,omitempty"`
}

// StartOnSpec holds an object back until a button is clicked.
type StartOnSpec struct {
	// UIButtons names UIButton objects.
	UIButtons []string `json:"uiButtons"`
	// StartAfter makes earlier clicks count for nothing.
	StartAfter metav1.Time `json:"startAfter,omitempty"`
}

// StopOnSpec lists the events that cancel a run.
type StopOnSpec struct {
	// UIButtons names UIButton objects.
	UIButtons []string `json:"uiButtons"`
}

// IgnoreDef leaves files out.
type IgnoreDef struct {
	// BasePath is the absolute path that the patterns start from.
	BasePath string `json:"basePath"`
	// Patterns are in .dockerignore syntax. With none, all of basePath is left out.
	Patterns []string `json:"patterns,omitempty"`
}

// StateWaiting is the state of something that has not started.
type StateWaiting struct {
	Reason string `json:"reason,omitempty"`
}
