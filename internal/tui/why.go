package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// explanation writes the why tab.
type explanation struct {
	*ui
	doc *document
}

func (e explanation) fact(label, text string, style tcell.Style) {
	e.doc.addText(e.label(label), text, style)
}

func (e explanation) label(text string) span {
	return span{fmt.Sprintf("  %-11s", text), e.theme.faint}
}

// describeWhy tells one resource's whole story, or what keeps several from being live.
func (u *ui) describeWhy(d *document, selected row) {
	e := explanation{u, d}
	if r := selected.resource(); r != nil {
		e.addPresent(r)
		e.addSetUp(r)
		if r.LocalCluster != nil {
			e.addClusterPast(r.LocalCluster)
		}
		if r.Status.Current != nil {
			e.addUpdate(*r.Status.Current)
		}
		for _, update := range r.Status.History {
			e.addUpdate(update)
		}
		return
	}
	for _, r := range selected.resources {
		if r.Health != view.HealthOK && r.Health != view.HealthDisabled || r.Status.Pending != nil {
			d.add(u.theme.symbol(r.Health), span{" " + r.Name, u.theme.strong})
			e.addPresent(r)
		}
	}
	if len(d.rows) == 0 {
		d.add()
		d.add(span{"  Nothing is failing or waiting. Select a resource to see its updates.", u.theme.faint})
	}
}

func (e explanation) addPresent(r *view.Resource) {
	t, status := e.theme, &r.Status
	switch {
	case status.Disabled:
		e.fact("Now", "disabled; d enables it", t.text)
	case status.Current != nil:
		e.fact("Now", "updating", t.accent)
	case status.Failure != nil:
		e.fact("Failing", status.Failure.Message, t.bad)
		e.fact("Last words", e.lastWords(r), t.text)
	case status.Runtime == tiltv1.RuntimeStatusPending && status.Waiting == nil:
		e.fact("Now", cmp.Or(status.RuntimeMessage, "starting"), t.busy)
	case r.Health == view.HealthIdle:
		e.fact("Now", "not started; t triggers it", t.text)
	case r.LocalCluster != nil && status.Pending == nil:
		e.fact("Now", r.LocalCluster.NodeCount()+" ready", t.nodeCell(r.LocalCluster, farAway).style)
	case r.Health == view.HealthOK && status.Pending == nil:
		e.fact("Now", "up to date", t.good)
	}
	if status.Waiting != nil {
		e.fact("Now", status.Waiting.Message, t.busy)
	}
	if status.Pending != nil {
		e.fact("Next", reasons(*status.Pending), t.busy)
		e.addChange(*status.Pending)
	}
	e.addScalingNotes(r.Scaling, t.busy)
	if r.LocalCluster != nil {
		e.addClusterWork(r)
	}
	for _, warning := range warnings(r) {
		e.fact("Warning", warning, t.busy)
	}
}

func (e explanation) addSetUp(r *view.Resource) {
	t := e.theme
	e.fact("About", r.Description, t.text)
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		e.fact("Tag", key+"="+r.Tags[key], t.text)
	}
	if !joustv1.UpdatesByItself(r.Status.TriggerMode) {
		e.fact("Updates", "only when triggered", t.text)
	}
	if r.LocalCluster != nil {
		for _, fact := range r.LocalCluster.Facts {
			e.fact(fact.Name, fact.Value, t.text)
		}
	}
	e.fact("Cluster", r.Cluster, t.text)
	e.fact("Needs", strings.Join(r.DependsOn, ", "), t.text)
	for _, link := range r.Status.Links {
		e.fact("Link", strings.TrimSpace(link.URL+"  "+link.Name), t.url)
	}
}

func reasons(change joustv1.Change) string {
	words := make([]string, len(change.Reasons))
	for i, reason := range change.Reasons {
		words[i] = string(reason)
	}
	return strings.Join(words, ", ")
}

func (e explanation) addChange(change joustv1.Change) {
	files := slices.Clone(change.Files)
	if more := int(change.FileCount) - len(files); more > 0 {
		files = append(files, fmt.Sprintf("and %d more", more))
	}
	e.fact("Files", e.shortPaths(strings.Join(files, ", ")), e.theme.text)
	e.fact("Changed", strings.Join(change.Details, ", "), e.theme.text)
}

func (e explanation) addUpdate(update joustv1.Update) {
	t := e.theme
	end := cmp.Or(update.FinishedAt.Time, e.now)
	length := end.Sub(update.StartedAt.Time)
	health, outcome := view.HealthOK, "took "+took(length)
	switch {
	case update.FinishedAt.IsZero():
		health, outcome = view.HealthUpdating, "running for "+e.since(update.StartedAt.Time)
	case update.Superseded:
		health, outcome = view.HealthIdle, "overtaken by a later change"
	case update.Error != "":
		health, outcome = view.HealthError, "failed after "+took(length)
	case update.ReadyAt.Sub(end) >= 10*time.Millisecond:
		outcome += ", ready " + took(update.ReadyAt.Sub(end)) + " later"
	}
	method := map[joustv1.Method]string{joustv1.MethodSync: "synced, ", joustv1.MethodResume: "resumed, "}[update.Method]
	e.doc.add()
	e.doc.add(t.symbol(health), span{" " + e.timeOfDay(update.StartedAt.Time) + "   ", t.faint},
		span{reasons(update.Change), t.strong}, span{"  " + method + outcome, t.faint})
	e.addChange(update.Change)
	if update.WhyNotSync != "" {
		e.fact("Rebuilt", "because "+update.WhyNotSync, t.text)
	}
	for _, step := range update.Steps {
		const barWidth = 16
		spent := cmp.Or(step.FinishedAt.Time, end).Sub(step.StartedAt.Time)
		name, remark := span{termtext.Pad(termtext.Plain(step.Name), 24), t.text}, step.Detail
		switch {
		case step.Failed:
			name.style, remark = t.bad, "failed"
		case step.Skipped:
			remark = "nothing to do"
		case !step.FinishedAt.IsZero():
			remark = ""
		}
		row := append(line{{"  Step       ", t.faint}, name, {" ", t.text}}, t.bar(float64(spent)/float64(max(length, 1)), barWidth)...)
		e.doc.add(append(row, span{fmt.Sprintf(" %6s", took(spent)), t.text}, span{"  " + remark, t.faint})...)
	}
	e.fact("Error", update.Error, t.bad)
}
