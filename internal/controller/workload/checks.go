package workload

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/probe"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// Until a replica is first ready it is tried this often, more slowly as time passes.
	leastEagerPause, mostEagerPause = 2 * time.Millisecond, 50 * time.Millisecond
	// settling is how long a process with nothing to check must last to count as ready.
	settling = 250 * time.Millisecond
	// slowStart is when a port that stays shut is worth a word.
	slowStart = 15 * time.Second
)

// check runs the container's postStart hook and probes until ctx ends. It calls unhealthy to have it restarted.
func (c *container) check(ctx context.Context, log *logs.Span, unhealthy func(error)) {
	if hook := c.spec.Lifecycle.PostStart; hook != nil {
		if err := c.runHook(ctx, log, hook); err != nil {
			unhealthy(fmt.Errorf("failed its postStart hook: %w", err))
			return
		}
	}
	if c.replica.isRun() {
		return
	}
	if p := c.spec.StartupProbe; p != nil {
		if err := c.awaitStartup(ctx, p); err != nil {
			unhealthy(fmt.Errorf("failed its startup probe: %w", err))
			return
		}
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	if p := c.spec.LivenessProbe; p != nil {
		probes.Go(func() {
			defer panics.Report(unhealthy)
			probe.Run(ctx, c.probeSpec(p), func(err error) {
				if err != nil {
					unhealthy(fmt.Errorf("failed its liveness probe: %w", err))
				}
			})
		})
	}
	switch ports := c.spec.AllPorts(); {
	case c.spec.ReadinessProbe != nil:
		c.watchReadiness(ctx, log, c.probeSpec(c.spec.ReadinessProbe))
	case len(ports) > 0:
		c.awaitPort(ctx, log, ports[0].Number)
	case c.replica.pause(ctx, settling):
		c.setReady(nil)
	}
}

func (c *container) setReady(failure error) {
	c.replica.backend.update(func() {
		if c.readySince, c.unready = time.Now(), ""; failure != nil {
			c.readySince, c.unready = time.Time{}, failure.Error()
		}
	})
}

func (c *container) probeSpec(p *joustv1.WorkloadProbe) probe.Spec {
	spec := probe.Spec{
		InitialDelay: model.Seconds(*p.InitialDelaySeconds), Timeout: model.Seconds(p.TimeoutSeconds), Period: model.Seconds(p.PeriodSeconds),
		SuccessThreshold: int(p.SuccessThreshold), FailureThreshold: int(p.FailureThreshold),
	}
	port := c.replica.template.ProbePort(c.index, p)
	address := fmt.Sprintf("localhost:%d", c.replica.ports[port])
	switch {
	case p.Exec != nil:
		spec.Check = probe.Exec(c.replica.backend.in.env.Runner, c.command(p.Exec))
	case p.GRPC != nil:
		spec.Check = probe.GRPC(address, "")
	case p.HTTPGet != nil:
		header := http.Header{}
		for _, h := range p.HTTPGet.HTTPHeaders {
			header.Add(h.Name, h.Value)
		}
		spec.Check = probe.HTTP(strings.ToLower(p.HTTPGet.Scheme)+"://"+address+"/"+strings.TrimPrefix(p.HTTPGet.Path, "/"), header)
	default:
		spec.Check = c.accepts(port)
	}
	return spec
}

func (c *container) accepts(port int32) probe.Check {
	return func(ctx context.Context) error {
		conn, err := c.replica.dial(ctx, "tcp", int(port))
		if err == nil {
			_ = conn.Close()
		}
		return err
	}
}

func (c *container) awaitStartup(ctx context.Context, p *joustv1.WorkloadProbe) error {
	ctx, verdict := context.WithCancel(ctx)
	defer verdict()
	spec, result := c.probeSpec(p), context.Canceled
	spec.Eager = true
	probe.Run(ctx, spec, func(err error) {
		result = err
		verdict()
	})
	return result
}

func eagerPause(since, attempt time.Time) time.Duration {
	return max(min(max(time.Since(since)/50, leastEagerPause), mostEagerPause), 2*time.Since(attempt))
}

// awaitPort stands in for a readiness probe.
func (c *container) awaitPort(ctx context.Context, log *logs.Span, port int32) {
	began, hinted := time.Now(), false
	for {
		attempt := time.Now()
		if probe.Once(ctx, c.accepts(port), time.Second) == nil {
			c.replica.backend.update(func() { c.replica.backend.recordCheck(nil) })
			c.setReady(nil)
			return
		}
		if !hinted && time.Since(began) > slowStart {
			hinted = true
			hint := fmt.Errorf("nothing listens yet on port %d, which it was given in $PORT. For a program that ignores $PORT, set local.fixedPorts", c.replica.ports[port])
			log.Warnf("Container %s is not ready: %v", c.spec.Name, hint)
			c.setReady(hint)
		}
		if !c.replica.pause(ctx, eagerPause(began, attempt)) {
			return
		}
	}
}

// watchReadiness gates traffic. Unlike probe.Run it records every result, for the status.
func (c *container) watchReadiness(ctx context.Context, log *logs.Span, spec probe.Spec) {
	b := c.replica.backend
	var began, recorded time.Time
	ready, eager, streak := false, true, 0 // the streak is of results that disagree with ready
	for pause := spec.InitialDelay; c.replica.pause(ctx, pause); {
		attempt := time.Now()
		began = earliest(began, attempt)
		err := probe.Once(ctx, spec.Check, spec.Timeout)
		if ctx.Err() != nil {
			return
		}
		if pause, eager = time.Until(attempt.Add(spec.Period)), eager && err != nil; eager {
			pause = eagerPause(began, attempt)
			if time.Since(recorded) < time.Second {
				continue
			}
		}
		recorded = attempt
		b.update(func() {
			if b.recordCheck(err); err != nil && !ready {
				c.unready = "its readiness probe fails: " + err.Error()
			}
		})
		if streak++; (err == nil) == ready {
			streak = 0
		}
		switch {
		case !ready && streak >= spec.SuccessThreshold:
			ready, streak = true, 0
			c.setReady(nil)
		case ready && streak >= spec.FailureThreshold:
			ready, streak = false, 0
			log.Warnf("Readiness probe failed: %v", err)
			c.setReady(fmt.Errorf("its readiness probe fails: %w", err))
		}
	}
}
