package health

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func pod(name string, edits ...func(*tiltv1.Pod)) tiltv1.Pod {
	p := tiltv1.Pod{Name: name, Phase: "Running", Status: "Running", PodTemplateSpecHash: "new", Owner: &tiltv1.PodOwner{Kind: "ReplicaSet"},
		Containers: []tiltv1.Container{{Name: "main", Ready: true}}}
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

func unready(p *tiltv1.Pod) { p.Containers[0].Ready = false }
func old(p *tiltv1.Pod)     { p.PodTemplateSpecHash = "old" }
func ofJob(p *tiltv1.Pod)   { p.Owner.Kind = "Job" }
func failed(p *tiltv1.Pod)  { unready(p); p.Phase, p.Status = "Failed", "Evicted" }
func waiting(reason string) func(*tiltv1.Pod) {
	return func(p *tiltv1.Pod) {
		unready(p)
		p.Containers[0].State.Waiting = &tiltv1.ContainerStateWaiting{Reason: reason}
	}
}

func TestKubernetesHealth(t *testing.T) {
	for _, c := range []struct {
		want      string
		wanted    int32
		readiness joustv1.PodReadiness
		condition string
		pods      []tiltv1.Pod
	}{
		{want: "ok: ", wanted: 2, pods: []tiltv1.Pod{pod("a"), pod("b")}},
		{want: "pending: 1 of 2 pods are ready", wanted: 2, pods: []tiltv1.Pod{pod("a"), pod("b", old)}},
		{want: "pending: pod b: running but not ready", wanted: 2, pods: []tiltv1.Pod{pod("a"), pod("b", unready)}},
		{want: "error: pod b: container main keeps crashing", wanted: 2, pods: []tiltv1.Pod{pod("a"), pod("b", waiting("CrashLoopBackOff"))}},
		{want: "ok: ", wanted: 1, pods: []tiltv1.Pod{pod("a"), pod("b", old, waiting("CrashLoopBackOff"))}},
		{want: "ok: ", wanted: 1, pods: []tiltv1.Pod{pod("a"), pod("b", failed)}},
		{want: "error: pod b: Evicted", wanted: 1, pods: []tiltv1.Pod{pod("b", failed)}},
		{want: "pending: there are no pods yet"},
		{want: "ok: ", readiness: "ignore"},
		{want: "pending: ", readiness: "succeeded", pods: []tiltv1.Pod{pod("a", ofJob, failed), pod("b", ofJob)}},
		{want: "error: pod a: container main cannot start", readiness: "succeeded", pods: []tiltv1.Pod{pod("a", ofJob, waiting("ErrImagePull"))}},
		{want: "error: Job failed", readiness: "succeeded", condition: tiltv1.ApplyConditionJobFailed},
		{want: "ok: ", readiness: "succeeded", condition: tiltv1.ApplyConditionJobComplete},
	} {
		name := metav1.ObjectMeta{Name: "r"}
		objects := reader{
			&tiltv1.KubernetesApply{ObjectMeta: name, Status: tiltv1.KubernetesApplyStatus{PodTemplateHashes: []string{"new"},
				WantedPods: c.wanted, Conditions: []metav1.Condition{{Type: c.condition, Status: metav1.ConditionTrue, Message: "Job failed"}}}},
			&tiltv1.KubernetesDiscovery{ObjectMeta: name, Status: tiltv1.KubernetesDiscoveryStatus{Pods: c.pods}},
		}
		spec := &joustv1.ResourceSpec{Deploy: &joustv1.ObjectRef{Kind: "KubernetesApply", Name: "r"}, PodReadiness: c.readiness}
		v := Judge(objects, spec, "")
		if got := string(v.Status) + ": " + v.Message; !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// reader holds one object of each kind.
type reader []apis.Object

var _ store.Reader = reader{}

func (r reader) Object(kind *apis.Kind, _ string) apis.Object {
	for _, obj := range r {
		if apis.KindOf(obj) == kind {
			return obj
		}
	}
	return nil
}
func (reader) Objects(*apis.Kind) []apis.Object   { return nil }
func (reader) Children(apis.Object) []apis.Object { return nil }
