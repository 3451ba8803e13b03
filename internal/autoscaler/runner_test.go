package autoscaler

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/providertest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

// bench is a cluster with a runner, on synctest's clock. Its watch shows a cordon only when the test says so.
type bench struct {
	t       *testing.T
	ledger  providertest.Ledger
	logs    *logs.Store
	changed chan struct{}
	stop    func()

	mu                           sync.Mutex
	seen                         World
	watchErr, cordonErr, evicted error
	reads                        int
	cordons                      []bool
	status                       *joustv1.AutoscalingStatus
}

func newBench(t *testing.T, pools groups) *bench {
	b := &bench{t: t, ledger: providertest.Ledger{Pools: pools}, logs: logs.New(), changed: make(chan struct{}, 1)}
	j := newJournal(joustv1.AutoscalerBuiltin, b.logs.Span(logs.SpanInfo{}), func(s *joustv1.AutoscalingStatus) { b.locked(func() { b.status = s }) })
	ctx, cancel := context.WithCancel(t.Context())
	go (&runner{provider: &b.ledger, cluster: b, journal: j}).run(ctx, b.changed, nil)
	b.stop = func() { cancel(); synctest.Wait() }
	synctest.Wait()
	return b
}

func (b *bench) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *bench) world() (w World, complete bool, err error) {
	b.locked(func() { b.reads, w, err = b.reads+1, b.seen, b.watchErr })
	return w, err == nil, err
}

func (b *bench) cordon(_ context.Context, _ string, on bool) (err error) {
	b.locked(func() { b.cordons, err = append(b.cordons, on), b.cordonErr })
	return err
}

func (b *bench) evict(context.Context, *corev1.Pod) (err error) {
	b.locked(func() { err = b.evicted })
	return err
}

// change edits the cluster, wakes the runner and lets time pass.
func (b *bench) change(length time.Duration, edit func()) {
	b.locked(edit)
	select {
	case b.changed <- struct{}{}:
	default:
	}
	time.Sleep(length)
	synctest.Wait()
}

func (b *bench) expectLog(want ...string) {
	b.t.Helper()
	var got []string
	for _, line := range b.logs.Tail(100, 0, logs.Filter{}) {
		got = append(got, strings.TrimPrefix(line.Text, "Autoscaler: "))
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("logged %q\nwant   %q", got, want)
	}
}

// joined adds Ready nodes to the first pool.
func (b *bench) joined(n int) {
	g := &b.ledger.Pools[0]
	_ = b.ledger.Grow(b.t.Context(), g.ID, n)
	for i := range g.Instances {
		node := g.Template.DeepCopy()
		node.Name, g.Instances[i].State = g.Instances[i].Name, cloudprovider.Running
		b.seen.Nodes = append(b.seen.Nodes, node)
	}
}

func TestRunnerGrowsOnAChangeAndNeverPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, groups{pool("w", 0, 2, 1)})
		start := time.Now()
		b.change(time.Hour, func() { b.seen.Pods = replicas(4, "600m") })
		b.expectLog("Growing the pool w from 0 to 2, since no node has room for ns/p0 and 1 more.", "ns/p2 gets no node: the pool w is at its maximum of 2.")
		if decision := b.status.Decisions[0]; decision.Time.Sub(start) != gatherFor || !slices.Equal(decision.Pods, []string{"ns/p0", "ns/p1"}) {
			t.Errorf("after %s it decided %+v", decision.Time.Sub(start), decision)
		}
		if notes := b.status.Notes; len(notes) != 4 || notes[1] != (joustv1.ScalingNote{Pod: "ns/p1", Reason: "it waits for w-2, which is starting"}) {
			t.Errorf("the notes are %+v", notes)
		}
		// At the start, the change, the end of the gathering, and after its own action.
		if b.reads != 4 {
			t.Errorf("it looked %d times", b.reads)
		}
	})
}

func TestRunnerLogsANoteOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, groups{pool("w", 0, 2, 1)})
		b.change(gatherFor/2, func() { b.seen.Pods = replicas(1, "1") })
		b.change(time.Minute, func() { b.seen.Pods = append(b.seen.Pods, pod("late", "2")) })
		b.expectLog("Growing the pool w from 0 to 1, since no node has room for ns/p0.", "ns/late gets no node: a new node of w has 1 cpu free, and it requests 2.")
	})
}

func TestRunnerWaitsOutABrokenWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, groups{pool("w", 0, 2, 1)})
		b.change(time.Minute, func() { b.seen.Pods, b.watchErr = replicas(1, "1"), errors.New("refused") })
		if !strings.HasSuffix(b.status.Error, "refused") {
			t.Errorf("the error is %q", b.status.Error)
		}
		b.change(time.Minute, func() { b.watchErr = nil })
		b.expectLog("no decisions are made while the cluster cannot be watched: refused", "Growing the pool w from 0 to 1, since no node has room for ns/p0.")
		if b.status.Error != "" {
			t.Errorf("the error stays: %q", b.status.Error)
		}
	})
}

func TestRunnerDrains(t *testing.T) {
	const draining = "Draining w-1: it has been idle for 1m2s, and its pods fit elsewhere."
	// begin returns once w-1 is cordoned, at the second attempt.
	begin := func(t *testing.T) *bench {
		b := newBench(t, groups{pool("w", 1, 2, 1)})
		b.change(defaultIdleFor, func() {
			b.joined(2)
			b.seen.Pods, b.cordonErr = replicas(2, "100m"), errors.New("timed out")
			b.seen.Pods[0].Spec.NodeName, b.seen.Pods[1].Spec.NodeName = "w-1", "w-2"
		})
		b.change(retryAfter, func() { b.cordonErr, b.evicted = nil, errors.New("a budget forbids it.") })
		b.change(5*evictEvery, func() {
			b.seen.Nodes[0].Spec.Unschedulable, b.seen.Nodes[0].Annotations = true, map[string]string{AnnotationDraining: "true"}
		})
		return b
	}
	begun := []string{"cannot cordon w-1: timed out", draining, "ns/p0 cannot be evicted from w-1 yet: a budget forbids it.", "w-2 stays: ns/p1 fits on no other node."}
	for name, c := range map[string]struct {
		then    func(*bench)
		logged  []string
		cordons []bool
	}{
		"to the end": {
			func(b *bench) { b.change(0, func() { b.seen.Pods = b.seen.Pods[1:] }) },
			[]string{"Removing w-1, which is empty. The pool w goes from 2 to 1."}, []bool{true, true},
		},
		"until it is stopped": {func(*bench) {}, nil, []bool{true, true, false}},
		"until a pod objects, and uncordons once though the watch lags": {
			func(b *bench) {
				b.change(0, func() {
					b.seen.Pods[0].OwnerReferences, b.seen.Pods[1].Spec.Containers = nil, pod("", "1").Spec.Containers
				})
				b.change(0, func() {})
			},
			[]string{"Keeping w-1: ns/p0 has no controller to make it again."}, []bool{true, true, false},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := begin(t)
				c.then(b)
				b.stop()
				b.expectLog(slices.Concat(begun, c.logged)...)
				if !slices.Equal(b.cordons, c.cordons) {
					t.Errorf("cordons %v, want %v", b.cordons, c.cordons)
				}
			})
		})
	}
}

// Some labels are put on a node only after it is Ready.
func TestANodeThatIsJoiningCountsAsItsTemplate(t *testing.T) {
	g := pool("w", 0, 3, 1)
	g.Target, g.Instances = 1, []cloudprovider.Instance{{ID: "1", Name: "w-1", State: cloudprovider.Creating}}
	node := g.Template.DeepCopy()
	node.Name, node.Labels = "w-1", nil
	w := World{Now: epoch, Groups: groups{g}, Nodes: []*corev1.Node{node}, Pods: replicas(1, "1", func(p *corev1.Pod) { p.Spec.NodeSelector = g.Template.Labels })}
	memory := Decide(w, Memory{}).Memory
	w.Now = epoch.Add(time.Minute)
	if d := Decide(w, memory); len(d.Actions) > 0 {
		t.Errorf("it decided %+v", d.Actions)
	}
}
