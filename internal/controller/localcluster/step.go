package localcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// RunStep returns when the cluster is as described, or has been refused or has stalled. A trigger is a retry.
// The cluster does not wait for it: its work starts with the object, and goes on if the step is cancelled.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	if step.Force {
		if err := c.retry(step.Name); err != nil {
			return controller.Outcome{}, err
		}
	}
	var cluster *joustv1.LocalCluster
	worked := false
	err := c.env.Store.Await(ctx, func() bool {
		if cluster = store.Get[joustv1.LocalCluster](c.env.Store, step.Name); cluster == nil {
			return true
		}
		status := &cluster.Status
		if status.Checksum != localcluster.Checksum(objectsOf(c.env.Store, cluster)) {
			return false
		}
		if now := status.Workflow; now.Status == joustv1.WorkInProgress && len(status.Plan) > 0 {
			stages := status.Plan[0].Stages
			done := slices.IndexFunc(stages, func(s joustv1.TaskStage) bool { return s.Name == now.Stage })
			step.Progress(max(done, 0), len(stages), now.Stage+": "+now.Step)
			worked = true
		}
		return status.Phase == joustv1.ClusterDone || status.Phase == joustv1.ClusterError
	}, apis.KindFor[joustv1.LocalCluster]())
	switch {
	case err != nil:
		return controller.Outcome{}, err
	case cluster == nil:
		return controller.Outcome{}, fmt.Errorf("there is no LocalCluster named %q", step.Name)
	case cluster.Status.Phase == joustv1.ClusterError && !c.heals(step.Name):
		return controller.Outcome{}, errors.New(cluster.Status.Message)
	case cluster.Status.Phase == joustv1.ClusterError:
		return controller.Outcome{}, &controller.Outage{Err: errors.New(cluster.Status.Message), Over: func(context.Context) bool {
			latest := store.Get[joustv1.LocalCluster](c.env.Store, step.Name)
			return latest != nil && latest.Status.Phase == joustv1.ClusterDone
		}}
	}
	if step.First {
		step.Log.Infof("Kubernetes %s at %s. For kubectl: export KUBECONFIG=%s", cluster.Status.Version, cluster.Status.APIEndpoint, cluster.Status.Kubeconfig)
	}
	return controller.Outcome{Skipped: !worked}, nil
}

func (c *Controller) heals(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kept[name] == nil || c.kept[name].Report().Heals
}

// retry returns when the status no longer tells of the last failure.
func (c *Controller) retry(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	k, cluster := c.kept[name], store.Get[joustv1.LocalCluster](c.env.Store, name)
	if k == nil || cluster == nil {
		return nil
	}
	select {
	case <-k.done:
		c.letGo(name)
		return c.publish(cluster, idle(cluster, objectsOf(c.env.Store, cluster), joustv1.ClusterPending, ""))
	default:
		k.Retry()
		return c.publish(cluster, k.Report())
	}
}
