package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/joust-dev/joust/internal/panics"
)

// drainTime is how long connections to a pod that is being deleted may go on. Without
// a limit, a browser's kept connection would show the old version until the pod is killed.
const drainTime = time.Second

// Target is a pod or a Service. The zero Target is nothing yet.
type Target struct {
	Client       *Client
	Namespace    string
	Pod, Service string // Service wins
}

// Forwarder opens connections to a target that may move.
type Forwarder struct {
	ctx     context.Context
	targets chan Target

	mu    sync.Mutex
	route *route
}

// route is where connections go at one moment.
type route struct {
	stale   context.Context // ends when there is a newer route
	expire  context.CancelFunc
	client  *Client
	pod     *corev1.Pod
	service *corev1.Service
	pool    *tunnelPool
	problem error // why pool is nil
}

// NewForwarder returns a forwarder with no target. Ending ctx cuts all its connections.
func NewForwarder(ctx context.Context) *Forwarder {
	f := &Forwarder{ctx: ctx, targets: make(chan Target)}
	f.publish(&route{problem: errNoPod})
	go f.run()
	return f
}

var errNoPod = errors.New("no pod is running yet")

// Aim sends later connections to target. Open ones last until their pod is deleted.
func (f *Forwarder) Aim(target Target) {
	select {
	case f.targets <- target:
	case <-f.ctx.Done():
	}
}

// Problem says why the target has no pod to connect to, if that is known.
// The answer holds until changed is closed.
func (f *Forwarder) Problem() (changed <-chan struct{}, problem error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(f.route.problem, errNoPod) {
		return f.route.stale.Done(), nil
	}
	return f.route.stale.Done(), f.route.problem
}

// Dial connects to a port of the target. It waits, until ctx ends, for a pod that can be reached.
func (f *Forwarder) Dial(ctx context.Context, port int32) (*Conn, error) {
	var retry *Backoff
	for {
		f.mu.Lock()
		r := f.route
		f.mu.Unlock()
		problem := r.problem
		if r.pool == nil {
			select {
			case <-r.stale.Done():
			case <-ctx.Done():
			}
		} else {
			podPort, err := r.podPort(port)
			if err != nil {
				return nil, err
			}
			conn, err := r.open(ctx, podPort)
			if err == nil {
				conn.unready = !podReady(r.pod)
				return conn, nil
			}
			if problem = err; retry == nil {
				retry = r.client.NewBackoff(500 * time.Millisecond)
			}
			retry.Wait(ctx, r.stale.Done())
		}
		if ctx.Err() != nil || f.ctx.Err() != nil {
			return nil, problem
		}
	}
}

func (r *route) open(ctx context.Context, port int32) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stale, cancel)()
	return r.pool.open(ctx, port)
}

// podPort translates a Service's port.
func (r *route) podPort(port int32) (int32, error) {
	if r.service == nil {
		return port, nil
	}
	ports := slices.DeleteFunc(slices.Clone(r.service.Spec.Ports), func(p corev1.ServicePort) bool { return p.Protocol != corev1.ProtocolTCP })
	i := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if port == 0 && len(ports) > 0 {
		i = 0
	}
	if i < 0 {
		return 0, fmt.Errorf("the Service %s has no TCP port %d", r.service.Name, port)
	}
	target := ports[i].TargetPort
	if target.Type == intstr.Int {
		return target.IntVal, nil
	}
	for _, c := range slices.Concat(r.pod.Spec.Containers, r.pod.Spec.InitContainers) {
		for _, p := range c.Ports {
			if p.Name == target.StrVal {
				return p.ContainerPort, nil
			}
		}
	}
	return 0, fmt.Errorf("the pod %s has no port named %q", r.pod.Name, target.StrVal)
}

func (f *Forwarder) publish(next *route) {
	next.stale, next.expire = context.WithCancel(f.ctx)
	f.mu.Lock()
	old := f.route
	f.route = next
	f.mu.Unlock()
	if old != nil {
		old.expire()
		if old.pool != nil && old.pool != next.pool {
			old.pool.retire()
		}
	}
}

func (f *Forwarder) run() {
	var (
		target  Target
		changed = make(chan struct{}, 1)
		pods    *PodWatch
		service *ObjectWatch[corev1.Service]
	)
	unwatch := func(pods *PodWatch, service *ObjectWatch[corev1.Service]) {
		if pods != nil {
			pods.Close()
		}
		if service != nil {
			service.Close()
		}
	}
	defer func() { unwatch(pods, service) }()
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-changed:
		case next := <-f.targets:
			if next == target {
				continue
			}
			oldPods, oldService := pods, service
			target, pods, service = next, nil, nil
			if target.Service != "" {
				service = WatchObject[corev1.Service](target.Client, Ref{"v1", "Service", target.Namespace, target.Service}, changed)
				pods = target.Client.WatchPods(target.Namespace, PodQuery{Selectors: []labels.Selector{labels.Everything()}}, changed)
			} else if target.Pod != "" {
				pods = target.Client.WatchPods(target.Namespace, PodQuery{Name: target.Pod}, changed)
			}
			unwatch(oldPods, oldService)
		}
		if err := panics.Catch(func() error { f.reroute(target, pods, service); return nil }); err != nil {
			f.publish(&route{problem: err})
		}
	}
}

func (f *Forwarder) reroute(target Target, pods *PodWatch, service *ObjectWatch[corev1.Service]) {
	old, next := f.route, &route{client: target.Client, problem: errNoPod}
	var candidates []Pod
	var unwatched error
	if pods != nil {
		found := pods.Get()
		if !found.Settled {
			f.publish(next)
			return
		}
		candidates, unwatched = found.Items, found.Err
		next.problem = cmp.Or(found.Err, fmt.Errorf("the pod %s is not running in the namespace %s", target.Pod, target.Namespace))
	}
	if service != nil {
		next.problem = fmt.Errorf("the Service %s does not exist, or selects no running pod", target.Service)
		if next.service = service.Get(); next.service != nil && len(next.service.Spec.Selector) == 0 {
			next.problem = fmt.Errorf("the Service %s has no selector, so no pod stands for it", target.Service)
		}
		next.problem = cmp.Or(unwatched, next.problem)
		candidates = slices.DeleteFunc(candidates, func(p Pod) bool {
			return next.service == nil || len(next.service.Spec.Selector) == 0 ||
				!labels.SelectorFromValidatedSet(next.service.Spec.Selector).Matches(labels.Set(p.Labels))
		})
	}
	var current types.UID
	if old.pod != nil {
		current = old.pod.UID
	}
	if best := BestPod(candidates, current); best != nil {
		next.pod, next.pool, next.problem = best.Pod, old.pool, nil
		if best.UID != current {
			next.pool = f.poolFor(target.Client, best.Pod)
		} else if podReady(best.Pod) == podReady(old.pod) && versionOf(next.service) == versionOf(old.service) {
			return
		}
	}
	f.publish(next)
}

func versionOf(service *corev1.Service) string {
	if service == nil {
		return ""
	}
	return service.ResourceVersion
}

func reachable(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

// poolFor returns a pool that lasts until shortly after its pod starts to go.
func (f *Forwarder) poolFor(client *Client, pod *corev1.Pod) *tunnelPool {
	ctx, cut := context.WithCancel(f.ctx)
	changed := make(chan struct{}, 1)
	watch := client.WatchPods(pod.Namespace, PodQuery{Name: pod.Name}, changed)
	go func() {
		defer watch.Close()
		for slices.ContainsFunc(watch.Get().Items, func(p Pod) bool { return p.UID == pod.UID && p.DeletionTimestamp == nil }) {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
		}
		time.AfterFunc(drainTime, cut)
	}()
	return newTunnelPool(ctx, func(ctx context.Context) (*tunnel, error) { return client.dialTunnel(ctx, pod.Namespace, pod.Name) })
}

// BestPod picks the pod to connect to, or nil: a running one that is not being
// deleted, by preference ready, then not superseded, then current, then the newest.
func BestPod(pods []Pod, current types.UID) *Pod {
	var best *Pod
	bestScore := -1
	for i, pod := range pods {
		score := 0
		for _, merit := range []bool{podReady(pod.Pod), !pod.Superseded, pod.UID == current} {
			if score *= 2; merit {
				score++
			}
		}
		if reachable(pod.Pod) && score >= bestScore {
			best, bestScore = &pods[i], score
		}
	}
	return best
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
