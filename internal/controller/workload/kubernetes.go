package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	tagRefresh   = 5 * time.Minute
	usageRefresh = 5 * time.Second
)

// kubeBackend runs replicas as pods. One goroutine carries out the latest order, and passes on news of the pods.
type kubeBackend struct {
	in      *instance
	cluster *cluster
	// orders holds a token when there is a new one, and news when a watch has changed.
	orders, news chan struct{}

	mu sync.Mutex
	// order is the latest goal, and settled the key of the last one carried out.
	order   order
	settled orderKey
	cancel  context.CancelFunc // of the work on an order
	err     error
	running bool

	client   *kube.Client
	pods     *kube.PodWatch
	jobs     map[string]*jobWatch
	deployed deployed
	evicted  map[types.UID]bool
	measured measurement
}

type order struct {
	goal
	key orderKey
}

// orderKey differs between goals that need work in the cluster. It is zero for the zero goal.
type orderKey struct {
	generation     int64
	revision, runs string
	replicas       int
	step           *request
}

type jobWatch struct {
	*kube.ObjectWatch[batchv1.Job]
	seen bool
}

type measurement struct {
	at           time.Time
	cores, bytes float64
	err          error
}

func newKubeBackend(in *instance, cluster *cluster) *kubeBackend {
	return &kubeBackend{
		in: in, cluster: cluster, orders: make(chan struct{}, 1), news: make(chan struct{}, 1), jobs: map[string]*jobWatch{}, evicted: map[types.UID]bool{},
	}
}

func (b *kubeBackend) pursue(ctx context.Context, g goal) report {
	b.mu.Lock()
	defer b.mu.Unlock()
	var key orderKey
	if g.template != nil {
		key = orderKey{generation: g.workload.Generation, revision: g.template.Revision(), replicas: g.replicas, step: b.order.key.step}
		for _, run := range g.runs {
			key.runs += run.Name + run.State
		}
		if g.step != nil {
			key.step = g.step
		}
	}
	if key != b.order.key {
		if b.cancel != nil && (key.revision != b.order.key.revision || key.step != b.order.key.step) {
			b.cancel() // it may be waiting for something that no longer matters
		}
		b.order, b.err = order{g, key}, nil
		pace.Signal(b.orders)
		if !b.running {
			b.running = true
			b.in.background.Go(func() { b.work(ctx) })
		}
	}
	rep := b.observe(ctx, g)
	rep.busy = b.settled != key || g.template == nil && b.running
	if b.err != nil {
		rep.err = b.err
	}
	return rep
}

// work returns when the daemon stops, or the workload has been removed and its last pod has gone.
func (b *kubeBackend) work(ctx context.Context) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-b.news:
				b.in.wake()
			case <-done:
				return
			}
		}
	}()
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.orders:
		case <-again:
		}
		if wait, finished := b.carryOut(ctx); finished {
			return
		} else if again = nil; wait > 0 {
			again = time.After(wait)
		}
	}
}

// carryOut acts on the latest order, and says when to do so again unasked.
func (b *kubeBackend) carryOut(daemon context.Context) (wait time.Duration, finished bool) {
	ctx, cancel := context.WithCancel(daemon)
	defer cancel()
	b.mu.Lock()
	o := b.order
	b.cancel = cancel
	b.mu.Unlock()

	err := panics.Catch(func() error {
		if o.template == nil {
			return b.undeploy(ctx)
		}
		return b.deploy(daemon, ctx, o)
	})

	defer b.in.wake()
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case o.key != b.order.key:
		return 0, false
	case ctx.Err() != nil:
		return time.Millisecond, false // the order was withdrawn and given again
	case o.template == nil && b.pods != nil && len(b.pods.Get().Items) > 0 && b.pods.Get().Err == nil:
		return 100 * time.Millisecond, false
	case o.template == nil:
		b.stopWatching()
		b.cluster.leave(b.in.name)
		b.settled, b.running = o.key, false
		return 0, true
	case err != nil:
		if b.err = err; kube.IsOutage(err) || errors.As(err, new(*controller.Outage)) {
			return outageDelay, false
		}
		return retryDelay, false
	}
	if b.settled, b.err = o.key, nil; o.template.Spec.SupportDynamicTags {
		wait = tagRefresh
	}
	return wait, false
}

// watch starts following the workload's pods.
func (b *kubeBackend) watch(client *kube.Client, namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pods == nil {
		selector := labels.SelectorFromSet(labels.Set{model.LabelWorkload: b.in.name})
		b.client, b.pods = client, client.WatchPods(namespace, kube.PodQuery{Selectors: []labels.Selector{selector}}, b.news)
	}
}

func (b *kubeBackend) stopWatching() {
	if b.pods != nil {
		b.pods.Close()
	}
	for _, job := range b.jobs {
		job.Close()
	}
	clear(b.jobs)
	b.pods, b.deployed = nil, deployed{}
}

// usage answers with the last measurement, and starts another if that is old.
func (b *kubeBackend) usage(ctx context.Context) (cores, bytes float64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pods != nil && time.Since(b.measured.at) > usageRefresh {
		b.measured.at = time.Now()
		client, pods := b.client, slices.DeleteFunc(slices.Clone(b.pods.Get().Items), func(pod kube.Pod) bool { return !isReady(pod) })
		b.in.background.Go(func() {
			m := measure(ctx, client, pods)
			b.mu.Lock()
			defer b.mu.Unlock()
			b.measured = m
		})
	}
	return b.measured.cores, b.measured.bytes, b.measured.err
}

func measure(ctx context.Context, client *kube.Client, pods []kube.Pod) (m measurement) {
	defer panics.Report(func(err error) { m.err = err })
	ctx, cancel := context.WithTimeout(ctx, usageRefresh)
	defer cancel()
	m, nodes := measurement{at: time.Now()}, map[string][]kube.PodUsage{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if nodes[node] == nil {
			if nodes[node], m.err = client.NodeUsage(ctx, node); m.err != nil {
				return m
			}
		}
		i := slices.IndexFunc(nodes[node], func(u kube.PodUsage) bool { return u.PodRef.UID == string(pod.UID) && u.Memory.Bytes > 0 })
		switch {
		case i >= 0:
			m.cores, m.bytes = m.cores+nodes[node][i].CPU.NanoCores/1e9, m.bytes+nodes[node][i].Memory.Bytes
		case time.Since(pod.CreationTimestamp.Time) > time.Minute:
			m.err = fmt.Errorf("the kubelet of %s has no figures for its pods", node)
		}
	}
	return m
}

// deployed is what the last deploy left in the cluster.
type deployed struct {
	// revision is the template's, and podRevision the label of its pods.
	revision, podRevision string
	site                  model.Site
	images                *joustv1.ResolvedImages
	hasSecret             bool
	// applied is the YAML of the KubernetesApply, if it is known to be in the cluster.
	applied string
	step    *request
}
