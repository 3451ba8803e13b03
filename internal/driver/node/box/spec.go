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
	// VolumesDir holds the persistent volumes. It is the same folder in every box of a cluster.
	VolumesDir = Root + "/volumes"
)

// SharedStorage is the name of the storage behind VolumesDir. In namespaces it is a folder beside that of all boxes.
const SharedStorage = "volumes"

// The image that holds each pod's namespaces. The hub's registry has it, so that nothing is pulled from outside.
const SandboxRepository, SandboxTag = "joust/pause", "1"

// TroubleFile, in ConfigDir, is empty or names a program that keeps ending at its start.
const TroubleFile = "trouble"

// ResolverFile is the name, in ConfigDir, of a node's resolv.conf.
const ResolverFile = "resolv.conf"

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
	// AfterFile holds it until that file exists.
	AfterFile string `json:"afterFile,omitempty"`
	// Excuse is among its last words when it ends only because another program is not ready.
	Excuse string `json:"excuse,omitempty"`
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
	// Gateway, if set, is where the host's connections come from. The registry refuses them, since it has a Door.
	Gateway netip.Addr `json:"gateway,omitzero"`
}

// DoorVariable holds a Door, in the environment of a container that is one.
const DoorVariable = "JOUST_DOOR"

// Door passes one user's connections to a hub's registry. It is a container in the host's
// network, since only there can it be told whose a connection is.
type Door struct {
	Port  int        `json:"port"`
	User  int        `json:"user"`
	Hub   netip.Addr `json:"hub"`
	Token string     `json:"token"`
}

// Node is what only a node has.
type Node struct {
	// MilliCPU and Memory are what pods may ask for, or 0 for all there is. The kubelet reserves the rest of the machine.
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memory"`
}

// Kubeconfig is the name, in ConfigDir, of the box's own access to the API server.
const Kubeconfig = "box.kubeconfig"

// Provisioner is what a StorageClass names to get a folder in VolumesDir.
const Provisioner = "joust.dev/shared-folder"
