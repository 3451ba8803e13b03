package view

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func put(t testing.TB, s *store.Store, objs ...apis.Object) {
	t.Helper()
	for _, obj := range objs {
		if err := s.Put(obj); err != nil {
			t.Fatal(err)
		}
	}
}

func resource(name string, kind joustv1.ResourceType, order int) *joustv1.Resource {
	return &joustv1.Resource{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: joustv1.ResourceSpec{Type: kind, Order: int32(order)}}
}

func button(name string, at tiltv1.ComponentType, id string) *tiltv1.UIButton {
	return &tiltv1.UIButton{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       tiltv1.UIButtonSpec{Text: name, Location: tiltv1.UIComponentLocation{ComponentType: at, ComponentID: id}},
	}
}

func setRestarts(t testing.TB, s *store.Store, name string, restarts int) {
	t.Helper()
	if err := store.Update(s, name, func(r *joustv1.Resource) { r.Status.Restarts = int32(restarts) }); err != nil {
		t.Fatal(err)
	}
}

func TestStateJoinsTheObjectsOfEachResource(t *testing.T) {
	s := store.New()
	b := NewBuilder(s, Project{Name: "shop"})
	stop := button("api-stopbuild", tiltv1.ComponentTypeResource, "api")
	stop.Annotations = map[string]string{tiltv1.AnnotationButtonType: tiltv1.ButtonTypeStopBuild}
	put(t, s,
		resource("web", joustv1.ResourceLocal, 2), resource("api", joustv1.ResourceKubernetes, 1),
		resource(tiltv1.MainTiltfileName, joustv1.ResourceTiltfile, 9),
		stop, button("seed", tiltv1.ComponentTypeResource, "api"), button("reset", tiltv1.ComponentTypeGlobal, "nav"),
		&tiltv1.KubernetesDiscovery{
			ObjectMeta: metav1.ObjectMeta{Name: "api"},
			Spec:       tiltv1.KubernetesDiscoverySpec{Watches: []tiltv1.KubernetesWatchRef{{Namespace: "default"}}},
			Status:     tiltv1.KubernetesDiscoveryStatus{Pods: []tiltv1.Pod{{Name: "api-1"}}},
		})

	state := b.State()
	var got []string
	for _, r := range state.Resources {
		got = append(got, fmt.Sprintf("%s: %d pods, %d buttons", r.Name, len(r.Pods), len(r.Buttons)))
	}
	want := []string{"(Tiltfile): 0 pods, 0 buttons", "api: 1 pods, 1 buttons", "web: 0 pods, 0 buttons"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(state.Buttons) != 1 || state.Buttons[0].Name != "reset" || state.Project.Name != "shop" {
		t.Errorf("the daemon has buttons %v and project %v", state.Buttons, state.Project)
	}

	put(t, s, button("seed", tiltv1.ComponentTypeResource, "web"))
	s.Delete(resource("api", "", 0))
	if state = b.State(); state.Resource("api") != nil || len(state.Resource("web").Buttons) != 1 {
		t.Errorf("after a move and a deletion: api is %v, web is %v", state.Resource("api"), state.Resource("web"))
	}
}

func TestContainersAndProcessesShowAsPods(t *testing.T) {
	r := describeResource(resource("api", joustv1.ResourceWorkload, 0), []apis.Object{
		&tiltv1.DockerComposeService{Status: tiltv1.DockerComposeServiceStatus{Replicas: []tiltv1.DockerComposeReplica{
			{ID: "c0ffee", Name: "compose-1", State: tiltv1.DockerContainerState{Status: "running", Running: true, HealthStatus: "starting"}},
		}}},
		&joustv1.Workload{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{joustv1.AnnotationTags: `{"team":"pay","tier":1}`}},
			Status: joustv1.WorkloadStatus{Replicas: []joustv1.WorkloadReplica{
				{Name: "process-1", State: "Running", Ready: true}, {Name: "in-cluster", Pod: "in-cluster"},
			}},
		},
		&tiltv1.Cmd{
			ObjectMeta: metav1.ObjectMeta{Name: "process-1-app", Annotations: map[string]string{tiltv1.AnnotationPod: "process-1"}},
			Status:     tiltv1.CmdStatus{Running: &tiltv1.CmdStateRunning{}},
		},
	})
	var got []string
	for _, pod := range r.Pods {
		got = append(got, fmt.Sprint(pod.Name, " ", pod.Status, " ", pod.Containers[0].ID, " ", pod.Containers[0].Ready))
	}
	if diff := cmp.Diff([]string{"compose-1 starting c0ffee false", "process-1 Running process-1-app true"}, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]string{"team": "pay", "tier": "1"}, r.Tags); diff != "" {
		t.Error(diff)
	}
}

func TestUnchangedResourcesKeepTheirPointers(t *testing.T) {
	// The second count is more writes than the store remembers.
	for _, writes := range []int{1, 3000} {
		s := store.New()
		b := NewBuilder(s, Project{})
		put(t, s, resource("a", joustv1.ResourceLocal, 0), resource("b", joustv1.ResourceLocal, 0), resource("gone", joustv1.ResourceLocal, 0))
		before := b.State()
		s.Delete(resource("gone", "", 0))
		for n := 1; n <= writes; n++ {
			setRestarts(t, s, "b", n)
		}
		after := b.State()
		if after.Resource("a") != before.Resource("a") || after.Resource("gone") != nil || int(after.Resource("b").Status.Restarts) != writes {
			t.Errorf("after %d writes the resources are %v", writes, after.Resources)
		}
		if before.Resource("b").Status.Restarts != 0 {
			t.Error("an earlier state was changed")
		}
		put(t, s, &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "unrelated"}})
		if b.State() != after {
			t.Error("a write that is not shown made a new state")
		}
	}
}

func TestWatchShowsTheLatestState(t *testing.T) {
	s := store.New()
	put(t, s, resource("a", joustv1.ResourceLocal, 0))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []int32
	_ = NewBuilder(s, Project{}).Watch(ctx, func(state *State) {
		if seen = append(seen, state.Resource("a").Status.Restarts); len(seen) == 2 {
			cancel()
			return
		}
		setRestarts(t, s, "a", 1)
		setRestarts(t, s, "a", 2)
	})
	if diff := cmp.Diff([]int32{0, 2}, seen); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkStateAfterOneChange(b *testing.B) {
	for _, size := range []int{30, 300, 3000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := store.New()
			for i := range size {
				put(b, s, resource(fmt.Sprint("r", i), joustv1.ResourceLocal, i))
			}
			builder := NewBuilder(s, Project{})
			builder.State()
			for n := 1; b.Loop(); n++ {
				setRestarts(b, s, "r7", n)
				builder.State()
			}
		})
	}
}
