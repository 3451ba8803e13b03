package workload

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/joust-dev/joust/internal/manifest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func load(t *testing.T, text string) (*Loader, World) {
	t.Helper()
	l := &Loader{GVC: "default"}
	if err := l.Load("test.yaml", text); err != nil {
		t.Fatal(err)
	}
	return l, World{
		Secret: func(name string) *joustv1.Secret {
			return first(l.Secrets, func(s *joustv1.Secret) bool { return s.Name == name })
		},
		Workload: func(name string) *joustv1.Workload {
			return first(l.Workloads, func(w *joustv1.Workload) bool { return w.Name == name })
		},
	}
}

func first[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

const shop = `kind: gvc
name: shop
spec: {staticPlacement: {}, env: [{name: A, value: b}]}
---
kind: policy
name: reveal
---
kind: secret
name: db
type: opaque
data: {encoding: base64, payload: cGc6Ly9hcGk6OTAwMA==}
---
kind: workload
name: api
version: 3
spec:
  type: stateful
  containers:
    - name: main
      image: api
      command: api
      args: [--port=$(PORT), '$$(PORT) $(date)', /data/x, /database, 'http://data/y', $(URL)]
      ports: [{number: 9000}]
      env:
        - {name: PORT, value: 9000}
        - {name: URL, value: cpln://secret/db}
        - {name: PEERS, value: 'replica-1.api.shop.cpln.local:9000,api:1,api.other.cpln.local:9000'}
      volumes: [{uri: cpln://volumeset/v, path: /data}]
`

func TestLoad(t *testing.T) {
	l, world := load(t, shop)
	w := l.Workloads[0]
	if w.Spec.GVC != "shop" || w.Spec.Containers[0].CPU.String() != "50m" || l.Secrets[0].Spec.Data["payload"] != "pg://api:9000" || len(l.GVCEnv["shop"]) != 1 {
		t.Errorf("loaded %+v", l)
	}
	got := fmt.Sprint(l.Warnings, Warnings(w, world, nil))
	for _, want := range []string{"test.yaml:1: CloudOnly: gvc shop: spec.staticPlacement", "KindSkipped: policy reveal", "ReadOnlyField: version", "UnknownWorkload", "OutboundNotEnforced"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ old, edited, want string }{
		{"image: api", "imgae: api", `test.yaml:20: spec.containers[0].imgae: unknown field`},
		{"type: stateful", "type: statefull", `test.yaml:17: spec.type: Unsupported value: "statefull": supported values: "standard"`},
		{"number: 9000", "number: many", "test.yaml:23: spec.containers[0].ports[0].number: must be a whole number"},
		{"image: api", "cpu: lots", "test.yaml:20: spec.containers[0].cpu: must be an amount"},
		{"type: stateful", "type: cron", "test.yaml:16: spec.job.schedule: Required"},
		{"type: stateful", "type: cron\n  job: {schedule: 'TZ=x'}", "test.yaml:18: spec.job.schedule: Invalid"},
		{"type: stateful", "rolloutOptions: {maxSurgeReplicas: '0'}", "cannot both be 0"},
		{"name: api", "name: API", "test.yaml:14: name: Invalid"},
		{"cGc6Ly9hcGk6OTAwMA==", "'!'", "test.yaml:11: data.payload: is not base64"},
		{"version: 3", "Spec: {}", "test.yaml:15: Spec: unknown field"},
	} {
		err := (&Loader{GVC: "default"}).Load("test.yaml", strings.Replace(shop, c.old, c.edited, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.edited, err, c.want)
		}
	}
}

func TestRendering(t *testing.T) {
	l, world := load(t, shop)
	template, problem := NewTemplate(l.Workloads[0], world)
	if problem != nil {
		t.Fatal(problem)
	}
	p := template.Process(0, Placement{Name: "api-0", Ports: map[int32]int{9000: 1}, Volumes: "/v", Address: func(l Link) string { return "<" + l.Replica + ">" }})
	want := []string{"api", "--port=1", "$(PORT) $(date)", filepath.Join("/v", "v", "api-0") + "/x", "/database", "http://data/y", "pg://<>"}
	if got := p.Reveal(p.Args); !slices.Equal(got, want) || !slices.Contains(p.Env, "PEERS=<replica-1>,api:1,api.other.cpln.local:9000") {
		t.Errorf("the process is %q with %q", got, p.Env)
	}
	objects, secret, err := template.Kubernetes(Site{RelayPort: func(Entrance) int32 { return 1 }}, 2)
	text, _ := manifest.Encode(objects)
	if err != nil || secret == nil || strings.Contains(text+fmt.Sprint(p.Args, p.Env), "pg://") {
		t.Errorf("the secret is not kept apart: %v\n%s", err, text)
	}
	for _, want := range []string{"podManagementPolicy: OrderedReady", "volumeClaimTemplates", "name: api-headless", "value: api-to-api-replica-1:9000,"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestScaler(t *testing.T) {
	target := func(metric joustv1.ScaleMetric, n int32) []joustv1.ScaleTarget {
		return []joustv1.ScaleTarget{{Metric: metric, Target: n}}
	}
	for _, c := range []struct {
		targets []joustv1.ScaleTarget
		sample  Sample
		want    int
	}{
		{target("concurrency", 2), Sample{Concurrency: 8.0000001}, 4},
		{target("concurrency", 2), Sample{Concurrency: 100}, 9},
		{target("latency", 100), Sample{PerSecond: 3, Replicas: 2, Latencies: []time.Duration{0, 250 * time.Millisecond, time.Hour}}, 5},
		{append(target("cpu", 50), target("rps", 10)...), Sample{CPU: 120, PerSecond: 11}, 3},
		{nil, Sample{PerSecond: 1}, 1},
	} {
		rules, now := Scaling{Max: 9, Targets: c.targets, Percentile: 50, Delay: 10 * time.Second}, time.Unix(0, 0)
		var s Scaler
		counts := []int{}
		for sample := c.sample; len(counts) == 0 || !s.AtRest(rules); sample, now = (Sample{}), now.Add(time.Second) {
			s.Observe(now, rules, sample)
			counts = append(counts, s.Count(rules))
		}
		// It rises at once, holds for the delay, and is at zero once the window has passed too.
		if counts[0] != c.want || counts[10] != c.want || len(counts) != 16 || counts[15] != 0 {
			t.Errorf("%v: the counts are %v, want %d first", c.targets, counts, c.want)
		}
	}
}

func TestRolloutsKeepTheirBoundsAndFinish(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		desired, surge, unavailable := 1+random.IntN(5), 1+random.IntN(3), random.IntN(3)
		spec := &joustv1.WorkloadSpec{RolloutOptions: joustv1.RolloutOptions{
			MaxSurgeReplicas: new(intstr.FromInt(surge)), MaxUnavailableReplicas: new(intstr.FromInt(unavailable)), ScalingPolicy: joustv1.ScalingOrderedReady,
		}}
		if seed%2 == 0 {
			spec.Type, surge, unavailable = joustv1.WorkloadStateful, 0, 1
		}
		var replicas []Replica
		for i := range desired {
			replicas = append(replicas, Replica{Index: i, Ready: true, Available: true})
		}
		count := func(is func(Replica) bool) int {
			return len(replicas) - len(slices.DeleteFunc(slices.Clone(replicas), is))
		}
		for range 400 {
			steps := NextSteps(spec, desired, replicas)
			for _, at := range steps.Stop {
				replicas[at] = Replica{Index: replicas[at].Index, Stopping: true}
			}
			for _, index := range steps.Start {
				replicas = append(replicas, Replica{Index: index, Current: true})
			}
			if count(func(r Replica) bool { return r.Ready }) < desired-unavailable || count(func(r Replica) bool { return !r.Stopping }) > desired+surge {
				t.Fatalf("seed %d: out of bounds with %+v", seed, replicas)
			}
			if at := random.IntN(len(replicas)); replicas[at].Stopping {
				replicas = slices.Delete(replicas, at, at+1)
			} else {
				replicas[at].Ready, replicas[at].Available = true, true
			}
		}
		if len(replicas) != desired || count(func(r Replica) bool { return r.Current && r.Ready }) != desired {
			t.Fatalf("seed %d: it ended with %+v", seed, replicas)
		}
	}
}

func TestStatefulStartOrder(t *testing.T) {
	for policy, want := range map[string][]int{joustv1.ScalingOrderedReady: nil, joustv1.ScalingParallel: {1, 2}} {
		spec := &joustv1.WorkloadSpec{Type: joustv1.WorkloadStateful, RolloutOptions: joustv1.RolloutOptions{ScalingPolicy: policy}}
		if got := NextSteps(spec, 3, []Replica{{Current: true}}).Start; !slices.Equal(got, want) {
			t.Errorf("%s starts %v while the first is not ready", policy, got)
		}
	}
}

func TestMetricsStayInFamilies(t *testing.T) {
	var m Metrics
	for _, replica := range []string{"a", "b"} {
		m.Add("# TYPE t histogram\nt_bucket{le=\"1\"} 2\ngo_x 1\nup{replica=\"own\"} 1\n", replica, []*regexp.Regexp{regexp.MustCompile("^go_")})
	}
	want := `# TYPE t histogram
t_bucket{replica="a",le="1"} 2
t_bucket{replica="b",le="1"} 2
up{replica="a",exported_replica="own"} 1
up{replica="b",exported_replica="own"} 1
`
	if m.String() != want {
		t.Errorf("got\n%s", &m)
	}
}
