package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Explanation is the documented output of `joust why --json`.
type Explanation struct {
	Format   int    `json:"format"`
	Resource string `json:"resource"`
	Health   string `json:"health"`
	// Now says what it is doing or waiting for.
	Now string `json:"now"`
	// Pending is what the next update will take up.
	Pending *Cause  `json:"pending,omitempty"`
	Current *Update `json:"current,omitempty"`
	Last    *Update `json:"last,omitempty"`
	// Cluster names where it runs, if the project has more than one.
	Cluster string `json:"cluster,omitempty"`
	// Scaling is what an autoscaler says of those of its pods that have no node.
	Scaling []view.ScalingNote `json:"scaling,omitempty"`
	// LocalCluster is set if it is one.
	LocalCluster *view.LocalCluster `json:"localCluster,omitempty"`
	// Warnings are about the resource as it is, not about an update.
	Warnings []string `json:"warnings,omitempty"`
}

// Cause is what asks for an update.
type Cause struct {
	Reasons []string `json:"reasons"`
	// Files are the first few of FileCount.
	Files     []string `json:"files"`
	FileCount int32    `json:"fileCount"`
	// Details name changed arguments, objects or dependencies.
	Details []string `json:"details"`
}

// Update is one update of a resource.
type Update struct {
	Cause Cause `json:"cause"`
	// Method is full, sync or resume.
	Method     string    `json:"method"`
	WhyNotSync string    `json:"whyNotSync,omitempty"`
	StartedAt  time.Time `json:"startedAt"`
	Seconds    float64   `json:"seconds"`
	// ReadySeconds runs from the start until the resource was ready.
	ReadySeconds float64  `json:"readySeconds,omitempty"`
	Steps        []Step   `json:"steps"`
	Warnings     []string `json:"warnings,omitempty"`
	Error        string   `json:"error,omitempty"`
}

// Step is a part of an Update. Its result is ok, failed, skipped or running.
type Step struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Result  string  `json:"result"`
}

// Why explains a resource's last update, and what it waits for now.
func Why(ctx context.Context, daemon Daemon, name string) (*Explanation, error) {
	if err := daemon.Sync(ctx); err != nil {
		return nil, err
	}
	state, err := daemon.State(ctx)
	if err != nil {
		return nil, err
	}
	if err := CheckNames(state, []string{name}); err != nil {
		return nil, err
	}
	r := state.Resource(name)
	e := &Explanation{
		Format: Format, Resource: name, Health: string(r.Health), Now: cmp.Or(detail(r), "up to date"),
		Cluster: r.Cluster, Scaling: r.Scaling, LocalCluster: r.LocalCluster, Warnings: r.Warnings,
	}
	if pending := r.Status.Pending; pending != nil {
		e.Pending = new(causeOf(state, pending))
	}
	if r.Status.Current != nil {
		e.Current = updateOf(state, r.Status.Current)
	}
	if len(r.Status.History) > 0 {
		e.Last = updateOf(state, &r.Status.History[0])
	}
	return e, nil
}

func causeOf(state *view.State, change *joustv1.Change) Cause {
	cause := Cause{
		Reasons: []string{}, Files: relative(state, change.Files), FileCount: change.FileCount, Details: append([]string{}, change.Details...),
	}
	for _, reason := range change.Reasons {
		cause.Reasons = append(cause.Reasons, string(reason))
	}
	return cause
}

func updateOf(state *view.State, u *joustv1.Update) *Update {
	update := &Update{
		Cause: causeOf(state, &u.Change), Method: string(u.Method), WhyNotSync: u.WhyNotSync, StartedAt: u.StartedAt.Time,
		Seconds: seconds(u.StartedAt.Time, u.FinishedAt.Time), Steps: []Step{}, Warnings: u.Warnings, Error: u.Error,
	}
	if u.Superseded {
		update.Error = "stopped for a later change"
	}
	if !u.ReadyAt.IsZero() {
		update.ReadySeconds = seconds(u.StartedAt.Time, u.ReadyAt.Time)
	}
	for _, s := range u.Steps {
		step := Step{Name: s.Name, Seconds: seconds(s.StartedAt.Time, s.FinishedAt.Time), Result: "ok"}
		switch {
		case s.Failed:
			step.Result = "failed"
		case s.Skipped:
			step.Result = "skipped"
		case s.FinishedAt.IsZero():
			step.Result = "running"
		}
		update.Steps = append(update.Steps, step)
	}
	return update
}

// seconds counts up to now for what has not ended.
func seconds(from, to time.Time) float64 {
	if to.IsZero() {
		to = time.Now()
	}
	return float64(to.Sub(from).Milliseconds()) / 1000
}

// Text is the explanation for people.
func (e *Explanation) Text() string {
	var text paragraphs
	fmt.Fprintf(&text, "%s (%s): %s\n", e.Resource, e.Health, e.Now)
	text.field("Cluster", e.Cluster)
	text.field("Warning", e.Warnings...)
	var scaling [][]string
	for _, note := range e.Scaling {
		scaling = append(scaling, []string{note.Text})
	}
	text.section("Autoscaler", scaling)
	if e.LocalCluster != nil {
		text.cluster(e.LocalCluster, e.Now)
	}
	if e.Pending != nil {
		text.WriteString("\nNext update\n")
		text.cause(*e.Pending)
	}
	text.update("Update under way", e.Current)
	text.update("Last update", e.Last)
	if e.Current == nil && e.Last == nil {
		text.WriteString("\nIt has had no update yet.\n")
	}
	return termtext.Block(text.String(), false)
}

type paragraphs struct{ strings.Builder }

// field prints values one to a line, with the label before the first.
func (p *paragraphs) field(label string, values ...string) {
	for _, value := range values {
		for line := range strings.Lines(value) {
			fmt.Fprintf(p, "  %-9s%s\n", label, strings.TrimRight(line, "\n"))
			label = ""
		}
	}
}

func (p *paragraphs) cause(c Cause) {
	p.field("Cause", strings.Join(c.Reasons, ", "))
	p.field("Files", c.Files...)
	if more := int(c.FileCount) - len(c.Files); more > 0 {
		p.field("", fmt.Sprintf("and %d more", more))
	}
	p.field("Changed", c.Details...)
}

func (p *paragraphs) update(title string, u *Update) {
	if u == nil {
		return
	}
	fmt.Fprintf(p, "\n%s, started at %s: %.3fs\n", title, timeOfDay(u.StartedAt), u.Seconds)
	p.cause(u.Cause)
	if u.WhyNotSync != "" {
		p.field("Method", "rebuilt, not synced, because "+u.WhyNotSync)
	} else {
		p.field("Method", u.Method)
	}
	var steps [][]string
	for _, step := range u.Steps {
		steps = append(steps, []string{step.Name, fmt.Sprintf("%.3fs", step.Seconds), step.Result})
	}
	if len(steps) > 0 {
		p.field("Steps", Table(steps))
	}
	if u.ReadySeconds > 0 {
		p.field("Ready", fmt.Sprintf("after %.3fs", u.ReadySeconds))
	}
	p.field("Warning", u.Warnings...)
	p.field("Error", u.Error)
}
