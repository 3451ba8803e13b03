package localcluster

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// A running node counts as dead once it has been not Ready, or its Node has been missing, for this long.
	// Both are measured only while the API server answers, on a clock that stops while the machine sleeps.
	notReadyLimit = 2 * time.Minute
	missingLimit  = 10 * time.Second
	// reviewPeriod is the time between looks at ailing nodes, and at the load balancers' counters.
	reviewPeriod = 2 * time.Second
)

func joinedNodes(s *clusterplan.State) (names []string) {
	for _, n := range s.Nodes {
		if n.Phase == joustv1.NodeJoined {
			names = append(names, n.Name)
		}
	}
	return names
}

// diagnose asks the driver what runs.
func diagnose(ctx context.Context, site *node.Site, s *clusterplan.State) (health clusterplan.Health) {
	if site == nil {
		return health
	}
	if !site.HubRunning(ctx) {
		return clusterplan.Health{Stopped: true}
	}
	var mu sync.Mutex
	_ = each(ctx, joinedNodes(s), func(ctx context.Context, name string) error {
		if !site.NodeRunning(ctx, name) {
			mu.Lock()
			defer mu.Unlock()
			health.Dead = append(health.Dead, name)
		}
		return nil
	})
	return health
}

func (c *Cluster) examine(ctx context.Context) {
	c.mu.Lock()
	site, state := c.site, c.record.State.Clone()
	c.mu.Unlock()
	health := diagnose(ctx, site, &state)
	if ctx.Err() != nil {
		return // every question has failed, which says nothing of the nodes
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range joinedNodes(&state) {
		if c.hung[name] && !health.Stopped {
			health.Dead = append(health.Dead, name)
		}
	}
	c.health, c.examined = health, true
	c.nodesChanged()
}

// isUp reports whether a node runs and is Ready. The caller holds the lock.
func (c *Cluster) isUp(name string) bool {
	return !c.health.Stopped && !slices.Contains(c.health.Dead, name) && isReady(c.nodes[name])
}

// nodesChanged tells all that depend on the nodes. The caller holds the lock.
func (c *Cluster) nodesChanged() {
	c.aimPorts()
	pace.Signal(c.groupsChanged)
	c.notify()
}

// watchForDeaths interrupts the round when the hub or a joined node ends, other than by the task's doing.
func (c *Cluster) watchForDeaths(ctx context.Context, task *clusterplan.Task) *sync.WaitGroup {
	c.mu.Lock()
	defer c.mu.Unlock()
	var watchers sync.WaitGroup
	if !c.record.State.Created || c.health.Stopped || task != nil && task.Type == joustv1.TaskDelete {
		return &watchers
	}
	site, interrupt := c.site, c.interrupt
	watch := func(what string, await func() error, mark func()) {
		watchers.Go(func() {
			defer panics.Report(c.logPanic)
			if await() != nil || ctx.Err() != nil {
				return
			}
			c.log.Warnf("%s has ended", what)
			c.mu.Lock()
			defer c.mu.Unlock()
			mark()
			c.nodesChanged()
			interrupt(errDeath)
		})
	}
	watch("The cluster's hub", func() error { return site.AwaitHubEnd(ctx) }, func() { c.health.Stopped = true })
	for _, name := range joinedNodes(&c.record.State) {
		restarted := task != nil && task.RestartsNode(name)
		if !restarted && !slices.Contains(c.health.Dead, name) {
			watch("The node "+name, func() error { return site.AwaitNodeEnd(ctx, name) }, func() { c.health.Dead = append(slices.Clone(c.health.Dead), name) })
		}
	}
	return &watchers
}

// followNodes mirrors the Node objects until ctx ends.
func (c *Cluster) followNodes(ctx context.Context) {
	changed := make(chan struct{}, 1)
	watch := kube.WatchAll[corev1.Node](c.client, "v1", "Node", changed)
	defer watch.Close()
	ailing := map[string]time.Time{}
	for {
		items, synced, _ := watch.Get()
		nodes := make(map[string]*corev1.Node, len(items))
		for _, n := range items {
			nodes[n.Name] = n
		}
		c.mu.Lock()
		c.nodes, c.nodesSynced = nodes, synced
		ailing = c.findHung(ailing)
		c.aimPorts()
		c.mu.Unlock()
		c.notify()
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(reviewPeriod):
		}
	}
}

// findHung takes and returns the time since which each running node has not been Ready.
func (c *Cluster) findHung(before map[string]time.Time) (ailing map[string]time.Time) {
	ailing = map[string]time.Time{}
	if !c.nodesSynced || c.record.InFlight != nil {
		return ailing
	}
	for _, name := range joinedNodes(&c.record.State) {
		if isReady(c.nodes[name]) {
			delete(c.hung, name)
			continue
		}
		since, known := before[name]
		if !known {
			since = time.Now()
		}
		limit, what := notReadyLimit, "has not been Ready"
		if ailing[name] = since; c.nodes[name] == nil {
			limit, what = missingLimit, "has been missing from Kubernetes"
		}
		if time.Since(since) > limit && !c.hung[name] {
			c.log.Warnf("The node %s %s for %s", name, what, limit)
			c.hung[name] = true
			pace.Signal(c.wake)
		}
	}
	return ailing
}

// awaitNodeList waits briefly for the first list of Nodes, so that an adopted cluster is not shown with none Ready.
func (c *Cluster) awaitNodeList(ctx context.Context) {
	for deadline := time.Now().Add(reviewPeriod); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		c.mu.Lock()
		known := c.nodesSynced || len(c.nodes) > 0 || !c.record.State.Created || c.health.Stopped || len(c.health.Dead) > 0
		c.mu.Unlock()
		if known {
			return
		}
	}
}
