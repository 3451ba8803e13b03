package report

import (
	"maps"
	"slices"
	"testing"

	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

type statuses = map[string]joustv1.ResourceStatus

var (
	ready    = joustv1.ResourceStatus{Update: tiltv1.UpdateStatusOK, Ready: true}
	building = joustv1.ResourceStatus{Update: tiltv1.UpdateStatusInProgress}
	starting = joustv1.ResourceStatus{Update: tiltv1.UpdateStatusOK, Runtime: tiltv1.RuntimeStatusPending}
	broken   = joustv1.ResourceStatus{Update: tiltv1.UpdateStatusError, Failure: &joustv1.Failure{}}
	disabled = joustv1.ResourceStatus{Disabled: true}
)

func behind(dep string) joustv1.ResourceStatus {
	return joustv1.ResourceStatus{
		Update: tiltv1.UpdateStatusPending, Waiting: &joustv1.Waiting{Reason: tiltv1.WaitingForDep, On: []string{dep}, Message: "waiting for " + dep},
	}
}

func stateOf(given statuses) *view.State {
	all := statuses{tiltv1.MainTiltfileName: ready}
	maps.Copy(all, given)
	state := &view.State{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := &view.Resource{Name: name, Type: joustv1.ResourceLocal, Status: all[name]}
		r.Status.ObservedGeneration = 1
		if r.Health = view.HealthOf(&r.Status); name == tiltv1.MainTiltfileName {
			r.Type = joustv1.ResourceTiltfile
		}
		state.Resources = append(state.Resources, r)
	}
	return state
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		given   statuses
		names   []string
		final   bool
		problem string
	}{
		{statuses{"a": ready, "b": disabled}, nil, true, ""},
		{statuses{"a": ready, "b": disabled}, []string{"b"}, true, "b is disabled"},
		{statuses{"a": ready, "b": broken, "c": building}, []string{"a"}, true, ""},
		{statuses{"a": ready, "(Tiltfile)": building}, []string{"a"}, false, "(Tiltfile) is updating"},
		{statuses{"a": ready, "(Tiltfile)": broken}, []string{"a"}, true, "(Tiltfile) failed"},
		{statuses{"a": starting}, nil, false, "a is not ready"},
		{statuses{"a": broken, "b": building}, nil, false, "a failed; b is updating"},
		{statuses{"a": broken, "b": starting}, nil, true, "a failed; b is not ready"},
		{statuses{"a": behind("b"), "b": starting}, []string{"a"}, false, "a is waiting for b; b is not ready"},
		{statuses{"a": behind("b"), "b": behind("c"), "c": broken}, []string{"a"}, true, "a is waiting for b; b is waiting for c; c failed"},
		{statuses{"a": behind("b"), "b": behind("a")}, nil, true, "a is waiting for b; b is waiting for a"},
	} {
		if v := judge(stateOf(c.given), c.names); v.final != c.final || v.problem != c.problem {
			t.Errorf("got final %v and %q, want %v and %q", v.final, v.problem, c.final, c.problem)
		}
	}
	if judge(&view.State{}, nil).final {
		t.Error("a daemon that has loaded nothing yet has a final verdict")
	}
}

func TestAddresses(t *testing.T) {
	links := func(urls ...string) (status joustv1.ResourceStatus) {
		for _, url := range urls {
			status.Links = append(status.Links, tiltv1.UIResourceLink{URL: url})
		}
		return status
	}
	got := Addresses(stateOf(statuses{"my-api": links("http://localhost:1/", "https://docs"), "my:api": links("http://localhost:3/")}))
	want := map[string]string{
		"JOUST_URL": "", "JOUST_MY_API_URL": "http://localhost:1/", "JOUST_MY_API_PORT": "1", "JOUST_MY_API_URL_2": "https://docs",
		"JOUST_MY_API_URL_3": "http://localhost:3/", "JOUST_MY_API_PORT_3": "3",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
