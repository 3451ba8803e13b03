package kubernetesapply

import (
	"context"
	"errors"
	"fmt"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// annotationDownPolicy, when "keep", spares an object from every deletion but a replacement.
const annotationDownPolicy = "tilt.dev/down-policy"

func markedKeep(o *manifest.Object) bool { return o.GetAnnotations()[annotationDownPolicy] == "keep" }

// Down deletes what apply declares, without a daemon and without waiting. For a custom
// deploy it runs the delete command, and client may be nil. Missing objects and kinds are fine.
func Down(ctx context.Context, env *controller.Env, client *kube.Client, apply *tiltv1.KubernetesApply, deleteNamespaces bool, log *logs.Span) error {
	if apply.Spec.ApplyCmd != nil {
		if apply.Spec.DeleteCmd == nil {
			return nil
		}
		return runDeleteCommand(ctx, env, apply, log)
	}
	objects, err := manifest.Parse("the YAML of "+apply.Name, apply.Spec.YAML)
	if err != nil {
		return err
	}
	return deleteObjects(ctx, client, apply, objects, log, func(o *manifest.Object) string {
		if o.Is("", "Namespace") && !deleteNamespaces {
			return "pass --delete-namespaces to delete it"
		}
		return ""
	})
}

// deleteObjects deletes the objects for which spare gives no reason.
func deleteObjects(ctx context.Context, client *kube.Client, apply *tiltv1.KubernetesApply, objects []*manifest.Object,
	log *logs.Span, spare func(*manifest.Object) string) error {
	var refs []kube.Ref
	for _, o := range objects {
		reason := spare(o)
		if markedKeep(o) {
			reason = "it is marked " + annotationDownPolicy + ": keep"
		}
		if reason != "" {
			log.Infof("%s kept: %s", o, reason)
		} else {
			refs = append(refs, kube.RefOf(o))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(apply))
	defer cancel()
	deleted, err := client.Delete(ctx, refs)
	for _, ref := range deleted {
		log.Infof("%s deleted", ref)
	}
	return err
}

// undeploy removes what a deleted or disabled KubernetesApply has deployed.
func (c *Controller) undeploy(ctx context.Context, pass *controller.Pass) error {
	name := pass.Name
	if c.deploymentOf(name) == nil {
		return nil
	}
	s, unlock, err := c.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	apply, deployed := store.Get[tiltv1.KubernetesApply](c.env.Store, name), c.deploymentOf(name)
	if deployed == nil || apply != nil && !controller.Disabled(c.env.Store, apply.Spec.DisableSource) {
		return nil // it is wanted again
	}
	if apply != nil {
		store.SetStatus(c.env.Store, apply, func(o *tiltv1.KubernetesApply) {
			o.Status = tiltv1.KubernetesApplyStatus{DisableStatus: o.Status.DisableStatus}
		})
		if err := c.env.Store.SetChildrenOf(apply, discoveryKind()); err != nil {
			return err
		}
	}
	log := c.env.SpanFor(deployed.apply)
	if apply == nil {
		log = c.env.Log() // its resource's log goes with it
	}
	store.Get[tiltv1.Cluster](pass, deployed.apply.Spec.Cluster) // so that its return brings the next attempt
	if err := c.remove(ctx, deployed, apply != nil, log); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.deployed, s.reads = nil, nil
	delete(c.declared, name)
	return nil
}

func (c *Controller) remove(ctx context.Context, d *deployment, keepData bool, log *logs.Span) error {
	if name := d.apply.Spec.Cluster; name != tiltv1.ClusterNameDefault && store.Get[tiltv1.Cluster](c.env.Store, name) == nil {
		log.Infof("What %s deployed to %s stays there, since that cluster is no longer declared", d.apply.Name, name)
		return nil
	}
	if d.apply.Spec.DeleteCmd == nil {
		return c.deleteUnclaimed(ctx, d.apply, d.objects, keepData, log)
	}
	client, err := c.connect(ctx, d.apply.Spec.Cluster)
	if err != nil {
		return err
	}
	err = c.blameOutage(ctx, client, d.apply.Spec.Cluster, func() error { return runDeleteCommand(ctx, c.env, d.apply, log) })
	if _, outage := errors.AsType[*controller.Outage](err); outage || err == nil || ctx.Err() != nil {
		return err
	}
	log.Errorf("%v", err) // running a user's command again and again would be worse than leaving the objects
	return nil
}

// deleteUnclaimed deletes those of apply's former objects that no other KubernetesApply has taken over.
func (c *Controller) deleteUnclaimed(ctx context.Context, apply *tiltv1.KubernetesApply, objects []*manifest.Object, keepData bool, log *logs.Span) error {
	if len(objects) == 0 {
		return nil
	}
	client, namespace, err := c.clientFor(ctx, apply)
	if err != nil {
		return err
	}
	claimed := c.declaredElsewhere(apply.Name, namespace)
	for _, o := range objects {
		if keepData && kube.OwnsClaims(o) && !markedKeep(o) && claimed[keyOf(apply.Spec.Cluster, o, namespace)] == nil {
			limited, cancel := context.WithTimeout(ctx, timeoutOf(apply))
			err := client.Remove(limited, kube.RefOf(o))
			if cancel(); err != nil {
				return fmt.Errorf("cannot delete %s: %w", o, err)
			}
			log.Infof("%s deleted, but not its volume claims", o)
		}
	}
	return deleteObjects(ctx, client, apply, objects, log, func(o *manifest.Object) string {
		switch {
		case claimed[keyOf(apply.Spec.Cluster, o, namespace)] != nil:
			return "another resource has it now"
		case o.Is("", "Namespace"):
			return "it may hold other objects"
		case keepData && holdsData(o):
			return "it may hold data"
		}
		return ""
	})
}
