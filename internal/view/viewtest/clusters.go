// Package viewtest holds the objects of a project with two clusters, for the tests of every front end.
package viewtest

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Noon is the time at which the objects are as they are.
var Noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func ago(seconds int) metav1.MicroTime {
	return metav1.NewMicroTime(Noon.Add(-time.Duration(seconds) * time.Second))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// Clusters returns a store in which the cluster dev is growing for a pod of web, a pod of batch
// fits no node, and the cluster big has 200 nodes, of which one is dead.
func Clusters(t testing.TB) *store.Store {
	t.Helper()
	s := store.New()
	pods := func(name string, pods ...tiltv1.Pod) *tiltv1.KubernetesDiscovery {
		return &tiltv1.KubernetesDiscovery{
			ObjectMeta: named(name), Status: tiltv1.KubernetesDiscoveryStatus{Pods: pods},
			Spec: tiltv1.KubernetesDiscoverySpec{Watches: []tiltv1.KubernetesWatchRef{{Namespace: "default"}}},
		}
	}
	api := row("api", joustv1.ResourceKubernetes, 5)
	api.Spec.Cluster, api.Status.Replicas, api.Status.ReadyReplicas = "big", 1, 1
	for _, obj := range []apis.Object{
		row("dev", joustv1.ResourceCluster, 1), dev(), connection(tiltv1.ClusterNameDefault, "dev"), connection("dev", "dev"),
		row("big", joustv1.ResourceCluster, 2), big(), connection("big", "big"),
		&joustv1.ClusterTask{
			ObjectMeta: named("dev-7"), Spec: addNodes(), Status: joustv1.ClusterTaskStatus{StartedAt: ago(4), CurrentStage: 2, Attempt: 2},
		},
		balancer("edge", "dev", "dev-work-1"), balancer("front", "big", "big-fleet-1", "big-fleet-2", "big-fleet-117"),
		unscheduled("web", 3, 1), pods("web", pod("web-a", "dev-work-1"), pod("web-b", "")),
		unscheduled("batch", 4, 0), pods("batch", pod("batch-a", ""), pod("batch-b", "")),
		api, pods("api", pod("api-a", "big-fleet-1")),
	} {
		if err := s.Put(obj); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// State is what front ends are shown of s.
func State(s *store.Store) *view.State {
	return view.NewBuilder(s, view.Project{Name: "shop", Tiltfile: "/src/shop/Tiltfile", WebURL: "http://localhost:10350/"}).State()
}

func row(name string, kind joustv1.ResourceType, order int32) *joustv1.Resource {
	r := &joustv1.Resource{ObjectMeta: named(name), Spec: joustv1.ResourceSpec{Type: kind, Order: order}, Status: joustv1.ResourceStatus{
		ObservedGeneration: 1, Update: tiltv1.UpdateStatusOK, Runtime: tiltv1.RuntimeStatusOK, Ready: true, Running: true, LastDeployTime: ago(590),
		History: []joustv1.Update{{
			Change: joustv1.Change{Reasons: []joustv1.Reason{joustv1.ReasonFirst}}, Method: joustv1.MethodFull, StartedAt: ago(600), FinishedAt: ago(590),
		}},
	}}
	if kind == joustv1.ResourceCluster {
		r.Spec.Deploy = &joustv1.ObjectRef{Kind: "LocalCluster", Name: name}
	}
	return r
}

func unscheduled(name string, order, ready int32) *joustv1.Resource {
	r := row(name, joustv1.ResourceKubernetes, order)
	s := &r.Status
	s.Runtime, s.Ready, s.Replicas, s.ReadyReplicas = tiltv1.RuntimeStatusPending, false, 2, ready
	s.RuntimeMessage = "pod " + name + "-b: Pending: 0/2 nodes are available"
	return r
}

func pod(name, node string) tiltv1.Pod {
	p := tiltv1.Pod{Name: name, Namespace: "default", Node: node, Phase: "Pending", Status: "Pending", CreatedAt: metav1.Time(ago(300))}
	if node != "" {
		running := tiltv1.ContainerState{Running: &tiltv1.ContainerStateRunning{StartedAt: p.CreatedAt}}
		p.Phase, p.Status, p.Containers = "Running", "Running", []tiltv1.Container{{Name: "app", Ready: true, State: running}}
	}
	return p
}

func connection(name, local string) *tiltv1.Cluster {
	return &tiltv1.Cluster{ObjectMeta: named(name), Spec: tiltv1.ClusterSpec{
		Connection: &tiltv1.ClusterConnection{Kubernetes: &tiltv1.KubernetesClusterConnection{LocalCluster: local}},
	}}
}

func addNodes() joustv1.ClusterTaskSpec {
	return joustv1.ClusterTaskSpec{Cluster: "dev", Type: joustv1.TaskAddNodes, Description: "Add 1 node to work", Stages: []joustv1.TaskStage{
		{Name: joustv1.StageInfra, Steps: []string{"make the nodes"}}, {Name: joustv1.StageSetup, Steps: []string{"sign certificates"}},
		{Name: joustv1.StageJoin, Steps: []string{"start the nodes", "wait until they are Ready"}}, {Name: joustv1.StageKube, Steps: []string{"set labels"}},
	}}
}

func joined(cluster, pool string, n int) joustv1.ClusterNode {
	node := joustv1.ClusterNode{
		Name: fmt.Sprintf("%s-%s-%d", cluster, pool, n), Pool: pool, Control: pool == "control",
		Address: fmt.Sprintf("10.99.0.%d", 16+n), Phase: joustv1.NodeJoined, Ready: true,
	}
	if node.Control {
		node.Address = fmt.Sprintf("10.99.0.%d", 1+n)
	}
	return node
}

func dev() *joustv1.LocalCluster {
	starting, failed := joined("dev", "work", 2), joined("dev", "gpu", 3)
	starting.Phase, starting.Ready = joustv1.NodePreparing, false
	failed.Phase, failed.Ready, failed.Error = joustv1.NodePreparing, false, "the machine has no memory left for a node of 64Gi"
	return &joustv1.LocalCluster{ObjectMeta: named("dev"), Spec: joustv1.LocalClusterSpec{Compute: []string{"work", "gpu"}}, Status: joustv1.LocalClusterStatus{
		Phase: joustv1.ClusterScheduled, Ready: true, Driver: joustv1.DriverNamespace, Version: "1.34.3", APIEndpoint: "127.0.0.1:28443",
		Registry: "localhost:28500", Kubeconfig: "/state/clusters/dev/kubeconfig",
		Pools: []joustv1.PoolStatus{
			{Name: "control", Control: true, Target: 1, Ready: 1},
			{Name: "work", Target: 2, Ready: 1, Min: new(int32(0)), Max: new(int32(3))},
			{Name: "gpu", Target: 1, Min: new(int32(0)), Max: new(int32(1)), FailedScaleUps: 1},
		},
		Nodes: []joustv1.ClusterNode{joined("dev", "control", 1), joined("dev", "work", 1), starting, failed},
		Plan: []joustv1.ClusterTaskSpec{addNodes(), {
			Type: joustv1.TaskPatchNodes, Description: "Change the labels of work", Stages: []joustv1.TaskStage{{Name: joustv1.StageKube}},
		}},
		Workflow: joustv1.ClusterWorkflow{
			Status: joustv1.WorkInProgress, Task: "dev-7", Stage: joustv1.StageJoin, Step: "wait until they are Ready",
			Previous: []joustv1.FinishedTask{
				{Description: "Add 1 node to gpu", Status: joustv1.WorkError, Stage: joustv1.StageInfra, Error: failed.Error, StartedAt: ago(40), FinishedAt: ago(39)},
				{Description: "Create the cluster", Status: joustv1.WorkDone, StartedAt: ago(600), FinishedAt: ago(590)},
			},
		},
		Conditions: []joustv1.ClusterNotice{{Type: joustv1.NoticeWarning, Reason: "LimitsNotEnforced", Message: "pods can use more than their limits"}},
		Autoscaling: &joustv1.AutoscalingStatus{
			Mode: joustv1.AutoscalerBuiltin,
			Decisions: []joustv1.ScalingDecision{
				{Time: ago(5), Pool: "work", Action: "grow", Reason: "Growing the pool work from 1 to 2, for default/web-b.", Pods: []string{"default/web-b"}},
			},
			Notes: []joustv1.ScalingNote{
				{Pod: "default/batch-a", Reason: "it asks for 64 CPUs, and no pool's nodes have that many"},
				{Pod: "default/batch-b", Reason: "it asks for 64 CPUs, and no pool's nodes have that many"},
				{Node: "dev-work-1", Reason: "its pods fit nowhere else"},
			},
		},
	}}
}

func big() *joustv1.LocalCluster {
	nodes := []joustv1.ClusterNode{joined("big", "control", 1)}
	for n := 1; n < 200; n++ {
		node := joined("big", "fleet", n)
		node.Ready, node.Cordoned = n != 117, n == 42
		nodes = append(nodes, node)
	}
	return &joustv1.LocalCluster{ObjectMeta: named("big"), Spec: joustv1.LocalClusterSpec{Compute: []string{"fleet"}}, Status: joustv1.LocalClusterStatus{
		Phase: joustv1.ClusterDone, Ready: true, Driver: joustv1.DriverDocker, Version: "1.34.3", Nodes: nodes,
		Pools: []joustv1.PoolStatus{{Name: "control", Control: true, Target: 1, Ready: 1}, {Name: "fleet", Target: 199, Ready: 198}},
	}}
}

func balancer(name, cluster string, nodes ...string) *joustv1.ClusterLoadBalancer {
	role := joustv1.RoleStatus{Name: "http", Protocol: joustv1.RoleTCP, Port: 8080, TargetPort: 30080}
	for _, node := range nodes {
		role.Backends = append(role.Backends, joustv1.BackendStatus{Node: node, Healthy: node != "big-fleet-117", Connections: 12})
	}
	lb := &joustv1.ClusterLoadBalancer{ObjectMeta: named(name)}
	lb.Spec.Cluster, lb.Spec.Roles = cluster, []string{role.Name}
	lb.Status.Hosts, lb.Status.Roles = lb.Hosts(), []joustv1.RoleStatus{role}
	return lb
}
