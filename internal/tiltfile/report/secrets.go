package report

import (
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// redact takes the values of Secrets out of the objects' YAML. Tilt prints them, but
// this output ends up in CI logs and bug reports.
func redact(objects []apis.Object) {
	for _, obj := range objects {
		if apply, ok := obj.(*tiltv1.KubernetesApply); ok {
			apply.Spec.YAML = manifest.Redact(apply.Spec.YAML)
		}
	}
}
