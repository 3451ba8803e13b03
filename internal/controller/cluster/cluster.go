// Package cluster keeps each Cluster's connection alive and reports on it.
package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	probeTimeout = 15 * time.Second
	// retryPeriod is the time between attempts while a cluster is down.
	retryPeriod = 500 * time.Millisecond
)

// Controller reconciles Clusters.
type Controller struct {
	env      *controller.Env
	clusters *kube.Clusters
	docker   *docker.Client
	loop     *controller.Loop
	tasks    controller.Tasks
	links    sync.Map // the set of *link
}

// New returns the controller that configures the clients in clusters.
func New(env *controller.Env, clusters *kube.Clusters, engine *docker.Client) *Controller {
	c := &Controller{env: env, clusters: clusters, docker: engine}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	clusters.OnFirstUse = c.loop.Wake
	env.Runner.BeforeStart(c.refreshLinks)
	return c
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	c.tasks.Wait()
	c.clusters.Close()
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, cluster *tiltv1.Cluster) error {
	if cluster == nil {
		c.tasks.Stop(pass.Name)
		if !c.clusters.Used(pass.Name) {
			return nil
		}
		if pass.Name != tiltv1.ClusterNameDefault {
			c.clusters.Client(pass.Name).Disconnect(fmt.Errorf("there is no Cluster named %q", pass.Name))
			return nil
		}
		return c.env.Store.Batch(c.supplyDefault)
	}
	var local localAccess
	if cluster.LocalCluster() != "" {
		var err error
		if local, err = accessTo(pass, cluster.LocalCluster()); err != nil {
			c.tasks.Stop(pass.Name)
			c.clusters.Client(pass.Name).Disconnect(err)
			store.SetStatus(c.env.Store, cluster, func(latest *tiltv1.Cluster) { latest.Status.Error, latest.Status.ConnectedAt = err.Error(), nil })
			return nil
		}
	}
	fingerprint := struct {
		UID   string
		Spec  tiltv1.ClusterSpec
		Local localAccess
	}{string(cluster.UID), cluster.Spec, local}
	c.tasks.Ensure(ctx, pass.Name, fingerprint, c.env.SpanFor(cluster), func(ctx context.Context) {
		if connection := cluster.Spec.Connection; connection != nil && connection.Docker != nil {
			c.connectDocker(ctx, cluster)
		} else {
			c.keepKubernetes(ctx, cluster, local.Kubeconfig)
		}
	})
	return nil
}

// localAccess changes when the connection to a LocalCluster must be made anew.
type localAccess struct{ Kubeconfig, Registry, Version string }

func accessTo(r store.Reader, name string) (localAccess, error) {
	switch local := store.Get[joustv1.LocalCluster](r, name); {
	case local == nil:
		return localAccess{}, fmt.Errorf("there is no LocalCluster named %q", name)
	case controller.Disabled(r, local.Spec.DisableSource):
		return localAccess{}, fmt.Errorf("%s is disabled", name)
	case !local.Status.Ready:
		return localAccess{}, fmt.Errorf("%s is not up yet", name)
	default:
		return localAccess{local.Status.DirectKubeconfig, local.Status.Registry, local.Status.Version}, nil
	}
}

// supplyDefault serves objects that need the default Cluster when no Tiltfile declares it:
// those made by hand, and those being deleted because the Tiltfile has dropped them.
func (c *Controller) supplyDefault(tx *store.Tx) error {
	if store.Get[tiltv1.Cluster](tx, tiltv1.ClusterNameDefault) != nil {
		return nil
	}
	connection := &tiltv1.KubernetesClusterConnection{Context: c.env.KubeContext, Namespace: c.env.Namespace}
	return tx.Put(&tiltv1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.ClusterNameDefault},
		Spec:       tiltv1.ClusterSpec{Connection: &tiltv1.ClusterConnection{Kubernetes: connection}},
	})
}

// connectDocker ends once the engine has answered. Its users notice later outages themselves.
func (c *Controller) connectDocker(ctx context.Context, cluster *tiltv1.Cluster) {
	for {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		engine, err := c.docker.At(cluster.Spec.Connection.Docker.Host).Engine(probe)
		cancel()
		c.report(ctx, cluster, tiltv1.ClusterStatus{Arch: engine.Arch, Version: engine.Version}, err)
		if err == nil || !pace.Sleep(ctx, retryPeriod) {
			return
		}
	}
}

// report writes what an attempt found, and logs each loss and return of the connection.
func (c *Controller) report(ctx context.Context, cluster *tiltv1.Cluster, found tiltv1.ClusterStatus, err error) {
	if ctx.Err() != nil {
		return
	}
	var wasDown, wasKnown bool
	store.SetStatus(c.env.Store, cluster, func(latest *tiltv1.Cluster) {
		status := &latest.Status
		wasDown, wasKnown = status.Error != "", status.Connection != nil || cluster.LocalCluster() == ""
		if err != nil {
			status.Error, status.ConnectedAt = err.Error(), nil
			if found.Connection != nil {
				status.Connection = found.Connection
			}
			return
		}
		if found.ConnectedAt = status.ConnectedAt; found.ConnectedAt == nil {
			found.ConnectedAt = new(metav1.NowMicro())
		}
		if found.Registry == nil {
			found.Registry = apis.Clone(cluster.Spec.DefaultRegistry)
		}
		*status = found
	})
	switch log := c.env.SpanFor(cluster); {
	case err != nil && !wasDown:
		log.Warnf("%v", err)
	case err == nil && wasDown && wasKnown:
		log.Infof("The cluster %q answers again.", cluster.Name)
	}
}
