package localcluster

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/clusterplan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func withWorkers(count int) *clusterplan.Desired {
	return &clusterplan.Desired{
		Name: "dev", Basis: clusterplan.Basis{Driver: joustv1.DriverNamespace, Network: joustv1.DefaultNodeNetwork, Version: "1.34"},
		Pools: []clusterplan.Pool{
			{Name: "ctl", Control: true, Bounds: clusterplan.Bounds{Min: 1, Max: 1}},
			{Name: "work", Bounds: clusterplan.Bounds{Min: count, Max: count}},
		},
	}
}

// begun returns a cluster, recorded as having dev-ctl-1 and dev-work-1, with its next task in flight. Nothing runs.
func begun(t *testing.T, desired *clusterplan.Desired, health clusterplan.Health) *Cluster {
	t.Helper()
	c := opened(t, t.TempDir())
	c.setbacks = map[taskKey]*setback{}
	c.record.State = c.record.State.After(&c.record.remaining(withWorkers(1), clusterplan.Health{})[0])
	if err := c.begin(&c.record.remaining(desired, health)[0]); err != nil {
		t.Fatal(err)
	}
	return c
}

func descriptions(tasks []clusterplan.Task) string {
	var all []string
	for _, task := range tasks {
		all = append(all, task.Description)
	}
	return strings.Join(all, "; ")
}

func TestANodeThatIsBeingRestartedIsNotReplaced(t *testing.T) {
	newer, labelled := withWorkers(1), withWorkers(1)
	newer.Version = "1.35"
	labelled.Pools[1].Metadata.Labels = map[string]string{"tier": "b"}
	for want, c := range map[string]struct {
		desired *clusterplan.Desired
		before  clusterplan.Health
	}{
		"Start dev again":                             {withWorkers(1), clusterplan.Health{Stopped: true}},
		"Upgrade to Kubernetes 1.35":                  {desired: newer},
		"Replace the dead dev-work-1 with dev-work-2": {desired: labelled},
	} {
		left := begun(t, c.desired, c.before).record.remaining(c.desired, clusterplan.Health{Dead: []string{"dev-work-1"}})
		if got := descriptions(left); got != want {
			t.Errorf("what is left is %q, want %q", got, want)
		}
	}
}

func TestNodesThatCouldNotBeUndoneAreRemovedLater(t *testing.T) {
	c := begun(t, withWorkers(2), clusterplan.Health{})
	f := c.record.InFlight
	f.Failure = "the engine does not answer"
	c.conclude(f, errors.New(f.Failure))
	left := c.record.remaining(withWorkers(2), clusterplan.Health{})
	if got := descriptions(left); got != "Add dev-work-3; Drain and remove dev-work-2" {
		t.Fatalf("what is left is %q", got)
	}
	if slices.ContainsFunc(left[0].Add, func(n clusterplan.Node) bool { return n.Slot == f.Task.Add[0].Slot }) {
		t.Error("the next node has the address of one that may still run")
	}
}
