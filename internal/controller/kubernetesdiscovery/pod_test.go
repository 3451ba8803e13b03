package kubernetesdiscovery

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func decodePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &pod); err != nil {
		t.Fatal(err)
	}
	return &pod
}

func TestStatusText(t *testing.T) {
	const inits = "spec: {initContainers: [{name: a}, {name: b}]}, "
	const done, running = "state: {terminated: {exitCode: 0, reason: Completed}}", "ready: true, state: {running: {}}"
	for text, want := range map[string]string{
		"status: {phase: Pending}":                                                        "Pending",
		"status: {phase: Failed, reason: Evicted}":                                        "Evicted",
		"metadata: {deletionTimestamp: '2024-01-01T00:00:00Z'}, status: {phase: Running}": "Terminating",
		"status: {phase: Running, containerStatuses: [{" + running + "}, {state: {waiting: {reason: CrashLoopBackOff}}}]}": "CrashLoopBackOff",
		"status: {phase: Running, containerStatuses: [{" + done + "}, {" + running + "}]}":                                 "NotReady",
		"status: {phase: Succeeded, containerStatuses: [{" + done + "}]}":                                                  "Completed",
		"status: {phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 3}}}]}":                               "ExitCode:3",
		inits + "status: {initContainerStatuses: [{name: a, " + done + "}, {name: b, state: {running: {}}}]}":              "Init:1/2",
		inits + "status: {initContainerStatuses: [{name: a, state: {terminated: {exitCode: 1, reason: Error}}}]}":          "Init:Error",
	} {
		if got := statusText(decodePod(t, text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestForwardChoosesItsPod(t *testing.T) {
	pod := func(name, phase, ready, port string) kube.Pod {
		return kube.Pod{Pod: decodePod(t, "metadata: {name: "+name+", uid: "+name+"}, spec: {containers: [{ports: [{containerPort: "+port+"}]}]}, "+
			"status: {phase: "+phase+", conditions: [{type: Ready, status: '"+ready+"'}]}")}
	}
	older, newer := pod("older", "Running", "True", "80"), pod("newer", "Running", "True", "80")
	superseded := older
	superseded.Superseded = true
	for name, c := range map[string]struct {
		pods          []kube.Pod
		current, want string
		wantPort      int32
	}{
		"the newest":               {pods: []kube.Pod{older, newer}, want: "newer", wantPort: 80},
		"it stays put":             {pods: []kube.Pod{older, newer}, current: "older", want: "older", wantPort: 80},
		"ready beats new":          {pods: []kube.Pod{superseded, pod("new", "Running", "False", "80")}, want: "older", wantPort: 80},
		"a rollout moves it":       {pods: []kube.Pod{superseded, newer}, current: "older", want: "newer", wantPort: 80},
		"the one with the port":    {pods: []kube.Pod{pod("web", "Running", "False", "8000"), newer}, want: "web", wantPort: 8000},
		"it waits for that one":    {pods: []kube.Pod{pod("web", "Pending", "False", "8000"), newer}, wantPort: 8000},
		"it holds its port anyway": {wantPort: 8000},
	} {
		discovery := &tiltv1.KubernetesDiscovery{}
		discovery.Spec.PortForwardTemplateSpec = &tiltv1.PortForwardTemplateSpec{Forwards: []tiltv1.Forward{{LocalPort: 8000}}}
		s := &search{forwarded: types.UID(c.current)}
		got := s.portForward(logs.New().Span(logs.SpanInfo{}), discovery, c.pods).Spec
		if got.PodName != c.want || got.Forwards[0].ContainerPort != c.wantPort {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
