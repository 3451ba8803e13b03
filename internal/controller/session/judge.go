package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	defaultReadinessTimeout = 5 * time.Minute
	// mostListed bounds the resources that a time-out names.
	mostListed = 20
)

// limits are those of ci_settings. A time-out of zero is none.
type limits struct{ overall, readiness, grace time.Duration }

func limitsOf(spec *tiltv1.SessionCISpec, overall time.Duration) limits {
	l := limits{overall: overall, readiness: defaultReadinessTimeout}
	if spec == nil {
		return l
	}
	if spec.Timeout != nil {
		l.overall = spec.Timeout.Duration
	}
	if spec.ReadinessTimeout != nil {
		l.readiness = spec.ReadinessTimeout.Duration
	}
	if spec.K8sGracePeriod != nil {
		l.grace = spec.K8sGracePeriod.Duration
	}
	return l
}

// project is everything that decides whether ci is done, at one moment.
type project struct {
	now, startedAt time.Time
	limits         limits
	resources      []*joustv1.Resource
	clusters       []*tiltv1.Cluster
	tiltfiles      []*tiltv1.Tiltfile
	extensions     []*tiltv1.Extension
}

type verdict struct {
	done    bool
	failure string
	// deadline is when the verdict may change with nothing else changing.
	deadline time.Time
}

func failed(format string, args ...any) verdict {
	return verdict{done: true, failure: fmt.Sprintf(format, args...)}
}

// expired reports whether at has come. If not, the verdict is due again by then.
func (v *verdict) expired(now, at time.Time) bool {
	if !now.Before(at) {
		return true
	}
	if v.deadline.IsZero() || at.Before(v.deadline) {
		v.deadline = at
	}
	return false
}

// judge fails at the first error or time limit, and succeeds once nothing is waited for.
func (p *project) judge() verdict {
	var v verdict
	var awaited []string
	for _, r := range p.resources {
		s := &r.Status
		switch {
		case s.ObservedGeneration < r.Generation:
		case s.Disabled:
			continue
		case s.Update == tiltv1.UpdateStatusError:
			return failed("%s: %s", r.Name, failureText(s))
		case s.Runtime == tiltv1.RuntimeStatusError:
			if v.expired(p.now, p.graceEnd(r)) {
				return failed("%s: %s", r.Name, failureText(s))
			}
		case !s.Busy():
			continue
		case p.limits.readiness > 0 && s.Running && s.Runtime == tiltv1.RuntimeStatusPending && !isJob(r):
			if v.expired(p.now, runningSince(s).Add(p.limits.readiness)) {
				return failed("Readiness timeout after %v: %s is not ready: %s", p.limits.readiness, r.Name, doing(s))
			}
		}
		if c := p.brokenCluster(r); c != nil {
			return failed("%s: cluster %q: %s", r.Name, c.Name, c.Status.Error)
		}
		awaited = append(awaited, r.Name+": "+doing(s))
	}
	for _, e := range p.extensions {
		if e.Status.Error != "" {
			return failed("extension %s: %s", e.Name, e.Status.Error)
		}
	}
	awaited = append(awaited, p.notYetResources()...)
	switch {
	case len(awaited) == 0:
		return verdict{done: true}
	case p.limits.overall > 0 && v.expired(p.now, p.startedAt.Add(p.limits.overall)):
		if more := len(awaited) - mostListed; more > 0 {
			awaited = append(awaited[:mostListed], fmt.Sprintf("and %d more", more))
		}
		return failed("Timeout after %v: still waiting for\n  %s", p.limits.overall, strings.Join(awaited, "\n  "))
	}
	return v
}

// notYetResources names what will add resources, but has no resource of its own to wait for yet.
func (p *project) notYetResources() (awaited []string) {
	if len(p.tiltfiles) == 0 {
		awaited = append(awaited, tiltv1.MainTiltfileName+": not loaded")
	}
	for _, t := range p.tiltfiles {
		if !slices.ContainsFunc(p.resources, func(r *joustv1.Resource) bool { return r.Name == t.Name }) {
			awaited = append(awaited, t.Name+": not loaded")
		}
	}
	for _, e := range p.extensions {
		if e.Status.Path == "" {
			awaited = append(awaited, "extension "+e.Name+": not fetched")
		}
	}
	return awaited
}

// brokenCluster returns the cluster that r needs, if it cannot be reached.
func (p *project) brokenCluster(r *joustv1.Resource) *tiltv1.Cluster {
	var name string
	switch {
	case r.Status.ObservedGeneration == 0: // it may turn out to be disabled
	case r.Spec.Type == joustv1.ResourceCompose:
		name = tiltv1.ClusterNameDocker
	case r.Spec.Type == joustv1.ResourceKubernetes, r.Status.Waiting != nil && r.Status.Waiting.Reason == tiltv1.WaitingForCluster:
		name = cmp.Or(r.Spec.Cluster, tiltv1.ClusterNameDefault)
	}
	for _, c := range p.clusters {
		// A LocalCluster cannot be reached while it is made. If that fails, its own resource does.
		if c.Name == name && c.Status.Error != "" && c.LocalCluster() == "" {
			return c
		}
	}
	return nil
}

// graceEnd is when a failure of r's pods stops being tolerated. It is zero where none is.
func (p *project) graceEnd(r *joustv1.Resource) time.Time {
	hasPods := r.Spec.Type == joustv1.ResourceKubernetes || r.Spec.Type == joustv1.ResourceWorkload || r.Spec.Type == joustv1.ResourceModel
	if !hasPods || p.limits.grace <= 0 {
		return time.Time{}
	}
	return deployedAt(&r.Status).Add(p.limits.grace)
}

func isJob(r *joustv1.Resource) bool { return r.Spec.PodReadiness == joustv1.PodReadinessSucceeded }

func deployedAt(s *joustv1.ResourceStatus) time.Time {
	if s.LastDeployTime.IsZero() {
		return s.RuntimeSince.Time
	}
	return s.LastDeployTime.Time
}

func runningSince(s *joustv1.ResourceStatus) time.Time {
	if s.RuntimeSince.After(s.LastDeployTime.Time) {
		return s.RuntimeSince.Time
	}
	return s.LastDeployTime.Time
}

func failureText(s *joustv1.ResourceStatus) string {
	if s.Failure != nil {
		return s.Failure.Message
	}
	return cmp.Or(s.RuntimeMessage, "failed")
}

// doing says why a resource is still waited for.
func doing(s *joustv1.ResourceStatus) string {
	switch {
	case s.Waiting != nil:
		return s.Waiting.Message
	case s.Update == tiltv1.UpdateStatusInProgress:
		return "updating"
	case s.ObservedGeneration == 0 || s.Update == tiltv1.UpdateStatusPending:
		return "not started"
	}
	return cmp.Or(s.RuntimeMessage, "starting")
}
