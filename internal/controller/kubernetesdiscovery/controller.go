// Package kubernetesdiscovery finds the pods of each KubernetesDiscovery, and
// keeps PodLogStream and PortForward objects pointed at them.
package kubernetesdiscovery

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller reconciles KubernetesDiscoverys.
type Controller struct {
	env       *controller.Env
	clusters  *kube.Clusters
	loop      *controller.Loop
	startedAt time.Time

	mu       sync.Mutex
	searches map[string]*search
}

// New returns the controller.
func New(env *controller.Env, clusters *kube.Clusters) *Controller {
	c := &Controller{env: env, clusters: clusters, startedAt: time.Now(), searches: map[string]*search{}}
	c.loop = controller.NewLoop(env, 2, c.reconcile)
	return c
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) { c.loop.Run(ctx) }

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, discovery *tiltv1.KubernetesDiscovery) error {
	s, err := c.searchFor(ctx, pass.Name, discovery)
	if s == nil {
		return err
	}
	found := s.get()
	if !found.Settled {
		return nil // the pods of the older spec stand until the new are known
	}
	if cluster := store.Get[tiltv1.Cluster](pass, discovery.Spec.Cluster); cluster == nil || cluster.Status.ConnectedAt == nil && cluster.Status.Error == "" {
		if found.Err != nil && discovery.Spec.Cluster == tiltv1.ClusterNameDefault {
			return nil // it is about to connect
		}
	}
	log := c.env.SpanFor(discovery)
	s.logWarnings(log, found.Warnings, c.startedAt)
	pods := make([]tiltv1.Pod, len(found.Items))
	for i, pod := range found.Items {
		pods[i] = summarize(pod)
	}
	logRestarts(log, discovery.Status.Pods, pods)

	children := logStreams(discovery, found.Items)
	forward := s.portForward(log, discovery, found.Items)
	tried := true
	if forward != nil {
		children = append(children, forward)
		tried = listenTried(forward, store.Get[tiltv1.PortForward](pass, forward.Name))
	}
	store.Owned[tiltv1.PodLogStream](pass, discovery) // one that a user deletes comes back
	var conflict error
	err = c.env.Store.Batch(func(tx *store.Tx) error {
		if latest := store.Get[tiltv1.KubernetesDiscovery](tx, pass.Name); latest == nil || latest.UID != discovery.UID {
			return nil
		}
		conflict = tx.SetChildrenOf(discovery, []*apis.Kind{apis.KindFor[tiltv1.PodLogStream](), apis.KindFor[tiltv1.PortForward]()}, children...)
		store.SetStatus(tx, discovery, func(o *tiltv1.KubernetesDiscovery) {
			o.Status.Pods = pods
			setState(&o.Status, found.Err)
			if tried || conflict != nil {
				o.Status.ObservedGeneration = discovery.Generation
			}
		})
		return nil
	})
	return cmp.Or(err, conflict)
}

// searchFor keeps one search in step with each discovery's spec.
func (c *Controller) searchFor(ctx context.Context, name string, discovery *tiltv1.KubernetesDiscovery) (*search, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.searches[name]
	if s != nil && (discovery == nil || discovery.UID != s.uid) {
		s.stop()
		delete(c.searches, name)
		s = nil
	}
	if discovery == nil {
		return nil, nil
	}
	if s == nil {
		s = newSearch(ctx, discovery.UID, func() { c.loop.Wake(name) })
		c.searches[name] = s
	}
	if s.generation != discovery.Generation {
		if err := s.aim(c.clusters.Client(discovery.Spec.Cluster), discovery); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func setState(status *tiltv1.KubernetesDiscoveryStatus, problem error) {
	if problem != nil {
		status.Waiting, status.Running = &tiltv1.StateWaiting{Reason: problem.Error()}, nil
		return
	}
	status.Waiting = nil
	if status.Running == nil {
		status.Running = &tiltv1.KubernetesDiscoveryStateRunning{StartTime: metav1.NowMicro()}
	}
	if status.MonitorStartTime.IsZero() {
		status.MonitorStartTime = status.Running.StartTime
	}
}

// listenTried reports whether stored has a status for each of wanted's ports.
func listenTried(wanted, stored *tiltv1.PortForward) bool {
	return stored != nil && slices.EqualFunc(wanted.Spec.Forwards, stored.Status.ForwardStatuses,
		func(f tiltv1.Forward, s tiltv1.ForwardStatus) bool {
			return f.LocalPort == 0 || f.LocalPort == s.LocalPort
		})
}
