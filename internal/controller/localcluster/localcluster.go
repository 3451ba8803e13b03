// Package localcluster keeps each LocalCluster running. It alone writes the status of
// LocalClusters and LoadBalancers, and it makes ClusterTasks.
package localcluster

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// reopenPeriod is the time between tries at a cluster that another holds, or whose files cannot be read.
const reopenPeriod = time.Second

// Controller reconciles LocalClusters.
type Controller struct {
	env  *controller.Env
	loop *controller.Loop

	// mu is held through each pass, so that no status is overwritten by an older one.
	mu   sync.Mutex
	kept map[string]*kept
}

type kept struct {
	*localcluster.Cluster
	cancel context.CancelFunc
	done   chan struct{}
	// crash is set, before done is closed, if keeping it has panicked.
	crash error
}

// New returns the controller. It touches no cluster until an object asks.
func New(env *controller.Env) *Controller {
	c := &Controller{env: env, kept: map[string]*kept{}}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run returns when ctx has ended and every cluster has been let go of. The nodes run on.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.kept {
		c.letGo(name)
	}
}

func objectsOf(r store.Reader, cluster *joustv1.LocalCluster) clusterplan.Objects {
	return clusterplan.Objects{
		Clusters: []*joustv1.LocalCluster{cluster}, Pools: store.List[joustv1.NodePool](r),
		Balancers: store.List[joustv1.ClusterLoadBalancer](r), Roles: store.List[joustv1.LoadBalancerRole](r),
	}.Of(cluster.Name)
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, cluster *joustv1.LocalCluster) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cluster == nil {
		if c.letGo(pass.Name) {
			c.env.Log().Infof("The cluster %s is no longer described, and is left as it is. `joust cluster delete %[1]s` removes it.", pass.Name)
		}
		c.publishBalancers(pass.Name, nil)
		return nil
	}
	objects := objectsOf(pass, cluster)
	if controller.Disabled(pass, cluster.Spec.DisableSource) {
		c.letGo(cluster.Name)
		return c.publish(cluster, idle(cluster, objects, joustv1.ClusterPending, "it is disabled"))
	}
	k, err := c.keep(ctx, cluster, objects)
	if err != nil {
		pass.After(reopenPeriod)
		return c.publish(cluster, idle(cluster, objects, joustv1.ClusterError, err.Error()))
	}
	return c.publish(cluster, k.Report())
}

// idle is the report on a cluster that is not being kept.
func idle(cluster *joustv1.LocalCluster, objects clusterplan.Objects, phase joustv1.ClusterPhase, message string) localcluster.Report {
	status := joustv1.LocalClusterStatus{Phase: phase, PhaseTime: cluster.Status.PhaseTime, Message: message, Checksum: localcluster.Checksum(objects)}
	if phase != cluster.Status.Phase {
		status.PhaseTime = metav1.NowMicro()
	}
	return localcluster.Report{Status: status}
}

func (c *Controller) keep(ctx context.Context, cluster *joustv1.LocalCluster, objects clusterplan.Objects) (*kept, error) {
	name := cluster.Name
	if k := c.kept[name]; k != nil {
		select {
		case <-k.done:
			if k.crash != nil {
				return nil, k.crash
			}
		default:
		}
		k.Describe(objects)
		return k, nil
	}
	if c.env.StateDir == "" {
		return nil, errors.New("there is no folder for the cluster's state; set XDG_STATE_HOME")
	}
	opened, err := localcluster.Open(localcluster.Options{
		Name: name, StateDir: c.env.StateDir, Tiltfile: c.env.Tiltfile,
		Log: c.env.SpanFor(cluster), Scrub: c.env.Logs.Scrub, Changed: func() { c.loop.Wake(name) },
	})
	if err != nil {
		return nil, err
	}
	k := &kept{Cluster: opened, done: make(chan struct{})}
	k.Describe(objects)
	ctx, k.cancel = context.WithCancel(ctx)
	go func() {
		defer c.loop.Wake(name)
		defer close(k.done)
		defer panics.Report(func(err error) { k.crash = err })
		k.Run(ctx)
	}()
	c.kept[name] = k
	return k, nil
}

// letGo reports whether the cluster was being kept.
func (c *Controller) letGo(name string) bool {
	k := c.kept[name]
	if k != nil {
		k.cancel()
		<-k.done
		delete(c.kept, name)
	}
	return k != nil
}

func (c *Controller) publish(cluster *joustv1.LocalCluster, report localcluster.Report) error {
	connection := &tiltv1.KubernetesClusterConnection{LocalCluster: cluster.Name}
	if cluster.Spec.Default {
		connection.Namespace = c.env.Namespace
	}
	children := []apis.Object{&tiltv1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: cluster.Name, Annotations: map[string]string{tiltv1.AnnotationResource: controller.ResourceOf(cluster)}},
		Spec:       tiltv1.ClusterSpec{Connection: &tiltv1.ClusterConnection{Kubernetes: connection}},
	}}
	if report.Task != nil {
		children = append(children, apis.Clone(report.Task))
	}
	c.publishBalancers(cluster.Name, report.Balancers)
	return c.env.Store.Batch(func(tx *store.Tx) error {
		if latest := store.Get[joustv1.LocalCluster](tx, cluster.Name); latest == nil || latest.UID != cluster.UID {
			return nil
		}
		if err := tx.SetChildren(cluster, children...); err != nil {
			return err
		}
		if task := report.Task; task != nil {
			if err := store.Update(tx, task.Name, func(latest *joustv1.ClusterTask) { latest.Status = task.Status }); err != nil {
				return err
			}
		}
		return store.Update(tx, cluster.Name, func(latest *joustv1.LocalCluster) { latest.Status = apis.Clone(report.Status) })
	})
}

func (c *Controller) publishBalancers(cluster string, statuses map[string]joustv1.LoadBalancerStatus) {
	for _, lb := range store.List[joustv1.ClusterLoadBalancer](c.env.Store) {
		if lb.Spec.Cluster == cluster {
			store.SetStatus(c.env.Store, lb, func(latest *joustv1.ClusterLoadBalancer) { latest.Status = apis.Clone(statuses[lb.Name]) })
		}
	}
}
