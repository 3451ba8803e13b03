package daemon

import (
	"context"
	"slices"

	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// passOverLocalClusters leaves out the resources whose LocalCluster does not run. It also says how to delete one, which `down` never does.
func (t *teardown) passOverLocalClusters(ctx context.Context, resources []*joustv1.Resource) ([]*joustv1.Resource, error) {
	if len(t.result.LocalClusters.Clusters) == 0 {
		return resources, nil
	}
	made, err := localcluster.List(ctx, t.env.StateDir)
	if err != nil {
		return nil, err
	}
	usable := map[string]bool{}
	for _, c := range made {
		switch usable[c.Name] = c.Status.Ready; {
		case !t.result.Enabled[c.Name]:
		case c.Status.Ready:
			t.env.Log().Infof("The cluster %s stays. To delete it, with its data: joust cluster delete %[1]s", c.Name)
		default:
			t.env.Log().Warnf("The cluster %s does not run, so what is in it stays. To delete it all: joust cluster delete %[1]s", c.Name)
		}
	}
	return slices.DeleteFunc(resources, func(r *joustv1.Resource) bool {
		return tiltfile.Find[joustv1.LocalCluster](t.index, r.Spec.Cluster) != nil && !usable[r.Spec.Cluster]
	}), nil
}
