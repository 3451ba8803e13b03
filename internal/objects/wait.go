package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/joust-dev/joust/pkg/apis"
	"github.com/joust-dev/joust/pkg/client"
)

// Goal is what to wait for.
type Goal struct {
	// created waits for objects that do not exist yet; deleted for all to be gone.
	created, deleted bool
	checks           []func(*Object) (bool, error)
}

// ParseGoal reads the values of --for, all of which must hold.
func ParseGoal(texts []string) (g Goal, err error) {
	const forms = "condition=NAME[=VALUE], jsonpath={PATH}[=VALUE], create or delete"
	if len(texts) == 0 {
		return g, errors.New("say what to wait for with --for: " + forms)
	}
	for _, text := range texts {
		switch form, rest, _ := strings.Cut(text, "="); {
		case strings.EqualFold(text, "create"):
			g.created = true
		case strings.EqualFold(text, "delete") && len(texts) > 1:
			return g, errors.New("--for=delete cannot be combined with another --for")
		case strings.EqualFold(text, "delete"):
			g.deleted = true
		case strings.EqualFold(form, "condition") && rest != "":
			name, value, _ := strings.Cut(rest, "=")
			g.checks = append(g.checks, hasCondition(name, cmp.Or(value, "true")))
		case strings.EqualFold(form, "jsonpath"):
			check, err := parseFieldCheck(rest)
			if err != nil {
				return g, err
			}
			g.checks = append(g.checks, check)
		default:
			return g, fmt.Errorf("--for=%s is not one of %s", text, forms)
		}
	}
	return g, nil
}

func hasCondition(name, value string) func(*Object) (bool, error) {
	return func(obj *Object) (bool, error) {
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions") // there may be none yet
		return slices.ContainsFunc(conditions, func(item any) bool {
			c, _ := item.(map[string]any)
			return strings.EqualFold(fmt.Sprint(c["type"]), name) && strings.EqualFold(fmt.Sprint(c["status"]), value)
		}), nil
	}
}

func parseFieldCheck(text string) (func(*Object) (bool, error), error) {
	expression, want, compare := cutOutsideBrackets(text)
	path, err := ParsePath(strings.Trim(expression, `'"`))
	if err != nil {
		return nil, err
	}
	want = strings.Trim(want, `'"`)
	return func(obj *Object) (bool, error) {
		values, err := path.Values(obj)
		switch {
		case err != nil || len(values) == 0: // a list may not be long enough yet
			return false, nil
		case !compare:
			return true, nil
		case len(values) > 1:
			return false, fmt.Errorf("%s matches %d values, and only one can be compared", expression, len(values))
		}
		switch values[0].(type) {
		case map[string]any, []any:
			return false, fmt.Errorf("%s is an object or a list, which cannot be compared", expression)
		}
		return strings.TrimSpace(fmt.Sprint(values[0])) == strings.TrimSpace(want), nil
	}, nil
}

// cutOutsideBrackets cuts at the first "=" that is not part of a filter.
func cutOutsideBrackets(text string) (before, after string, found bool) {
	depth := 0
	for i, c := range text {
		switch {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == '=' && depth == 0:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func (g Goal) holds(obj *Object) (bool, error) {
	for _, check := range g.checks {
		if ok, err := check(obj); !ok {
			return false, err
		}
	}
	return !g.deleted, nil
}

// Wait calls met for each of the targets' objects as it reaches the goal. What holds
// already is reported whatever the time-out, so zero checks once. A negative one is none.
func Wait(ctx context.Context, c *client.Client, targets []Target, goal Goal, timeout time.Duration, met func(*Object) error) error {
	start := time.Now()
	var reporting sync.Mutex
	report := func(obj *Object) error {
		reporting.Lock()
		defer reporting.Unlock()
		return met(obj)
	}
	waiters, found := make([]*waiter, len(targets)), 0
	for i, t := range targets {
		objs, err := FetchAll(ctx, c, targets[i:i+1], goal.deleted || goal.created)
		if err != nil {
			return err
		}
		found += len(objs)
		w := &waiter{target: t, goal: goal, met: report, pending: map[string]*Object{}, needsOne: goal.created && len(objs) == 0}
		for _, obj := range objs {
			w.pending[apis.Key(obj)] = obj
			if err := w.check(obj); err != nil {
				return err
			}
		}
		waiters[i] = w
	}
	if found == 0 && !goal.deleted && !goal.created {
		return errors.New("no matching resources found")
	}
	if timeout >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, start.Add(timeout))
		defer cancel()
	}
	// Side by side, so that no passing state of a later target is missed.
	results := make(chan error, len(waiters))
	for _, w := range waiters {
		go func() { results <- w.follow(ctx, c) }()
	}
	var errs []error
	for range waiters {
		errs = append(errs, <-results)
	}
	return errors.Join(errs...)
}

// waiter follows the objects of one target.
type waiter struct {
	target  Target
	goal    Goal
	met     func(*Object) error
	pending map[string]*Object
	// needsOne is set until an object that is to be created has been.
	needsOne bool
}

func (w *waiter) done() bool { return len(w.pending) == 0 && !w.needsOne }

func (w *waiter) check(obj *Object) error {
	if ok, err := w.goal.holds(obj); !ok {
		return err
	}
	delete(w.pending, apis.Key(obj))
	return w.met(obj)
}

func (w *waiter) gone(obj *Object) error {
	if !w.goal.deleted {
		return fmt.Errorf("%s/%s was deleted before it met the condition", w.target.Kind.Plural, obj.GetName())
	}
	delete(w.pending, apis.Key(obj))
	return w.met(obj)
}

func (w *waiter) follow(ctx context.Context, c *client.Client) error {
	if w.done() {
		return nil
	}
	unseen := maps.Clone(w.pending)
	for event, err := range client.Watch[Object](ctx, c, w.target.Collection()) {
		if errors.Is(err, context.DeadlineExceeded) {
			return w.timedOut()
		}
		if err == nil {
			err = w.take(event, unseen)
		}
		if err != nil || w.done() {
			return err
		}
	}
	return nil
}

// take notes an event. unseen holds the pending objects that the watch has not shown yet.
func (w *waiter) take(event client.Event[Object], unseen map[string]*Object) error {
	obj, key := event.Object, apis.Key(event.Object)
	if event.Type == watch.Bookmark {
		return Each(slices.Collect(maps.Values(unseen)), w.gone)
	}
	delete(unseen, key)
	if w.needsOne {
		w.needsOne, w.pending[key] = false, obj
	}
	switch awaited := w.pending[key]; {
	case awaited == nil:
		return nil
	case event.Type == watch.Deleted || awaited.GetUID() != obj.GetUID():
		return w.gone(awaited)
	default:
		return w.check(obj)
	}
}

func (w *waiter) timedOut() error {
	names := slices.Sorted(maps.Keys(w.pending))
	if w.needsOne {
		names = []string{cmp.Or(w.target.Name, "*")}
	}
	prefix := w.target.Kind.Plural + "/"
	return errors.New("timed out waiting for the condition on " + prefix + strings.Join(names, ", "+prefix))
}
