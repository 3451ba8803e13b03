// Package uiresource shows each Resource as the objects that Tilt's clients expect:
// a UIResource, a button that stops its update and a toggle that disables it.
package uiresource

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// New returns the controller. What it makes is owned by the Resource, and goes with it.
func New(env *controller.Env) *controller.Loop {
	return controller.NewLoop(env, 1, func(_ context.Context, pass *controller.Pass, r *joustv1.Resource) error {
		if r == nil {
			return nil
		}
		err := reconcile(env.Store, pass, r)
		if apierrors.IsNotFound(err) { // r has gone meanwhile
			return nil
		}
		return err
	})
}

func reconcile(s *store.Store, pass store.Reader, r *joustv1.Resource) error {
	children := pass.Children(r)
	old := childOf[*tiltv1.UIResource](children)
	status := project(pass, r, old)
	var missing []apis.Object
	if childOf[*tiltv1.UIButton](children) == nil {
		missing = append(missing, stopButton(r))
	}
	if childOf[*tiltv1.ToggleButton](children) == nil && r.Spec.Type != joustv1.ResourceTiltfile {
		missing = append(missing, disableToggle(r))
	}
	if old != nil && len(missing) == 0 && apis.Equal(old.Labels, r.Labels) && apis.Equal(&old.Status, &status) {
		return nil
	}
	return s.Batch(func(tx *store.Tx) error {
		for _, button := range missing {
			// A user's own button of that name wins.
			if err := tx.PutChild(r, button); err != nil && !errors.As(err, new(*store.TakenError)) {
				return err
			}
		}
		if old == nil {
			meta := metav1.ObjectMeta{Name: r.Name, Labels: r.Labels, Annotations: map[string]string{tiltv1.AnnotationResource: r.Name}}
			return tx.PutChild(r, &tiltv1.UIResource{ObjectMeta: meta, Status: status})
		}
		if store.Get[tiltv1.UIResource](tx, r.Name) != old {
			return nil // whatever changed it brings another pass
		}
		next := *old
		next.Labels, next.Status = r.Labels, status
		return tx.Replace(&next)
	})
}

func childOf[P apis.Object](children []apis.Object) (child P) {
	if i := slices.IndexFunc(children, func(obj apis.Object) bool { _, ok := obj.(P); return ok }); i >= 0 {
		child = children[i].(P)
	}
	return child
}

// Stored objects are never modified, so all buttons of a type share one map.
var (
	stopAnnotations   = map[string]string{tiltv1.AnnotationButtonType: tiltv1.ButtonTypeStopBuild}
	toggleAnnotations = map[string]string{tiltv1.AnnotationButtonType: tiltv1.ButtonTypeDisableToggle}
)

func location(r *joustv1.Resource) tiltv1.UIComponentLocation {
	return tiltv1.UIComponentLocation{ComponentID: r.Name, ComponentType: tiltv1.ComponentTypeResource}
}

func stopButton(r *joustv1.Resource) *tiltv1.UIButton {
	return &tiltv1.UIButton{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.StopBuildButtonName(r.Name), Annotations: stopAnnotations},
		Spec:       tiltv1.UIButtonSpec{Location: location(r), Text: "Stop Build", IconName: "cancel"},
	}
}

func disableToggle(r *joustv1.Resource) *tiltv1.ToggleButton {
	return &tiltv1.ToggleButton{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.DisableToggleName(r.Name), Annotations: toggleAnnotations},
		Spec: tiltv1.ToggleButtonSpec{
			Location: location(r),
			On:       tiltv1.ToggleButtonStateSpec{Text: "Enable Resource"},
			Off:      tiltv1.ToggleButtonStateSpec{Text: "Disable Resource", RequiresConfirmation: true},
			StateSource: tiltv1.StateSource{ConfigMap: &tiltv1.ConfigMapStateSource{
				Name: tiltv1.DisableConfigMapName(r.Name), Key: tiltv1.DisableKey, OnValue: "true", OffValue: "false",
			}},
		},
	}
}
