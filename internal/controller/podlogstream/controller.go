// Package podlogstream copies pods' logs into the log store, each line once,
// across container restarts and lost connections.
package podlogstream

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Controller reconciles PodLogStreams.
type Controller struct {
	env      *controller.Env
	clusters *kube.Clusters
	loop     *controller.Loop
	tasks    controller.Tasks
}

// New returns the controller.
func New(env *controller.Env, clusters *kube.Clusters) *Controller {
	c := &Controller{env: env, clusters: clusters}
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run returns when ctx has ended.
func (c *Controller) Run(ctx context.Context) {
	c.loop.Run(ctx)
	c.tasks.Wait()
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, stream *tiltv1.PodLogStream) error {
	if stream == nil {
		c.tasks.Stop(pass.Name)
		return nil
	}
	client := c.clusters.Client(stream.Spec.Cluster)
	namespace := controller.NamespaceIn(pass, stream.Spec.Cluster, stream.Spec.Namespace)
	if namespace == "" {
		return nil
	}
	fingerprint := fmt.Sprint(stream.UID, stream.Generation, namespace)
	c.tasks.Ensure(ctx, pass.Name, fingerprint, c.env.SpanFor(stream), func(ctx context.Context) {
		(&podStream{env: c.env, client: client, object: stream, namespace: namespace}).run(ctx)
	})
	return nil
}

// podStream is one PodLogStream at work.
type podStream struct {
	env       *controller.Env
	client    *kube.Client
	object    *tiltv1.PodLogStream
	namespace string
}

func (s *podStream) watch() (*kube.PodWatch, chan struct{}) {
	changed := make(chan struct{}, 1)
	return s.client.WatchPods(s.namespace, kube.PodQuery{Name: s.object.Spec.Pod}, changed), changed
}

func (s *podStream) setStatus(edit func(*tiltv1.PodLogStreamStatus)) {
	store.SetStatus(s.env.Store, s.object, func(o *tiltv1.PodLogStream) { edit(&o.Status) })
}

// run starts a follower for each wanted container, as the pod shows them.
func (s *podStream) run(ctx context.Context) {
	watch, changed := s.watch()
	defer watch.Close()
	var followers sync.WaitGroup
	defer followers.Wait()
	s.setStatus(func(status *tiltv1.PodLogStreamStatus) { *status = tiltv1.PodLogStreamStatus{} })
	for started := map[string]bool{}; ; {
		found := watch.Get()
		var added []*follower
		for _, pod := range found.Items {
			for _, f := range s.followersFor(pod.Pod) {
				if !started[f.name] {
					started[f.name], added = true, append(added, f)
				}
			}
		}
		s.setStatus(func(status *tiltv1.PodLogStreamStatus) {
			if status.Error = ""; found.Err != nil {
				status.Error = found.Err.Error()
			} else if found.Settled && len(found.Items) == 0 {
				status.Error = fmt.Sprintf("there is no pod %s in the namespace %s", s.object.Spec.Pod, s.namespace)
			}
			for _, f := range added {
				status.ContainerStatuses = append(status.ContainerStatuses, tiltv1.ContainerLogStreamStatus{Name: f.name})
			}
		})
		for _, f := range added {
			followers.Go(func() {
				defer panics.Report(controller.LogTo(f.log))
				f.run(ctx)
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

func (s *podStream) followersFor(pod *corev1.Pod) (followers []*follower) {
	spec := s.object.Spec
	unwanted := func(c corev1.Container) bool {
		if len(spec.OnlyContainers) > 0 {
			return !slices.Contains(spec.OnlyContainers, c.Name)
		}
		return slices.Contains(spec.IgnoreContainers, c.Name)
	}
	inits := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), unwanted)
	mains := slices.DeleteFunc(slices.Clone(pod.Spec.Containers), unwanted)
	for i, c := range slices.Concat(inits, mains) {
		info := logs.SpanInfo{
			ID: controller.SpanID(s.object) + ":" + c.Name, Resource: controller.ResourceOf(s.object), Pod: pod.Name, Container: c.Name,
		}
		if i < len(inits) || len(mains) > 1 {
			info.Prefix = "[" + c.Name + "] "
		}
		followers = append(followers, &follower{podStream: s, name: c.Name, log: s.env.Logs.Span(info)})
	}
	return followers
}
