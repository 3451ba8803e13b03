package schedule

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func wanted(name string, kind joustv1.ResourceType, edits ...func(*Resource)) Resource {
	r := Resource{Name: name, Wanted: true, Spec: &joustv1.ResourceSpec{Type: kind, Deploy: &joustv1.ObjectRef{}}}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func running(r *Resource)   { r.Running, r.Started, r.Wanted = true, true, false }
func exclusive(r *Resource) { r.Spec.Exclusive = true }
func serveOnly(r *Resource) { r.Spec.Deploy = nil }
func image(name string) func(*Resource) {
	return func(r *Resource) { r.Spec.Images = []joustv1.ResourceImage{{ImageMap: name}} }
}
func after(names ...string) func(*Resource) { return func(r *Resource) { r.Spec.DependsOn = names } }

func TestDecide(t *testing.T) {
	const local, k8s = joustv1.ResourceLocal, joustv1.ResourceKubernetes
	changed := func(r *Resource) { r.Started, r.Changed = true, time.Unix(1, 0) }
	triggered := func(r *Resource) { r.Started, r.Triggered = true, time.Unix(2, 0) }
	for want, resources := range map[string][]Resource{
		"start [z y x] ahead [] cancel [] wait [b:waiting-for-slot]": {
			wanted("b", k8s, changed), wanted("x", k8s, image("x")), wanted("y", k8s), wanted("z", local)},
		"start [b a] ahead [] cancel [] wait []": {wanted("a", k8s, changed), wanted("b", k8s, triggered)},
		"start [t] ahead [] cancel [] wait [a:tiltfile-reload]": {
			wanted("a", local), wanted("busy", local, exclusive, running), wanted("t", joustv1.ResourceTiltfile)},
		"start [a] ahead [] cancel [] wait [b:waiting-for-local]":        {wanted("a", local, exclusive), wanted("b", local, serveOnly)},
		"start [] ahead [] cancel [] wait [a:is-unparallelizable-local]": {wanted("a", local, exclusive), wanted("b", k8s, running)},
		"start [] ahead [] cancel [] wait [a:waiting-for-watch b:waiting-for-local]": {
			wanted("a", local, exclusive, func(r *Resource) { r.Unwatched = true }), wanted("b", local)},
		"start [s] ahead [] cancel [] wait []": {
			wanted("a", k8s, running), wanted("b", k8s, running), wanted("c", k8s, running), wanted("s", local, serveOnly)},
		"start [uncategorized] ahead [] cancel [] wait [a:waiting-for-uncategorized]": {wanted("a", k8s), wanted("uncategorized", k8s)},
		"start [a] ahead [] cancel [] wait [b:building-component]":                    {wanted("a", k8s, image("i")), wanted("b", k8s, image("i"))},
		"start [db] ahead [api] cancel [] wait [api:waiting-for-dep]":                 {wanted("api", k8s, image("i"), after("db")), wanted("db", k8s)},
		"start [api] ahead [] cancel [] wait []":                                      {wanted("api", k8s, changed, after("db")), wanted("db", k8s, running)},
		"start [] ahead [] cancel [a] wait []":                                        {wanted("a", k8s, running, func(r *Resource) { r.Stale = true })},
		"start [] ahead [] cancel [] wait [a:waiting-for-cluster]":                    {wanted("a", k8s, func(r *Resource) { r.Unreachable = "down" })},
	} {
		plan := (&Snapshot{Resources: resources}).Decide(0)
		var waits []string
		for i, why := range plan.Wait {
			if why != nil {
				waits = append(waits, resources[i].Name+":"+why.Reason)
			}
		}
		slices.Sort(waits)
		if diff := cmp.Diff(want, fmt.Sprintf("start %v ahead %v cancel %v wait %v", plan.Start, plan.Prebuild, plan.Cancel, waits)); diff != "" {
			t.Error(diff)
		}
	}
}

// In whatever order work ends, every resource updates once, after its dependencies and within the limits.
func runsToTheEnd(t *rapid.T) {
	slots := rapid.IntRange(1, 3).Draw(t, "slots")
	all := make([]Resource, rapid.IntRange(1, 8).Draw(t, "resources"))
	byName := map[string]*Resource{}
	for i := range all {
		all[i] = wanted(fmt.Sprint(i), joustv1.ResourceKubernetes)
		r := &all[i]
		byName[r.Name], r.Spec.Order = r, rapid.Int32Range(0, 9).Draw(t, "order")
		if r.Spec.Exclusive = rapid.Bool().Draw(t, "exclusive"); !r.Spec.Exclusive {
			image(rapid.StringMatching("[abc]").Draw(t, "image"))(r)
		}
		if byName["uncategorized"] == nil && rapid.Bool().Draw(t, "uncategorized") {
			r.Name, byName["uncategorized"] = "uncategorized", r
		}
		if dep := rapid.IntRange(-2, i-1).Draw(t, "dep"); dep >= 0 {
			after(all[dep].Name)(r)
		}
	}
	for {
		plan := (&Snapshot{Resources: all}).Decide(slots)
		for _, name := range plan.Start {
			r := byName[name]
			if r.Running || r.Started || len(r.Spec.DependsOn) > 0 && !byName[r.Spec.DependsOn[0]].WasReady {
				t.Fatalf("%s must not start", name)
			}
			running(r)
		}
		for _, name := range plan.Prebuild {
			byName[name].Running, byName[name].Prebuilt = true, true
		}
		var busy []*Resource
		for i := range all {
			if r := &all[i]; r.Running {
				busy = append(busy, r)
			} else if r.Wanted && plan.Wait[i] == nil {
				t.Fatalf("%s waits for no reason", r.Name)
			}
		}
		if len(busy) > slots || len(busy) > 1 && slices.ContainsFunc(busy, func(r *Resource) bool { return r.Spec.Exclusive }) {
			t.Fatalf("too much runs at once: %v", busy)
		}
		if len(busy) == 0 {
			if len(plan.Wait) > 0 {
				t.Fatalf("nothing runs, yet some wait: %v", plan.Wait)
			}
			return
		}
		ended := busy[rapid.IntRange(0, len(busy)-1).Draw(t, "ends")]
		ended.Running, ended.WasReady = false, ended.Started
	}
}

func BenchmarkDecide(b *testing.B) {
	all := make([]Resource, 3000)
	for i := range all {
		all[i] = wanted(fmt.Sprint(i), joustv1.ResourceLocal, func(r *Resource) { r.Spec.Order = int32(i) })
	}
	for b.Loop() {
		(&Snapshot{Resources: all}).Decide(0)
	}
}

func TestRunsToTheEnd(t *testing.T) { rapid.Check(t, runsToTheEnd) }
func FuzzRunsToTheEnd(f *testing.F) { proptest.Fuzz(f, runsToTheEnd) }

func TestAReasonIsKeptOnlyWhileItHolds(t *testing.T) {
	s := &Snapshot{Resources: []Resource{
		{Name: "db", Spec: &joustv1.ResourceSpec{}, Started: true},
		{Name: "api", Spec: &joustv1.ResourceSpec{DependsOn: []string{"db"}}, Wanted: true},
	}}
	db, api := &s.Resources[0], &s.Resources[1]
	for _, disabled := range []bool{false, true, false} {
		db.Disabled = disabled
		api.Waiting = s.Decide(0).Wait[1]
		if want := map[bool]string{false: "waiting for db to be ready", true: "waiting for db, which is disabled"}[disabled]; api.Waiting.Message != want {
			t.Errorf("got %q, want %q", api.Waiting.Message, want)
		}
	}
	if again := s.Decide(0).Wait[1]; again != api.Waiting {
		t.Error("an unchanged reason was made again")
	}
}
