package daemon

import (
	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// lacksItsCluster reports whether r deploys to a LocalCluster that is not there.
func (t *teardown) lacksItsCluster(r *joustv1.Resource) bool {
	return tiltfile.Find[joustv1.LocalCluster](t.index, r.Spec.Cluster) != nil
}

// mentionLocalClusters says how to delete what `down` never does.
func (t *teardown) mentionLocalClusters(resources []*joustv1.Resource) {
	for _, r := range resources {
		if r.Spec.Type == joustv1.ResourceCluster {
			t.env.Log().Infof("The cluster %s stays, with its data. To delete it: joust cluster delete %[1]s", r.Name)
		}
	}
}
