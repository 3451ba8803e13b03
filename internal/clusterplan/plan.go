package clusterplan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/joust-dev/joust/internal/prose"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Refusal says why no plan leads from current to desired, or returns nil if one does.
func Refusal(current *State, desired Basis, cluster string) *joustv1.ClusterNotice {
	var change string
	switch {
	case !current.Created:
		return nil
	case current.Driver != desired.Driver:
		change = fmt.Sprintf("its driver from %s to %s", current.Driver, desired.Driver)
	case current.Network != desired.Network && current.Driver != joustv1.DriverDocker:
		change = fmt.Sprintf("its network from %s to %s", current.Network, desired.Network)
	case current.Version != desired.Version && !oneMinorUp(current.Version, desired.Version):
		change = fmt.Sprintf("its Kubernetes from %s to %s (an upgrade goes up one minor version)", current.Version, desired.Version)
	default:
		return nil
	}
	return &joustv1.ClusterNotice{Type: joustv1.NoticeRefusal, Reason: "NeedsRecreate", Message: fmt.Sprintf(
		"the cluster %s cannot change %s: take that back, or run `joust cluster delete %[1]s`, which loses its data", cluster, change)}
}

func oneMinorUp(from, to string) bool {
	a, errA := version.ParseGeneric(from)
	b, errB := version.ParseGeneric(to)
	return errA == nil && errB == nil && a.Major() == b.Major() && a.Minor()+1 == b.Minor()
}

// Plan returns the tasks that lead from current to desired, which Refusal has let through.
// Additions come before removals, so that pods and connections have somewhere to go.
func Plan(current *State, desired *Desired, health Health) []Task {
	p := &planner{state: current.Clone(), Desired: desired}
	if current.Created {
		p.repair(health)
	} else {
		p.create()
	}
	// One round does it, unless new nodes must wait for the addresses of old ones.
	for planned := -1; planned < len(p.tasks); {
		planned = len(p.tasks)
		for _, row := range []func(){
			p.replaceDNS, p.addNodes, p.addBalancers, p.addRoles, p.moveEndpoint, p.deleteRoles, p.replaceTargetPools, p.deleteBalancers,
			p.deleteNodes, p.replaceRoleSettings, p.replaceListeners, p.upgrade, p.replaceProxy, p.patchNodes, p.setAutoscaling,
		} {
			row()
		}
	}
	return p.tasks
}

// planner keeps the state as it will be after the tasks so far.
type planner struct {
	*Desired
	state State
	tasks []Task
}

func (p *planner) add(t Task, format string, args ...any) {
	t.Description, t.Basis, t.Bounds = fmt.Sprintf(format, args...), p.Basis, p.bounds(false)
	p.state.Begin(&t)
	p.state.Finish(&t)
	p.tasks = append(p.tasks, t)
}

func (p *planner) bounds(onlyAutoscaled bool) map[string]Bounds {
	all := map[string]Bounds{}
	for _, pool := range p.Pools {
		if !pool.Control && (pool.Autoscaled || !onlyAutoscaled) {
			all[pool.Name] = pool.Bounds
		}
	}
	return all
}

func (p *planner) create() {
	t := Task{Type: joustv1.TaskCreate, Balancers: p.Balancers, API: p.endpoint(), Autoscaled: p.bounds(true)}
	for i := range p.Pools {
		t.Add = append(t.Add, p.staff(&p.Pools[i])...)
	}
	what := prose.Count(len(t.Add), "node")
	if len(p.Balancers) > 0 {
		what += " and " + prose.Count(len(p.Balancers), "load balancer")
	}
	p.add(t, "Create %s with %s", p.Name, what)
}

func (p *planner) setAutoscaling() {
	wanted := p.bounds(true)
	if maps.Equal(wanted, p.state.Autoscaled) {
		return
	}
	var changes []string
	for name, bounds := range wanted {
		if old, known := p.state.Autoscaled[name]; !known || old != bounds {
			changes = append(changes, fmt.Sprintf("%s from %d to %d nodes", name, bounds.Min, bounds.Max))
		}
	}
	for name := range p.state.Autoscaled {
		if _, stays := wanted[name]; !stays {
			changes = append(changes, name+" no longer")
		}
	}
	slices.Sort(changes)
	p.add(Task{Type: joustv1.TaskSetAutoscaling, Autoscaled: wanted}, "Autoscale %s", prose.List(changes))
}
