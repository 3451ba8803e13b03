// Package node makes real Kubernetes clusters on this machine, from installed programs.
//
// A cluster is a hub and nodes, each a box (see package box) that outlives the daemon. The hub has
// etcd, DNS, the registry and the API server's front. A node has containerd, the kubelet and
// kube-proxy; a control node adds the control plane. Two drivers hold the boxes: sets of Linux
// namespaces, or Docker containers. Every method may be repeated, also after a crash in the middle of it.
package node

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// The drivers.
const (
	DriverNamespace = "namespace"
	DriverDocker    = "docker"
)

// A node's slot gives it its addresses. Control nodes take the slots up to LastControlSlot, and others the rest.
const (
	FirstSlot       = 1
	LastControlSlot = 14
	LastSlot        = 250
)

// The ranges that every cluster uses inside. A node's pods have 10.244.SLOT.0/24.
const (
	PodNetwork     = "10.244.0.0/16"
	ServiceNetwork = "10.96.0.0/16"
)

// Cluster says which cluster a Site is.
type Cluster struct {
	// Name is unique on this machine, and a DNS label.
	Name string
	// Dir is a private folder for the cluster alone.
	Dir    string
	Driver string
	// Network holds the hub and the nodes: a /24 or larger. The docker driver takes one from the engine instead.
	Network netip.Prefix
	// Env is the environment in which programs are found and docker is run.
	Env []string
	// Joust is the path of the program that boxes run first.
	Joust string
}

// Node is one node of a cluster.
type Node struct {
	Name    string
	Slot    int
	Control bool
	// MilliCPU and Memory become its allocatable amounts, as far as the machine has them.
	MilliCPU, Memory int64
	// Labels that a kubelet may not set on itself, such as roles, are left to the caller.
	Labels     map[string]string
	Taints     []corev1.Taint
	ProviderID string
	// Image replaces the one that the docker driver makes from the installed programs.
	Image string
	// ProxyEnv is containerd's HTTP_PROXY and the like.
	ProxyEnv []string
	// APINames are more host names for a control node's certificate.
	APINames []string
}

// Refusal says why a cluster cannot be made here.
type Refusal struct {
	// Code is MissingBinary, NeedsRoot, NeedsDocker or VersionUnavailable.
	Code    string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(code, format string, args ...any) error {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}

// hubName is the hub's among the names of boxes. No node's name is so short.
const hubName = "hub"

// launch is a box to start.
type launch struct {
	name    string
	address netip.Addr
	image   string
	// files go into its configuration folder.
	files map[string][]byte
	// published maps a hub's ports to the host's loopback.
	published map[int]int
}

// driver holds the boxes of one cluster.
type driver interface {
	// network makes the cluster's network if it is missing, and returns its range and the hub's address.
	network(ctx context.Context) (netip.Prefix, error)
	// start starts a box that is not running, on the storage that it had before.
	start(ctx context.Context, l launch) error
	running(ctx context.Context, name string) bool
	// wait returns nil once the box is not running.
	wait(ctx context.Context, name string) error
	stop(ctx context.Context, name string) error
	// remove stops a box and deletes its storage.
	remove(ctx context.Context, name string) error
	// boxes names those that have storage, running or not.
	boxes(ctx context.Context) ([]string, error)
	// log returns the end of a program's output, or of the box's own if program is empty.
	log(ctx context.Context, name, program string) string
	// release removes what is left when all boxes are gone.
	release(ctx context.Context) error
}
