package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

const (
	// retryAfter paces the decisions while their actions fail.
	retryAfter = 2 * time.Second
	// actFor limits one action, and partFor the uncordon at the end.
	actFor, partFor = 10 * time.Second, 2 * time.Second
)

// cluster is the Kubernetes API, as the runner needs it.
type cluster interface {
	// world has no time and no groups. It is not complete until everything has been listed.
	world() (w World, complete bool, err error)
	cordon(ctx context.Context, node string, on bool) error
	evict(ctx context.Context, pod *corev1.Pod) error
}

// runner is the built-in autoscaler.
type runner struct {
	provider cloudprovider.Provider
	cluster  cluster
	journal  *journal
	memory   Memory
}

// run decides after each change and at each time that a decision names, until ctx ends.
func (r *runner) run(ctx context.Context, clusterChanged, groupsChanged <-chan struct{}) {
	r.journal.open("")
	defer r.abandonDrain(ctx)
	for {
		next, err := r.pass(ctx)
		if ctx.Err() != nil {
			return
		}
		if r.journal.failed(err); err != nil {
			if !pace.Sleep(ctx, retryAfter) {
				return
			}
			continue
		}
		var alarm <-chan time.Time
		if !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-clusterChanged:
		case <-groupsChanged:
		case <-alarm:
		}
	}
}

// pass makes one decision and carries it out. It returns when the next is due, if nothing changes.
func (r *runner) pass(ctx context.Context) (next time.Time, err error) {
	w, complete, err := r.cluster.world()
	if err != nil {
		return next, fmt.Errorf("no decisions are made while the cluster cannot be watched: %w", err)
	}
	if !complete {
		return next, nil
	}
	if w.Groups, err = r.provider.Groups(ctx); err != nil {
		return next, fmt.Errorf("cannot list the pools: %w", err)
	}
	w.Now = time.Now()
	d := Decide(w, r.memory)
	r.memory = d.Memory
	for _, a := range d.Actions {
		if failure := r.do(ctx, a); failure != nil {
			err = errors.Join(err, failure)
		} else if a.Verb == Grow || a.Verb == Remove {
			d.Next = w.Now
		}
	}
	r.journal.noted(d.Notes)
	return d.Next, err
}

// do carries out an action and records it. One that fails is decided again.
func (r *runner) do(ctx context.Context, a Action) (err error) {
	ctx, cancel := context.WithTimeout(ctx, actFor)
	defer cancel()
	subject := a.Instance.Name
	switch a.Verb {
	case Grow:
		subject, err = "the pool "+a.Group, r.provider.Grow(ctx, a.Group, a.Count)
	case Remove:
		err = r.provider.Remove(ctx, a.Group, []string{a.Instance.ID})
	case Cordon:
		if err = r.cluster.cordon(ctx, subject, true); err != nil {
			r.memory.drain = drain{}
		}
	case Uncordon:
		err = r.cluster.cordon(ctx, subject, false)
	case Evict:
		// A refusal is routine, and Decide ends a drain that takes too long.
		for _, p := range a.Pods {
			if refusal := r.cluster.evict(ctx, p); refusal != nil {
				a.Reason = fmt.Sprintf("%s cannot be evicted from %s yet: %s.", podName(p), subject, clause(refusal.Error()))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", a.Verb, subject, err)
	}
	r.journal.decided(a)
	return nil
}

// abandonDrain gives a half-drained node back, since the cluster outlives its autoscaler.
func (r *runner) abandonDrain(ctx context.Context) {
	if drain := r.memory.drain; drain.node != "" && !drain.emptied {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partFor)
		defer cancel()
		_ = r.cluster.cordon(ctx, drain.node, false) // The next autoscaler finds the annotation.
	}
}
