package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// SettingsName names the one Settings that counts. The main Tiltfile writes it.
const SettingsName = "default"

// Settings holds what the main Tiltfile says of the daemon as a whole.
type Settings struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SettingsSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (o *Settings) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// SettingsSpec mirrors the Tiltfile's settings functions.
type SettingsSpec struct {
	// MaxParallelUpdates bounds the updates under way at once. Zero means 3.
	MaxParallelUpdates int32 `json:"maxParallelUpdates,omitempty"`
}
