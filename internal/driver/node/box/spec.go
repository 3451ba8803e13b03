// Package box is the first process of a node or hub of a local cluster. It is the same
// whether the box is a set of namespaces or a container: it reads its Spec, sets up the
// network, and keeps the listed programs running. Ending it ends all of them.
package box

import "net/netip"

// Command is the hidden joust command that runs a box.
const Command = "cluster-box"

// Paths inside a box. Root is its own storage.
const (
	Root      = "/var/lib"
	ConfigDir = Root + "/joust"
	LogDir    = Root + "/log"
	SpecFile  = "box.json"
)

// The hub's ports.
const (
	APIPort      = 6443
	RegistryPort = 5000
	RelayPort    = 7000
	// EgressPort takes the connections that leave a cluster of namespaces.
	EgressPort = 7001
	// ResolverPort takes, on loopback, the DNS questions that the cluster cannot answer.
	ResolverPort = 5354
)

// Spec says what a box does.
type Spec struct {
	Hostname string `json:"hostname"`
	// Setup are shell commands, run once.
	Setup    []string  `json:"setup"`
	Programs []Program `json:"programs"`
	Hub      *Hub      `json:"hub,omitempty"`
	Node     *Node     `json:"node,omitempty"`
}

// Program is restarted whenever it ends. Its output goes to LogDir/NAME.log.
type Program struct {
	Args []string `json:"args"`
	Env  []string `json:"env,omitempty"`
	// AfterAPI holds it until the API server is ready, which saves it a long back-off.
	AfterAPI bool `json:"afterAPI,omitempty"`
}

// Hub is what only a hub has.
type Hub struct {
	Network netip.Prefix `json:"network"`
	// Controls are the addresses that control nodes can have.
	Controls []netip.Addr `json:"controls"`
	// Token admits a client of the relay.
	Token string `json:"token"`
	// Published maps the hub's ports to ports on the host's loopback. In a container the engine does that.
	Published map[int]int `json:"published,omitempty"`
}

// Node is what only a node has.
type Node struct {
	// MilliCPU and Memory are what pods may ask for. The kubelet reserves the rest of the machine.
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memory"`
}

// Kubeconfig is the name, in ConfigDir, of the box's own access to the API server.
const Kubeconfig = "box.kubeconfig"

// Provisioner is what a StorageClass names to get a folder on the pod's node.
const Provisioner = "joust.dev/node-folder"
