package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterPhase says how far a LocalCluster is from its description.
type ClusterPhase string

// The phases.
const (
	// ClusterPending has not been planned yet, or is disabled.
	ClusterPending ClusterPhase = "Pending"
	// ClusterScheduled has tasks to run.
	ClusterScheduled ClusterPhase = "Scheduled"
	// ClusterDone is as described.
	ClusterDone ClusterPhase = "Done"
	// ClusterError was refused or has stalled, and waits for an edit or a retry.
	ClusterError ClusterPhase = "Error"
)

// LocalClusterStatus is what there is, and what is left to do.
type LocalClusterStatus struct {
	// Phase is Pending, Scheduled, Done or Error.
	Phase     ClusterPhase     `json:"phase,omitempty"`
	PhaseTime metav1.MicroTime `json:"phaseTime,omitzero"`
	// Message says what is under way or, in the phase Error, what went wrong.
	Message string `json:"message,omitempty"`
	// Checksum is that of the description, pools and load balancers included.
	Checksum string `json:"checksum,omitempty"`
	// LastAppliedChecksum is that of the last description that was reached.
	LastAppliedChecksum string `json:"lastAppliedChecksum,omitempty"`
	// Ready means that the cluster exists and has a control node and can be deployed to, whatever the phase.
	Ready bool `json:"ready"`
	// Driver and Version are those in use.
	Driver  string `json:"driver,omitempty"`
	Version string `json:"version,omitempty"`
	// Kubeconfig is the path of a kubeconfig that dials the API role, if there is one.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// DirectKubeconfig is the path of one that works without the daemon.
	DirectKubeconfig string `json:"directKubeconfig,omitempty"`
	// APIEndpoint is the address of the API server, by name if it is behind a load balancer.
	APIEndpoint string `json:"apiEndpoint,omitempty"`
	// Registry receives the images that are built for it.
	Registry string        `json:"registry,omitempty"`
	Pools    []PoolStatus  `json:"pools,omitempty"`
	Nodes    []ClusterNode `json:"nodes,omitempty"`
	// Plan lists the tasks that are left, starting with the one under way.
	Plan     []ClusterTaskSpec `json:"plan,omitempty"`
	Workflow ClusterWorkflow   `json:"workflow,omitzero"`
	// Conditions are the warnings and refusals.
	Conditions []ClusterNotice `json:"conditions,omitempty"`
	// Autoscaling is set while an autoscaler has pools to size.
	Autoscaling *AutoscalingStatus `json:"autoscaling,omitempty"`
}

// PoolStatus is one use of a NodePool.
type PoolStatus struct {
	Name    string `json:"name"`
	Control bool   `json:"control,omitempty"`
	// Target is how many nodes it should have, and Ready how many are.
	Target int32 `json:"target"`
	Ready  int32 `json:"ready"`
	// Min and Max are set if it is autoscaled.
	Min            *int32 `json:"min,omitempty"`
	Max            *int32 `json:"max,omitempty"`
	FailedScaleUps int32  `json:"failedScaleUps,omitempty"`
}

// NodePhase is a node's place in its life.
type NodePhase string

// The phases of a node.
const (
	NodePreparing         NodePhase = "Preparing"
	NodeJoined            NodePhase = "Joined"
	NodeMarkedForDeletion NodePhase = "MarkedForDeletion"
)

// ClusterNode is one node.
type ClusterNode struct {
	// Name is CLUSTER-POOL-N. No N is used twice.
	Name    string `json:"name"`
	Pool    string `json:"pool"`
	Control bool   `json:"control,omitempty"`
	// Address is on the cluster's own network, which the host cannot reach.
	Address string `json:"address,omitempty"`
	// Phase is Preparing, Joined or MarkedForDeletion.
	Phase NodePhase `json:"phase"`
	// Ready means that it runs, and Kubernetes says that it is Ready.
	Ready bool `json:"ready"`
	// Cordoned means that it takes no new pods.
	Cordoned bool `json:"cordoned,omitempty"`
	// Error says why a node that an autoscaler asked for did not start.
	Error string `json:"error,omitempty"`
}

// The states of a workflow, a task or a stage.
const (
	WorkWaiting    = "WAIT_FOR_PICKUP"
	WorkInProgress = "IN_PROGRESS"
	WorkDone       = "DONE"
	WorkError      = "ERROR"
)

// ClusterWorkflow is the task under way and those before it.
type ClusterWorkflow struct {
	// Status is WAIT_FOR_PICKUP, IN_PROGRESS, DONE or ERROR.
	Status      string `json:"status,omitempty"`
	Description string `json:"description,omitempty"`
	// Task names the ClusterTask under way, and Stage and Step say where it is.
	Task  string `json:"task,omitempty"`
	Stage string `json:"stage,omitempty"`
	Step  string `json:"step,omitempty"`
	// Previous holds the last 10 tasks, newest first.
	Previous []FinishedTask `json:"previous,omitempty"`
}

// FinishedTask is one attempt at a task.
type FinishedTask struct {
	Type        TaskType `json:"type"`
	Description string   `json:"description"`
	// Status is DONE or ERROR.
	Status string `json:"status"`
	// Stage is the last one that ran.
	Stage      string           `json:"stage,omitempty"`
	Error      string           `json:"error,omitempty"`
	StartedAt  metav1.MicroTime `json:"startedAt"`
	FinishedAt metav1.MicroTime `json:"finishedAt"`
}

// AutoscalingStatus is what an autoscaler has done, and why.
type AutoscalingStatus struct {
	// Mode is builtin or external.
	Mode string `json:"mode"`
	// CloudConfig is the path of the file that an external cluster-autoscaler takes.
	CloudConfig string `json:"cloudConfig,omitempty"`
	// Error says why the autoscaler cannot work now.
	Error string `json:"error,omitempty"`
	// Decisions are the latest, newest first.
	Decisions []ScalingDecision `json:"decisions,omitempty"`
	// Notes say why a pod gets no node, or why a node stays.
	Notes []ScalingNote `json:"notes,omitempty"`
}

// ScalingDecision is one thing that an autoscaler did.
type ScalingDecision struct {
	Time metav1.MicroTime `json:"time"`
	Pool string           `json:"pool"`
	// Action is grow, cancel, cordon, evict, uncordon or remove.
	Action string `json:"action"`
	// Reason is a sentence.
	Reason string `json:"reason"`
	// Pods, as NAMESPACE/NAME, are the first few that it is about.
	Pods []string `json:"pods,omitempty"`
}

// ScalingNote is about a pod or a node.
type ScalingNote struct {
	// Pod is NAMESPACE/NAME.
	Pod    string `json:"pod,omitempty"`
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
}
