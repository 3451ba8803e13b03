package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func backendWith(t *testing.T, objs ...apis.Object) *Backend {
	t.Helper()
	env := controller.NewEnv(controller.Options{Tiltfile: "/shop/Tiltfile"})
	for _, obj := range objs {
		if err := env.Store.Put(obj); err != nil {
			t.Fatal(err)
		}
	}
	return New(env, view.Project{}, nil, nil)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestSetEnabledChangesAllOrNone(t *testing.T) {
	b := backendWith(t, &joustv1.Resource{ObjectMeta: named("api"), Spec: joustv1.ResourceSpec{Type: joustv1.ResourceLocal}})
	disabled := func() bool { return controller.Disabled(b.env.Store, tiltv1.DisableSourceFor("api")) }
	if err := b.SetEnabled(t.Context(), false, "api"); err != nil || !disabled() {
		t.Fatalf("disabling: %v", err)
	}
	wantError(t, b.SetEnabled(t.Context(), true, "api", "apj"), `no such resource "apj"`)
	if !disabled() {
		t.Error("a refused call enabled a resource")
	}
	if err := b.SetEnabled(t.Context(), true, "api"); err != nil || disabled() {
		t.Errorf("enabling: %v", err)
	}
}

func TestClickFillsInDefaultsAndChecksValues(t *testing.T) {
	b := backendWith(t, &tiltv1.UIButton{ObjectMeta: named("seed"), Spec: tiltv1.UIButtonSpec{
		Text: "Seed", Location: tiltv1.UIComponentLocation{ComponentType: tiltv1.ComponentTypeGlobal, ComponentID: "nav"},
		Inputs: []tiltv1.UIInputSpec{
			{Name: "rows", Text: &tiltv1.UITextInputSpec{DefaultValue: "10"}},
			{Name: "wipe", Bool: &tiltv1.UIBoolInputSpec{}},
			{Name: "db", Choice: &tiltv1.UIChoiceInputSpec{Choices: []string{"dev", "test"}}},
		},
	}})
	wantError(t, b.Click(t.Context(), "seed", map[string]string{"db": "prod"}), "must be one of dev, test")
	wantError(t, b.Click(t.Context(), "seed", map[string]string{"row": "1"}), `no input "row"`)
	wantError(t, b.Click(t.Context(), "seed", map[string]string{"wipe": "maybe"}), "true or false")
	if err := b.Click(t.Context(), "seed", map[string]string{"wipe": "true"}); err != nil {
		t.Fatal(err)
	}
	want := []tiltv1.UIInputStatus{
		{Name: "rows", Text: &tiltv1.UITextInputStatus{Value: "10"}},
		{Name: "wipe", Bool: &tiltv1.UIBoolInputStatus{Value: true}},
		{Name: "db", Choice: &tiltv1.UIChoiceInputStatus{Value: "dev"}},
	}
	if diff := cmp.Diff(want, store.Get[tiltv1.UIButton](b.env.Store, "seed").Status.Inputs); diff != "" {
		t.Error(diff)
	}
}

func TestObjectYAMLHidesSecretsThatYAMLWouldFold(t *testing.T) {
	secret := strings.Repeat("correct horse ", 12) + "staple"
	b := backendWith(t, &tiltv1.ConfigMap{ObjectMeta: named("c"), Data: map[string]string{"password": secret}})
	b.env.Logs.AddSecrets(logs.Secret{Name: "db", Key: "password", Value: secret})
	text, err := b.ObjectYAML(t.Context(), "ConfigMap", "c")
	if err != nil || strings.Contains(text, "horse") || !strings.Contains(text, "generation: 1\n") {
		t.Errorf("got %v and\n%s", err, text)
	}
}

func TestReadLogsTakesTheTailOfWhatMatches(t *testing.T) {
	b := backendWith(t)
	span := b.env.Logs.Span(logs.SpanInfo{ID: "s", Resource: "api"})
	for i := range 10 {
		span.Infof("line \x1b[1m%d", i)
	}
	for tail, want := range map[int][]uint64{0: nil, 2: {4, 6}, 9: {2, 4, 6}} {
		var got []uint64
		err := b.ReadLogs(t.Context(), view.LogQuery{Grep: "line [135]", Tail: &tail}, func(lines []logs.Line) error {
			for _, line := range lines {
				got = append(got, line.Seq)
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("tail %d: got %v, %v; want %v", tail, got, err, want)
		}
	}
	wantError(t, b.ReadLogs(t.Context(), view.LogQuery{Grep: "("}, nil), "missing closing )")
}

func TestChooseContainerPrefersAReadyPod(t *testing.T) {
	running := tiltv1.ContainerState{Running: &tiltv1.ContainerStateRunning{}}
	resource := &view.Resource{Name: "api", Pods: []tiltv1.Pod{
		{Name: "new", Containers: []tiltv1.Container{{Name: "app", State: running}}},
		{Name: "old", Containers: []tiltv1.Container{{Name: "app", State: running, Ready: true}, {Name: "side", State: running}}},
	}}
	for _, c := range []struct {
		req  view.ExecRequest
		want string
	}{
		{view.ExecRequest{}, "old/app"},
		{view.ExecRequest{Pod: "new"}, "new/app"},
		{view.ExecRequest{Container: "side"}, "old/side"},
	} {
		pod, container, err := chooseContainer(resource, c.req)
		if err != nil || fmt.Sprint(pod.Name, "/", container.Name) != c.want {
			t.Errorf("%+v: got %v, %v, %v; want %s", c.req, pod, container, err, c.want)
		}
	}
	_, _, err := chooseContainer(resource, view.ExecRequest{Container: "db"})
	wantError(t, err, "These are running: new/app, old/app, old/side.")
}
