package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// UIButton is a button in the UIs. A click is an update of its status.
type UIButton struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   UIButtonSpec   `json:"spec"`
	Status UIButtonStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *UIButton) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// UIButtonSpec says where a button is and what it asks for.
type UIButtonSpec struct {
	Location UIComponentLocation `json:"location"`
	Text     string              `json:"text"`
	// IconName names a Material icon.
	IconName string `json:"iconName,omitempty"`
	// IconSVG is an SVG image, which wins over iconName.
	IconSVG string `json:"iconSVG,omitempty"`
	// Disabled greys the button out.
	Disabled bool `json:"disabled,omitempty"`
	// RequiresConfirmation makes the UIs ask before they click.
	RequiresConfirmation bool `json:"requiresConfirmation,omitempty"`
	// Inputs are sent with each click. A Cmd that the click starts gets them as environment variables.
	Inputs []UIInputSpec `json:"inputs,omitempty"`
}

// UIComponentLocation is a place in the UIs.
type UIComponentLocation struct {
	// ComponentID is a resource's name, or "nav" for a global component.
	ComponentID string `json:"componentID"`
	// ComponentType is Resource or Global, in any case.
	ComponentType ComponentType `json:"componentType"`
}

// ComponentType is a sort of place in the UIs.
type ComponentType string

// The values of ComponentType.
const (
	ComponentTypeResource ComponentType = "Resource"
	ComponentTypeGlobal   ComponentType = "Global"
)

// GlobalComponentID is the only place of type Global.
const GlobalComponentID = "nav"

// UIInputSpec is one input, with exactly one of text, bool, hidden and choice.
type UIInputSpec struct {
	// Name is unique within the button.
	Name   string             `json:"name"`
	Label  string             `json:"label,omitempty"`
	Text   *UITextInputSpec   `json:"text,omitempty"`
	Bool   *UIBoolInputSpec   `json:"bool,omitempty"`
	Hidden *UIHiddenInputSpec `json:"hidden,omitempty"`
	Choice *UIChoiceInputSpec `json:"choice,omitempty"`
}

// UITextInputSpec is a line of text.
type UITextInputSpec struct {
	DefaultValue string `json:"defaultValue,omitempty"`
	Placeholder  string `json:"placeholder,omitempty"`
}

// UIBoolInputSpec is a check box.
type UIBoolInputSpec struct {
	DefaultValue bool `json:"defaultValue,omitempty"`
	// TrueString is what a command sees when the box is ticked. The default is "true".
	TrueString *string `json:"trueString,omitempty"`
	// FalseString is what a command sees otherwise. The default is "false".
	FalseString *string `json:"falseString,omitempty"`
}

// UIHiddenInputSpec is a fixed value that is not shown.
type UIHiddenInputSpec struct {
	Value string `json:"value"`
}

// UIChoiceInputSpec is one of a list. The first is the default.
type UIChoiceInputSpec struct {
	Choices []string `json:"choices,omitempty"`
}

// UIButtonStatus describes the last click.
type UIButtonStatus struct {
	LastClickedAt metav1.MicroTime `json:"lastClickedAt,omitempty"`
	Inputs        []UIInputStatus  `json:"inputs,omitempty"`
}

// UIInputStatus is the value that one input had.
type UIInputStatus struct {
	Name   string               `json:"name"`
	Text   *UITextInputStatus   `json:"text,omitempty"`
	Bool   *UIBoolInputStatus   `json:"bool,omitempty"`
	Hidden *UIHiddenInputStatus `json:"hidden,omitempty"`
	Choice *UIChoiceInputStatus `json:"choice,omitempty"`
}

// UITextInputStatus is the text that was typed.
type UITextInputStatus struct {
	Value string `json:"value"`
}

// UIBoolInputStatus says whether the box was ticked.
type UIBoolInputStatus struct {
	Value bool `json:"value"`
}

// UIHiddenInputStatus is the fixed value.
type UIHiddenInputStatus struct {
	Value string `json:"value"`
}

// UIChoiceInputStatus is the choice that was made.
type UIChoiceInputStatus struct {
	Value string `json:"value"`
}
