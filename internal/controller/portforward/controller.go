// Package portforward listens on the local ports of each PortForward and carries their connections to pods.
//
// A discovery replaces its PortForward whenever the pod changes. The listeners
// belong to the discovery, not to one such object, so a port is never let go.
package portforward

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// relistenPeriod is the time between attempts on a port that is taken.
const relistenPeriod = 250 * time.Millisecond

// Controller reconciles PortForwards. It has one worker, so its state needs no lock.
type Controller struct {
	env      *controller.Env
	clusters *kube.Clusters
	loop     *controller.Loop
	holders  map[types.UID]*holder // by the UID of the discovery, or of a PortForward that has none
}

// New returns the controller.
func New(env *controller.Env, clusters *kube.Clusters) *Controller {
	c := &Controller{env: env, clusters: clusters, holders: map[types.UID]*holder{}}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run returns when ctx has ended and every port is closed.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	for _, h := range c.holders {
		h.close()
	}
}

func discoveryOf(forward *tiltv1.PortForward) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(forward); owner != nil && owner.Kind == "KubernetesDiscovery" {
		return owner
	}
	return nil
}

func holderKey(forward *tiltv1.PortForward) types.UID {
	if owner := discoveryOf(forward); owner != nil {
		return owner.UID
	}
	return forward.UID
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, forward *tiltv1.PortForward) error {
	c.closeOrphans(pass.Name, forward)
	if forward == nil {
		return nil
	}
	h := c.holders[holderKey(forward)]
	if h == nil {
		h = newHolder(ctx)
		c.holders[holderKey(forward)] = h
	}
	h.name = forward.Name
	target := kube.Target{Client: c.clusters.Client(forward.Spec.Cluster), Pod: forward.Spec.PodName}
	target.Namespace = controller.NamespaceIn(pass, forward.Spec.Cluster, forward.Spec.Namespace)
	statuses := h.update(forward.Spec.Forwards, target, c.env.SpanFor(forward))
	for i := range statuses {
		if statuses[i].Error != "" {
			pass.After(relistenPeriod)
		} else if discoveryOf(forward) == nil { // a discovery says for itself what is wrong with its pods
			statuses[i].Error = h.problem(forward.Spec.Forwards[i], func() { c.loop.Wake(pass.Name) })
		}
	}
	store.SetStatus(c.env.Store, forward, func(o *tiltv1.PortForward) { o.Status.ForwardStatuses = statuses })
	return nil
}

// closeOrphans closes the ports that were last held for name, unless it still has them or has a successor.
func (c *Controller) closeOrphans(name string, forward *tiltv1.PortForward) {
	for key, h := range c.holders {
		if h.name != name || forward != nil && holderKey(forward) == key {
			continue
		}
		owner := &tiltv1.KubernetesDiscovery{ObjectMeta: metav1.ObjectMeta{UID: key}}
		if successors := store.Owned[tiltv1.PortForward](c.env.Store, owner); len(successors) > 0 {
			h.name = successors[0].Name
			c.loop.Wake(h.name)
			continue
		}
		h.close()
		delete(c.holders, key)
	}
}
