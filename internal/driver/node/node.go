// Package node makes real Kubernetes clusters on this machine, from installed programs.
//
// A cluster is a hub and nodes, each a box (see package box) that outlives the daemon. The hub has
// etcd, DNS, the registry, the volumes' provisioner and the API server's front.
// A node has containerd, the kubelet and
// kube-proxy; a control node adds the control plane. Two drivers hold the boxes: sets of Linux
// namespaces, or Docker containers. Every method may be repeated, also after a crash in the middle of it.
package node

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/driver/node/box"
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
	// Env is the environment in which programs and the Docker engine are found.
	Env []string
	// Joust is the path of the program that boxes run first.
	Joust string
	// Image, one that MakeImage made, is for the docker driver's hub and for nodes that name none.
	// With it, nothing need be installed here.
	Image string
}

// Node is one node of a cluster.
type Node struct {
	Name    string
	Slot    int
	Control bool
	// MilliCPU and Memory become its allocatable amounts, as far as the machine has them. 0 is all that it has.
	MilliCPU, Memory int64
	// Labels that a kubelet may not set on itself, such as roles, are left to the caller.
	Labels     map[string]string
	Taints     []corev1.Taint
	ProviderID string
	// Image replaces the cluster's.
	Image string
	// ProxyEnv is containerd's HTTP_PROXY and the like.
	ProxyEnv []string
	// APINames are more host names for a control node's certificate.
	APINames []string
}

// Refusal says why a cluster cannot be made here.
type Refusal struct {
	// Code is MissingBinary, NeedsRoot, NeedsDocker, VersionUnavailable, MissingImage or ForeignImage.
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
	// door, if set, stands before a hub's registry.
	door *box.Door
}

// driver holds the boxes of one cluster.
type driver interface {
	// network makes the cluster's network if it is missing, and returns its range.
	network(ctx context.Context) (netip.Prefix, error)
	// needsDoor reports whether the hub's registry is to be reached through a box.Door.
	needsDoor(ctx context.Context) (bool, error)
	// start starts a box that is not running, on the storage that it had before.
	start(ctx context.Context, l launch) error
	// running fails if it cannot be told.
	running(ctx context.Context, name string) (bool, error)
	// wait returns nil once the box is not running.
	wait(ctx context.Context, name string) error
	stop(ctx context.Context, name string) error
	// remove stops a box and deletes its storage.
	remove(ctx context.Context, name string) error
	// boxes names those that have storage, running or not.
	boxes(ctx context.Context) ([]string, error)
	// output returns what the box's first process has written.
	output(ctx context.Context, name string) []byte
	// read returns a file below box.Root, or nothing.
	read(ctx context.Context, name, path string) []byte
	// rewrite changes a text file of a running box in place, since a program's watch would not follow a new one.
	rewrite(ctx context.Context, name, path string, text []byte) error
	// release removes what is left when all boxes are gone, the persistent volumes included.
	release(ctx context.Context) error
}
