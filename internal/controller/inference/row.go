package inference

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// ownRowOrder puts a row after those of any Tiltfile.
const ownRowOrder = 1 << 20

// rowOf names the Resource that shows obj. One that was made through the API is given its own, unless the name is taken.
func (c *Controller) rowOf(r store.Reader, obj llmazv1.Server) string {
	if name := controller.ResourceOf(obj); name != "" || controller.Managed(obj) || metav1.GetControllerOfNoCopy(obj) != nil {
		return name
	}
	name := llmazv1.WorkloadName(obj)
	if existing := store.Get[joustv1.Resource](r, name); existing != nil && metav1.IsControlledBy(existing, obj) {
		return name
	}
	row := &joustv1.Resource{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{tiltv1.AnnotationResource: name}},
		Spec: joustv1.ResourceSpec{
			Type: joustv1.ResourceModel, Order: ownRowOrder, Deploy: &joustv1.ObjectRef{Kind: apis.KindOf(obj).Name, Name: apis.Key(obj)},
		},
	}
	if c.env.Store.PutChild(obj, row) != nil {
		return "" // it runs all the same, and the read above brings another pass when the name is free
	}
	return name
}

// switchedOff reports whether the row of an object that was made through the API is disabled. It has no switch until then.
func switchedOff(r store.Reader, row string) bool {
	return row != "" && store.Get[tiltv1.ConfigMap](r, tiltv1.DisableConfigMapName(row)) != nil && controller.Disabled(r, tiltv1.DisableSourceFor(row))
}
