package localcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// patience is how long a step waits. It is long, since a node that cannot start is noticed sooner.
	patience = 5 * time.Minute
	// tryTimeout cuts off a call to a control node that has just gone.
	tryTimeout = 15 * time.Second
)

// work is one attempt at a task.
type work struct {
	*Cluster
	task *clusterplan.Task
	site *node.Site
	// started has the time at which this attempt started each node.
	started map[string]time.Time
}

func (w *work) run(ctx context.Context, step clusterplan.Step) error {
	switch step {
	case clusterplan.StartHub:
		return w.site.StartHub(ctx)
	case clusterplan.StartNodes:
		return w.startNodes(ctx, w.starting())
	case clusterplan.RestartNodes:
		return w.restartNodes(ctx, w.task.Change)
	case clusterplan.WriteKubeconfigs:
		return w.writeKubeconfigs(w.outcome().API)
	case clusterplan.AwaitAPI:
		return w.awaitAPI(ctx)
	case clusterplan.InstallAddons:
		return w.installAddons(ctx)
	case clusterplan.AwaitNodes:
		return w.awaitNodes(ctx, w.starting())
	case clusterplan.PatchNodes:
		return w.patchNodes(ctx)
	case clusterplan.AwaitControllers:
		return w.awaitControllers(ctx)
	case clusterplan.DrainNodes:
		return w.drainNodes(ctx)
	case clusterplan.ReleaseDeadPods:
		return w.releaseDeadPods(ctx)
	case clusterplan.RemoveNodes:
		return each(ctx, w.task.Remove, w.site.RemoveNode)
	case clusterplan.ForgetNodes:
		return w.forgetNodes(ctx, w.task.Remove)
	case clusterplan.SyncBalancers:
		// A task that opens no port is not failed by another's, which is reported when no task is left.
		if err := w.syncBalancers(w.outcome().Balancers); len(w.task.Balancers) > 0 {
			return err
		}
		return nil
	case clusterplan.RenewCertificates:
		return w.renewCertificates(ctx)
	case clusterplan.CheckEndpoint:
		return w.checkEndpoint(ctx)
	case clusterplan.StoreBounds:
		return nil // they are stored as the task ends
	}
	return w.runDeletion(ctx, w.site, step)
}

// undo removes what a failed task has made.
func (w *work) undo(ctx context.Context) error {
	before := w.state()
	switch w.task.Type {
	case joustv1.TaskCreate:
		return errors.Join(w.syncBalancers(nil), w.site.Destroy(ctx), w.removeKubeconfigs())
	case joustv1.TaskAddNodes:
		var added []string
		for _, n := range w.task.Add {
			added = append(added, n.Name)
		}
		if err := each(ctx, added, w.site.RemoveNode); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		return each(ctx, added, w.client.ForgetNode)
	case joustv1.TaskReplaceProxy:
		var old []clusterplan.Node
		for _, n := range w.task.Change {
			old = append(old, *before.Node(n.Name))
		}
		return w.restartNodes(ctx, old)
	}
	return w.syncBalancers(before.Balancers)
}

func (c *Cluster) state() clusterplan.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record.State.Clone()
}

// outcome is the state as the task will leave it.
func (w *work) outcome() clusterplan.State {
	state := w.state()
	state.Finish(w.task)
	return state
}

// await tries something until it works. It gives up at once if one of the nodes cannot run, or the hub has ended.
func (w *work) await(ctx context.Context, nodes []clusterplan.Node, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %s", patience))
	defer cancel()
	for checked := time.Now(); ; {
		brief, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(brief)
		if cancel(); err == nil {
			return nil
		}
		if time.Since(checked) > time.Second && ctx.Err() == nil {
			if err := errors.Join(w.checkHub(ctx), each(ctx, nodes, w.checkNode)); err != nil {
				return err
			}
			checked = time.Now()
		}
		if !pace.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// checkHub is for the tasks that start the hub, during which nothing else watches it.
func (w *work) checkHub(ctx context.Context) error {
	if w.site.HubEnded(ctx) {
		return errors.New("the cluster's hub has ended")
	}
	return nil
}

func (w *work) checkNode(ctx context.Context, n clusterplan.Node) error {
	if !w.site.NodeRunning(ctx, n.Name) {
		return fmt.Errorf("the node %s has ended: %s", n.Name, w.site.NodeLog(ctx, n.Name, ""))
	}
	return w.site.Trouble(ctx, n.Name)
}

// each runs do on all items at once, and returns the first error when all have ended.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	var all errgroup.Group
	all.SetLimit(16)
	for _, item := range items {
		all.Go(func() error { return panics.Catch(func() error { return do(ctx, item) }) })
	}
	return all.Wait()
}
