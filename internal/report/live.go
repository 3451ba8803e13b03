package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// DefaultTimeout is how long a wait lasts unless the user says otherwise.
const DefaultTimeout = 10 * time.Minute

// lastWords is the time that a daemon gets to describe itself after a wait has timed out.
const lastWords = 5 * time.Second

// WaitLive returns once every save made before the call is built, deployed and
// ready in the named resources (or in all), or cannot be, or the timeout has
// passed. Status.Live tells which. A timeout that is not positive is none.
func WaitLive(ctx context.Context, daemon Daemon, names []string, timeout time.Duration) (*Status, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	state, err := awaitVerdict(limited, daemon, names)
	timedOut := err != nil && ctx.Err() == nil && limited.Err() != nil
	if timedOut {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lastWords)
		defer cancel()
		if state, err = daemon.State(ctx); err != nil {
			err = fmt.Errorf("timed out after %s, and the daemon does not answer: %w", timeout, err)
		}
	}
	if err != nil {
		return nil, err
	}
	v := judge(state, names)
	if timedOut {
		v.problem = strings.TrimSuffix(fmt.Sprintf("timed out after %s: %s", timeout, v.problem), ": ")
	} else if err := CheckNames(state, names); err != nil && v.problem == "" {
		return nil, err
	}
	return describe(ctx, daemon, state, v)
}

// awaitVerdict accepts a final state only when a marker sent after it has
// started nothing, because one update's output is often another's input.
func awaitVerdict(ctx context.Context, daemon Daemon, names []string) (*view.State, error) {
	var candidate *verdict
	for {
		if err := daemon.Sync(ctx); err != nil {
			return nil, err
		}
		state, err := daemon.State(ctx)
		if err != nil {
			return nil, err
		}
		v := judge(state, names)
		if v.final && candidate != nil && slices.Equal(v.updates(), candidate.updates()) {
			return state, nil
		}
		if candidate = &v; !v.final {
			if candidate, err = watchUntilFinal(ctx, daemon, names); err != nil {
				return nil, err
			}
		}
	}
}

func watchUntilFinal(ctx context.Context, daemon Daemon, names []string) (final *verdict, err error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	err = daemon.Watch(watching, func(state *view.State) {
		if v := judge(state, names); v.final {
			final = &v
			stop()
		}
	})
	switch {
	case final != nil:
		return final, nil
	case err == nil:
		err = errors.New("the daemon stopped during the wait")
	}
	return nil, err
}

// verdict says whether some resources are live.
type verdict struct {
	// scope is what was asked about, with the Tiltfiles and dependencies that it waits for.
	scope []*view.Resource
	// final means that waiting longer would not change the answer.
	final bool
	// problem is empty if they are live.
	problem string
}

func (v *verdict) updates() (spans []string) {
	for _, r := range v.scope {
		if len(r.Status.History) > 0 {
			spans = append(spans, r.Status.History[0].SpanID)
		}
	}
	return spans
}

func judge(state *view.State, names []string) verdict {
	g := graph{}
	for _, r := range state.Resources {
		g[r.Name] = r
	}
	if g[tiltv1.MainTiltfileName] == nil {
		return verdict{problem: "the Tiltfile has not been loaded yet"}
	}
	v := verdict{scope: g.scope(state, names)}
	var failed, busy []string
	blocked := map[string]bool{}
	for _, r := range v.scope {
		switch s := &r.Status; {
		case g.isBlocked(r, blocked):
			failed = append(failed, r.Name+" is "+s.Waiting.Message)
		case s.Busy():
			busy = append(busy, r.Name+" is "+activity(r))
		case s.Failure != nil:
			failed = append(failed, r.Name+" failed")
		case slices.Contains(names, r.Name) && (s.Disabled || awaitsTrigger(r)):
			failed = append(failed, r.Name+" is "+detail(r))
		}
	}
	// After a failure, updates are seen to their end, but not servers, which may need what failed.
	v.final = len(busy) == 0 || len(failed) > 0 && !slices.ContainsFunc(v.scope, isWorking)
	v.problem = summarize(append(failed, busy...))
	return v
}

// isWorking is false for an update that waits for a dependency or the cluster, which may take for ever.
func isWorking(r *view.Resource) bool {
	s := &r.Status
	if s.Waiting != nil && (s.Waiting.Reason == tiltv1.WaitingForDep || s.Waiting.Reason == tiltv1.WaitingForCluster) {
		return false
	}
	return s.ObservedGeneration == 0 || s.Update == tiltv1.UpdateStatusPending || s.Update == tiltv1.UpdateStatusInProgress
}

func activity(r *view.Resource) string {
	if r.Status.Waiting != nil {
		return r.Status.Waiting.Message
	}
	word := "not ready"
	if isWorking(r) {
		word = "updating"
	}
	if text := detail(r); text != "" && text != word {
		return word + " (" + text + ")"
	}
	return word
}

func summarize(problems []string) string {
	const shown = 3
	if len(problems) > shown {
		return fmt.Sprintf("%s; and %d more", strings.Join(problems[:shown], "; "), len(problems)-shown)
	}
	return strings.Join(problems, "; ")
}

// graph is the resources by name.
type graph map[string]*view.Resource

func (g graph) scope(state *view.State, names []string) []*view.Resource {
	if len(names) == 0 {
		return state.Resources
	}
	wanted := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if r := g[queue[0]]; r != nil && !wanted[r.Name] {
			wanted[r.Name] = true
			queue = append(queue, awaitedDeps(r)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(state.Resources), func(r *view.Resource) bool {
		return !wanted[r.Name] && r.Type != joustv1.ResourceTiltfile
	})
}

func awaitedDeps(r *view.Resource) []string {
	if w := r.Status.Waiting; w != nil && w.Reason == tiltv1.WaitingForDep {
		return w.On
	}
	return nil
}

// isBlocked reports whether r waits for a dependency that will not become ready unaided.
func (g graph) isBlocked(r *view.Resource, known map[string]bool) bool {
	if _, seen := known[r.Name]; !seen {
		known[r.Name] = true // so it stays in a cycle, which only hand-made Resources can form
		known[r.Name] = slices.ContainsFunc(awaitedDeps(r), func(name string) bool {
			dep := g[name]
			return dep != nil && (!dep.Status.Busy() && !dep.Status.Ready || g.isBlocked(dep, known))
		})
	}
	return known[r.Name]
}
