package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// scaled is a project whose cluster "auto" has two autoscaled pools: "work", and "special", which is tainted.
type scaled struct {
	*harness.Project
	mode, idleFor string
	least, most   int
}

func (s *scaled) describe() {
	s.Write("Tiltfile", fmt.Sprintf(`
cluster('auto', driver='namespace', autoscaler=%q, default=True, compute=[
    node_pool('work', min=%d, max=3, scale_down_after=%[3]q),
    node_pool('special', min=0, max=%[4]d, cpu='500m', memory='2Gi', zone='z', scale_down_after=%[3]q,
              labels={'node-role.kubernetes.io/special': ''}, taints=['special=yes:NoSchedule'])])
docker_build('sleeper', 'image')
k8s_yaml('apps.yaml')
`, s.mode, s.least, s.idleFor, s.most))
}

// sleepers is a Deployment whose pods request that much CPU. More goes into their spec.
func sleepers(name string, replicas int, cpu, more string) string {
	return fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {%[4]s terminationGracePeriodSeconds: 0,
    containers: [{name: c, image: sleeper, resources: {requests: {cpu: %[3]q}}}]}}}}
`, name, replicas, cpu, more)
}

const onSpecial = "nodeSelector: {node-role.kubernetes.io/special: ''}, tolerations: [{key: special, operator: Exists}],"

func (s *scaled) awaitWhy(resource string, texts ...string) {
	s.T.Helper()
	harness.Eventually(s.T, fmt.Sprintf("`why %s` to say %q", resource, texts), func() bool {
		said := s.Try("why", resource).Stdout
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said, text) })
	})
}

// awaitSizes waits until the pools have these targets and as many Ready nodes, and there is nothing left to do.
func (s *scaled) awaitSizes(work, special int32) *joustv1.LocalClusterStatus {
	s.T.Helper()
	want := map[string]int32{"work": work, "special": special}
	return s.AwaitCluster("auto", fmt.Sprint("to have the sizes ", want), func(status *joustv1.LocalClusterStatus) bool {
		return status.Phase == joustv1.ClusterDone && len(status.Nodes) == int(1+work+special) &&
			!slices.ContainsFunc(status.Pools, func(p joustv1.PoolStatus) bool {
				return !p.Control && (p.Target != want[p.Name] || p.Ready != p.Target)
			})
	})
}

// TestNodesAutoscale has both autoscalers size one cluster, in turn.
func TestNodesAutoscale(t *testing.T) {
	s := &scaled{Project: harness.NewWithNodes(t, nil, "auto"), mode: joustv1.AutoscalerBuiltin, idleFor: "1h", most: 2}
	s.Write("image/Dockerfile", "FROM busybox\nCMD [\"sleep\", \"9999\"]\n")
	s.Gate("kubelet")
	s.growsForPods()
	s.shrinksWhenIdle()
	s.restsAfterAFailure()
	s.servesAnExternalAutoscaler()
}

func (s *scaled) growsForPods() {
	s.Write("apps.yaml", sleepers("app", 2, "600m", ""))
	s.describe()
	s.Up()
	s.Live()
	s.AwaitNodes("auto", "auto-control-1", "auto-work-1", "auto-work-2")
	s.awaitWhy("auto", "Growing the pool work from 0 to")
	s.Daemon().AwaitOutput("Autoscaler: Growing the pool work from 0 to")

	// Neither pod grows "work", though it is under its maximum.
	s.Write("gates/kubelet.hold", "")
	others := sleepers("huge", 1, "64", "") + sleepers("picky", 1, "100m", onSpecial)
	s.Write("apps.yaml", sleepers("app", 2, "600m", "")+others)
	s.awaitWhy("huge", "a new node of work has 1 cpu free, and it requests 64", "a new node of special has the taint")
	s.awaitWhy("picky", "it waits for auto-special-1, which is starting")
	s.Remove("gates/kubelet.hold")
	s.Live("picky")
	s.AwaitNodes("auto", "auto-control-1", "auto-work-1", "auto-work-2", "auto-special-1")

	s.Write("apps.yaml", sleepers("app", 10, "600m", ""))
	s.awaitWhy("app", "the pool work is at its maximum of 3")
	s.AwaitNodes("auto", "auto-control-1", "auto-work-1", "auto-work-2", "auto-work-3", "auto-special-1")
}

func (s *scaled) shrinksWhenIdle() {
	// A bare pod goes on the first node, one with a budget on the second, and one that is free to move on the third.
	in := s.In("auto")
	image := in.Kubectl("get", "deployment", "app", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
	in.Kubectl("run", "bare", "--image", image, "--overrides", `{"spec": {"nodeName": "auto-work-1", "terminationGracePeriodSeconds": 0}}`)
	in.Kubectl("create", "poddisruptionbudget", "guard", "--selector", "app=guarded", "--min-available", "1")
	in.Kubectl("cordon", "auto-work-1", "auto-work-2")
	s.Write("apps.yaml", sleepers("guarded", 1, "10m", "nodeName: auto-work-2,")+sleepers("mover", 1, "10m", ""))
	s.Live()
	in.Kubectl("uncordon", "auto-work-1", "auto-work-2")
	s.awaitWhy("auto", "default/bare has no controller", "the disruption budget guard protects")

	s.idleFor, s.least = "1s", 1
	s.describe()
	s.AwaitNodes("auto", "auto-control-1", "auto-work-1", "auto-work-2")
	s.awaitWhy("auto", "Draining auto-work-3", "Evicting default/mover-", "Removing auto-work-3", "auto-work-1 stays", "auto-work-2 stays")
	in.Kubectl("rollout", "status", "deployment/mover")

	s.Write("apps.yaml", sleepers("app", 0, "600m", ""))
	in.Kubectl("delete", "pod/bare", "poddisruptionbudget/guard")
	s.awaitSizes(1, 0)
	s.least = 0
	s.describe()
	s.awaitSizes(0, 0)
	if nodes := in.Kubectl("get", "nodes", "-o", "name"); nodes != "node/auto-control-1\n" {
		s.T.Errorf("Kubernetes still has %s", nodes)
	}
}

func (s *scaled) restsAfterAFailure() {
	s.Write("gates/kubelet.fail", "")
	s.Write("apps.yaml", sleepers("app", 1, "600m", ""))
	s.awaitWhy("auto", "Removing auto-work-4, which could not start", "The pool work rests for 30s")
	// It is resting for most of the time from now on, and for longer each time.
	s.awaitWhy("app", "the pool work rests for", "broken on purpose")
	s.Write("apps.yaml", sleepers("app", 0, "600m", ""))
	s.In("auto").Kubectl("wait", "--for=delete", "pod", "--selector", "app=app", "--timeout", harness.Patience.String())
	s.AwaitCluster("auto", "to have no pod waiting", func(status *joustv1.LocalClusterStatus) bool { return len(status.Autoscaling.Notes) == 0 })
	status := s.awaitSizes(0, 0)
	if !slices.ContainsFunc(status.Pools, func(p joustv1.PoolStatus) bool { return p.Name == "work" && p.FailedScaleUps > 0 }) {
		s.T.Errorf("the failure is not counted in %+v", status.Pools)
	}
	s.Remove("gates/kubelet.fail")
}
