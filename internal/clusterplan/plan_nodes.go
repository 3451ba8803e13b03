package clusterplan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/joust-dev/joust/internal/prose"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// counts reports whether n is one of the nodes that the pool should have.
func (p *Pool) counts(n Node) bool {
	return n.Pool == p.Name && n.Control == p.Control && n.Size == p.Size &&
		n.Phase != joustv1.NodeMarkedForDeletion && (n.Error == "" || p.Autoscaled)
}

func (s *State) where(match func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool { return !match(n) })
}

func joined(n Node) bool { return n.Phase == joustv1.NodeJoined }

// surplus names the nodes that a pool has past its target: failed ones, those that have not joined, then the newest.
func (s *State) surplus(p *Pool) []string {
	worth := func(n Node) int {
		switch {
		case joined(n):
			return 2
		case n.Error == "":
			return 1
		}
		return 0
	}
	nodes := s.where(p.counts)
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(worth(b), worth(a)) })
	return names(nodes[min(s.Target(p), len(nodes)):])
}

// newNode returns a pool's next node. Its slot is 0 if none is free.
func (s *State) newNode(d *Desired, p *Pool) Node {
	n := Node{
		Pool: p.Name, Control: p.Control, Serial: s.Serials[p.Name] + 1, Phase: joustv1.NodePreparing,
		Size: p.Size, Metadata: p.Metadata, Version: d.Version, Proxy: d.Proxy,
	}
	n.Name = fmt.Sprintf("%s-%s-%d", d.Name, p.Name, n.Serial)
	first, last := MaxControlNodes+1, MaxControlNodes+MaxComputeNodes
	if p.Control {
		first, last = 1, MaxControlNodes
	}
	var taken [MaxControlNodes + MaxComputeNodes + 1]bool
	for _, other := range s.Nodes {
		taken[other.Slot] = true
	}
	if free := slices.Index(taken[first:last+1], false); free >= 0 {
		n.Slot = first + free
	}
	return n
}

// staff names the nodes that a pool lacks, and returns all that it has yet to start.
func (p *planner) staff(pool *Pool) []Node {
	for lack := p.state.Target(pool) - len(p.state.where(pool.counts)); lack > 0; lack-- {
		if n := p.state.newNode(p.Desired, pool); n.Slot != 0 {
			p.state.enrol(n)
		}
	}
	surplus := p.state.surplus(pool)
	return p.state.where(func(n Node) bool {
		return pool.counts(n) && !joined(n) && n.Error == "" && !slices.Contains(surplus, n.Name)
	})
}

func (p *planner) addNodes() {
	for i := range p.Pools {
		pool := &p.Pools[i]
		due := p.staff(pool)
		// Apart, because the failure of one is tried again and that of the other is not.
		for _, scaleUp := range []bool{false, true} {
			if nodes := slices.DeleteFunc(slices.Clone(due), func(n Node) bool { return n.ScaleUp != scaleUp }); len(nodes) > 0 {
				p.add(Task{Type: joustv1.TaskAddNodes, Subject: pool.Name, Add: nodes}, "Add %s", prose.List(names(nodes)))
			}
		}
	}
}

func (p *planner) deleteNodes() {
	var surplus []string
	for i := range p.Pools {
		surplus = append(surplus, p.state.surplus(&p.Pools[i])...)
	}
	going := p.state.where(func(n Node) bool {
		pool := p.Pool(n.Pool, n.Control)
		return pool == nil || !pool.counts(n) || slices.Contains(surplus, n.Name)
	})
	serves := func(n Node) bool { return n.Control && joined(n) }
	stays := func(n Node) bool { return serves(n) && !slices.Contains(names(going), n.Name) }
	if last := slices.IndexFunc(going, serves); last >= 0 && !slices.ContainsFunc(p.state.Nodes, stays) {
		going = slices.Delete(going, last, last+1) // until its successors have had the others' addresses
	}
	if len(going) > 0 {
		p.add(Task{Type: joustv1.TaskDeleteNodes, Remove: names(going)}, "Drain and remove %s", prose.List(names(going)))
	}
}

func (p *planner) repair(health Health) {
	t := Task{Type: joustv1.TaskRepair}
	dead := p.state.where(func(n Node) bool { return joined(n) && slices.Contains(health.Dead, n.Name) })
	switch {
	case health.Stopped:
		// The nodes keep their storage, and with it their images.
		t.Change, dead = p.state.where(joined), nil
		for i := range t.Change {
			t.Change[i].Version, t.Change[i].Proxy = p.Version, p.Proxy
		}
	case len(dead) == 0:
		return
	}
	// The dead are removed before the new start, so their addresses are free.
	t.Remove = names(dead)
	p.state.Nodes = p.state.where(func(n Node) bool { return !slices.Contains(t.Remove, n.Name) })
	for i := range p.Pools {
		pool := &p.Pools[i]
		if pool.Control || slices.ContainsFunc(dead, pool.counts) {
			t.Add = append(t.Add, slices.DeleteFunc(p.staff(pool), func(n Node) bool { return n.ScaleUp })...)
		}
	}
	switch {
	case health.Stopped:
		p.add(t, "Start %s again", p.Name)
	case len(t.Add) == 0:
		p.add(t, "Remove the dead %s", prose.List(t.Remove))
	default:
		p.add(t, "Replace the dead %s with %s", prose.List(t.Remove), prose.List(names(t.Add)))
	}
}

// changed returns, control first, the joined nodes that edit changes.
func (p *planner) changed(edit func(*Node) bool) (nodes []Node) {
	for _, control := range []bool{true, false} {
		for _, n := range p.state.where(joined) {
			if n.Control == control && edit(&n) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}

func (p *planner) upgrade() {
	nodes := p.changed(func(n *Node) (differs bool) {
		// A restart takes up the proxy too.
		differs, n.Version, n.Proxy = n.Version != p.Version, p.Version, p.Proxy
		return differs
	})
	if len(nodes) > 0 || p.state.Version != p.Version {
		p.add(Task{Type: joustv1.TaskUpgradeVersion, Change: nodes}, "Upgrade to Kubernetes %s", p.Version)
	}
}

func (p *planner) replaceProxy() {
	nodes := p.changed(func(n *Node) (differs bool) {
		differs, n.Proxy = !slices.Equal(n.Proxy, p.Proxy), p.Proxy
		return differs
	})
	// The description has no address, which may hold a password.
	if len(nodes) > 0 || !slices.Equal(p.state.Proxy, p.Proxy) {
		p.add(Task{Type: joustv1.TaskReplaceProxy, Change: nodes}, "Change the proxy for images, which restarts %s", prose.Count(len(nodes), "node"))
	}
}

func (p *planner) patchNodes() {
	nodes := p.changed(func(n *Node) (differs bool) {
		if pool := p.Pool(n.Pool, n.Control); pool != nil {
			differs, n.Metadata = !n.Metadata.equal(pool.Metadata), pool.Metadata
		}
		return differs
	})
	if len(nodes) > 0 {
		p.add(Task{Type: joustv1.TaskPatchNodes, Change: nodes}, "Change the labels, annotations or taints of %s", prose.List(names(nodes)))
	}
}
