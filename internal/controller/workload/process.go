package workload

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/driver/proxy"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// processBackend runs each container of each replica as a Cmd.
type processBackend struct {
	in *instance
	// links holds a listener for each internal name that the replicas call.
	links   map[callerLink]*proxy.Listener
	started int
	cpu     map[int]time.Duration // by process, when last sampled
	sampled time.Time

	// mu guards these and the replicas' states.
	mu       sync.Mutex
	replicas []*replica
	health   joustv1.HealthCheck
}

type callerLink struct {
	caller proxy.Caller
	link   model.Link
}

func newProcessBackend(in *instance) *processBackend {
	return &processBackend{in: in, links: map[callerLink]*proxy.Listener{}}
}

func (b *processBackend) pursue(ctx context.Context, g goal) (rep report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	active := func(name string) bool {
		return slices.ContainsFunc(g.runs, func(run joustv1.WorkloadRun) bool { return run.Name == name && isActive(run) })
	}
	// A run that has ended stays until its exit code has been taken in.
	b.replicas = slices.DeleteFunc(b.replicas, func(r *replica) bool { return r.ended && !active(r.name) })
	var servers []*replica
	for _, r := range b.replicas {
		switch {
		case r.isRun() && active(r.name):
		case r.isRun(), g.template == nil, r.template.Spec.Type != g.template.Spec.Type:
			r.stop()
		}
		if !r.isRun() {
			servers = append(servers, r)
		}
	}
	if g.template != nil {
		rep.recheck, rep.err = b.roll(ctx, g, servers)
	}
	for _, run := range g.runs {
		if isActive(run) && rep.err == nil && !slices.ContainsFunc(b.replicas, func(r *replica) bool { return r.name == run.Name }) {
			rep.err = b.start(ctx, g, run.Name, 0)
		}
	}
	if rep.err != nil {
		rep.recheck = time.Now().Add(time.Second)
	}

	rep.exits, rep.health = map[string]int32{}, b.health
	for _, r := range b.replicas {
		if r.ended {
			rep.exits[r.name] = r.exitCode
		} else {
			rep.replicas = append(rep.replicas, r.report(g.template))
		}
	}
	if g.template == nil && len(rep.replicas) == 0 {
		for _, listener := range b.links {
			listener.Close()
		}
		clear(b.links)
	}
	return rep
}

// roll takes the next steps of a rollout, and returns when a ready replica will become available.
func (b *processBackend) roll(ctx context.Context, g goal, servers []*replica) (recheck time.Time, err error) {
	minReady := model.Seconds(g.template.Spec.RolloutOptions.MinReadySeconds)
	states := make([]model.Replica, len(servers))
	for i, r := range servers {
		since := r.readySince()
		states[i] = model.Replica{Index: r.index, Current: r.template.Revision() == g.template.Revision(), Ready: !since.IsZero(), Stopping: r.stopping()}
		if states[i].Available = states[i].Ready && time.Since(since) >= minReady; states[i].Ready && !states[i].Available {
			recheck = earliest(recheck, since.Add(minReady))
		}
	}
	steps := model.NextSteps(g.template.Spec, g.replicas, states)
	for _, at := range steps.Stop {
		servers[at].stop()
	}
	for _, index := range steps.Start {
		name := model.UniqueName(b.in.name)
		if g.template.Spec.Type == joustv1.WorkloadStateful {
			name = b.in.name + "-" + strconv.Itoa(index)
		}
		if err := b.start(ctx, g, name, index); err != nil {
			return recheck, err
		}
	}
	return recheck, nil
}

func (b *processBackend) start(ctx context.Context, g goal, name string, index int) error {
	addresses := map[model.Link]string{}
	for _, link := range g.template.Links() {
		key := callerLink{proxy.Caller{Name: b.in.name, Group: g.template.Spec.GVC}, link}
		if b.links[key] == nil {
			listener, err := proxy.Listen("127.0.0.1:0", func(ctx context.Context, conn net.Conn) { b.in.serveLink(ctx, conn, key.caller, link) })
			if err != nil {
				return fmt.Errorf("open a port for calls to %s: %w", link.Workload, err)
			}
			b.links[key] = listener
			context.AfterFunc(ctx, listener.Close)
		}
		addresses[link] = "127.0.0.1:" + strconv.Itoa(b.links[key].Port())
	}
	b.started++
	r := newReplica(b, g, name, index, addresses)
	b.replicas = append(b.replicas, r)
	b.in.background.Go(func() { r.run(ctx) })
	return nil
}

// update changes a replica's state, and has the instance look at it.
func (b *processBackend) update(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	b.in.wake()
}

// recordCheck keeps the latest readiness result. The caller holds the lock.
func (b *processBackend) recordCheck(failure error) {
	last := b.health
	b.health = joustv1.HealthCheck{Active: true, Success: failure == nil, LastChecked: metav1.Now()}
	if failure == nil {
		b.health.Successes = last.Successes + 1
	} else {
		b.health.Failures, b.health.Code, b.health.Message = last.Failures+1, 1, failure.Error()
	}
}

func (b *processBackend) usage(context.Context) (cores, bytes float64, err error) {
	groups, err := process.UsageByGroup()
	if err != nil {
		return 0, 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now, cpu := time.Now(), map[int]time.Duration{}
	for _, r := range b.replicas {
		for _, c := range r.containers {
			// The work of starting up is no sign that more replicas are needed.
			if used, ok := groups[c.pid]; ok && c.pid != 0 && !r.readySince().IsZero() {
				if before, seen := b.cpu[c.pid]; seen {
					cores += max(used.CPU-before, 0).Seconds() / now.Sub(b.sampled).Seconds()
				}
				cpu[c.pid], bytes = used.CPU, bytes+float64(used.Memory)
			}
		}
	}
	b.cpu, b.sampled = cpu, now
	return cores, bytes, nil
}
