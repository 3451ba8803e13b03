// Package cloudprovider serves any set of node groups to Kubernetes' cluster-autoscaler,
// through its externalgrpc protocol. Implement Provider and register NewServer's result:
//
//	externalgrpc.RegisterCloudProviderServer(grpcServer, cloudprovider.NewServer(provider))
package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Provider owns node groups. A change must show in the very next Groups, and need not wait for machines.
// The Check methods of Group hold the rules that a change must keep.
type Provider interface {
	// Groups is called for most requests, so it should answer from memory.
	Groups(ctx context.Context) ([]Group, error)
	// Grow raises the target by n and names n new instances.
	Grow(ctx context.Context, group string, n int) error
	// Cancel lowers the target by n, giving up instances that have not joined.
	Cancel(ctx context.Context, group string, n int) error
	// Remove marks instances as deleting, and lowers the target for each that was not yet.
	Remove(ctx context.Context, group string, providerIDs []string) error
}

// Pricer is a Provider that can compare costs. Without it the pricing methods are unimplemented.
type Pricer interface {
	// NodePrice gets a Node with only its name, labels, annotations and providerID.
	NodePrice(ctx context.Context, node *corev1.Node, period time.Duration) (float64, error)
	PodPrice(ctx context.Context, pod *corev1.Pod, period time.Duration) (float64, error)
}

// GPUs is a Provider whose nodes may have GPUs. Without it the label is NoGPULabel, with no types.
type GPUs interface {
	GPULabel() string
	GPUTypes() []string
}

// NoGPULabel is a label that no node has.
const NoGPULabel = "joust.dev/gpu"

// Refresher is a Provider that wants to know when each loop of the autoscaler starts.
type Refresher interface {
	Refresh(ctx context.Context) error
}

// Cleaner is a Provider that wants to know when the autoscaler exits.
type Cleaner interface {
	Cleanup(ctx context.Context) error
}

// Group is a snapshot of a node group.
type Group struct {
	ID               string
	Min, Max, Target int
	Instances        []Instance
	// Template is a Ready node as the group would make it, or nil if that is unknown.
	Template *corev1.Node
	Options  Options
}

// Options override the autoscaler's defaults for one group.
type Options struct {
	// ScaleDownAfter is how long a node must be idle before it goes.
	ScaleDownAfter *time.Duration
	// ScaleDownUtilization is the share of requested CPU and memory under which a node is idle.
	ScaleDownUtilization *float64
}

// Instance is a machine, which need not be a Node yet.
type Instance struct {
	// ID equals the Node's providerID, and Name its name.
	ID, Name string
	State    State
	// Error is set on a Creating instance that will never join.
	Error *InstanceError
}

// State is the phase of an Instance.
type State int

// The states, numbered as on the wire.
const (
	Running State = iota + 1
	Creating
	Deleting
)

// InstanceError says why an instance could not be made.
type InstanceError struct {
	Code, Message  string
	OutOfResources bool
}

// Errors that wrap one of these get its gRPC code.
var (
	ErrUnknownGroup = errors.New("unknown node group") // NotFound
	ErrInvalid      = errors.New("invalid request")    // InvalidArgument
	ErrOutOfBounds  = errors.New("out of bounds")      // FailedPrecondition
)

// Find returns the group with that ID.
func Find(groups []Group, id string) (*Group, error) {
	if id == "" {
		return nil, fmt.Errorf("%w: the node group's id is missing", ErrInvalid)
	}
	if at := slices.IndexFunc(groups, func(g Group) bool { return g.ID == id }); at >= 0 {
		return &groups[at], nil
	}
	return nil, fmt.Errorf("%w %q", ErrUnknownGroup, id)
}

// Instance returns the instance with that providerID, or nil. The name counts only if there is no providerID.
func (g *Group) Instance(providerID, name string) *Instance {
	for i := range g.Instances {
		if in := &g.Instances[i]; providerID != "" && in.ID == providerID || providerID == "" && name != "" && in.Name == name {
			return in
		}
	}
	return nil
}

// CheckGrow says whether the group may grow by n.
func (g *Group) CheckGrow(n int) error {
	switch {
	case n <= 0:
		return fmt.Errorf("%w: an increase must be positive, not %d", ErrInvalid, n)
	case n > g.Max-g.Target:
		return fmt.Errorf("%w: %s has a target of %d, and %d more would pass its maximum of %d", ErrOutOfBounds, g.ID, g.Target, n, g.Max)
	}
	return nil
}

// CheckCancel says whether n instances that have not joined may be given up.
func (g *Group) CheckCancel(n int) error {
	joined := 0
	for _, in := range g.Instances {
		if in.State == Running {
			joined++
		}
	}
	switch {
	case n <= 0:
		return fmt.Errorf("%w: a decrease must be negative, not %d", ErrInvalid, -n)
	case g.Target-n < max(g.Min, joined):
		return fmt.Errorf("%w: %s has a target of %d, a minimum of %d and %d joined nodes, so it cannot give up %d", ErrOutOfBounds, g.ID, g.Target, g.Min, joined, n)
	}
	return nil
}

// CheckRemove says whether these instances may go, and returns those that are not yet going, each once.
func (g *Group) CheckRemove(providerIDs []string) (fresh []string, err error) {
	for _, id := range providerIDs {
		switch in := g.Instance(id, ""); {
		case in == nil:
			return nil, fmt.Errorf("%w: the node %q is not in %s", ErrInvalid, id, g.ID)
		case in.State != Deleting && !slices.Contains(fresh, id):
			fresh = append(fresh, id)
		}
	}
	if len(fresh) > 0 && g.Target-len(fresh) < g.Min {
		return nil, fmt.Errorf("%w: %s has a target of %d, and %d fewer would pass its minimum of %d", ErrOutOfBounds, g.ID, g.Target, len(fresh), g.Min)
	}
	return fresh, nil
}
