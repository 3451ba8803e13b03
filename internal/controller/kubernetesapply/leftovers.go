package kubernetesapply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// appliedBucket holds an appliedRecord for each object, so that the next daemon knows what the Tiltfile has dropped meanwhile.
const appliedBucket = "applied"

type appliedRecord struct {
	Ref kube.Ref
	// UID tells the object from a namesake that someone else has made.
	UID      types.UID
	Resource string
}

// scopeOf starts the keys of one context and namespace. What was deployed with others is none of this daemon's business.
func scopeOf(config *kube.Config) string {
	return fmt.Sprintf("%q %q ", config.Context, config.Namespace)
}

// recordApplied stores the objects that this run has added to a resource's YAML deployment.
func (r *run) recordApplied() {
	apply := r.next.apply
	config, err := r.client.Config()
	if err != nil || apply.Spec.ApplyCmd != nil || !controller.Managed(apply) || controller.ResourceOf(apply) == "" {
		return
	}
	known := map[types.UID]bool{}
	for _, o := range r.before.objects {
		known[o.GetUID()] = true
	}
	for _, o := range r.next.objects {
		if !known[o.GetUID()] {
			key := scopeOf(config) + strings.Join([]string{o.Group(), o.GetKind(), o.GetNamespace(), o.GetName()}, "/")
			r.env.State.Save(appliedBucket, key, appliedRecord{kube.RefOf(o), o.GetUID(), controller.ResourceOf(apply)})
		}
	}
}

// sweep deletes, once for each cluster, what an earlier daemon applied and no Tiltfile declares any more.
func (c *Controller) sweep(ctx context.Context, cluster string) {
	kinds := []*apis.Kind{apis.KindFor[tiltv1.Tiltfile](), apis.KindFor[tiltv1.Extension](), apis.KindFor[tiltv1.KubernetesApply]()}
	for c.env.Store.Await(ctx, c.allDeclared, kinds...) == nil {
		err := c.deleteLeftovers(ctx, cluster)
		if err == nil || ctx.Err() != nil {
			return
		}
		if !kube.IsOutage(err) {
			c.env.Log().Warnf("Cannot delete what the Tiltfile has dropped since the last start: %v", err)
			return
		}
		if c.outage(cluster, err).Await(ctx) != nil {
			return
		}
	}
}

// allDeclared reports whether every Tiltfile has loaded, and every custom deploy has shown which objects are its own.
func (c *Controller) allDeclared() bool {
	objects := c.env.Store
	return store.Get[tiltv1.Tiltfile](objects, tiltv1.MainTiltfileName) != nil &&
		!slices.ContainsFunc(store.List[tiltv1.Extension](objects), func(e *tiltv1.Extension) bool { return e.Status.Path == "" }) &&
		!slices.ContainsFunc(store.List[tiltv1.Tiltfile](objects), func(t *tiltv1.Tiltfile) bool {
			return t.Status.Terminated == nil || t.Status.Terminated.Error != ""
		}) &&
		!slices.ContainsFunc(store.List[tiltv1.KubernetesApply](objects), func(a *tiltv1.KubernetesApply) bool {
			return a.Spec.ApplyCmd != nil && (a.Status.LastApplyTime.IsZero() || a.Status.Error != "")
		})
}

func (c *Controller) deleteLeftovers(ctx context.Context, cluster string) error {
	client := c.clusters.Client(cluster)
	config, err := client.Config()
	if err != nil {
		return err
	}
	wanted := c.wanted(config.Namespace)
	for _, key := range c.env.State.Keys(appliedBucket) {
		var record appliedRecord
		if !strings.HasPrefix(key, scopeOf(config)) || !c.env.State.Load(appliedBucket, key, &record) || wanted(record) {
			continue
		}
		live, err := client.Get(ctx, record.Ref)
		if err != nil {
			return err
		}
		// The second look is for a Tiltfile that was saved during the request.
		if c.wanted(config.Namespace)(record) {
			continue
		}
		if live != nil && live.GetUID() == record.UID && live.GetDeletionTimestamp() == nil {
			log := c.env.Log()
			log.Infof("The Tiltfile has dropped %s since the last start.", live)
			former := &tiltv1.KubernetesApply{Spec: tiltv1.KubernetesApplySpec{Cluster: cluster}}
			if err := c.deleteUnclaimed(ctx, former, []*manifest.Object{live}, true, log); err != nil {
				return err
			}
		}
		c.env.State.Delete(appliedBucket, key)
	}
	return nil
}

// wanted returns whether a record's object is, or may yet be, some resource's. Disabled ones count,
// and so does any Cluster, since two may be the same.
func (c *Controller) wanted(namespace string) func(appliedRecord) bool {
	declared := map[objectKey]bool{}
	for _, apply := range store.List[tiltv1.KubernetesApply](c.env.Store) {
		objects, _ := c.objectsOf(apply)
		if d := c.deploymentOf(apply.Name); d != nil {
			objects = slices.Concat(objects, d.objects)
		}
		for _, o := range objects {
			declared[keyOf("", o, namespace)] = true
		}
	}
	return func(record appliedRecord) bool {
		var o manifest.Object
		o.SetAPIVersion(record.Ref.APIVersion)
		o.SetKind(record.Ref.Kind)
		o.SetNamespace(record.Ref.Namespace)
		o.SetName(record.Ref.Name)
		// A workload or a model declares its objects only when it is deployed.
		resource := store.Get[joustv1.Resource](c.env.Store, record.Resource)
		return declared[keyOf("", &o, namespace)] ||
			resource != nil && resource.Spec.Deploy != nil && !slices.Contains([]string{"KubernetesApply", "Cmd", "DockerComposeService"}, resource.Spec.Deploy.Kind)
	}
}
