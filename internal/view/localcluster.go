package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// LocalCluster is what a resource of the type cluster stands for. Its warnings are the resource's.
// `joust why --json` prints it, so its fields are promises.
type LocalCluster struct {
	// Phase is Pending, Scheduled, Done or Error.
	Phase string `json:"phase"`
	// Summary is the stage under way, or else how many nodes are ready.
	Summary string `json:"summary"`
	// Waiting says why no task is under way though there is work to do.
	Waiting string `json:"waiting,omitempty"`
	// Ready of the Target number of nodes are.
	Ready  int32 `json:"ready"`
	Target int32 `json:"target"`
	// Facts are its version, driver, addresses and files, those that it has so far.
	Facts         []Fact         `json:"facts"`
	Pools         []Pool         `json:"pools"`
	LoadBalancers []LoadBalancer `json:"loadBalancers"`
	// Task is the one under way, and Plan those that follow it.
	Task *Task  `json:"task,omitempty"`
	Plan []Task `json:"plan"`
	// Previous is newest first.
	Previous []PastTask `json:"previous"`
	// Refusals say why it cannot be made or changed.
	Refusals   []string    `json:"refusals"`
	Autoscaler *Autoscaler `json:"autoscaler,omitempty"`
}

// NodeCount is such as "2/3 nodes".
func (c *LocalCluster) NodeCount() string {
	switch {
	case c.Target == 0 && c.Ready == 0:
		return "no nodes"
	case c.Target == 1:
		return fmt.Sprintf("%d/1 node", c.Ready)
	}
	return fmt.Sprintf("%d/%d nodes", c.Ready, c.Target)
}

// UntoldRefusals returns the refusals of a cluster's resource that its failure does not quote.
func (r *Resource) UntoldRefusals() []string {
	return slices.DeleteFunc(slices.Clone(r.LocalCluster.Refusals), func(refusal string) bool {
		return r.Status.Failure != nil && strings.Contains(r.Status.Failure.Message, refusal)
	})
}

// Fact is a value with a name for people.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Pool is one use of a node pool.
type Pool struct {
	Name    string `json:"name"`
	Control bool   `json:"control,omitempty"`
	Health  Health `json:"health"`
	Ready   int32  `json:"ready"`
	Target  int32  `json:"target"`
	// Min and Max are set if it is autoscaled.
	Min            *int32 `json:"min,omitempty"`
	Max            *int32 `json:"max,omitempty"`
	FailedScaleUps int32  `json:"failedScaleUps,omitempty"`
	// Remarks say those things in words.
	Remarks []string `json:"remarks"`
	// Nodes start with those that are not simply ready.
	Nodes []ClusterNode `json:"nodes"`
}

// ClusterNode is one node of a Pool.
type ClusterNode struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	Health  Health `json:"health"`
	// State is Ready, Cordoned, Starting, Not ready, Leaving or Failed.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
}

// LoadBalancer is a name with open ports.
type LoadBalancer struct {
	Name string `json:"name"`
	// Hosts are its names, the main one first.
	Hosts []string `json:"hosts"`
	Roles []Role   `json:"roles"`
}

// Role is one port of a LoadBalancer.
type Role struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	// Address is the main host and the port.
	Address    string `json:"address"`
	TargetPort int32  `json:"targetPort"`
	Health     Health `json:"health"`
	// Healthy counts the Backends that are.
	Healthy int32 `json:"healthy"`
	// Backends start with those that fail their check.
	Backends []RoleBackend `json:"backends"`
}

// BackendCount is such as "2/3 backends".
func (r *Role) BackendCount() string {
	switch len(r.Backends) {
	case 0:
		return "no backends"
	case 1:
		return fmt.Sprintf("%d/1 backend", r.Healthy)
	}
	return fmt.Sprintf("%d/%d backends", r.Healthy, len(r.Backends))
}

// Down names the backends that fail their check.
func (r *Role) Down() (nodes []string) {
	for _, backend := range r.Backends[:len(r.Backends)-int(r.Healthy)] {
		nodes = append(nodes, backend.Node)
	}
	return nodes
}

// RoleBackend is a node behind a Role.
type RoleBackend struct {
	Node        string `json:"node"`
	Healthy     bool   `json:"healthy"`
	Connections int64  `json:"connections"`
}

// Task is one change to a cluster.
type Task struct {
	Type        string  `json:"type"`
	Description string  `json:"description"`
	Stages      []Stage `json:"stages"`
	// The rest is set only while it is under way.
	Step      string    `json:"step,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	Attempt   int32     `json:"attempt,omitempty"`
	// OnHold describes the task that this one has interrupted.
	OnHold string `json:"onHold,omitempty"`
}

// StageNames lists the stages in order.
func (t *Task) StageNames() (names []string) {
	for _, stage := range t.Stages {
		names = append(names, stage.Name)
	}
	return names
}

// Stage is a part of a Task.
type Stage struct {
	Name string `json:"name"`
	// Health is ok when it is done, updating while under way, and idle before its turn.
	Health Health   `json:"health"`
	Steps  []string `json:"steps"`
}

// PastTask is one attempt at a task.
type PastTask struct {
	Type        string    `json:"type"`
	Description string    `json:"description"`
	Health      Health    `json:"health"`
	StartedAt   time.Time `json:"startedAt"`
	FinishedAt  time.Time `json:"finishedAt"`
	// Stage is where it failed.
	Stage string `json:"stage,omitempty"`
	Error string `json:"error,omitempty"`
}

// Autoscaler is what sizes a cluster's pools.
type Autoscaler struct {
	// Mode is builtin or external.
	Mode  string `json:"mode"`
	Error string `json:"error,omitempty"`
	// Notes say why pods get no node and why nodes stay.
	Notes []ScalingNote `json:"notes"`
	// Decisions are newest first.
	Decisions []ScalingDecision `json:"decisions"`
}

// ScalingNote is what an autoscaler says of some pods or nodes.
type ScalingNote struct {
	Pods   []string `json:"pods,omitempty"`
	Nodes  []string `json:"nodes,omitempty"`
	Reason string   `json:"reason"`
	// Text says it all, with the first few names.
	Text string `json:"text"`
}

// ScalingDecision is one thing that an autoscaler did.
type ScalingDecision struct {
	Time time.Time `json:"time"`
	Pool string    `json:"pool"`
	// Action is grow, cancel, cordon, evict, uncordon or remove.
	Action string `json:"action"`
	Reason string `json:"reason"`
}
