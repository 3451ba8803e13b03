// Package report answers questions about a daemon: how things stand, whether
// an edit is live, and why a resource updated. The command line, the end of
// `joust ci` and the MCP server all use it.
package report

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Format is the version of the JSON forms. Fields may be added within one.
const Format = 1

const (
	failureLines = 15
	maxLineWidth = 400
)

// Daemon is the part of view.Backend that reports need.
type Daemon interface {
	State(ctx context.Context) (*view.State, error)
	Watch(ctx context.Context, show func(*view.State)) error
	Sync(ctx context.Context) error
	ReadLogs(ctx context.Context, q view.LogQuery, take func([]logs.Line) error) error
}

// Status is how a project stands. It is the documented output of `joust status --json`.
type Status struct {
	Format   int    `json:"format"`
	Tiltfile string `json:"tiltfile"`
	WebURL   string `json:"webURL"`
	PID      int    `json:"pid"`
	// Live means that nothing asked about has failed or is on its way.
	Live bool `json:"live"`
	// Error says why not.
	Error     string     `json:"error,omitempty"`
	Resources []Resource `json:"resources"`
}

// Resource is one row of a Status.
type Resource struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Health  string `json:"health"`
	Update  string `json:"update"`
	Runtime string `json:"runtime"`
	Ready   bool   `json:"ready"`
	// Detail says in one line what it is doing or waiting for.
	Detail       string   `json:"detail"`
	Restarts     int32    `json:"restarts"`
	Links        []string `json:"links"`
	PendingFiles []string `json:"pendingFiles"`
	Failure      *Failure `json:"failure,omitempty"`
	// Cluster names where it runs, if the project has more than one.
	Cluster string `json:"cluster,omitempty"`
}

// Failure is the cause of a resource's error.
type Failure struct {
	// Stage is update or runtime, and Step the part of the update that failed.
	Stage   string `json:"stage"`
	Step    string `json:"step,omitempty"`
	Message string `json:"message"`
	// Output is the last lines of what failed.
	Output []string `json:"output"`
}

// Take reports on the named resources, or on all, as they are now. Earlier saves show as pending at least.
func Take(ctx context.Context, daemon Daemon, names []string) (*Status, error) {
	if err := daemon.Sync(ctx); err != nil {
		return nil, err
	}
	state, err := daemon.State(ctx)
	if err != nil {
		return nil, err
	}
	if err := CheckNames(state, names); err != nil {
		return nil, err
	}
	return describe(ctx, daemon, state, judge(state, names))
}

// CheckNames returns an error for the first name that is no resource.
func CheckNames(state *view.State, names []string) error {
	for _, name := range names {
		if state.Resource(name) != nil {
			continue
		}
		var known []string
		for _, r := range state.Resources {
			known = append(known, r.Name)
		}
		return &usererr.Error{
			What: fmt.Sprintf("no such resource %q%s", name, usererr.DidYouMean(name, known)), Next: "`joust status` lists the resources.",
		}
	}
	return nil
}

func describe(ctx context.Context, daemon Daemon, state *view.State, v verdict) (*Status, error) {
	status := &Status{
		Format: Format, Tiltfile: state.Project.Tiltfile, WebURL: state.Project.WebURL, PID: state.Project.PID,
		Live: v.problem == "", Error: v.problem, Resources: []Resource{},
	}
	for _, r := range v.scope {
		row := Resource{
			Name: r.Name, Type: string(r.Type), Health: string(r.Health), Update: string(r.Status.Update), Runtime: string(r.Status.Runtime),
			Ready: r.Status.Ready, Detail: detail(r), Restarts: r.Status.Restarts, Links: []string{}, PendingFiles: []string{},
			Cluster: r.Cluster,
		}
		for _, link := range r.Status.Links {
			row.Links = append(row.Links, link.URL)
		}
		if pending := r.Status.Pending; pending != nil {
			row.PendingFiles = relative(state, pending.Files)
		}
		var err error
		if row.Failure, err = failureOf(ctx, daemon, r); err != nil {
			return nil, err
		}
		status.Resources = append(status.Resources, row)
	}
	return status, nil
}

func detail(r *view.Resource) string {
	s := &r.Status
	switch {
	case s.Disabled:
		return "disabled"
	case s.Waiting != nil:
		return s.Waiting.Message
	case r.LocalCluster != nil && (s.Failure == nil || s.Current != nil) && !awaitsTrigger(r):
		return r.LocalCluster.Summary
	case s.Current != nil && len(s.Current.Steps) > 0:
		step := s.Current.Steps[len(s.Current.Steps)-1]
		return strings.TrimSuffix(step.Name+": "+step.Detail, ": ")
	case s.Current != nil:
		return "updating"
	case s.Failure != nil:
		first, _, _ := strings.Cut(s.Failure.Message, "\n")
		return first
	case awaitsTrigger(r):
		return "waiting for a trigger"
	case s.RuntimeMessage == "" && s.Replicas > 0:
		return fmt.Sprintf("%d of %d ready", s.ReadyReplicas, s.Replicas)
	}
	return s.RuntimeMessage
}

// awaitsTrigger reports whether only a trigger would bring the resource up to date.
func awaitsTrigger(r *view.Resource) bool {
	return !r.Status.Disabled && !r.Status.Busy() && (r.Health == view.HealthIdle || r.Status.Pending != nil)
}

// FailureQuery selects the lines of the update, process or container that made r fail.
func FailureQuery(r *view.Resource) view.LogQuery {
	cause := r.Status.Failure
	query := view.LogQuery{Resources: []string{r.Name}, Span: cause.SpanID, Pod: cause.Pod, Container: cause.Container, Level: logs.Info}
	if cause.Stage == joustv1.StageRuntime {
		query.Source = logs.Runtime
	}
	return query
}

func failureOf(ctx context.Context, daemon Daemon, r *view.Resource) (*Failure, error) {
	cause := r.Status.Failure
	if cause == nil {
		return nil, nil
	}
	failure := &Failure{Stage: cause.Stage, Message: cause.Message, Output: []string{}}
	query := FailureQuery(r)
	query.Tail = new(failureLines)
	if cause.Stage != joustv1.StageRuntime && len(r.Status.History) > 0 {
		steps := r.Status.History[0].Steps
		if i := slices.IndexFunc(steps, func(step joustv1.UpdateStep) bool { return step.Failed }); i >= 0 {
			failure.Step = steps[i].Name
		}
	}
	err := daemon.ReadLogs(ctx, query, func(lines []logs.Line) error {
		for _, line := range lines {
			failure.Output = append(failure.Output, termtext.Truncate(termtext.Plain(line.Text), maxLineWidth))
		}
		return nil
	})
	failure.Output = withoutEcho(failure.Output, cause.Message)
	return failure, err
}

// withoutEcho drops the closing lines in which the daemon logged the message itself. One more may follow them, which says what comes next.
func withoutEcho(output []string, message string) []string {
	first, _, _ := strings.Cut(message, "\n")
	first = termtext.Plain(first)
	for i := len(output) - 1; i >= 0 && first != ""; i-- {
		if end := i + strings.Count(message, "\n") + 1; strings.HasSuffix(output[i], first) && len(output) <= end+1 {
			return slices.Delete(output, i, min(end, len(output)))
		}
	}
	return output
}

// relative shortens the paths that lie inside the project.
func relative(state *view.State, paths []string) []string {
	short := make([]string, len(paths))
	for i, path := range paths {
		short[i] = hostpath.Short(filepath.Dir(state.Project.Tiltfile), path)
	}
	return short
}
