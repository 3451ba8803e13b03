package clusterplan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func fixed(name string, control bool, n int) Pool {
	return Pool{Name: name, Control: control, Bounds: Bounds{n, n}, Size: Size{MilliCPU: 1000}}
}

func sample() *Desired {
	return &Desired{
		Name: "dev", Basis: Basis{Driver: "namespace", Network: "10.99.0.0/24", Version: "1.34"},
		Pools: []Pool{fixed("control", true, 1), fixed("work", false, 2)},
		Balancers: []Balancer{{Name: "edge", Hosts: []string{"edge.dev.localhost"}, Roles: []Role{
			{Name: "http", Listener: Listener{Protocol: "tcp", Port: 8080}, Settings: RoleSettings{TargetPort: 30080}, Pools: []string{"work"}},
		}}},
	}
}

func apiRole(name string) Role {
	return Role{Name: name, Listener: Listener{Protocol: "tcp"}, Settings: RoleSettings{TargetPort: 6443}, Pools: []string{"control"}}
}

func reach(s State, d *Desired, health Health) (State, []string) {
	var lines []string
	for _, task := range Plan(&s, d, health) {
		s, lines = s.After(&task), append(lines, fmt.Sprintf("%s: %s", task.Type, task.Description))
	}
	return s, lines
}

func TestEachEditGetsItsTasks(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*Desired)
		health Health
		want   string
	}{
		"nothing": {edit: func(*Desired) {}},
		"more":    {edit: func(d *Desired) { d.Pools[1].Bounds = Bounds{3, 3} }, want: "AddNodes: Add dev-work-3"},
		"fewer":   {edit: func(d *Desired) { d.Pools[1].Bounds = Bounds{1, 1} }, want: "DeleteNodes: Drain and remove dev-work-2"},
		"label": {edit: func(d *Desired) { d.Pools[1].Metadata.Labels = map[string]string{"a": "b"} },
			want: "PatchNodes: Change the labels, annotations or taints of dev-work-1, dev-work-2"},
		"size": {edit: func(d *Desired) { d.Pools[1].Size.Memory = 1 << 30 },
			want: "AddNodes: Add dev-work-3, dev-work-4\nDeleteNodes: Drain and remove dev-work-1, dev-work-2"},
		"autoscaled keeps its nodes": {edit: func(d *Desired) { d.Pools[1].Bounds, d.Pools[1].Autoscaled = Bounds{0, 5}, true },
			want: "SetAutoscaling: Autoscale work from 0 to 5 nodes"},
		"renamed pool": {edit: func(d *Desired) { d.Pools[1].Name, d.Balancers[0].Roles[0].Pools = "next", []string{"next"} },
			want: "AddNodes: Add dev-next-1, dev-next-2\nReplaceTargetPools: Change the target pools of http on edge\nDeleteNodes: Drain and remove dev-work-1, dev-work-2"},
		"API role": {edit: func(d *Desired) { d.Balancers[0].Roles = []Role{apiRole("api")} },
			want: "AddRoles: Add api to the load balancer edge\nMoveAPIEndpoint: Attach the API endpoint to edge.dev.localhost\nDeleteRoles: Remove http from the load balancer edge"},
		"port":    {edit: func(d *Desired) { d.Balancers[0].Roles[0].Listener.Port++ }, want: "ReplaceListener: Change the port or protocol of http on edge"},
		"upgrade": {edit: func(d *Desired) { d.Version = "1.35" }, want: "UpgradeVersion: Upgrade to Kubernetes 1.35"},
		"proxy": {edit: func(d *Desired) { d.Proxy = []string{"HTTP_PROXY=http://me:secret@proxy"} },
			want: "ReplaceProxy: Change the proxy for images, which restarts 3 nodes"},
		"dead node": {edit: func(*Desired) {}, health: Health{Dead: []string{"dev-work-1"}}, want: "Repair: Replace the dead dev-work-1 with dev-work-3"},
		"reboot":    {edit: func(*Desired) {}, health: Health{Stopped: true}, want: "Repair: Start dev again"},
	} {
		t.Run(name, func(t *testing.T) {
			d := sample()
			s, created := reach(State{}, d, Health{})
			if want := []string{"Create: Create dev with 3 nodes and 1 load balancer"}; !slices.Equal(created, want) {
				t.Fatalf("the first plan is %q", created)
			}
			d = sample()
			c.edit(d)
			if _, lines := reach(s, d, c.health); strings.Join(lines, "\n") != c.want {
				t.Errorf("the plan is\n%s\nwant\n%s", strings.Join(lines, "\n"), c.want)
			}
		})
	}
}

func TestRefusal(t *testing.T) {
	s, _ := reach(State{}, sample(), Health{})
	for want, edit := range map[string]func(*Basis){
		"driver":       func(b *Basis) { b.Driver = "docker" },
		"network":      func(b *Basis) { b.Network = "10.1.0.0/24" },
		"1.34 to 1.33": func(b *Basis) { b.Version = "1.33" },
		"1.34 to 1.36": func(b *Basis) { b.Version = "1.36" },
	} {
		basis := s.Basis
		edit(&basis)
		if got := Refusal(&s, basis, "dev"); got == nil || got.Reason != "NeedsRecreate" || !strings.Contains(got.Message, want) {
			t.Errorf("a change of %s gives %v", want, got)
		}
		if got := Refusal(&State{}, basis, "dev"); got != nil {
			t.Errorf("a new cluster is refused: %v", got)
		}
	}
}

func TestAFailedScaleUpIsNotTriedAgain(t *testing.T) {
	d := sample()
	d.Pools[1].Bounds, d.Pools[1].Autoscaled = Bounds{0, 3}, true
	s, _ := reach(State{}, d, Health{})
	s.Grow(d, &d.Pools[1], 1)
	task := Plan(&s, d, Health{})[0]
	s.Begin(&task)
	s.Undo(&task, "no kubelet")
	if _, lines := reach(s, d, Health{}); len(lines) > 0 || s.Node("dev-work-1").Error != "no kubelet" || s.FailedScaleUps["work"] != 1 {
		t.Fatalf("after the failure the plan is %q for %+v", lines, s)
	}
	s.Remove(&d.Pools[1], []string{"dev-work-1"})
	if s, _ = reach(s, d, Health{}); len(s.Nodes) != 1 || s.Target(&d.Pools[1]) != 0 {
		t.Errorf("the failed node has left %+v", s)
	}
}

func someOf(t *rapid.T, label string, least int, from ...string) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(from), least, len(from), rapid.ID).Draw(t, label)
}

func drawDesired(t *rapid.T, version string) *Desired {
	d := &Desired{Name: "dev", Basis: Basis{Driver: "namespace", Version: version, Proxy: someOf(t, "proxy", 0, "HTTP_PROXY=a")}}
	small := func(label string, most int) int { return rapid.IntRange(0, most).Draw(t, label) }
	dress := func(p Pool) Pool {
		p.Size.Memory = int64(small("memory", 1))
		p.Metadata.Labels = map[string]string{"tier": fmt.Sprint(small("label", 1))}
		for _, key := range someOf(t, "taints", 0, "gpu") {
			p.Metadata.Taints = append(p.Metadata.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		return p
	}
	// Two pools of 7 take every address that control nodes have.
	for _, name := range someOf(t, "control", 1, "a", "b") {
		d.Pools = append(d.Pools, dress(fixed(name, true, rapid.SampledFrom([]int{1, 2, 7}).Draw(t, "controls"))))
	}
	for _, name := range someOf(t, "compute", 0, "b", "c", "d") {
		p := fixed(name, false, small("count", 3))
		if p.Autoscaled = rapid.Bool().Draw(t, "autoscaled"); p.Autoscaled {
			p.Max += small("room", 3)
		}
		d.Pools = append(d.Pools, dress(p))
	}
	hasAPI := false
	for _, name := range someOf(t, "balancers", 0, "x", "y") {
		b := Balancer{Name: name, Hosts: someOf(t, "hosts", 1, name+"1", name+"2")}
		for _, role := range someOf(t, "roles", 1, "p", "q", "r") {
			r := Role{Name: role, Listener: Listener{Port: small("port", 1)}, Settings: RoleSettings{TargetPort: small("target", 1)}, Pools: someOf(t, "pools", 1, "a", "c")}
			if !hasAPI && small("api", 2) == 0 {
				r.Settings.TargetPort, hasAPI = joustv1.APIServerPort, true
			}
			b.Roles = append(b.Roles, r)
		}
		d.Balancers = append(d.Balancers, b)
	}
	return d
}

// model is a cluster that goes through edits, deaths, crashes, failures and an autoscaler's calls.
type model struct {
	state   State
	desired *Desired
	// retired names the nodes that have gone.
	retired map[string]bool
}

func (m *model) apply(t *rapid.T, change func(*State)) {
	before := names(m.state.Nodes)
	change(&m.state)
	slots := map[int]bool{}
	for _, n := range m.state.Nodes {
		if m.retired[n.Name] {
			t.Fatalf("the name %s is used again", n.Name)
		}
		if n.Phase == joustv1.NodeMarkedForDeletion {
			continue
		}
		if slots[n.Slot] || n.Control != (n.Slot <= MaxControlNodes) {
			t.Fatalf("%s has the slot %d", n.Name, n.Slot)
		}
		slots[n.Slot] = true
	}
	for _, name := range before {
		m.retired[name] = m.state.Node(name) == nil
	}
	if api := m.state.API; api != (Endpoint{}) && m.state.Balancer(api.Balancer).Role(api.Role) == nil {
		t.Fatalf("the API endpoint %v has lost its role", api)
	}
}

func (m *model) restart(t *rapid.T) {
	stored, err := json.Marshal(m.state)
	if m.state = (State{}); err != nil || json.Unmarshal(stored, &m.state) != nil {
		t.Fatalf("the state cannot be stored: %v", err)
	}
}

func (m *model) autoscale(t *rapid.T) {
	pool := find(m.desired.Pools, func(p Pool) bool { return p.Autoscaled })
	if pool == nil || !m.state.Created {
		return
	}
	target, nodes := m.state.Target(pool), m.state.where(pool.counts)
	m.apply(t, func(s *State) {
		switch call := rapid.IntRange(0, 3).Draw(t, "call"); {
		case call == 0 && target < pool.Max:
			s.Grow(m.desired, pool, 1)
		case call == 1 && target > pool.Min && len(nodes) > 0:
			s.Remove(pool, []string{rapid.SampledFrom(names(nodes)).Draw(t, "removed")})
		case call == 2 && target > pool.Min:
			s.Cancel(pool, 1)
		}
	})
}

// work starts the first task, which ends well, fails, or is dropped for a repair.
func (m *model) work(t *rapid.T, health Health) {
	tasks := Plan(&m.state, m.desired, health)
	if len(tasks) == 0 {
		return
	}
	task := &tasks[0]
	m.apply(t, func(s *State) { s.Begin(task) })
	m.autoscale(t)
	switch outcome := rapid.IntRange(0, 3).Draw(t, "outcome"); {
	case outcome > 1:
		m.apply(t, func(s *State) { s.Finish(task) })
	case outcome == 1 && task.Undoes():
		m.apply(t, func(s *State) { s.Undo(task, "failed") })
	}
}

func (m *model) converge(t *rapid.T) {
	before := m.state.Clone()
	tasks := Plan(&m.state, m.desired, Health{})
	same := cmpopts.EquateEmpty()
	if diff := cmp.Diff(before, m.state, same) + cmp.Diff(tasks, Plan(&m.state, m.desired, Health{})); diff != "" {
		t.Fatalf("planning changes the state, or gives another plan the second time:\n%s", diff)
	}
	for i := range tasks {
		m.apply(t, func(s *State) { *s = s.After(&tasks[i]) })
		if !slices.ContainsFunc(m.state.Nodes, func(n Node) bool { return n.Control && joined(n) }) && tasks[i].Type == joustv1.TaskDeleteNodes &&
			slices.ContainsFunc(before.Nodes, func(n Node) bool { return n.Control && joined(n) }) {
			t.Fatalf("%q leaves no control node", tasks[i].Description)
		}
	}
	if rest := Plan(&m.state, m.desired, Health{}); len(rest) > 0 {
		t.Fatalf("a second plan starts with %q", rest[0].Description)
	}
	m.matches(t)

	// The daemon plans again after each task, and must get as far.
	oneByOne := before
	for range 200 {
		next := Plan(&oneByOne, m.desired, Health{})
		if len(next) == 0 {
			break
		}
		oneByOne = oneByOne.After(&next[0])
	}
	(&model{state: oneByOne, desired: m.desired}).matches(t)
}

// matches compares the state with the description, without the planner's help.
func (m *model) matches(t *rapid.T) {
	s, d, total := &m.state, m.desired, 0
	for _, pool := range d.Pools {
		nodes := s.where(func(n Node) bool { return n.Pool == pool.Name && n.Control == pool.Control })
		if total += len(nodes); len(nodes) < pool.Min || len(nodes) > pool.Max || len(nodes) != s.Target(&pool) {
			t.Fatalf("%s has %d nodes for %+v", pool.Name, len(nodes), pool.Bounds)
		}
		for _, n := range nodes {
			right := joined(n) && n.Size == pool.Size && n.Version == d.Version && slices.Equal(n.Proxy, d.Proxy) && cmp.Equal(n.Metadata, pool.Metadata)
			if !right && (n.Error == "" || !pool.Autoscaled) {
				t.Fatalf("%+v is no node of %+v", n, pool)
			}
		}
	}
	unordered := cmp.Options{
		cmpopts.EquateEmpty(),
		cmpopts.SortSlices(func(a, b Balancer) bool { return a.Name < b.Name }), cmpopts.SortSlices(func(a, b Role) bool { return a.Name < b.Name }),
	}
	if diff := cmp.Diff(d.Balancers, s.Balancers, unordered) + cmp.Diff(d.Basis, s.Basis, unordered); diff != "" || total != len(s.Nodes) || s.API != d.endpoint() {
		t.Fatalf("%d of %d nodes are wanted, the endpoint is %v, and the rest differs by:\n%s", total, len(s.Nodes), s.API, diff)
	}
}

func anyEditsConverge(t *rapid.T) {
	m := &model{desired: drawDesired(t, "1.34"), retired: map[string]bool{}}
	t.Repeat(map[string]func(*rapid.T){
		"edit":      func(t *rapid.T) { m.desired = drawDesired(t, m.desired.Version) },
		"upgrade":   func(*rapid.T) { m.desired.Version = "1.35" },
		"work":      func(t *rapid.T) { m.work(t, Health{}) },
		"reboot":    func(t *rapid.T) { m.work(t, Health{Stopped: true}) },
		"autoscale": m.autoscale,
		"die": func(t *rapid.T) {
			if len(m.state.Nodes) > 0 {
				m.work(t, Health{Dead: someOf(t, "dead", 1, names(m.state.Nodes)...)})
			}
		},
		"restart": m.restart,
	})
	m.converge(t)
}

func TestAnyEditsConverge(t *testing.T) { rapid.Check(t, anyEditsConverge) }

func FuzzAnyEditsConverge(f *testing.F) { proptest.Fuzz(f, anyEditsConverge) }
