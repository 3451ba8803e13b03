package localcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/balancer"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

type roleKey struct{ balancer, role string }

func (k roleKey) String() string { return k.balancer + "/" + k.role }

// port is an open listener.
type port struct {
	*balancer.Balancer
	listener clusterplan.Listener
	// checkAPI is made when the port first fronts the API server.
	checkAPI func(context.Context, net.Conn) error
}

func (p *port) has(l clusterplan.Listener) bool {
	return p.listener.Protocol == l.Protocol && p.Port() == l.Port
}

// serve brings up what lives in the daemon and not in the cluster. It has nothing to do once that is up.
func (c *Cluster) serve() error {
	c.mu.Lock()
	state, f, health := c.record.State.Clone(), c.record.InFlight, c.health
	c.mu.Unlock()
	if f.resumable(health) && f.Failure == "" && f.Stage > 0 {
		state.Finish(&f.Task)
	}
	err := c.syncBalancers(state.Balancers)
	if state.Created {
		err = errors.Join(err, c.writeKubeconfigs(state.API))
	}
	return err
}

// syncBalancers opens and closes ports to match. All load balancers share the loopback address, so while a
// port passes from one role to another, the role that the description keeps has it, with its connections.
func (c *Cluster) syncBalancers(all []clusterplan.Balancer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, open := maps.Clone(c.ports), map[roleKey]*port{}
	eachRole := func(visit func(key roleKey, l clusterplan.Listener, kept bool)) {
		for _, b := range all {
			for _, role := range b.Roles {
				if key := (roleKey{b.Name, role.Name}); open[key] == nil {
					visit(key, role.Listener, c.accepted == nil || sameListener(c.accepted.Balancer(b.Name).Role(role.Name), role))
				}
			}
		}
	}
	pass := func(from, to roleKey) {
		open[to] = old[from]
		delete(old, from)
	}
	eachRole(func(key roleKey, l clusterplan.Listener, kept bool) {
		if kept && old[key] != nil && old[key].listener == l {
			pass(key, key)
		}
	})
	var failures []error
	eachRole(func(key roleKey, l clusterplan.Listener, kept bool) {
		if !kept {
			return
		}
		for holder, p := range old {
			if p.has(l) {
				p.listener = l
				pass(holder, key)
				return
			}
		}
		p, err := c.listen(key, l)
		if err != nil {
			failures = append(failures, err)
		} else {
			open[key] = p
		}
	})
	// What is left are roles on their way out, and those whose new port could not be had.
	eachRole(func(key roleKey, l clusterplan.Listener, kept bool) {
		if old[key] != nil {
			pass(key, key)
		} else if !kept {
			if p, err := c.listen(key, l); err == nil {
				open[key] = p
			}
		}
	})
	for _, p := range old {
		p.Close()
	}
	c.ports, c.served = open, all
	c.nodesChanged()
	return errors.Join(failures...)
}

func sameListener(wanted *clusterplan.Role, role clusterplan.Role) bool {
	return wanted != nil && wanted.Listener == role.Listener
}

// listen opens a role's port. One that may be any is the one that it had before, if it can be.
func (c *Cluster) listen(key roleKey, l clusterplan.Listener) (*port, error) {
	wishes := []int{l.Port}
	if l.Port == 0 {
		wishes = []int{c.record.Ports[key.String()], 0}
	} else if l.Movable {
		wishes = append(wishes, c.record.Ports[key.String()], 0)
	}
	var err error
	for _, wish := range wishes {
		var b *balancer.Balancer
		if b, err = balancer.Listen(wish, l.Protocol == joustv1.RoleUDP, c.dial, c.notify); err != nil {
			continue
		}
		if b.Port() != l.Port {
			if c.record.Ports == nil {
				c.record.Ports = map[string]int{}
			}
			c.record.Ports[key.String()] = b.Port()
			c.saveOrWarn()
		}
		p := &port{Balancer: b, listener: l}
		if notice := p.moved(key); notice != nil {
			c.log.Warnf("%s", notice)
		}
		return p, nil
	}
	return nil, &usererr.Error{
		What:  fmt.Sprintf("the load balancer %s cannot open the %s port %d for its role %s", key.balancer, l.Protocol, l.Port, key.role),
		Cause: err, Next: "Free that port, or give the role another. With port 0 it gets a free one.",
	}
}

func (p *port) moved(key roleKey) *joustv1.ClusterNotice {
	if p.listener.Port == 0 || p.listener.Port == p.Port() {
		return nil
	}
	return &joustv1.ClusterNotice{Type: joustv1.NoticeWarning, Reason: "PortMoved",
		Message: fmt.Sprintf("the role %s of the load balancer %s cannot have the port %d, and has %d", key.role, key.balancer, p.listener.Port, p.Port())}
}

func (c *Cluster) dial(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	site := c.dialled.Load()
	if site == nil {
		return nil, errors.New("the cluster is not running")
	}
	return site.Dial(ctx, network, to)
}

// portOf returns the number under which a role is served, or 0. The caller holds the lock.
func (c *Cluster) portOf(key roleKey) int {
	if p := c.ports[key]; p != nil {
		return p.Port()
	}
	return 0
}

// aimPorts gives each role the nodes that can serve it. The caller holds the lock.
func (c *Cluster) aimPorts() {
	c.dialled.Store(c.site)
	for _, b := range c.served {
		for _, role := range b.Roles {
			if p := c.ports[roleKey{b.Name, role.Name}]; p != nil {
				p.Configure(c.rulesOf(role, p))
			}
		}
	}
}

func (c *Cluster) rulesOf(role clusterplan.Role, p *port) balancer.Rules {
	rules := balancer.Rules{Backends: map[string]netip.AddrPort{}}
	for _, n := range c.record.State.Nodes {
		if slices.Contains(role.Pools, n.Pool) && n.Phase == joustv1.NodeJoined && c.isUp(n.Name) && (n.Control || !role.IsAPI()) {
			rules.Backends[n.Name] = netip.AddrPortFrom(c.site.Address(n.Slot), uint16(role.Settings.TargetPort))
		}
	}
	if !role.IsAPI() {
		rules.Sticky, rules.ProxyProtocol = role.Settings.Sticky, role.Settings.ProxyProtocol
		return rules
	}
	if p.checkAPI == nil && len(rules.Backends) > 0 {
		p.checkAPI, _ = apiCheck(c.site, "") // without it, a port that opens counts as healthy
	}
	rules.Check = p.checkAPI
	return rules
}

func (c *Cluster) closePorts() {
	c.mu.Lock()
	ports := c.ports
	c.ports, c.served = nil, nil
	c.mu.Unlock()
	for _, p := range ports {
		p.Close()
	}
}
