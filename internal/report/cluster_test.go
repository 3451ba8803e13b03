package report

import (
	"context"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/view/viewtest"
)

// stillDaemon has a state that never changes, and no failures whose logs would be read.
type stillDaemon struct {
	Daemon
	state *view.State
}

func (d stillDaemon) Sync(context.Context) error                 { return nil }
func (d stillDaemon) State(context.Context) (*view.State, error) { return d.state, nil }

// wantLines checks that text has these in order, however they are spaced.
func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, line := range lines {
		var found bool
		if _, rest, found = strings.Cut(rest, line); !found {
			t.Fatalf("%q is missing or out of place:\n%s", line, text)
		}
	}
}

func TestWhyOfClustersAndTheirPods(t *testing.T) {
	daemon := stillDaemon{state: viewtest.State(viewtest.Clusters(t))}
	for name, lines := range map[string][]string{
		"dev": {
			"dev (ok): AddNodes: join (3/4)", "Warning LimitsNotEnforced:", "Cluster: Scheduled, 2/4 nodes", "Kubeconfig /state/clusters/dev/kubeconfig",
			"Pool work: 1/2 ready, autoscaled 0–3", "dev-work-2 Starting", "dev-gpu-3 Failed 10.99.0.19 the machine has no memory",
			"http tcp edge.dev.localhost:8080 to port 30080 1/1 backend",
			"Add 1 node to work (attempt 2) infra done setup done join under way: wait until they are Ready kube to come",
			"Planned PatchNodes", "Add 1 node to gpu failed in infra: the machine", "dev-work-1 stays: its pods fit nowhere else", "Growing the pool work",
		},
		"big":   {"big (ok): 199/200 nodes", "big-fleet-117 Not ready", "and 189 more that are ready", "2/3 backends; no answer from big-fleet-117"},
		"batch": {"Cluster dev", "Autoscaler batch-a, batch-b have no node: it asks for 64 CPUs"},
	} {
		why, err := Why(t.Context(), daemon, name)
		if err != nil {
			t.Fatal(err)
		}
		wantLines(t, why.Text(), lines...)
	}
}

func TestStatusOfClusters(t *testing.T) {
	state := stateOf(nil)
	state.Resources = append(state.Resources, viewtest.State(viewtest.Clusters(t)).Resources...)
	status, err := Take(t.Context(), stillDaemon{state: state}, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, status.Text(false), "dev cluster ok AddNodes: join (3/4)", "big cluster ok 199/200 nodes", "api kubernetes on big ok 1 of 1 ready")
}
