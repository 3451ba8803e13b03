package tui

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/view/viewtest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

var noon = viewtest.Noon

func ago(seconds float64) metav1.MicroTime {
	return metav1.NewMicroTime(noon.Add(-time.Duration(seconds * float64(time.Second))))
}

// A stage is the UI on a simulated screen with a fixed clock, driven from the test's own goroutine.
type stage struct {
	*ui
	t     testing.TB
	sim   tcell.SimulationScreen
	store *logs.Store
}

func newSimulation(t testing.TB, width, height int) tcell.SimulationScreen {
	t.Helper()
	sim := tcell.NewSimulationScreen("UTF-8")
	if err := sim.Init(); err != nil {
		t.Fatal(err)
	}
	sim.SetSize(width, height)
	return sim
}

func newStage(t testing.TB, width, height int, state *view.State) *stage {
	t.Helper()
	s := &stage{t: t, sim: newSimulation(t, width, height), store: logs.New()}
	s.ui = newUI(t.Context(), s.sim, darkTheme(), Options{Level: logs.Info})
	s.clock = func() time.Time { return noon }
	s.setState(state)
	s.connect(nil, s.store)
	s.draw()
	return s
}

// draw draws until no scan of the log is left unfinished.
func (s *stage) draw() {
	for again := true; again; again = s.wish.after == 0 {
		s.screen.Clear()
		s.Draw(s.screen)
		s.screen.Show()
	}
}

// press takes key names and characters, separated by spaces.
func (s *stage) press(keys string) {
	for name := range strings.FieldsSeq(keys) {
		s.handleKey(keyEvent(name))
		s.draw()
	}
}

func keyEvent(name string) *tcell.EventKey {
	for key, known := range tcell.KeyNames {
		if len(name) > 1 && strings.EqualFold(known, name) {
			return tcell.NewEventKey(key, 0, tcell.ModNone)
		}
	}
	if name == "space" {
		name = " "
	}
	return tcell.NewEventKey(tcell.KeyRune, []rune(name)[0], tcell.ModNone)
}

// enter types text into the open dialog and presses Enter.
func (s *stage) enter(text string) {
	s.dialog.paste(text)
	s.press("enter")
}

func (s *stage) write(resource string, level logs.Level, text string) {
	var lines []logs.Line
	info := &logs.SpanInfo{ID: resource, Resource: resource, Source: logs.Runtime}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, logs.Line{Time: ago(30).Time, Level: level, Text: line, Span: info})
	}
	s.store.Import(lines)
}

func (s *stage) text() string {
	s.draw()
	var b strings.Builder
	width, height := s.sim.Size()
	for y := range height {
		var row strings.Builder
		for x := 0; x < width; {
			text, _, cells := s.sim.Get(x, y)
			row.WriteString(text)
			x += cells
		}
		b.WriteString(strings.TrimRight(row.String(), " ") + "\n")
	}
	return b.String()
}

// styleAt returns the style with which some text starts on screen.
func (s *stage) styleAt(text string) tcell.Style {
	s.t.Helper()
	for y, row := range strings.Split(s.text(), "\n") {
		if before, _, found := strings.Cut(row, text); found {
			_, style, _ := s.sim.Get(line{{text: before}}.width(), y)
			return style
		}
	}
	s.t.Fatalf("%q is not on screen:\n%s", text, s.text())
	return tcell.StyleDefault
}

// want checks that each text is on screen, or with a leading "!" that it is not.
func (s *stage) want(texts ...string) {
	s.t.Helper()
	screen := s.text()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(screen, text) == absent {
			s.t.Fatalf("%q: want on screen = %v\n%s", text, !absent, screen)
		}
	}
}

func finished(reason joustv1.Reason, started, seconds float64) joustv1.Update {
	return joustv1.Update{
		Change: joustv1.Change{Reasons: []joustv1.Reason{reason}}, Method: joustv1.MethodFull,
		StartedAt: ago(started), FinishedAt: ago(started - seconds),
	}
}

func healthy(name string, labels ...string) *view.Resource {
	return &view.Resource{Name: name, Type: joustv1.ResourceKubernetes, Labels: labels, Health: view.HealthOK, Status: joustv1.ResourceStatus{
		Update: tiltv1.UpdateStatusOK, Runtime: tiltv1.RuntimeStatusOK, Running: true, Ready: true, Replicas: 1, ReadyReplicas: 1,
		History: []joustv1.Update{finished(joustv1.ReasonFirst, 600, 2.4)},
	}}
}

func runningPod(name string, containers ...string) tiltv1.Pod {
	pod := tiltv1.Pod{Name: name, Status: "Running", Node: "kind-worker", CreatedAt: metav1.Time(ago(590))}
	for _, container := range containers {
		pod.Containers = append(pod.Containers, tiltv1.Container{
			Name: container, Image: "shop/" + container, Ready: true,
			State: tiltv1.ContainerState{Running: &tiltv1.ContainerStateRunning{StartedAt: metav1.Time(ago(580))}},
		})
	}
	return pod
}

// shop has a resource in every state of health.
func shop() *view.State {
	tiltfile := healthy(tiltv1.MainTiltfileName)
	tiltfile.Type, tiltfile.Status.Runtime, tiltfile.Status.Replicas = joustv1.ResourceTiltfile, tiltv1.RuntimeStatusNotApplicable, 0
	tiltfile.Status.History = []joustv1.Update{finished(joustv1.ReasonFirst, 601, 0.012)}

	api := healthy("api", "backend")
	api.DependsOn, api.Pods = []string{"db"}, []tiltv1.Pod{runningPod("api-6d4f-k2x9p", "api", "proxy"), runningPod("api-6d4f-w7c3m", "api", "proxy")}
	api.Status.Replicas, api.Status.ReadyReplicas = 2, 2
	api.Status.Links = []tiltv1.UIResourceLink{{URL: "http://localhost:8080/"}}
	rebuild := finished(joustv1.ReasonFiles, 90, 5)
	rebuild.Change.Files, rebuild.Change.FileCount, rebuild.WhyNotSync = []string{"/src/shop/api/go.mod"}, 1, "go.mod is in fall_back_on"
	rebuild.ReadyAt, rebuild.Steps = ago(84), []joustv1.UpdateStep{
		{Name: "build shop/api", StartedAt: ago(90), FinishedAt: ago(86)}, {Name: "deploy", StartedAt: ago(86), FinishedAt: ago(85)},
	}
	api.Status.History = append([]joustv1.Update{rebuild}, api.Status.History...)
	api.Buttons = []view.Button{{Name: "seed", Spec: tiltv1.UIButtonSpec{
		Text: "Seed the database", Location: tiltv1.UIComponentLocation{ComponentID: "api"}, Inputs: []tiltv1.UIInputSpec{
			{Name: "rows", Label: "Rows", Text: &tiltv1.UITextInputSpec{DefaultValue: "100"}},
			{Name: "wipe", Label: "Wipe first", Bool: &tiltv1.UIBoolInputSpec{}},
			{Name: "set", Label: "Data set", Choice: &tiltv1.UIChoiceInputSpec{Choices: []string{"small", "large"}}},
		},
	}}}

	worker, crashing := healthy("worker", "backend"), runningPod("worker-59b8-t4q8z", "worker")
	crashing.Status, crashing.Containers[0].Ready, crashing.Containers[0].Restarts = "CrashLoopBackOff", false, 4
	crashing.Containers[0].State = tiltv1.ContainerState{Waiting: &tiltv1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	crashing.Events = []tiltv1.PodEvent{{Time: metav1.Time(ago(70)), Type: "Warning", Reason: "BackOff", Message: "Back-off restarting failed container"}}
	worker.Health, worker.Pods, worker.Status.CurrentPods = view.HealthError, []tiltv1.Pod{crashing}, []string{crashing.Name}
	worker.Status.Runtime, worker.Status.ReadyReplicas, worker.Status.Restarts = tiltv1.RuntimeStatusError, 0, 4
	worker.Status.Failure = &joustv1.Failure{Stage: joustv1.StageRuntime, Message: "container worker exited with code 1", SpanID: "worker"}

	web := healthy("web", "frontend")
	web.Health, web.Status.Update = view.HealthUpdating, tiltv1.UpdateStatusInProgress
	web.Status.Links = []tiltv1.UIResourceLink{{URL: "http://localhost:3000/"}}
	web.Status.Current = &joustv1.Update{StartedAt: ago(7), Steps: []joustv1.UpdateStep{
		{Name: "build shop/web", StartedAt: ago(7), Done: 3, Total: 5, Detail: "RUN npm run build"},
	}}

	e2e := &view.Resource{Name: "e2e", Labels: []string{"frontend"}, Health: view.HealthPending, Status: joustv1.ResourceStatus{
		Update: tiltv1.UpdateStatusPending, Waiting: &joustv1.Waiting{Message: "waiting for web"},
	}}
	backup := &view.Resource{Name: "backup", Health: view.HealthIdle, Status: joustv1.ResourceStatus{Update: tiltv1.UpdateStatusNone}}
	mail := &view.Resource{Name: "mail", Health: view.HealthDisabled, Status: joustv1.ResourceStatus{Disabled: true}}
	return &view.State{
		Project:   view.Project{Name: "shop", Tiltfile: "/src/shop/Tiltfile", WebURL: "http://localhost:10350/"},
		Clusters:  []view.Cluster{{Name: "default", Context: "kind-dev"}},
		Resources: []*view.Resource{tiltfile, api, worker, healthy("db", "backend"), web, e2e, backup, mail},
	}
}

// crowd has many healthy resources, in ten groups.
func crowd(size int) *view.State {
	state := &view.State{Project: view.Project{Name: "crowd"}}
	for i := range size {
		state.Resources = append(state.Resources, healthy(fmt.Sprintf("service-%03d", i), fmt.Sprint("team-", i*10/size)))
	}
	return state
}

// stillBackend is a daemon whose state never changes.
type stillBackend struct {
	view.Backend
	state *view.State
	store *logs.Store
}

func (b stillBackend) Watch(ctx context.Context, show func(*view.State)) error {
	show(b.state)
	<-ctx.Done()
	return ctx.Err()
}

func (b stillBackend) Logs(context.Context) *logs.Store { return b.store }
