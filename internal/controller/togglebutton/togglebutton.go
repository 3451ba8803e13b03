// Package togglebutton shows each ToggleButton as a UIButton, and turns its clicks into ConfigMap values.
package togglebutton

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// annotationHandled holds the time of the last click that was acted on.
const annotationHandled = "joust.dev/handled-click"

// New returns the controller.
func New(env *controller.Env) *controller.Loop {
	return controller.NewLoop(env, 1, func(_ context.Context, pass *controller.Pass, toggle *tiltv1.ToggleButton) error {
		if toggle == nil {
			return nil
		}
		// Read through the pass only to be run again when they change.
		store.Get[tiltv1.UIButton](pass, tiltv1.ToggleUIButtonName(toggle.Name))
		store.Get[tiltv1.ConfigMap](pass, toggle.Spec.StateSource.ConfigMap.Name)

		problem := ""
		if err := env.Store.Batch(func(tx *store.Tx) error { return reconcile(tx, toggle) }); err != nil {
			problem = err.Error()
		}
		if problem != toggle.Status.Error {
			store.SetStatus(env.Store, toggle, func(t *tiltv1.ToggleButton) { t.Status.Error = problem })
		}
		return nil
	})
}

func reconcile(tx *store.Tx, toggle *tiltv1.ToggleButton) error {
	on, unreadable := isOn(tx, toggle)
	annotations := toggle.Annotations
	if button := store.Get[tiltv1.UIButton](tx, tiltv1.ToggleUIButtonName(toggle.Name)); button != nil && !button.Status.LastClickedAt.IsZero() {
		clicked := button.Status.LastClickedAt.UTC().Format(metav1.RFC3339Micro)
		if clicked != button.Annotations[annotationHandled] {
			on, unreadable = asksForOn(button, !on), nil
			if err := setState(tx, toggle.Spec.StateSource.ConfigMap, on); err != nil {
				return err
			}
		}
		annotations = with(annotations, annotationHandled, clicked)
	}
	if unreadable != nil {
		return unreadable
	}
	return tx.PutChild(toggle, buttonFor(toggle, on, annotations))
}

func isOn(r store.Reader, toggle *tiltv1.ToggleButton) (bool, error) {
	source := toggle.Spec.StateSource.ConfigMap
	configMap := store.Get[tiltv1.ConfigMap](r, source.Name)
	if configMap == nil {
		return toggle.Spec.DefaultOn, nil
	}
	switch value, set := configMap.Data[source.Key]; {
	case !set:
		return toggle.Spec.DefaultOn, nil
	case value == source.OnValue || value == source.OffValue:
		return value == source.OnValue, nil
	default:
		return false, fmt.Errorf("ConfigMap %q has %s=%q, which is neither %q nor %q",
			source.Name, source.Key, value, source.OnValue, source.OffValue)
	}
}

// asksForOn reads the action that the user saw on the button, so that a double click does not undo itself.
func asksForOn(button *tiltv1.UIButton, otherwise bool) bool {
	for _, input := range button.Status.Inputs {
		if input.Name == tiltv1.ToggleActionInput && input.Hidden != nil {
			return input.Hidden.Value == tiltv1.ToggleActionOn
		}
	}
	return otherwise
}

func setState(tx *store.Tx, source *tiltv1.ConfigMapStateSource, on bool) error {
	configMap := &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: source.Name}}
	if old := store.Get[tiltv1.ConfigMap](tx, source.Name); old != nil {
		configMap = apis.Clone(old)
	}
	value := source.OffValue
	if on {
		value = source.OnValue
	}
	configMap.Data = with(configMap.Data, source.Key, value)
	return tx.Put(configMap)
}

func with(old map[string]string, key, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, old)
	changed[key] = value
	return changed
}

func buttonFor(toggle *tiltv1.ToggleButton, on bool, annotations map[string]string) *tiltv1.UIButton {
	look, action := toggle.Spec.Off, tiltv1.ToggleActionOn
	if on {
		look, action = toggle.Spec.On, tiltv1.ToggleActionOff
	}
	return &tiltv1.UIButton{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.ToggleUIButtonName(toggle.Name), Annotations: annotations},
		Spec: tiltv1.UIButtonSpec{
			Location: toggle.Spec.Location,
			Text:     look.Text, IconName: look.IconName, IconSVG: look.IconSVG, RequiresConfirmation: look.RequiresConfirmation,
			Inputs: []tiltv1.UIInputSpec{{Name: tiltv1.ToggleActionInput, Hidden: &tiltv1.UIHiddenInputSpec{Value: action}}},
		},
	}
}
