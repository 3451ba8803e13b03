package clusterplan

import (
	"slices"

	"github.com/joust-dev/joust/internal/prose"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// editBalancers plans a task for each load balancer that stays and that edit changes. edit names what it
// changed, and format takes those names and the load balancer's.
func (p *planner) editBalancers(task joustv1.TaskType, format string, edit func(b, wanted *Balancer) []string) {
	for i := range p.Balancers {
		wanted := &p.Balancers[i]
		if b := apis.Clone(p.state.Balancer(wanted.Name)); b != nil {
			if changed := edit(b, wanted); len(changed) > 0 {
				p.add(Task{Type: task, Subject: b.Name, Balancers: []Balancer{*b}}, format, prose.List(changed), b.Name)
			}
		}
	}
}

// editRoles is editBalancers for the roles that stay.
func (p *planner) editRoles(task joustv1.TaskType, format string, edit func(role, wanted *Role) bool) {
	p.editBalancers(task, format, func(b, wanted *Balancer) (changed []string) {
		for i := range b.Roles {
			if role := wanted.Role(b.Roles[i].Name); role != nil && edit(&b.Roles[i], role) {
				changed = append(changed, role.Name)
			}
		}
		return changed
	})
}

func (p *planner) replaceDNS() {
	p.editBalancers(joustv1.TaskReplaceDNS, "Give %s to the load balancer %s", func(b, wanted *Balancer) []string {
		if slices.Equal(b.Hosts, wanted.Hosts) {
			return nil
		}
		b.Hosts = wanted.Hosts
		return b.Hosts
	})
}

func (p *planner) addBalancers() {
	for _, b := range p.Balancers {
		if p.state.Balancer(b.Name) == nil {
			p.add(Task{Type: joustv1.TaskAddLoadBalancer, Subject: b.Name, Balancers: []Balancer{b}}, "Add the load balancer %s as %s", b.Name, b.Hosts[0])
		}
	}
}

func (p *planner) addRoles() {
	p.editBalancers(joustv1.TaskAddRoles, "Add %s to the load balancer %s", func(b, wanted *Balancer) (added []string) {
		for _, role := range wanted.Roles {
			if b.Role(role.Name) == nil {
				b.Roles, added = append(b.Roles, role), append(added, role.Name)
			}
		}
		return added
	})
}

func (p *planner) moveEndpoint() {
	from, to := p.state.API, p.endpoint()
	// A role that is only becoming the API role gets its settings later in this round, and the endpoint in the next.
	if from == to || to != (Endpoint{}) && !p.state.Balancer(to.Balancer).Role(to.Role).IsAPI() {
		return
	}
	t := Task{Type: joustv1.TaskMoveAPIEndpoint, Subject: to.Balancer, API: to}
	switch {
	case to == Endpoint{}:
		p.add(t, "Detach the API endpoint from %s", from.Host)
	case from == Endpoint{}:
		p.add(t, "Attach the API endpoint to %s", to.Host)
	case from.Balancer == to.Balancer && from.Host != to.Host:
		p.add(t, "Rename the API endpoint from %s to %s", from.Host, to.Host)
	default:
		p.add(t, "Move the API endpoint to the role %s of %s", to.Role, to.Host)
	}
}

func (p *planner) deleteRoles() {
	p.editBalancers(joustv1.TaskDeleteRoles, "Remove %s from the load balancer %s", func(b, wanted *Balancer) (removed []string) {
		b.Roles = slices.DeleteFunc(b.Roles, func(role Role) bool {
			goes := wanted.Role(role.Name) == nil && (b.Name != p.state.API.Balancer || role.Name != p.state.API.Role)
			if goes {
				removed = append(removed, role.Name)
			}
			return goes
		})
		return removed
	})
}

func (p *planner) replaceTargetPools() {
	p.editRoles(joustv1.TaskReplaceTargetPools, "Change the target pools of %s on %s", func(role, wanted *Role) (differs bool) {
		differs, role.Pools = !slices.Equal(role.Pools, wanted.Pools), wanted.Pools
		return differs
	})
}

func (p *planner) deleteBalancers() {
	for _, b := range slices.Clone(p.state.Balancers) {
		if p.Balancer(b.Name) == nil && b.Name != p.state.API.Balancer {
			p.add(Task{Type: joustv1.TaskDeleteLoadBalancer, Subject: b.Name}, "Remove the load balancer %s", b.Name)
		}
	}
}

func (p *planner) replaceRoleSettings() {
	p.editRoles(joustv1.TaskReplaceRoleSettings, "Change the target port or settings of %s on %s", func(role, wanted *Role) (differs bool) {
		differs, role.Settings = role.Settings != wanted.Settings, wanted.Settings
		return differs
	})
}

func (p *planner) replaceListeners() {
	p.editRoles(joustv1.TaskReplaceListener, "Change the port or protocol of %s on %s", func(role, wanted *Role) (differs bool) {
		differs, role.Listener = role.Listener != wanted.Listener, wanted.Listener
		return differs
	})
}
