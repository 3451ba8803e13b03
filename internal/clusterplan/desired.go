// Package clusterplan works out how a local cluster gets from what it is to what is asked for.
// It is pure: package localcluster stores the State and carries out the Tasks.
package clusterplan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Desired is one cluster as it is described, with everything that was left open resolved.
type Desired struct {
	Name string
	Basis
	// Pools has the control pools first.
	Pools     []Pool
	Balancers []Balancer
}

// Basis is what all of a cluster's nodes share.
type Basis struct {
	Driver  string `json:"driver"`
	Network string `json:"network"`
	// Version is a minor one, such as 1.34.
	Version string `json:"version"`
	// Proxy is the container runtime's proxy variables.
	Proxy []string `json:"proxy,omitempty"`
}

// Pool is one use of a NodePool.
type Pool struct {
	Name    string
	Control bool
	// Bounds are equal unless it is Autoscaled.
	Bounds
	Autoscaled bool
	Size       Size
	Metadata   Metadata
}

// Bounds limit a pool's number of nodes.
type Bounds struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

func (b Bounds) clamp(n int) int { return min(max(n, b.Min), b.Max) }

// Size is what a node cannot change. Zero amounts mean the whole machine.
type Size struct {
	MilliCPU int64  `json:"milliCPU,omitempty"`
	Memory   int64  `json:"memory,omitempty"`
	Image    string `json:"image,omitempty"`
}

// Metadata is what joust sets on a Node.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
}

func (m Metadata) equal(other Metadata) bool {
	return maps.Equal(m.Labels, other.Labels) && maps.Equal(m.Annotations, other.Annotations) &&
		slices.EqualFunc(m.Taints, other.Taints, func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value })
}

// Balancer is a load balancer with its roles.
type Balancer struct {
	Name string `json:"name"`
	// Hosts has the main name first.
	Hosts []string `json:"hosts"`
	Roles []Role   `json:"roles"`
}

// Role is one port of a load balancer.
type Role struct {
	Name     string       `json:"name"`
	Listener Listener     `json:"listener"`
	Settings RoleSettings `json:"settings"`
	Pools    []string     `json:"pools"`
}

// Listener is the side of a role that clients see.
type Listener struct {
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
	Movable  bool   `json:"movable,omitempty"`
}

// RoleSettings can change while a role's port stays open.
type RoleSettings struct {
	TargetPort    int  `json:"targetPort"`
	ProxyProtocol bool `json:"proxyProtocol,omitempty"`
	Sticky        bool `json:"sticky,omitempty"`
}

// IsAPI reports whether the role fronts the API server.
func (r Role) IsAPI() bool { return r.Settings.TargetPort == joustv1.APIServerPort }

// Role returns the role of that name, or nil.
func (b *Balancer) Role(name string) *Role {
	if b == nil {
		return nil
	}
	return find(b.Roles, func(r Role) bool { return r.Name == name })
}

// Endpoint is the API role that the kubeconfig dials. The zero value is the direct port.
type Endpoint struct {
	Balancer string `json:"balancer,omitempty"`
	Role     string `json:"role,omitempty"`
	Host     string `json:"host,omitempty"`
}

func (d *Desired) endpoint() Endpoint {
	for _, b := range d.Balancers {
		if role := find(b.Roles, Role.IsAPI); role != nil {
			return Endpoint{b.Name, role.Name, b.Hosts[0]}
		}
	}
	return Endpoint{}
}

// Balancer returns the load balancer of that name, or nil.
func (d *Desired) Balancer(name string) *Balancer { return balancerNamed(d.Balancers, name) }

// Pool returns one use of a pool, or nil.
func (d *Desired) Pool(name string, control bool) *Pool {
	return find(d.Pools, func(p Pool) bool { return p.Name == name && p.Control == control })
}

func balancerNamed(all []Balancer, name string) *Balancer {
	return find(all, func(b Balancer) bool { return b.Name == name })
}

func find[T any](items []T, match func(T) bool) *T {
	if at := slices.IndexFunc(items, match); at >= 0 {
		return &items[at]
	}
	return nil
}
