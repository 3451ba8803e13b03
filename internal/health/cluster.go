package health

import (
	"cmp"
	"fmt"

	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// judgeCluster counts nodes as replicas. A cluster that only grows or shrinks stays ok.
func judgeCluster(r store.Reader, name string) (v Verdict) {
	cluster := store.Get[joustv1.LocalCluster](r, name)
	if cluster == nil {
		v.set(tiltv1.RuntimeStatusPending, "it has not been described yet")
		return v
	}
	status := &cluster.Status
	var down string
	for _, n := range status.Nodes {
		if n.Phase != joustv1.NodeMarkedForDeletion {
			v.Replicas++
		}
		if n.Phase == joustv1.NodeJoined && n.Ready {
			v.ReadyReplicas++
		} else if n.Phase == joustv1.NodeJoined {
			down = n.Name
		}
	}
	switch v.Running = status.Ready; {
	case status.Phase == joustv1.ClusterError:
		v.set(tiltv1.RuntimeStatusError, "%s", status.Message)
	case !status.Ready, len(status.Plan) > 0 && status.Plan[0].Type == joustv1.TaskRepair:
		v.set(tiltv1.RuntimeStatusPending, "%s", cmp.Or(status.Message, "it is being looked at"))
	case down != "":
		v.set(tiltv1.RuntimeStatusPending, "the node %s is not Ready", down)
	default:
		v.Status = tiltv1.RuntimeStatusOK
	}
	for _, lb := range store.List[joustv1.ClusterLoadBalancer](r) {
		for _, role := range lb.Status.Roles {
			if lb.Spec.Cluster == name && role.Protocol == joustv1.RoleTCP && role.TargetPort != joustv1.APIServerPort {
				v.Links = append(v.Links, tiltv1.UIResourceLink{URL: fmt.Sprintf("http://%s:%d/", lb.Status.Hosts[0], role.Port)})
			}
		}
	}
	return v
}
