package localcluster

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/node"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Report is a cluster at one moment.
type Report struct {
	Status joustv1.LocalClusterStatus
	// Heals means that the phase Error may end with no edit and no retry.
	Heals bool
	// Task is the one under way, or nil.
	Task      *joustv1.ClusterTask
	Balancers map[string]joustv1.LoadBalancerStatus
}

// Report says what there is and what is left to do.
func (c *Cluster) Report() Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.storedStatus(&c.record, c.site, c.isUp)
	s.Phase, s.PhaseTime, s.Message, s.Checksum = c.phase, c.phaseTime, c.scrub(c.message), c.checksum
	s.Ready, s.Autoscaling = c.ready(), c.autoscaling
	s.Conditions = slices.Clone(c.assessment.notices)
	for i := range s.Nodes {
		found := c.nodes[s.Nodes[i].Name]
		s.Nodes[i].Cordoned = found != nil && found.Spec.Unschedulable
	}
	if c.accepted != nil {
		s.Pools = poolsOf(&c.record.State, c.accepted, s.Nodes)
	}
	for i := range c.plan {
		s.Plan = append(s.Plan, c.plan[i].Spec(c.name))
	}
	report := Report{Heals: c.heals, Balancers: map[string]joustv1.LoadBalancerStatus{}}
	if f := c.record.InFlight; f != nil {
		report.Task = &joustv1.ClusterTask{
			ObjectMeta: metav1.ObjectMeta{Name: s.Workflow.Task}, Spec: f.Task.Spec(c.name),
			Status: joustv1.ClusterTaskStatus{StartedAt: f.StartedAt, CurrentStage: int32(f.Stage), CurrentStep: string(c.step), Attempt: 1, LowerPriority: f.OnHold},
		}
		if failed := c.setbacks[keyOf(&f.Task)]; failed != nil {
			report.Task.Status.Attempt += int32(failed.attempts)
		}
		s.Workflow.Status, s.Workflow.Step = joustv1.WorkInProgress, string(c.step)
	} else if c.phase == joustv1.ClusterError {
		s.Workflow.Status = joustv1.WorkError
	} else if len(c.plan) > 0 {
		s.Workflow.Status, s.Workflow.Description = joustv1.WorkWaiting, c.plan[0].Description
	}
	for _, b := range c.served {
		status := joustv1.LoadBalancerStatus{Hosts: b.Hosts}
		for _, role := range b.Roles {
			key := roleKey{b.Name, role.Name}
			if p := c.ports[key]; p != nil {
				status.Roles = append(status.Roles, roleStatus(role, p))
				if notice := p.moved(key); notice != nil {
					s.Conditions = append(s.Conditions, *notice)
				}
			}
		}
		report.Balancers[b.Name] = status
	}
	report.Status = s
	return report
}

// ready reports whether the cluster can be deployed to. The caller holds the lock.
func (c *Cluster) ready() bool {
	return c.examined && c.record.State.Created && !c.health.Stopped && c.record.Access.Direct != 0 &&
		(c.record.InFlight == nil || c.record.InFlight.Task.Type != joustv1.TaskDelete)
}

// storedStatus is the part of a status that needs no daemon.
func (p place) storedStatus(r *record, site *node.Site, isUp func(node string) bool) joustv1.LocalClusterStatus {
	s := joustv1.LocalClusterStatus{LastAppliedChecksum: r.Applied, Driver: r.State.Driver, Version: r.State.Version}
	if r.Access.Direct != 0 && site != nil {
		s.Kubeconfig, s.DirectKubeconfig = KubeconfigPath(p.stateDir, p.name), DirectKubeconfigPath(p.stateDir, p.name)
		s.APIEndpoint, s.Registry = r.Access.url(), site.Registry()
	}
	for _, n := range r.State.Nodes {
		shown := joustv1.ClusterNode{Name: n.Name, Pool: n.Pool, Control: n.Control, Phase: n.Phase, Ready: isUp(n.Name), Error: n.Error}
		if n.Slot != 0 && site != nil {
			shown.Address = site.Address(n.Slot).String()
		}
		s.Nodes = append(s.Nodes, shown)
	}
	if s.Workflow.Previous = r.Previous; len(r.Previous) > 0 {
		s.Workflow.Status = r.Previous[0].Status
	}
	if f := r.InFlight; f != nil {
		s.Workflow.Status, s.Workflow.Description = joustv1.WorkWaiting, f.Task.Description
		s.Workflow.Task, s.Workflow.Stage = fmt.Sprintf("%s-%d", p.name, r.Tasks), f.Task.Stages()[f.Stage].Name
	}
	return s
}

func poolsOf(s *clusterplan.State, d *clusterplan.Desired, nodes []joustv1.ClusterNode) (pools []joustv1.PoolStatus) {
	for _, p := range d.Pools {
		shown := joustv1.PoolStatus{Name: p.Name, Control: p.Control, Target: int32(s.Target(&p))}
		if p.Autoscaled {
			shown.Min, shown.Max, shown.FailedScaleUps = new(int32(p.Min)), new(int32(p.Max)), int32(s.FailedScaleUps[p.Name])
		}
		for _, n := range nodes {
			if n.Pool == p.Name && n.Control == p.Control && n.Ready && n.Phase == joustv1.NodeJoined {
				shown.Ready++
			}
		}
		pools = append(pools, shown)
	}
	return pools
}

func roleStatus(role clusterplan.Role, p *port) joustv1.RoleStatus {
	status := joustv1.RoleStatus{Name: role.Name, Protocol: p.listener.Protocol, Port: int32(p.Port()), TargetPort: int32(role.Settings.TargetPort)}
	for _, b := range p.Backends() {
		status.Backends = append(status.Backends, joustv1.BackendStatus{Node: b.Name, Healthy: b.Healthy, Connections: b.Connections})
	}
	return status
}
