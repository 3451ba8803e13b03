package clusterplan

import (
	"slices"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// NoAddress is the Error of a node that an autoscaler asked for when the cluster was full.
const NoAddress = "the cluster has no address left for another node"

// Grow raises a pool's target by n, and names the new nodes. The caller has checked the bounds.
func (s *State) Grow(d *Desired, p *Pool, n int) {
	set(&s.Targets, p.Name, s.Target(p)+n)
	for range n {
		node := s.newNode(d, p)
		node.ScaleUp = true
		if node.Slot == 0 {
			node.Error = NoAddress
		}
		s.enrol(node)
	}
}

// Cancel lowers a pool's target by n, and gives up the nodes that are then too many.
func (s *State) Cancel(p *Pool, n int) {
	set(&s.Targets, p.Name, s.Target(p)-n)
	for _, name := range s.surplus(p) {
		if node := s.Node(name); node.Phase == joustv1.NodePreparing {
			node.Phase = joustv1.NodeMarkedForDeletion
		}
	}
}

// Remove marks nodes of a pool, none of which is marked yet, and lowers its target for each.
func (s *State) Remove(p *Pool, names []string) {
	set(&s.Targets, p.Name, s.Target(p)-len(names))
	for i := range s.Nodes {
		if slices.Contains(names, s.Nodes[i].Name) {
			s.Nodes[i].Phase = joustv1.NodeMarkedForDeletion
		}
	}
}

// ForgetFailures gives the nodes that could not start another try.
func (s *State) ForgetFailures() {
	for i := range s.Nodes {
		if s.Nodes[i].Slot != 0 {
			s.Nodes[i].Error = ""
		}
	}
}
