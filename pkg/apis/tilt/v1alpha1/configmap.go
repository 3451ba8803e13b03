package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// ConfigMap stores text values by key.
type ConfigMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data holds the values by key.
	Data map[string]string `json:"data,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (o *ConfigMap) DeepCopyObject() runtime.Object { return apis.Clone(o) }
