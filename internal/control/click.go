package control

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Click implements view.Backend.
func (b *Backend) Click(_ context.Context, name string, values map[string]string) error {
	return b.env.Store.Batch(func(tx *store.Tx) error {
		button := store.Get[tiltv1.UIButton](tx, name)
		if button == nil {
			return fmt.Errorf("no such button %q", name)
		}
		if button.Spec.Disabled {
			return fmt.Errorf("the button %q is disabled", button.Spec.Text)
		}
		inputs, err := inputStatuses(button.Spec.Inputs, values)
		if err != nil {
			return fmt.Errorf("button %q: %w", button.Spec.Text, err)
		}
		// A click is known by its time, so it must come after the last one, whichever clock made that.
		now := time.Now()
		if next := button.Status.LastClickedAt.Add(time.Microsecond); now.Before(next) {
			now = next
		}
		return store.Update(tx, name, func(clicked *tiltv1.UIButton) {
			clicked.Status = tiltv1.UIButtonStatus{LastClickedAt: metav1.NewMicroTime(now), Inputs: inputs}
		})
	})
}

func inputStatuses(specs []tiltv1.UIInputSpec, values map[string]string) ([]tiltv1.UIInputStatus, error) {
	for name := range values {
		if !slices.ContainsFunc(specs, func(spec tiltv1.UIInputSpec) bool { return spec.Name == name }) {
			return nil, fmt.Errorf("it has no input %q", name)
		}
	}
	var statuses []tiltv1.UIInputStatus
	for _, spec := range specs {
		value, given := values[spec.Name]
		if !given {
			value = defaultValue(spec)
		}
		status, err := inputStatus(spec, value)
		if err != nil {
			return nil, fmt.Errorf("input %q %w", spec.Name, err)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func defaultValue(spec tiltv1.UIInputSpec) string {
	switch {
	case spec.Text != nil:
		return spec.Text.DefaultValue
	case spec.Bool != nil:
		return strconv.FormatBool(spec.Bool.DefaultValue)
	case spec.Hidden != nil:
		return spec.Hidden.Value
	case spec.Choice != nil && len(spec.Choice.Choices) > 0:
		return spec.Choice.Choices[0]
	}
	return ""
}

func inputStatus(spec tiltv1.UIInputSpec, value string) (tiltv1.UIInputStatus, error) {
	status := tiltv1.UIInputStatus{Name: spec.Name}
	switch {
	case spec.Text != nil:
		status.Text = &tiltv1.UITextInputStatus{Value: value}
	case spec.Bool != nil:
		ticked, err := strconv.ParseBool(value)
		if err != nil {
			return status, fmt.Errorf("must be true or false, not %q", value)
		}
		status.Bool = &tiltv1.UIBoolInputStatus{Value: ticked}
	case spec.Hidden != nil:
		if value != spec.Hidden.Value {
			return status, fmt.Errorf("is hidden and cannot be set to %q", value)
		}
		status.Hidden = &tiltv1.UIHiddenInputStatus{Value: value}
	case spec.Choice != nil:
		if choices := spec.Choice.Choices; len(choices) > 0 && !slices.Contains(choices, value) {
			return status, fmt.Errorf("must be one of %s, not %q", strings.Join(choices, ", "), value)
		}
		status.Choice = &tiltv1.UIChoiceInputStatus{Value: value}
	}
	return status, nil
}
