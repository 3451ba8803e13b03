package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// ToggleButton switches a ConfigMap value between two states. It owns the UIButton toggle-NAME.
type ToggleButton struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ToggleButtonSpec   `json:"spec"`
	Status ToggleButtonStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *ToggleButton) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// ToggleButtonSpec describes both states and where the current one is kept.
type ToggleButtonSpec struct {
	Location UIComponentLocation `json:"location"`
	// On is the button shown while the state is on.
	On ToggleButtonStateSpec `json:"on"`
	// Off is the button shown while the state is off.
	Off ToggleButtonStateSpec `json:"off"`
	// DefaultOn is the state while the value does not exist.
	DefaultOn   bool        `json:"defaultOn"`
	StateSource StateSource `json:"stateSource"`
}

// ToggleButtonStateSpec is the look of a button in one state.
type ToggleButtonStateSpec struct {
	Text                 string `json:"text"`
	IconName             string `json:"iconName,omitempty"`
	IconSVG              string `json:"iconSVG,omitempty"`
	RequiresConfirmation bool   `json:"requiresConfirmation,omitempty"`
}

// StateSource says where a toggle's state is kept.
type StateSource struct {
	ConfigMap *ConfigMapStateSource `json:"configMap,omitempty"`
}

// ConfigMapStateSource keeps a toggle's state in a ConfigMap.
type ConfigMapStateSource struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	OnValue  string `json:"onValue,omitempty"`
	OffValue string `json:"offValue,omitempty"`
}

// ToggleButtonStatus reports a state that cannot be read.
type ToggleButtonStatus struct {
	Error string `json:"error,omitempty"`
}

// A toggle's UIButton has one hidden input, which says what a click does.
const (
	ToggleActionInput = "action"
	ToggleActionOn    = "on"
	ToggleActionOff   = "off"
)
