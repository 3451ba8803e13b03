// Package kubernetesapply deploys the objects of each KubernetesApply, and
// deletes them when they are no longer wanted.
//
// Applying is idempotent: an object that the cluster already has as declared
// is only read. So resuming needs stored state only for custom deploys.
package kubernetesapply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const defaultTimeout = 30 * time.Second

// Controller reconciles KubernetesApplys, and is their Stepper.
type Controller struct {
	env       *controller.Env
	clusters  *kube.Clusters
	loop      *controller.Loop
	startedAt time.Time
	handMade  controller.Tasks
	observers controller.Tasks
	sweeps    controller.Tasks // by cluster

	mu       sync.Mutex
	slots    map[string]*slot
	declared map[string]declaration
}

// slot is the cluster's side of one name. It outlives the object until its deployment is removed.
type slot struct {
	// busy is held by whoever changes the cluster for this name.
	busy chan struct{}
	// The rest is guarded by Controller.mu.
	deployed *deployment
	reads    []objectKey // the configs that its pods read, known before they are applied
}

// deployment is what one KubernetesApply has put in a cluster. It is never modified.
type deployment struct {
	apply  *tiltv1.KubernetesApply
	images []manifest.Image
	// objects are as the cluster returned them. After a failure they include older ones not yet pruned.
	objects []*manifest.Object
	// configs holds the digest of each config that the pods were started with.
	configs map[objectKey]string
	failed  bool
}

// New returns the controller.
func New(env *controller.Env, clusters *kube.Clusters) *Controller {
	c := &Controller{env: env, clusters: clusters, startedAt: time.Now(), slots: map[string]*slot{}, declared: map[string]declaration{}}
	c.loop = controller.NewLoop(env, 8, c.reconcile)
	return c
}

// Run returns when ctx has ended. It leaves the cluster as it is.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	c.handMade.Wait()
	c.observers.Wait()
	c.sweeps.Wait()
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, apply *tiltv1.KubernetesApply) error {
	if apply == nil {
		c.handMade.Stop(pass.Name)
		c.observers.Stop(pass.Name)
		return c.undeploy(ctx, pass)
	}
	disable := controller.DisableStatus(pass, apply.Spec.DisableSource, apply.Status.DisableStatus)
	if disable.Disabled {
		c.handMade.Stop(pass.Name)
	}
	if disable != apply.Status.DisableStatus {
		store.SetStatus(c.env.Store, apply, func(o *tiltv1.KubernetesApply) { o.Status.DisableStatus = disable })
	}
	if disable.State == tiltv1.DisableStateDisabled {
		c.observers.Stop(pass.Name)
		return c.undeploy(ctx, pass)
	}
	c.observe(ctx, apply)
	// The status tells of the last apply, which may have gone to another cluster than the spec now names.
	if last := c.deploymentOf(pass.Name); last != nil && c.env.Watches() && !apply.Status.LastApplyTime.IsZero() && apply.Status.Error == "" {
		cluster := last.apply.Spec.Cluster
		c.sweeps.Ensure(ctx, cluster, true, c.env.Log(), func(ctx context.Context) { c.sweep(ctx, cluster) })
	}
	if !disable.Disabled && !controller.Managed(apply) {
		c.runHandMade(ctx, pass, apply)
	}
	return c.env.Store.Batch(func(tx *store.Tx) error { return c.refreshDiscovery(tx, pass.Name) })
}

// runHandMade applies whenever the spec, an image or a restartOn event is new.
func (c *Controller) runHandMade(ctx context.Context, pass *controller.Pass, apply *tiltv1.KubernetesApply) {
	images, err := imagesOf(pass, apply)
	if errors.Is(err, errImageNotBuilt) {
		return
	}
	fingerprint := fmt.Sprint(apply.UID, inputHash(apply, images), apply.Spec.DiscoveryStrategy, controller.LastRestart(pass, apply.Spec.RestartOn).Time.UnixNano())
	log := c.env.SpanFor(apply)
	c.handMade.Ensure(ctx, apply.Name, fingerprint, log, func(ctx context.Context) {
		controller.RunAlone(ctx, c, controller.NewStep(apply.Name, log))
	})
}

// lock waits for its turn to change the cluster for name.
func (c *Controller) lock(ctx context.Context, name string) (_ *slot, unlock func(), _ error) {
	c.mu.Lock()
	s := c.slots[name]
	if s == nil {
		s = &slot{busy: make(chan struct{}, 1)}
		c.slots[name] = s
	}
	c.mu.Unlock()
	select {
	case s.busy <- struct{}{}:
		return s, func() { <-s.busy }, nil
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

func (c *Controller) deploymentOf(name string) *deployment {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.slots[name]; s != nil {
		return s.deployed
	}
	return nil
}

// connect returns a cluster's client once its Cluster has been tried.
func (c *Controller) connect(ctx context.Context, name string) (*kube.Client, error) {
	client := c.clusters.Client(name)
	var cluster *tiltv1.Cluster
	err := c.env.Store.Await(ctx, func() bool {
		cluster = store.Get[tiltv1.Cluster](c.env.Store, name)
		if cluster == nil {
			return name != tiltv1.ClusterNameDefault // which is made on demand
		}
		return cluster.Status.ConnectedAt != nil || cluster.Status.Error != ""
	}, apis.KindFor[tiltv1.Cluster]())
	switch {
	case err != nil:
		return nil, err
	case cluster == nil:
		return nil, c.outage(name, fmt.Errorf("there is no Cluster named %q", name))
	case cluster.Status.Error != "":
		return nil, c.outage(name, errors.New(cluster.Status.Error))
	}
	return client, nil
}

// outage marks err as one to retry when the cluster is back.
func (c *Controller) outage(name string, err error) *controller.Outage {
	return &controller.Outage{Err: err, Over: func(context.Context) bool {
		cluster := store.Get[tiltv1.Cluster](c.env.Store, name)
		return cluster != nil && cluster.Status.ConnectedAt != nil
	}}
}

func timeoutOf(apply *tiltv1.KubernetesApply) time.Duration {
	return cmp.Or(apply.Spec.Timeout.Duration, defaultTimeout)
}

// objectKey is an object's identity, whatever its API version.
type objectKey struct{ cluster, group, kind, namespace, name string }

func keyOf(cluster string, o *manifest.Object, defaultNamespace string) objectKey {
	// A cluster-wide object gets the default too, so that it compares equal as declared and as applied.
	return objectKey{cluster, o.Group(), o.GetKind(), cmp.Or(o.GetNamespace(), defaultNamespace), o.GetName()}
}

// declaration caches the parsed YAML of one KubernetesApply.
type declaration struct {
	yaml    string
	objects []*manifest.Object
	err     error
}

// objectsOf returns what apply declares. The objects are shared, and must not be modified.
func (c *Controller) objectsOf(apply *tiltv1.KubernetesApply) ([]*manifest.Object, error) {
	c.mu.Lock()
	d, known := c.declared[apply.Name]
	c.mu.Unlock()
	if !known || d.yaml != apply.Spec.YAML {
		d.yaml = apply.Spec.YAML
		d.objects, d.err = manifest.Parse("the YAML of "+apply.Name, d.yaml)
		c.mu.Lock()
		c.declared[apply.Name] = d
		c.mu.Unlock()
	}
	return d.objects, d.err
}

// declaredElsewhere indexes what the other enabled KubernetesApplys declare.
func (c *Controller) declaredElsewhere(name, defaultNamespace string) map[objectKey]*manifest.Object {
	index := map[objectKey]*manifest.Object{}
	others := slices.DeleteFunc(store.List[tiltv1.KubernetesApply](c.env.Store), func(other *tiltv1.KubernetesApply) bool {
		return other.Name == name || controller.Disabled(c.env.Store, other.Spec.DisableSource)
	})
	for _, other := range others {
		objects, _ := c.objectsOf(other)
		if d := c.deploymentOf(other.Name); d != nil && other.Spec.ApplyCmd != nil {
			objects = d.objects
		}
		for _, o := range objects {
			index[keyOf(other.Spec.Cluster, o, defaultNamespace)] = o
		}
	}
	return index
}
