package v1alpha1

import (
	"cmp"
	"strconv"

	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Columns implements apis.Tabular.
func (o *Resource) Columns() []apis.Column {
	return []apis.Column{
		{Name: "Type", Value: string(o.Spec.Type)},
		{Name: "Update", Value: string(cmp.Or(o.Status.Update, tiltv1.UpdateStatusPending))},
		{Name: "Runtime", Value: string(cmp.Or(o.Status.Runtime, tiltv1.RuntimeStatusUnknown))},
		{Name: "Ready", Value: strconv.FormatBool(o.Status.Ready)},
	}
}
