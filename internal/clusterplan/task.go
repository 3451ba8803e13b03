package clusterplan

import (
	"slices"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Task is one change. It holds all that its steps need, so that it can be stored and resumed.
type Task struct {
	Type joustv1.TaskType `json:"type"`
	// Subject names the pool or load balancer, if it is about one.
	Subject     string `json:"subject,omitempty"`
	Description string `json:"description"`
	// Add are nodes to start, Change are nodes as they will be, and Remove names nodes that go.
	Add    []Node   `json:"add,omitempty"`
	Change []Node   `json:"change,omitempty"`
	Remove []string `json:"remove,omitempty"`
	// Balancers are load balancers as they will be.
	Balancers  []Balancer        `json:"balancers,omitempty"`
	API        Endpoint          `json:"api,omitzero"`
	Autoscaled map[string]Bounds `json:"autoscaled,omitempty"`
	// Basis, and the Bounds of each compute pool, are those that were desired when it was planned.
	Basis  Basis             `json:"basis"`
	Bounds map[string]Bounds `json:"bounds,omitempty"`
}

// Deletion is the task that removes a cluster. No plan has it: it needs an explicit command.
func Deletion(cluster string) Task {
	return Task{Type: joustv1.TaskDelete, Description: "Delete " + cluster + " with all of its data"}
}

// ScaleUp reports whether the task adds nodes that an autoscaler asked for.
func (t *Task) ScaleUp() bool { return t.Type == joustv1.TaskAddNodes && t.Add[0].ScaleUp }

// Adds reports whether the task starts a new node of that name.
func (t *Task) Adds(name string) bool { return slices.Contains(names(t.Add), name) }

// Restarts returns the joined nodes that the task starts again.
func (t *Task) Restarts() []Node {
	if t.Type == joustv1.TaskPatchNodes {
		return nil
	}
	return t.Change
}

// RestartsNode reports whether Restarts has a node of that name.
func (t *Task) RestartsNode(name string) bool { return slices.Contains(names(t.Restarts()), name) }

// Step is one idempotent piece of work. Its value is what people read.
type Step string

// The steps.
const (
	StartHub          Step = "start the hub"
	StartNodes        Step = "start the nodes"
	RestartNodes      Step = "restart the nodes, control first"
	WriteKubeconfigs  Step = "write the kubeconfigs"
	AwaitAPI          Step = "wait for the API server"
	InstallAddons     Step = "add the storage class and the registry"
	AwaitNodes        Step = "wait for the nodes to be Ready"
	PatchNodes        Step = "set labels, annotations and taints"
	AwaitControllers  Step = "wait until the nodes take pods"
	DrainNodes        Step = "cordon and drain the nodes"
	ReleaseDeadPods   Step = "release the dead nodes' pods"
	RemoveNodes       Step = "stop the nodes and delete their files"
	ForgetNodes       Step = "delete the Node objects"
	SyncBalancers     Step = "configure the load balancers"
	RenewCertificates Step = "renew the API server's certificates"
	CheckEndpoint     Step = "reach the API server through its endpoint"
	StoreBounds       Step = "store the pools' bounds"
	StopCluster       Step = "stop the nodes"
	DestroyCluster    Step = "remove the hub, the network and the volumes"
	RemoveKubeconfigs Step = "delete the kubeconfigs"
)

// Optional reports whether a task goes on, with a warning, when the step fails.
func (s Step) Optional() bool { return s == DrainNodes || s == ReleaseDeadPods || s == StopCluster }

// Stage is a run of steps. After a restart a task goes on from the start of a stage.
type Stage struct {
	Name  string
	Steps []Step
}

// Stages returns the task's work, in order.
func (t *Task) Stages() []Stage {
	stage := func(name string) func(...Step) Stage {
		return func(steps ...Step) Stage { return Stage{name, steps} }
	}
	infra, setup, join, kube := stage(joustv1.StageInfra), stage(joustv1.StageSetup), stage(joustv1.StageJoin), stage(joustv1.StageKube)
	switch t.Type {
	case joustv1.TaskCreate:
		first := infra(StartHub, StartNodes)
		if len(t.Balancers) > 0 {
			first = infra(SyncBalancers, StartHub, StartNodes) // so that a taken port costs no nodes
		}
		return []Stage{first, setup(WriteKubeconfigs, AwaitAPI, InstallAddons), join(AwaitNodes), kube(PatchNodes, AwaitControllers)}
	case joustv1.TaskDelete:
		return []Stage{join(StopCluster), setup(RemoveKubeconfigs), infra(DestroyCluster)}
	case joustv1.TaskRepair:
		if len(t.Remove) == 0 {
			// The hub may get other ports, which the kubeconfigs and the registry's announcement name.
			return []Stage{infra(StartHub, StartNodes), setup(WriteKubeconfigs, AwaitAPI, InstallAddons), join(AwaitNodes, PatchNodes)}
		}
		return []Stage{kube(ReleaseDeadPods), infra(RemoveNodes, StartNodes), setup(AwaitAPI), join(AwaitNodes, ForgetNodes, PatchNodes)}
	case joustv1.TaskAddNodes:
		return []Stage{infra(StartNodes), setup(AwaitAPI), join(AwaitNodes), kube(PatchNodes, AwaitControllers)}
	case joustv1.TaskDeleteNodes:
		return []Stage{kube(DrainNodes), setup(SyncBalancers), infra(RemoveNodes, ForgetNodes)}
	case joustv1.TaskReplaceDNS, joustv1.TaskAddLoadBalancer, joustv1.TaskAddRoles, joustv1.TaskReplaceListener:
		return []Stage{infra(SyncBalancers), setup(WriteKubeconfigs)}
	case joustv1.TaskMoveAPIEndpoint:
		return []Stage{setup(RenewCertificates, WriteKubeconfigs), kube(CheckEndpoint)}
	case joustv1.TaskDeleteRoles, joustv1.TaskDeleteLoadBalancer:
		return []Stage{infra(SyncBalancers)}
	case joustv1.TaskReplaceTargetPools, joustv1.TaskReplaceRoleSettings:
		return []Stage{setup(SyncBalancers)}
	case joustv1.TaskUpgradeVersion:
		return []Stage{join(RestartNodes)}
	case joustv1.TaskReplaceProxy:
		return []Stage{setup(RestartNodes)}
	case joustv1.TaskPatchNodes:
		return []Stage{kube(PatchNodes)}
	default:
		return []Stage{infra(StoreBounds)}
	}
}

// Undoes reports whether a failure takes back what the task has done, rather than leaving it for the next try.
func (t *Task) Undoes() bool {
	switch t.Type {
	case joustv1.TaskCreate, joustv1.TaskAddNodes, joustv1.TaskReplaceProxy:
		return true
	}
	return len(t.Balancers) > 0
}

// Spec is the task as the API shows it.
func (t *Task) Spec(cluster string) joustv1.ClusterTaskSpec {
	spec := joustv1.ClusterTaskSpec{Cluster: cluster, Type: t.Type, Description: t.Description, Nodes: slices.Concat(t.Remove, names(t.Add), names(t.Change))}
	for _, stage := range t.Stages() {
		shown := joustv1.TaskStage{Name: stage.Name}
		for _, step := range stage.Steps {
			shown.Steps = append(shown.Steps, string(step))
		}
		spec.Stages = append(spec.Stages, shown)
	}
	return spec
}

func names(nodes []Node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.Name)
	}
	return all
}
