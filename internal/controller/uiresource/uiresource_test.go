package uiresource

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		status          joustv1.ResourceStatus
		upToDate, ready string
	}{
		{joustv1.ResourceStatus{Update: "ok", Runtime: "not_applicable"}, "", ""},
		{joustv1.ResourceStatus{Update: "error", Runtime: "ok"}, "UpdateError", ""},
		{joustv1.ResourceStatus{Update: "error", Runtime: "pending"}, "UpdateError", "UpdateError"},
		{joustv1.ResourceStatus{Update: "not_applicable", Runtime: "pending"}, "", "RuntimePending"},
		{joustv1.ResourceStatus{Update: "ok", Runtime: "error"}, "", "RuntimeError"},
		{joustv1.ResourceStatus{Update: "pending", Runtime: "not_applicable"}, "UpdatePending", "UpdatePending"},
		{joustv1.ResourceStatus{Update: "none", Runtime: "not_applicable"}, "Unknown", "Unknown"},
		{joustv1.ResourceStatus{Update: "none", Runtime: "none", Disabled: true}, "Disabled", "Disabled"},
	} {
		c.status.ObservedGeneration = 1
		s := project(store.New(), &joustv1.Resource{Status: c.status}, nil)
		upToDate, ready := s.Condition(tiltv1.UIResourceUpToDate), s.Condition(tiltv1.UIResourceReady)
		if upToDate.Reason != c.upToDate || ready.Reason != c.ready || (ready.Status == metav1.ConditionTrue) != (c.ready == "") {
			t.Errorf("update %s, runtime %s: %+v", c.status.Update, c.status.Runtime, s.Conditions)
		}
	}
}

func TestReconcileShowsTheNewestPodAndSettles(t *testing.T) {
	s := store.New()
	meta := metav1.ObjectMeta{Name: "web"}
	r := &joustv1.Resource{
		ObjectMeta: meta,
		Spec:       joustv1.ResourceSpec{Type: joustv1.ResourceKubernetes, Deploy: &joustv1.ObjectRef{Kind: "KubernetesApply", Name: "web"}},
		Status:     joustv1.ResourceStatus{CurrentPods: []string{"new"}},
	}
	pods := &tiltv1.KubernetesDiscovery{ObjectMeta: meta, Status: tiltv1.KubernetesDiscoveryStatus{Pods: []tiltv1.Pod{
		{Name: "old"}, {Name: "new", Containers: []tiltv1.Container{{Ready: true, Restarts: 2}}},
	}}}
	for _, obj := range []apis.Object{r, pods} {
		if err := s.Put(obj); err != nil {
			t.Fatal(err)
		}
	}
	shown := func() *tiltv1.UIResource {
		if err := reconcile(s, s, r); err != nil {
			t.Fatal(err)
		}
		return store.Get[tiltv1.UIResource](s, "web")
	}
	first := shown()
	if info := first.Status.K8sResourceInfo; info.PodName != "new" || info.PodRestarts != 2 || !info.AllContainersReady {
		t.Errorf("pod: %+v", info)
	}
	if shown() != first {
		t.Error("a second pass wrote the UIResource again")
	}
	if store.Get[tiltv1.UIButton](s, "web-stopbuild") == nil || store.Get[tiltv1.ToggleButton](s, "web-disable") == nil {
		t.Errorf("children: %v", s.Children(r))
	}
}
