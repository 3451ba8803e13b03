package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// These are how many of its latest events a pod shows.
const eventsOfHealthyPod, eventsOfTroubledPod = 2, 6

// podList writes the rows of the pods tab.
type podList struct {
	*ui
	doc       *document
	nameWidth int
	// withEvents is off when the pods of several resources are listed, but for those in trouble.
	withEvents bool
}

func (u *ui) describePods(d *document, selected row) {
	if cluster := selected.cluster(); cluster != nil {
		u.describeNodes(d, cluster)
		return
	}
	list := podList{ui: u, doc: d, withEvents: selected.kind == resourceRow}
	for _, r := range selected.resources {
		for _, pod := range r.Pods {
			list.nameWidth = max(list.nameWidth, len(pod.Name))
			for _, container := range pod.Containers {
				list.nameWidth = max(list.nameWidth, len(container.Name)+2)
			}
		}
	}
	if list.nameWidth == 0 {
		text := "No pods."
		if r := selected.resource(); r != nil && r.Status.PID != 0 {
			text = fmt.Sprintf("No pods: it runs on this machine, as process %d.", r.Status.PID)
		}
		d.add()
		d.add(span{"  " + text, u.theme.faint})
		return
	}
	list.nameWidth = max(16, min(list.nameWidth+2, d.width-48))
	faint := u.theme.faint
	list.addRow(place{}, span{" ", faint}, faint, "POD", span{"STATUS", faint}, "READY", "RESTARTS", "AGE", "NODE")
	for _, r := range selected.resources {
		for _, pod := range r.Pods {
			list.addPod(r, pod)
		}
		explanation{u, d}.addScalingNotes(r.Scaling, u.theme.busy)
	}
}

func (l podList) addRow(at place, symbol span, style tcell.Style, name string, status span, ready, restarts, age, where string) {
	pad := func(text string, width int) string { return termtext.Pad(termtext.Plain(text), width-1) + " " }
	l.doc.rows = append(l.doc.rows, documentRow{place: at, text: line{
		symbol, {" " + pad(name, l.nameWidth), style}, {pad(status.text, 18), status.style},
		{pad(ready, 6) + pad(restarts, 9) + pad(age, 5), style}, {where, l.theme.faint},
	}})
}

func podReady(pod tiltv1.Pod) bool {
	return len(pod.Containers) > 0 && !slices.ContainsFunc(pod.Containers, func(c tiltv1.Container) bool { return !c.Ready })
}

func (l podList) addPod(r *view.Resource, pod tiltv1.Pod) {
	t := l.theme
	health, ready, restarts := view.HealthPending, 0, int32(0)
	if podReady(pod) || pod.Phase == "Succeeded" {
		health = view.HealthOK
	}
	for i, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		if _, h := containerState(container); h == view.HealthError {
			health = h
		}
		if restarts += container.Restarts; container.Ready && i < len(pod.Containers) {
			ready++
		}
	}
	status, style := cmp.Or(pod.Status, pod.Phase), t.text
	if pod.Deleting {
		status = "Terminating"
	}
	if pod.Deleting || pod.Superseded {
		health, style = view.HealthIdle, t.faint
	}
	symbol := t.symbol(health)
	l.addRow(place{resource: r.Name, pod: pod.Name}, symbol, style, pod.Name, span{status, symbol.style},
		fmt.Sprintf("%d/%d", ready, len(pod.Containers)), strconv.Itoa(int(restarts)), l.age(pod.CreatedAt.Time), pod.Node)
	if !l.withEvents && health != view.HealthError {
		return
	}
	for i, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if r.Type != joustv1.ResourceCompose { // whose "pod" is the container
			l.addContainer(place{r.Name, pod.Name, container.Name}, container, i < len(pod.InitContainers))
		}
	}
	for _, problem := range pod.Errors {
		l.doc.addText(span{"    ", t.text}, problem, t.bad)
	}
	shown := eventsOfTroubledPod
	if health == view.HealthOK {
		shown = eventsOfHealthyPod
	}
	for _, event := range pod.Events[max(0, len(pod.Events)-shown):] {
		age, text := span{fmt.Sprintf("    %-4s ", l.age(event.Time.Time)), t.faint}, event.Reason+": "+event.Message
		if event.Type == "Warning" {
			l.doc.addText(age, text, t.busy)
		} else {
			l.doc.add(age, span{text, t.faint})
		}
	}
}

func (l podList) addContainer(at place, container tiltv1.Container, isInit bool) {
	status, health := containerState(container)
	symbol, name, ready, age := l.theme.symbol(health), container.Name, "no", ""
	if isInit {
		name += " (init)"
	}
	if container.Ready {
		ready = "yes"
	}
	if running := container.State.Running; running != nil {
		age = l.age(running.StartedAt.Time)
	}
	l.addRow(at, span{text: " "}, l.theme.text, symbol.text+" "+name, span{status, symbol.style},
		ready, strconv.Itoa(int(container.Restarts)), age, container.Image)
}

func containerState(container tiltv1.Container) (string, view.Health) {
	switch state := container.State; {
	case state.Terminated != nil && state.Terminated.ExitCode == 0:
		return "Completed", view.HealthOK
	case state.Terminated != nil:
		return fmt.Sprintf("%s (%d)", cmp.Or(state.Terminated.Reason, "Exited"), state.Terminated.ExitCode), view.HealthError
	case state.Running != nil && container.Ready:
		return "Running", view.HealthOK
	case state.Running != nil:
		return "Not ready", view.HealthPending
	case state.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "created"}, state.Waiting.Reason):
		return state.Waiting.Reason, view.HealthError
	}
	return "Starting", view.HealthPending
}
