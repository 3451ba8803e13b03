// Package localcluster keeps a cluster of real nodes as it is described. It stores the cluster's state,
// runs the planner's tasks one at a time, serves the load balancers, and notices dead nodes.
// A cluster outlives its daemon: only Delete removes one.
package localcluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Options say which cluster to keep.
type Options struct {
	Name, StateDir, Tiltfile string
	Log                      *logs.Span
	// Scrub takes secrets out of a message.
	Scrub func(string) string
	// Changed is called, and must not block, when Status may have changed.
	Changed func()
}

// Cluster is safe for concurrent use.
type Cluster struct {
	place
	log     *logs.Span
	scrub   func(string) string
	notify  func()
	release func()
	clients kube.Clusters
	client  *kube.Client
	// wake asks for a new plan, and groupsChanged tells the autoscaler of new sizes.
	wake, groupsChanged chan struct{}

	// dialled is site for the load balancers' connections, which must not wait for the lock.
	dialled atomic.Pointer[node.Site]

	mu     sync.Mutex
	record record
	site   *node.Site // nil until a Create has begun

	objects  clusterplan.Objects
	checksum string
	// epoch counts edits and retries.
	epoch      int
	assessment assessment
	// accepted is the last description that was not refused, with its objects. It is kept up while a later one is.
	accepted        *clusterplan.Desired
	acceptedObjects clusterplan.Objects

	health clusterplan.Health
	// examined is set once health says something.
	examined bool
	// nodes are the Node objects, which are current if nodesSynced.
	nodes       map[string]*corev1.Node
	nodesSynced bool
	// hung names running nodes that Kubernetes has given up on.
	hung map[string]bool

	plan     []clusterplan.Task
	step     clusterplan.Step
	setbacks map[taskKey]*setback
	// interrupt ends the task under way.
	interrupt context.CancelCauseFunc

	served []clusterplan.Balancer
	ports  map[roleKey]*port

	phase       joustv1.ClusterPhase
	phaseTime   metav1.MicroTime
	message     string
	heals       bool
	autoscaling *joustv1.AutoscalingStatus
}

// Open takes hold of a cluster, which need not exist. Describe it, then Run it.
func Open(o Options) (*Cluster, error) {
	c := &Cluster{
		place: place{o.StateDir, o.Name}, log: o.Log, scrub: o.Scrub, notify: o.Changed,
		wake: make(chan struct{}, 1), groupsChanged: make(chan struct{}, 1), hung: map[string]bool{},
	}
	c.client = c.clients.Client(o.Name)
	var err error
	if c.release, err = c.hold(); err != nil {
		return nil, err
	}
	if c.record, err = c.read(); err == nil {
		c.site, err = c.place.site(&c.record.State)
	}
	if err != nil {
		c.release()
		return nil, err
	}
	c.record.Tiltfile = o.Tiltfile
	return c, nil
}

// Describe says what the cluster should be. The objects are its own, and are not modified.
func (c *Cluster) Describe(objects clusterplan.Objects) {
	checksum := Checksum(objects)
	c.mu.Lock()
	defer c.mu.Unlock()
	if checksum != c.checksum {
		c.objects, c.checksum = objects, checksum
		c.startOver()
	}
}

// Retry looks at the machine again, and tries what had been given up.
func (c *Cluster) Retry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.record.State.ForgetFailures()
	c.startOver()
}

func (c *Cluster) startOver() {
	c.epoch++
	c.setbacks = map[taskKey]*setback{}
	if c.phase != joustv1.ClusterScheduled {
		c.setPhase(joustv1.ClusterPending, "")
	}
	pace.Signal(c.wake)
}

func (c *Cluster) setPhase(phase joustv1.ClusterPhase, message string) {
	if phase != c.phase {
		c.phase, c.phaseTime = phase, metav1.NowMicro()
	}
	c.message = message
	c.notify()
}

// Run keeps the cluster until ctx ends, then closes its load balancers and lets go of it. The nodes run on.
func (c *Cluster) Run(ctx context.Context) {
	defer c.release()
	defer c.clients.Close()
	defer c.closePorts()
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() {
		defer panics.Report(c.logPanic)
		c.followNodes(ctx)
	})
	scaler := &scaler{Cluster: c}
	defer scaler.stop()

	for assessed := 0; ctx.Err() == nil; {
		c.mu.Lock()
		epoch := c.epoch
		c.mu.Unlock()
		if epoch != assessed {
			c.reassess(ctx)
			assessed = epoch
		}
		c.examine(ctx)
		serveErr := c.serve()
		scaler.update(ctx)
		c.awaitNodeList(ctx)

		round, endRound := context.WithCancelCause(ctx)
		task, rest := c.next(epoch, serveErr, endRound)
		deaths := c.watchForDeaths(round, task)
		if task != nil {
			c.perform(round, task)
		} else {
			c.idle(round, rest)
		}
		endRound(nil)
		deaths.Wait()
	}
}

func (c *Cluster) logPanic(err error) { c.log.Errorf("%v", err) }

// idle returns when there may be something to do, at the latest after rest if that is not 0.
func (c *Cluster) idle(ctx context.Context, rest time.Duration) {
	var rested <-chan time.Time
	if rest > 0 {
		rested = time.After(rest)
	}
	select {
	case <-ctx.Done():
	case <-c.wake:
	case <-rested:
	}
}

func (c *Cluster) reassess(ctx context.Context) {
	c.mu.Lock()
	objects, state := c.objects, c.record.State.Clone()
	c.mu.Unlock()
	found := c.assess(ctx, objects, &state)

	c.mu.Lock()
	defer c.mu.Unlock()
	known := map[joustv1.ClusterNotice]bool{}
	for _, notice := range c.assessment.notices {
		known[notice] = true
	}
	for _, notice := range found.notices {
		if notice.Type == joustv1.NoticeWarning && !known[notice] {
			c.log.Warnf("%s", notice)
		}
	}
	if c.assessment = found; found.refusals() == "" {
		c.accepted, c.acceptedObjects = found.desired, objects
		pace.Signal(c.groupsChanged)
	}
}

// save stores the record. The caller holds the lock.
func (c *Cluster) save() error {
	c.notify()
	return c.write(&c.record)
}
