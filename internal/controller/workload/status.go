package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// situation is all that one pass has learnt.
type situation struct {
	report
	workload  *joustv1.Workload
	options   model.Options
	desired   int
	addresses []joustv1.WorkloadAddress
	problem   *model.Problem
	warnings  []joustv1.Warning
	runs      []joustv1.WorkloadRun
	nextRun   time.Time
}

func (s *situation) status(conditions []metav1.Condition) joustv1.WorkloadStatus {
	w := s.workload
	status := joustv1.WorkloadStatus{
		ObservedGeneration: w.Generation, Backend: w.Spec.ResolvedBackend(), InternalName: model.InternalName(w), ParentID: w.Spec.GVC,
		DesiredReplicas: int32(s.desired), HealthCheck: s.health, ResolvedImages: s.images,
		Runs: s.runs, NextRunAt: metav1.NewTime(s.nextRun), Warnings: s.warnings, Conditions: slices.Clone(conditions),
	}
	setReplicas(&status, s.replicas)
	for _, address := range s.addresses {
		if address.Origin == endpointOrigin {
			status.Endpoint = address.URL
			continue
		}
		status.LoadBalancer = append(status.LoadBalancer, address)
		if strings.HasPrefix(address.Origin, "direct-") {
			status.CanonicalEndpoint = cmp.Or(status.CanonicalEndpoint, address.URL)
		} else {
			status.ReplicaInternalNames = append(status.ReplicaInternalNames, address.Origin+"."+status.InternalName)
		}
	}
	status.CanonicalEndpoint = cmp.Or(status.CanonicalEndpoint, status.Endpoint)
	reason, message := s.verdict()
	setReady(&status, reason, message)
	return status
}

func setReplicas(status *joustv1.WorkloadStatus, replicas []replicaReport) {
	for _, r := range replicas {
		status.Replicas = append(status.Replicas, r.WorkloadReplica)
		status.CurrentReplicaCount++
		if r.Ready {
			status.ReadyReplicas++
		}
	}
}

func setReady(status *joustv1.WorkloadStatus, reason, message string) {
	ready := metav1.Condition{Type: joustv1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: status.ObservedGeneration}
	switch reason {
	case joustv1.ReasonServing, joustv1.ReasonScaledToZero, joustv1.ReasonScheduled, joustv1.ReasonSuspended:
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, ready)
}

// verdict gives the reason and message of the Ready condition.
func (s *situation) verdict() (reason, message string) {
	ready, outdated, delay := 0, 0, ""
	for _, r := range s.replicas {
		switch {
		case r.Current && r.State == joustv1.ReplicaCrashLoop && s.problem == nil && s.err == nil:
			return joustv1.ReasonCrashLoop, fmt.Sprintf("replica %s: %s", r.Name, r.Message)
		case r.Current && r.Ready:
			ready++
		case r.Ready:
			outdated++
		case r.Current && r.Message != "":
			delay = fmt.Sprintf("; replica %s: %s", r.Name, r.Message)
		}
	}
	switch {
	case s.problem != nil:
		return s.problem.Reason, s.problem.Message
	case s.err != nil:
		return joustv1.ReasonDeployFailed, s.err.Error()
	case s.waiting != "":
		return joustv1.ReasonStarting, s.waiting
	case s.options.Suspend:
		return joustv1.ReasonSuspended, "it is suspended"
	case s.workload.Spec.Type == joustv1.WorkloadCron:
		return joustv1.ReasonScheduled, "it runs on the schedule " + s.workload.Spec.Job.Schedule
	case s.desired == 0:
		return joustv1.ReasonScaledToZero, "no replica is running"
	case ready < max(s.options.Min, 1):
		return joustv1.ReasonStarting, fmt.Sprintf("%d of %d replicas are ready%s", ready, s.desired, delay)
	case outdated > 0:
		return joustv1.ReasonStarting, fmt.Sprintf("%d old replicas still take traffic%s", outdated, delay)
	}
	return joustv1.ReasonServing, ""
}

// writeIdleStatus reports on a workload that is disabled or has not been started.
func (in *instance) writeIdleStatus(obj *joustv1.Workload, problem *model.Problem, leaving []replicaReport) {
	var status joustv1.WorkloadStatus
	setReplicas(&status, leaving)
	if problem != nil {
		status.Conditions = slices.Clone(obj.Status.Conditions)
		setReady(&status, problem.Reason, problem.Message)
	}
	store.SetStatus(in.env.Store, obj, func(o *joustv1.Workload) { o.Status = status })
}
