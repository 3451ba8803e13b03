package autoscaler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/providertest"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

var pool = providertest.Pool

type groups = []cloudprovider.Group

// model is a cluster with a scheduler. A decision follows only a change or an alarm.
type model struct {
	t *testing.T
	providertest.Ledger
	World
	memory                                Memory
	bootFails, evictionFails, noScheduler bool
	// log has each action with its second, and notes those of the last decision.
	log, notes []string
}

var epoch = time.Unix(1000, 0)

func newModel(t *testing.T, pools groups, pods []*corev1.Pod) *model {
	return &model{t: t, Ledger: providertest.Ledger{Pools: pools}, World: World{Now: epoch, Pods: pods}}
}

func (m *model) run(length time.Duration) {
	end := m.Now.Add(length)
	for range 1000 {
		m.World.Groups, _ = m.Ledger.Groups(m.t.Context())
		d := Decide(m.World, m.memory)
		m.memory, m.notes = d.Memory, nil
		for _, note := range d.Notes {
			m.notes = append(m.notes, note.Reason)
		}
		for _, a := range d.Actions {
			m.do(a)
		}
		switch changed := m.react(); {
		case changed || len(d.Actions) > 0:
		case d.Next.IsZero() || d.Next.After(end):
			m.Now = end
			return
		default:
			m.Now = d.Next
		}
	}
	m.t.Fatalf("it never settles: %q", m.log[:min(20, len(m.log))])
}

func (m *model) do(a Action) {
	m.log = append(m.log, fmt.Sprintf("%v %s %s", m.Now.Sub(epoch).Seconds(), a.Verb, a.Group))
	g, _ := cloudprovider.Find(m.Pools, a.Group)
	var err error
	switch a.Verb {
	case Grow:
		err = g.CheckGrow(a.Count)
		_ = m.Grow(m.t.Context(), a.Group, a.Count)
	case Remove:
		_, err = g.CheckRemove([]string{a.Instance.ID})
		_ = m.Remove(m.t.Context(), a.Group, []string{a.Instance.ID})
		if len(m.podsOf(a.Instance.Name)) > 0 {
			m.t.Errorf("%s is removed with pods on it", a.Instance.Name)
		}
	case Cordon, Uncordon:
		node := m.Nodes[slices.IndexFunc(m.Nodes, func(n *corev1.Node) bool { return n.Name == a.Instance.Name })]
		if node.Spec.Unschedulable, node.Annotations = a.Verb == Cordon, nil; a.Verb == Cordon {
			node.Annotations = map[string]string{AnnotationDraining: "true"}
		}
	case Evict:
		for _, p := range a.Pods {
			if !m.evictionFails {
				p.Spec.NodeName, p.UID = "", p.UID+"'"
			}
		}
	}
	if err != nil {
		m.t.Error(err)
	}
}

func (m *model) podsOf(node string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(m.Pods), func(p *corev1.Pod) bool { return p.Spec.NodeName != node })
}

// react boots and deletes nodes, and binds pods.
func (m *model) react() (changed bool) {
	for i := range m.Pools {
		g := &m.Pools[i]
		for j, in := range g.Instances {
			switch {
			case in.State == cloudprovider.Deleting:
				m.Nodes, changed = slices.DeleteFunc(m.Nodes, func(n *corev1.Node) bool { return n.Name == in.Name }), true
			case in.State == cloudprovider.Running || in.Error != nil:
			case m.bootFails:
				g.Instances[j].Error, changed = &cloudprovider.InstanceError{Message: "no memory"}, true
			default:
				node := g.Template.DeepCopy()
				node.Name, g.Instances[j].State = in.Name, cloudprovider.Running
				m.Nodes, changed = append(m.Nodes, node), true
			}
		}
		g.Instances = slices.DeleteFunc(g.Instances, func(in cloudprovider.Instance) bool { return in.State == cloudprovider.Deleting })
	}
	for _, p := range m.podsOf("") {
		for _, node := range m.Nodes {
			if !m.noScheduler && !node.Spec.Unschedulable && newHost(node, m.podsOf(node.Name)).refuses(newGuest(p)) == "" {
				p.Spec.NodeName, changed = node.Name, true
				break
			}
		}
	}
	return changed
}

func (m *model) expect(sizes []int, note string) {
	m.t.Helper()
	var got []int
	for _, g := range m.Pools {
		got = append(got, g.Target)
	}
	if notes := strings.Join(m.notes, "\n"); !slices.Equal(got, sizes) || !strings.Contains(notes, note) || note == "" && notes != "" {
		m.t.Errorf("sizes %v and notes %q after %q; want %v and %q", got, notes, m.log, sizes, note)
	}
}

func (m *model) expectLog(want ...string) {
	m.t.Helper()
	if !slices.Equal(m.log, want) {
		m.t.Errorf("did  %q\nwant %q", m.log, want)
	}
}

var everyPod = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}

func TestScaleUp(t *testing.T) {
	work := func() groups { return groups{pool("work", 0, 3, 1)} }
	special := func() groups {
		return groups{pool("gpu", 0, 3, 1, corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}), pool("work", 0, 3, 1)}
	}
	selecting := func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{providertest.LabelPool: "gpu"} }
	tolerating := func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	}
	withPort := func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }
	apart := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: everyPod}},
		}}
	}
	onB := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: providertest.LabelPool, Operator: "In", Values: []string{"b"}}}}},
		}}}
	}
	for name, c := range map[string]struct {
		pools groups
		pods  []*corev1.Pod
		sizes []int
		note  string
	}{
		"from zero":        {work(), replicas(2, "600m"), []int{2}, ""},
		"packed":           {work(), replicas(4, "500m"), []int{2}, ""},
		"to the maximum":   {work(), replicas(10, "600m"), []int{3}, "the pool work is at its maximum of 3"},
		"too big":          {work(), replicas(1, "64"), []int{0}, "a new node of work has 1 cpu free, and it requests 64"},
		"absurd":           {work(), replicas(1, "7E"), []int{0}, "it requests 7E"},
		"avoids a taint":   {special(), replicas(1, "1"), []int{0, 1}, ""},
		"tolerates":        {special(), replicas(1, "1", selecting, tolerating), []int{1, 0}, ""},
		"only selects":     {special(), replicas(1, "1", selecting), []int{0, 0}, "has the taint gpu:NoSchedule"},
		"host ports":       {work(), replicas(2, "1m", withPort), []int{2}, "fits on no other node"},
		"anti-affinity":    {work(), replicas(3, "1m", apart), []int{3}, "fits on no other node"},
		"affinity":         {groups{pool("a", 0, 3, 1), pool("b", 0, 3, 1)}, replicas(1, "1", onB), []int{0, 1}, ""},
		"least waste":      {groups{pool("big", 0, 3, 8), pool("small", 0, 3, 1)}, replicas(1, "1"), []int{0, 1}, ""},
		"by name, spilled": {groups{pool("b", 0, 2, 1), pool("a", 0, 2, 1)}, replicas(3, "1"), []int{1, 2}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, c.pools, c.pods)
			m.run(gatherFor - 1)
			m.expectLog()
			m.run(1)
			m.expect(c.sizes, c.note)
		})
	}
}

func TestDaemonSetsTakeRoom(t *testing.T) {
	m := newModel(t, groups{pool("work", 0, 3, 1)}, replicas(1, "800m"))
	m.DaemonSets = []*appsv1.DaemonSet{{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: pod("agent", "300m").Spec}}}}
	m.run(time.Hour)
	m.expect([]int{0}, "has 700m cpu free")
}

func TestFailuresBackOff(t *testing.T) {
	m := newModel(t, groups{pool("w", 0, 3, 1)}, replicas(1, "1"))
	m.bootFails = true
	m.run(800 * time.Second)
	var want []string
	for _, second := range []string{"1", "31", "91", "211", "451", "751"} {
		want = append(want, second+" grow w", second+" remove w")
	}
	m.expectLog(want...)
	m.expect([]int{0}, "rests for 5m0s after a failure (no memory)")
	m.bootFails = false
	m.run(longRest)
	m.expect([]int{1}, "")
}

func TestRuleNotModelledAddsOneNode(t *testing.T) {
	m := newModel(t, groups{pool("w", 0, 3, 1)}, replicas(1, "1"))
	m.noScheduler = true
	m.run(5 * time.Minute)
	m.expectLog("1 grow w", "76 cordon w", "76 remove w")
	m.expect([]int{0}, "the scheduler says: no luck")
}

// spread returns two nodes, each with one small pod.
func spread(t *testing.T, low int, edit func(*corev1.Pod)) *model {
	m := newModel(t, groups{pool("w", low, 3, 1)}, replicas(2, "100m", edit))
	_ = m.Grow(t.Context(), "w", 2)
	m.react()
	m.Pods[1].Spec.NodeName = "w-2"
	return m
}

func TestScaleDown(t *testing.T) {
	plain := func(*corev1.Pod) {}
	bare := func(p *corev1.Pod) { p.OwnerReferences = nil }
	safe := func(value string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Annotations = map[string]string{annotationSafeToEvict: value} }
	}
	for name, c := range map[string]struct {
		low, size int
		edit      func(*corev1.Pod)
		note      string
	}{
		"consolidates": {0, 1, plain, "fits on no other node"},
		"minimum":      {2, 2, plain, ""},
		"busy":         {0, 2, func(p *corev1.Pod) { p.Spec = pod("", "500m").Spec }, ""},
		"bare":         {0, 2, bare, "has no controller"},
		"bare, safe":   {1, 1, func(p *corev1.Pod) { bare(p); safe("true")(p) }, ""},
		"not safe":     {0, 2, safe("false"), "safe-to-evict=false"},
		"storage": {0, 2, func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}, "uses local storage"},
		"claim": {1, 1, func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := spread(t, c.low, c.edit)
			m.run(defaultIdleFor - 1)
			m.expectLog()
			m.run(time.Hour)
			m.expect([]int{c.size}, c.note)
		})
	}
	t.Run("budget and annotation", func(t *testing.T) {
		m := spread(t, 0, plain)
		m.Budgets = []*policyv1.PodDisruptionBudget{{ObjectMeta: metav1.ObjectMeta{Name: "b", Namespace: "ns"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: everyPod}}}
		m.run(time.Hour)
		m.expect([]int{2}, "the disruption budget b protects")
		m.Pods, m.Nodes[0].Annotations = nil, map[string]string{annotationKeepNode: "true"}
		m.run(time.Hour)
		m.expect([]int{1}, annotationKeepNode)
	})
	t.Run("refused eviction", func(t *testing.T) {
		m := spread(t, 0, plain)
		m.evictionFails = true
		m.run(defaultIdleFor + drainFor)
		if !slices.Contains(m.log, "90 uncordon w") || m.Nodes[0].Spec.Unschedulable {
			t.Errorf("the first node is still cordoned after %q", m.log)
		}
		m.expect([]int{2}, "its last drain was refused")
	})
	t.Run("restart in a drain", func(t *testing.T) {
		m := spread(t, 0, plain)
		m.Nodes[0].Spec.Unschedulable, m.Nodes[0].Annotations = true, map[string]string{AnnotationDraining: "true"}
		m.Nodes[1].Spec.Unschedulable = true // by the user
		m.run(time.Hour)
		m.expectLog("0 uncordon w")
	})
}

// The model fails the test on any action that breaks a bound or removes a node with pods.
func TestAnyLoadSettles(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := newModel(t, groups{pool("a", random.IntN(2), 1+random.IntN(4), 1), pool("b", 0, random.IntN(3), 2)}, nil)
		_ = m.Grow(t.Context(), "a", m.Pools[0].Min)
		for round := range 5 {
			m.Pods = slices.DeleteFunc(m.Pods, func(*corev1.Pod) bool { return random.IntN(2) == 0 })
			for i := range random.IntN(6) {
				m.Pods = append(m.Pods, pod(fmt.Sprint(round, "-", i), fmt.Sprint(1+random.IntN(2200), "m")))
			}
			m.run(time.Hour)
			for _, p := range m.podsOf("") {
				for _, g := range m.Pools {
					if g.Target < g.Max && p.Spec.Containers[0].Resources.Requests.Cpu().Cmp(*g.Template.Status.Allocatable.Cpu()) <= 0 {
						t.Fatalf("seed %d: %s waits though %s could grow", seed, p.Name, g.ID)
					}
				}
			}
			done := len(m.log)
			if m.run(time.Hour); len(m.log) != done {
				t.Fatalf("seed %d: it goes on with no change: %q", seed, m.log[done:])
			}
		}
		m.Pods = nil
		m.run(time.Hour)
		m.expect([]int{m.Pools[0].Min, 0}, "")
	}
}
