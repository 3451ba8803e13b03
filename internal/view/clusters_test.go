package view_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/view/viewtest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func changeDev(t *testing.T, s *store.Store, change func(*joustv1.LocalClusterStatus)) {
	t.Helper()
	if err := store.Update(s, "dev", func(c *joustv1.LocalCluster) { change(&c.Status) }); err != nil {
		t.Fatal(err)
	}
}

func stagesOf(task *view.Task) (stages []string) {
	for _, stage := range task.Stages {
		stages = append(stages, fmt.Sprint(stage.Name, " ", stage.Health))
	}
	return stages
}

func TestClusterRowFollowsItsTask(t *testing.T) {
	s := viewtest.Clusters(t)
	b := view.NewBuilder(s, view.Project{})
	dev := b.State().Resource("dev").LocalCluster
	same(t, "summary", dev.Summary, "AddNodes: join (3/4)")
	same(t, "stages", stagesOf(dev.Task), []string{"infra ok", "setup ok", "join updating", "kube idle"})
	same(t, "attempt and tasks to come", []int{int(dev.Task.Attempt), len(dev.Plan)}, []int{2, 1})

	changeDev(t, s, func(c *joustv1.LocalClusterStatus) {
		c.Workflow, c.Message = joustv1.ClusterWorkflow{}, "trying again in 2s"
	})
	if dev = b.State().Resource("dev").LocalCluster; dev.Task != nil || len(dev.Plan) != 2 {
		t.Errorf("between tasks it runs %v and plans %v", dev.Task, dev.Plan)
	}
	same(t, "summary between tasks", dev.Summary, "2/4 nodes; trying again in 2s")
}

func TestTroubleComesFirstAmongManyNodes(t *testing.T) {
	big := viewtest.State(viewtest.Clusters(t)).Resource("big").LocalCluster
	var first []string
	for _, node := range big.Pools[1].Nodes[:4] {
		first = append(first, node.Name+" "+node.State)
	}
	same(t, "nodes", first, []string{"big-fleet-117 Not ready", "big-fleet-42 Cordoned", "big-fleet-1 Ready", "big-fleet-2 Ready"})
	same(t, "load balancers", len(big.LoadBalancers), 1)
	role := big.LoadBalancers[0].Roles[0]
	same(t, "role", append(role.Down(), role.Address, role.BackendCount()), []string{"big-fleet-117", "front.big.localhost:8080", "2/3 backends"})
}

func TestNodesOfARemovedPoolAreStillShown(t *testing.T) {
	s := viewtest.Clusters(t)
	changeDev(t, s, func(c *joustv1.LocalClusterStatus) { c.Pools = c.Pools[:1] })
	pools := viewtest.State(s).Resource("dev").LocalCluster.Pools
	if len(pools) != 3 || pools[1].Name != "work" || len(pools[1].Nodes) != 2 {
		t.Errorf("the pools are %+v", pools)
	}
}

func TestPodsWithNoNodeFollowTheAutoscaler(t *testing.T) {
	s := viewtest.Clusters(t)
	b := view.NewBuilder(s, view.Project{})
	said := func(name string) (texts []string) {
		for _, note := range b.State().Resource(name).Scaling {
			texts = append(texts, note.Text)
		}
		return texts
	}
	same(t, "a decision", said("web"), []string{"web-b has no node: Growing the pool work from 1 to 2, for default/web-b."})
	same(t, "notes", said("batch"), []string{"batch-a, batch-b have no node: it asks for 64 CPUs, and no pool's nodes have that many"})
	api := b.State().Resource("api")

	changeDev(t, s, func(c *joustv1.LocalClusterStatus) {
		c.Autoscaling.Notes = []joustv1.ScalingNote{{Pod: "default/web-b", Reason: "it waits"}, {Pod: "other/batch-a", Reason: "not ours"}}
	})
	same(t, "a note before a decision", said("web"), []string{"web-b has no node: it waits"})
	same(t, "a pod of another namespace", said("batch"), []string(nil))
	if b.State().Resource("api") != api {
		t.Error("a row that did not change was replaced")
	}
}

func TestResourcesNameTheirClusterOnlyAmongSeveral(t *testing.T) {
	s := viewtest.Clusters(t)
	b := view.NewBuilder(s, view.Project{})
	state := b.State()
	same(t, "with two", []string{state.Resource("web").Cluster, state.Resource("api").Cluster, state.Resource("dev").Cluster}, []string{"dev", "big", ""})
	same(t, "clusters shown for three connections", len(state.Clusters), 2)
	s.Delete(store.Get[tiltv1.Cluster](s, "big"))
	same(t, "with one", b.State().Resource("web").Cluster, "")
}

func TestDisabledClusterIsNotSaidToHaveNoNodes(t *testing.T) {
	s := viewtest.Clusters(t)
	if err := store.Update(s, "dev", func(r *joustv1.Resource) { r.Status.Disabled = true }); err != nil {
		t.Fatal(err)
	}
	if dev := viewtest.State(s).Resource("dev"); dev.LocalCluster != nil || !strings.Contains(dev.Warnings[0], "go on running") {
		t.Errorf("it shows as %+v", dev)
	}
}

func TestClusterThatIsNotMadeYetIsNotCalledUnreachable(t *testing.T) {
	s := viewtest.Clusters(t)
	if err := store.Update(s, tiltv1.ClusterNameDefault, func(c *tiltv1.Cluster) { c.Status.Error = "no answer" }); err != nil {
		t.Fatal(err)
	}
	same(t, "when ready", viewtest.State(s).Clusters[1].Error, "no answer")
	changeDev(t, s, func(c *joustv1.LocalClusterStatus) { c.Ready = false })
	same(t, "before", viewtest.State(s).Clusters[1].Error, "")
}
