package v1alpha1

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// Secret holds values for workloads. They can be written but never read back.
type Secret struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SecretSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (s *Secret) DeepCopyObject() runtime.Object { return apis.Clone(s) }

// An opaque secret has one value, under the key SecretPayload.
const (
	SecretOpaque  = "opaque"
	SecretPayload = "payload"
)

// SecretSpec is a secret's content.
type SecretSpec struct {
	// Type is "opaque", or any other word for a dictionary.
	Type string                 `json:"type,omitempty"`
	Data map[string]SecretValue `json:"data,omitempty"`
}

// SecretValue is hidden wherever it is printed or encoded. Convert it to a string to use it.
type SecretValue string

const hiddenValue = "[hidden]"

func (SecretValue) String() string { return hiddenValue }

// GoString implements fmt.GoStringer.
func (SecretValue) GoString() string { return hiddenValue }

// MarshalJSON implements json.Marshaler.
func (SecretValue) MarshalJSON() ([]byte, error) { return json.Marshal(hiddenValue) }

// Default drops the copy of the values that `apply` leaves in an annotation.
func (s *Secret) Default() { delete(s.Annotations, corev1.LastAppliedConfigAnnotation) }

// Validate implements apis.Validator.
func (s *Secret) Validate() field.ErrorList {
	var errs field.ErrorList
	data := field.NewPath("spec", "data")
	for key, value := range s.Spec.Data {
		for _, problem := range validation.IsConfigMapKey(key) {
			errs = append(errs, field.Invalid(data, key, problem))
		}
		if value == hiddenValue {
			errs = append(errs, field.Required(data.Key(key), "values cannot be read back, so every change must give all of them again"))
		}
	}
	if _, ok := s.Spec.Data[SecretPayload]; s.Spec.Type == SecretOpaque && !ok {
		errs = append(errs, field.Required(data.Key(SecretPayload), "an opaque secret keeps its value here"))
	}
	return errs
}

// AnnotationSecret names, on a Cmd, the Secret whose values replace the
// placeholders in its arguments and variables as it starts.
const AnnotationSecret = "joust.dev/secret"

// SecretPlaceholder stands for the value of a key.
func SecretPlaceholder(key string) string { return "$(secret:" + key + ")" }

// Reveal returns words with the secret's values in place of their placeholders.
func (s *SecretSpec) Reveal(words []string) []string {
	var pairs []string
	for key, value := range s.Data {
		pairs = append(pairs, SecretPlaceholder(key), string(value))
	}
	replacer, revealed := strings.NewReplacer(pairs...), make([]string, len(words))
	for i, word := range words {
		revealed[i] = replacer.Replace(word)
	}
	return revealed
}
