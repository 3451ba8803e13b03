package view

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// addLocalCluster describes source. Its load balancers and its task are among others.
func (r *Resource) addLocalCluster(source *joustv1.LocalCluster, others []apis.Object) {
	if r.Status.Disabled { // nothing is known of it then
		r.Warnings = append(r.Warnings, "its load balancers are closed, but any nodes go on running until `joust cluster delete "+source.Name+"`")
		return
	}
	status := &source.Status
	c := &LocalCluster{
		Phase: string(cmp.Or(status.Phase, joustv1.ClusterPending)), Facts: factsOf(status), Pools: poolsOf(status),
		LoadBalancers: []LoadBalancer{}, Refusals: []string{}, Autoscaler: autoscalerOf(status.Autoscaling),
	}
	for _, pool := range c.Pools {
		c.Ready, c.Target = c.Ready+pool.Ready, c.Target+pool.Target
	}
	if c.addTasks(status); c.Task == nil && status.Phase != joustv1.ClusterError && status.Phase != joustv1.ClusterDone {
		c.Waiting = status.Message
	}
	for _, other := range others {
		switch other := other.(type) {
		case *joustv1.ClusterLoadBalancer:
			if other.Spec.Cluster == source.Name {
				c.LoadBalancers = append(c.LoadBalancers, loadBalancerOf(other))
			}
		case *joustv1.ClusterTask:
			if c.Task != nil && other.Spec.Cluster == source.Name && other.Name == status.Workflow.Task {
				c.Task.StartedAt, c.Task.Attempt, c.Task.OnHold = other.Status.StartedAt.Time, other.Status.Attempt, other.Status.LowerPriority
			}
		}
	}
	for _, notice := range status.Conditions {
		if notice.Type == joustv1.NoticeRefusal {
			c.Refusals = append(c.Refusals, notice.String())
		} else {
			r.Warnings = append(r.Warnings, notice.String())
		}
	}
	if c.Autoscaler != nil && c.Autoscaler.Error != "" {
		r.Warnings = append(r.Warnings, "autoscaler: "+c.Autoscaler.Error)
	}
	c.Summary, r.LocalCluster = c.summary(), c
}

func (c *LocalCluster) summary() string {
	if task := c.Task; task != nil {
		at := slices.IndexFunc(task.Stages, func(s Stage) bool { return s.Health == HealthUpdating })
		return fmt.Sprintf("%s: %s (%d/%d)", task.Type, task.Stages[at].Name, at+1, len(task.Stages))
	}
	if first, _, _ := strings.Cut(c.Waiting, "\n"); first != "" {
		return c.NodeCount() + "; " + first
	}
	return c.NodeCount()
}

func factsOf(status *joustv1.LocalClusterStatus) []Fact {
	facts := []Fact{
		{"Version", status.Version}, {"Driver", status.Driver}, {"API", status.APIEndpoint},
		{"Registry", status.Registry}, {"Kubeconfig", status.Kubeconfig},
	}
	if scaling := status.Autoscaling; scaling != nil {
		facts = append(facts, Fact{"Autoscaler", scaling.Mode}, Fact{"Its config", scaling.CloudConfig})
	}
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
}

func poolsOf(status *joustv1.LocalClusterStatus) []Pool {
	pools := []Pool{}
	for _, p := range status.Pools {
		pools = append(pools, Pool{
			Name: p.Name, Control: p.Control, Ready: p.Ready, Target: p.Target, Min: p.Min, Max: p.Max, FailedScaleUps: p.FailedScaleUps,
		})
	}
	for _, node := range status.Nodes {
		at := slices.IndexFunc(pools, func(p Pool) bool { return p.Name == node.Pool && p.Control == node.Control })
		if at < 0 { // its pool has left the description
			at, pools = len(pools), append(pools, Pool{Name: node.Pool, Control: node.Control})
		}
		pools[at].Nodes = append(pools[at].Nodes, nodeOf(node))
	}
	for i := range pools {
		pools[i].judge()
	}
	return pools
}

// judge sorts the nodes, and sets what follows from the other fields.
func (p *Pool) judge() {
	p.Nodes, p.Remarks = orEmpty(p.Nodes), []string{}
	slices.SortStableFunc(p.Nodes, func(a, b ClusterNode) int { return ByUrgency(a.Health, b.Health) })
	switch {
	case len(p.Nodes) > 0 && p.Nodes[0].Health != HealthOK:
		p.Health = p.Nodes[0].Health
	case p.Ready != p.Target:
		p.Health = HealthPending
	case p.Target == 0:
		p.Health = HealthIdle
	default:
		p.Health = HealthOK
	}
	if p.Control {
		p.Remarks = append(p.Remarks, "control plane")
	}
	if p.Min != nil && p.Max != nil {
		p.Remarks = append(p.Remarks, fmt.Sprintf("autoscaled %d–%d", *p.Min, *p.Max))
	}
	if p.FailedScaleUps > 0 {
		p.Remarks = append(p.Remarks, fmt.Sprintf("failed to grow %d×", p.FailedScaleUps))
	}
}

// ByUrgency puts what has failed first, then what is on its way, then the rest.
func ByUrgency(a, b Health) int {
	order := []Health{HealthError, HealthUpdating, HealthPending, HealthOK, HealthIdle, HealthDisabled}
	return cmp.Compare(slices.Index(order, a), slices.Index(order, b))
}

func nodeOf(source joustv1.ClusterNode) ClusterNode {
	node := ClusterNode{Name: source.Name, Address: source.Address, Error: source.Error}
	switch {
	case source.Error != "":
		node.Health, node.State = HealthError, "Failed"
	case source.Phase == joustv1.NodeMarkedForDeletion:
		node.Health, node.State = HealthUpdating, "Leaving"
	case source.Phase != joustv1.NodeJoined:
		node.Health, node.State = HealthUpdating, "Starting"
	case !source.Ready:
		node.Health, node.State = HealthError, "Not ready"
	case source.Cordoned:
		node.Health, node.State = HealthPending, "Cordoned"
	default:
		node.Health, node.State = HealthOK, "Ready"
	}
	return node
}

func loadBalancerOf(source *joustv1.ClusterLoadBalancer) LoadBalancer {
	balancer := LoadBalancer{Name: source.Name, Hosts: source.Status.Hosts, Roles: []Role{}}
	if len(balancer.Hosts) == 0 {
		balancer.Hosts = source.Hosts()
	}
	for _, status := range source.Status.Roles {
		role := Role{
			Name: status.Name, Protocol: status.Protocol, TargetPort: status.TargetPort,
			Address: net.JoinHostPort(balancer.Hosts[0], strconv.Itoa(int(status.Port))),
		}
		var down, up []RoleBackend
		for _, backend := range status.Backends {
			if backend.Healthy {
				up = append(up, RoleBackend(backend))
			} else {
				down = append(down, RoleBackend(backend))
			}
		}
		role.Backends, role.Healthy = orEmpty(append(down, up...)), int32(len(up))
		switch {
		case len(role.Backends) == 0:
			role.Health = HealthIdle
		case len(up) == 0:
			role.Health = HealthError
		case len(down) > 0:
			role.Health = HealthPending
		default:
			role.Health = HealthOK
		}
		balancer.Roles = append(balancer.Roles, role)
	}
	return balancer
}

func (c *LocalCluster) addTasks(status *joustv1.LocalClusterStatus) {
	c.Plan, c.Previous = []Task{}, []PastTask{}
	workflow := &status.Workflow
	for i, spec := range status.Plan {
		task := Task{Type: string(spec.Type), Description: spec.Description, Stages: []Stage{}}
		for _, stage := range spec.Stages {
			task.Stages = append(task.Stages, Stage{stage.Name, HealthIdle, orEmpty(stage.Steps)})
		}
		at := slices.IndexFunc(task.Stages, func(s Stage) bool { return s.Name == workflow.Stage })
		if i > 0 || at < 0 || workflow.Task == "" {
			c.Plan = append(c.Plan, task)
			continue
		}
		for done := range at {
			task.Stages[done].Health = HealthOK
		}
		task.Stages[at].Health = HealthUpdating
		task.Step, c.Task = workflow.Step, &task
	}
	for _, past := range workflow.Previous {
		task := PastTask{
			Type: string(past.Type), Description: past.Description, Health: HealthOK, StartedAt: past.StartedAt.Time, FinishedAt: past.FinishedAt.Time,
		}
		if past.Status == joustv1.WorkError {
			task.Health, task.Stage, task.Error = HealthError, past.Stage, past.Error
		}
		c.Previous = append(c.Previous, task)
	}
}
