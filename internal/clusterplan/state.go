package clusterplan

import (
	"slices"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// State is what a cluster is. It is stored as JSON. The zero value is no cluster.
type State struct {
	// Created is false until a Create has finished.
	Created bool `json:"created"`
	Basis
	// Nodes has the oldest first.
	Nodes     []Node     `json:"nodes,omitempty"`
	Balancers []Balancer `json:"balancers,omitempty"`
	API       Endpoint   `json:"api,omitzero"`
	// Targets is how many nodes each compute pool should have, as far as its bounds allow.
	Targets map[string]int `json:"targets,omitempty"`
	// Autoscaled has the bounds of the pools whose target an autoscaler moves.
	Autoscaled     map[string]Bounds `json:"autoscaled,omitempty"`
	FailedScaleUps map[string]int    `json:"failedScaleUps,omitempty"`
	// Serials has the last number given to a node of each pool.
	Serials map[string]int `json:"serials,omitempty"`
}

// Node is one node, from the moment that it has a name.
type Node struct {
	Name    string            `json:"name"`
	Pool    string            `json:"pool"`
	Control bool              `json:"control,omitempty"`
	Serial  int               `json:"serial"`
	Slot    int               `json:"slot"`
	Phase   joustv1.NodePhase `json:"phase"`
	Size    Size              `json:"size"`
	// Metadata is what was last set, so that only those keys are ever removed.
	Metadata Metadata `json:"metadata"`
	Version  string   `json:"version"`
	Proxy    []string `json:"proxy,omitempty"`
	// ScaleUp marks a node that an autoscaler asked for. If it cannot start, it keeps
	// its place with an Error, and what follows is left to the autoscaler.
	ScaleUp bool   `json:"scaleUp,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Health is what has gone wrong by itself.
type Health struct {
	// Stopped means that the whole cluster is down, as after a reboot.
	Stopped bool
	// Dead names joined nodes that have ended or hang.
	Dead []string
}

// Node returns the node of that name, or nil.
func (s *State) Node(name string) *Node {
	return find(s.Nodes, func(n Node) bool { return n.Name == name })
}

// Balancer returns the load balancer of that name, or nil.
func (s *State) Balancer(name string) *Balancer { return balancerNamed(s.Balancers, name) }

// Target is how many nodes a pool should have.
func (s *State) Target(p *Pool) int { return p.clamp(s.Targets[p.Name]) }

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() State { return apis.Clone(*s) }

// Begin takes a task on: its new nodes get their names and addresses, and those that it removes are marked.
// If the task gets no further, the next plan still finishes that work.
func (s *State) Begin(t *Task) {
	if t.Type == joustv1.TaskCreate {
		s.Basis = t.Basis
	}
	targets := map[string]int{}
	for name, bounds := range t.Bounds {
		targets[name] = bounds.clamp(s.Targets[name])
	}
	s.Targets = targets
	for _, name := range t.Remove {
		if n := s.Node(name); n != nil {
			n.Phase = joustv1.NodeMarkedForDeletion
		}
	}
	for _, n := range t.Add {
		s.enrol(n)
	}
}

func (s *State) enrol(n Node) {
	if s.Node(n.Name) == nil {
		s.Nodes = append(s.Nodes, n)
		set(&s.Serials, n.Pool, max(s.Serials[n.Pool], n.Serial))
	}
}

// Finish records that a task which has begun is done. An autoscaler may have acted meanwhile.
func (s *State) Finish(t *Task) {
	for _, added := range t.Add {
		if n := s.Node(added.Name); n != nil && n.Phase == joustv1.NodePreparing {
			n.Phase = joustv1.NodeJoined
		}
	}
	for _, changed := range t.Change {
		if n := s.Node(changed.Name); n != nil {
			n.Metadata, n.Version, n.Proxy = changed.Metadata, changed.Version, changed.Proxy
		}
	}
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n Node) bool { return slices.Contains(t.Remove, n.Name) })
	for _, b := range apis.Clone(t.Balancers) {
		if old := s.Balancer(b.Name); old != nil {
			*old = b
		} else {
			s.Balancers = append(s.Balancers, b)
		}
	}
	switch t.Type {
	case joustv1.TaskCreate:
		s.Created, s.API, s.Autoscaled = true, t.API, t.Autoscaled
	case joustv1.TaskDelete:
		*s = State{}
	case joustv1.TaskMoveAPIEndpoint:
		s.API = t.API
	case joustv1.TaskDeleteLoadBalancer:
		s.Balancers = slices.DeleteFunc(s.Balancers, func(b Balancer) bool { return b.Name == t.Subject })
	case joustv1.TaskUpgradeVersion:
		s.Version = t.Basis.Version
	case joustv1.TaskReplaceProxy:
		s.Proxy = t.Basis.Proxy
	case joustv1.TaskSetAutoscaling:
		s.Autoscaled = t.Autoscaled
	}
}

// Undo records that a task failed for that cause, and that what it had made has been removed.
func (s *State) Undo(t *Task, cause string) {
	switch {
	case t.Type == joustv1.TaskCreate:
		*s = State{Serials: s.Serials}
	case t.ScaleUp():
		set(&s.FailedScaleUps, t.Subject, s.FailedScaleUps[t.Subject]+1)
		for _, added := range t.Add {
			if n := s.Node(added.Name); n != nil {
				n.Error = cause
			}
		}
	default:
		s.Nodes = slices.DeleteFunc(s.Nodes, func(n Node) bool { return t.Adds(n.Name) })
	}
}

// Abandon records that a task failed, and that its new nodes may still be there. They keep their addresses until a later task removes them.
func (s *State) Abandon(t *Task) {
	for i := range s.Nodes {
		if t.Adds(s.Nodes[i].Name) {
			s.Nodes[i].Phase = joustv1.NodeMarkedForDeletion
		}
	}
}

// After returns what s becomes through a task.
func (s *State) After(t *Task) State {
	next := s.Clone()
	next.Begin(t)
	next.Finish(t)
	return next
}

func set(m *map[string]int, key string, value int) {
	if *m == nil {
		*m = map[string]int{}
	}
	(*m)[key] = value
}
