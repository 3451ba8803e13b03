package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const keptMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"

func awaitStage(p *harness.Project, task joustv1.TaskType, stage string) {
	p.T.Helper()
	p.AwaitCluster("a", fmt.Sprintf("to be in the stage %s of %s", stage, task), func(s *joustv1.LocalClusterStatus) bool {
		return s.Workflow.Stage == stage && s.Workflow.Step != "" && s.Plan[0].Type == task
	})
}

// crashIn kills the daemon while a stage is held up, and starts the next, which must take that stage up.
func crashIn(p *harness.Project, task joustv1.TaskType, stage string) {
	p.T.Helper()
	awaitStage(p, task, stage)
	p.Daemon().Stop(os.Kill)
	p.Up().AwaitOutput("Resuming at the stage " + stage)
}

func wantNodes(p *harness.Project, cluster string, nodes ...string) {
	p.T.Helper()
	p.AwaitNodes(cluster, nodes...)
	if got := strings.Fields(p.In(cluster).Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")); !slices.Equal(got, nodes) {
		p.T.Fatalf("Kubernetes has the nodes %q, want %q", got, nodes)
	}
}

func TestNodesSurviveFaults(t *testing.T) {
	p := harness.NewWithNodes(t, harness.Files{"a.yaml": fmt.Sprintf(keptMap, "in-a"), "b.yaml": fmt.Sprintf(keptMap, "in-b")}, "a", "b")
	describe := func(workers int, more string) {
		p.Write("Tiltfile", fmt.Sprintf("cluster('a', compute=[node_pool('w', count=%d)], driver='namespace')\nk8s_yaml('a.yaml', cluster='a')\n%s", workers, more))
	}
	// Each program holds up one stage of Create.
	stages := []struct{ stage, program string }{
		{joustv1.StageInfra, "ip"}, {joustv1.StageSetup, "kube-apiserver"}, {joustv1.StageJoin, "kubelet"}, {joustv1.StageKube, "kube-controller-manager"},
	}
	for _, s := range stages {
		p.Gate(s.program)
		p.Write("gates/"+s.program+".hold", "")
	}
	describe(0, "")
	p.Up()
	for _, s := range stages {
		harness.Eventually(t, s.program+" to be held", func() bool { return p.Exists("gates/" + s.program + ".held") })
		crashIn(p, joustv1.TaskCreate, s.stage)
		harness.Eventually(t, "the task to be shown", func() bool { return harness.Get[joustv1.ClusterTask](p, "clustertask", "a-1") != nil })
		if p.Try("delete", "clustertask", "a-1").Code == 0 {
			t.Fatal("the task can be deleted")
		}
		p.Remove("gates/" + s.program + ".hold")
	}
	wantNodes(p, "a", "a-control-1")

	// A node that cannot start is undone each time, until the cluster stalls.
	p.Write("gates/kubelet.fail", "")
	describe(1, "")
	status := p.AwaitCluster("a", "to stall", func(s *joustv1.LocalClusterStatus) bool { return s.Phase == joustv1.ClusterError })
	// An API server that is slow to answer lets an earlier step notice.
	for _, want := range []string{`the step "wait for the `, "of the stage", "kubelet", "broken on purpose", "joust cluster retry a"} {
		if !strings.Contains(status.Message, want) {
			t.Errorf("the error lacks %q: %s", want, status.Message)
		}
	}
	stays := func(n joustv1.ClusterNode) bool { return n.Pool == "w" && n.Phase != joustv1.NodeMarkedForDeletion }
	if slices.ContainsFunc(status.Nodes, stays) || !status.Ready || boxProcess(p, "a", "a-w-") != 0 {
		t.Errorf("the failure has left %+v", status)
	}
	p.Write("gates/kubelet.hold", "")
	p.Remove("gates/kubelet.fail")
	p.Start("cluster", "retry", "a")
	crashIn(p, joustv1.TaskAddNodes, joustv1.StageJoin)
	p.Remove("gates/kubelet.hold")
	wantNodes(p, "a", "a-control-1", "a-w-5")

	// A pod that never finishes leaving holds up the drain.
	in := p.In("a")
	in.Kubectl("run", "stuck", "--image", "localhost:1/none", "--overrides", `{"metadata": {"finalizers": ["joust.dev/test"]}, "spec": {"nodeName": "a-w-5"}}`)
	describe(0, "")
	crashIn(p, joustv1.TaskDeleteNodes, joustv1.StageKube)
	in.Kubectl("patch", "pod", "stuck", "-p", `{"metadata": {"finalizers": null}}`)
	wantNodes(p, "a", "a-control-1")

	// A second cluster on the same subnet has only its own objects, and starts while the first is repaired.
	killBox(p, "a", "a-control-1")
	describe(0, "cluster('b', driver='namespace')\nk8s_yaml('b.yaml', cluster='b')\n")
	wantNodes(p, "a", "a-control-2")
	wantNodes(p, "b", "b-control-1")
	for _, cluster := range []string{"a", "b"} {
		// Live would not do: a deployment that meets the repair has failed until its next try.
		harness.Eventually(t, "the cluster "+cluster+" to have its own ConfigMap alone", func() bool {
			return p.In(cluster).TryKubectl("get", "configmaps", "-o", "name", "--field-selector", "metadata.name!=kube-root-ca.crt").Stdout == "configmap/in-"+cluster+"\n"
		})
	}

	describe(0, "cluster('b', driver='namespace', proxy={'mode': 'on', 'endpoint': 'http://127.0.0.1:1'})\n")
	p.AwaitCluster("b", "to have restarted for the proxy", func(s *joustv1.LocalClusterStatus) bool {
		last := s.Workflow.Previous[0]
		return last.Type == joustv1.TaskReplaceProxy && last.Status == joustv1.WorkDone
	})

	// A cluster that the Tiltfile loses runs on, until it is deleted by name.
	describe(0, "")
	p.Daemon().AwaitOutput("The cluster b is no longer described")
	p.In("b").Kubectl("get", "node", "b-control-1")
	p.Run("cluster", "delete", "b")

	// After a reboot the cluster comes back with its nodes and objects.
	in.Kubectl("create", "configmap", "by-hand")
	p.Daemon().Stop(os.Interrupt)
	killBox(p, "a", "hub")
	killBox(p, "a", "a-control-2")
	harness.Eventually(t, "the cluster to have ended", func() bool { return strings.Contains(p.Run("cluster", "plan"), "Start a again") })
	// A daemon that dies between the start of the hub and that of the nodes does not have them replaced.
	p.Remove("gates/ip.held")
	p.Write("gates/ip.hold", "")
	p.Up()
	harness.Eventually(t, "the hub to be held", func() bool { return p.Exists("gates/ip.held") })
	crashIn(p, joustv1.TaskRepair, joustv1.StageInfra)
	p.Remove("gates/ip.hold")
	wantNodes(p, "a", "a-control-2")
	in.Kubectl("get", "configmap", "by-hand")
}
