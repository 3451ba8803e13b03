package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// ClusterTask is the change that a LocalCluster is going through. It can only be read.
type ClusterTask struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterTaskSpec   `json:"spec"`
	Status ClusterTaskStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *ClusterTask) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// TaskType is a kind of change.
type TaskType string

// The types of task, in the order in which a plan has them.
const (
	TaskCreate              TaskType = "Create"
	TaskDelete              TaskType = "Delete"
	TaskRepair              TaskType = "Repair"
	TaskReplaceDNS          TaskType = "ReplaceDNS"
	TaskAddNodes            TaskType = "AddNodes"
	TaskAddLoadBalancer     TaskType = "AddLoadBalancer"
	TaskAddRoles            TaskType = "AddRoles"
	TaskMoveAPIEndpoint     TaskType = "MoveAPIEndpoint"
	TaskDeleteRoles         TaskType = "DeleteRoles"
	TaskReplaceTargetPools  TaskType = "ReplaceTargetPools"
	TaskDeleteLoadBalancer  TaskType = "DeleteLoadBalancer"
	TaskDeleteNodes         TaskType = "DeleteNodes"
	TaskReplaceRoleSettings TaskType = "ReplaceRoleSettings"
	TaskReplaceListener     TaskType = "ReplaceListener"
	TaskUpgradeVersion      TaskType = "UpgradeVersion"
	TaskReplaceProxy        TaskType = "ReplaceProxy"
	TaskPatchNodes          TaskType = "PatchNodes"
	TaskSetAutoscaling      TaskType = "SetAutoscaling"
)

// The stages of tasks.
const (
	StageInfra = "infra"
	StageSetup = "setup"
	StageJoin  = "join"
	StageKube  = "kube"
)

// ClusterTaskSpec is one task of a plan.
type ClusterTaskSpec struct {
	Cluster     string   `json:"cluster"`
	Type        TaskType `json:"type"`
	Description string   `json:"description"`
	// Nodes are those that it adds, removes or changes.
	Nodes  []string    `json:"nodes,omitempty"`
	Stages []TaskStage `json:"stages"`
}

// TaskStage is a part of a task. A restarted daemon goes on from the start of the stage that was under way.
type TaskStage struct {
	// Name is infra, setup, join or kube.
	Name  string   `json:"name"`
	Steps []string `json:"steps"`
}

// ClusterTaskStatus says where a task is.
type ClusterTaskStatus struct {
	StartedAt metav1.MicroTime `json:"startedAt,omitzero"`
	// CurrentStage counts from 0.
	CurrentStage int32  `json:"currentStage"`
	CurrentStep  string `json:"currentStep,omitempty"`
	// Attempt counts from 1.
	Attempt int32 `json:"attempt,omitempty"`
	// LowerPriority describes the task that this repair has put on hold.
	LowerPriority string `json:"lowerPriority,omitempty"`
}
