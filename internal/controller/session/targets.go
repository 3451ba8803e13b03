package session

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// targets shows each resource as Tilt does: as an update, and what that leaves running.
func (p *project) targets() []tiltv1.Target {
	targets := make([]tiltv1.Target, 0, len(p.resources))
	for _, r := range p.resources {
		resources := []string{r.Name}
		add := func(suffix string, kind tiltv1.TargetType, state tiltv1.TargetState) {
			name := r.Name
			if name == tiltv1.MainTiltfileName {
				name = "tiltfile"
			}
			if r.Status.Disabled {
				state = tiltv1.TargetState{Disabled: &tiltv1.TargetStateDisabled{}}
			}
			targets = append(targets, tiltv1.Target{Name: name + suffix, Type: kind, Resources: resources, State: state})
		}
		if r.Spec.Deploy != nil {
			add(":update", tiltv1.TargetTypeJob, updateState(&r.Status))
		}
		switch {
		case r.Spec.Serve != nil:
			add(":serve", tiltv1.TargetTypeServer, p.runtimeState(r))
		case r.Spec.Type == joustv1.ResourceLocal || r.Spec.Type == joustv1.ResourceTiltfile:
		case isJob(r):
			add(":runtime", tiltv1.TargetTypeJob, p.runtimeState(r))
		default:
			add(":runtime", tiltv1.TargetTypeServer, p.runtimeState(r))
		}
	}
	slices.SortFunc(targets, func(a, b tiltv1.Target) int { return strings.Compare(a.Name, b.Name) })
	return targets
}

func waiting(s *joustv1.ResourceStatus, reason string) tiltv1.TargetState {
	if s.Waiting != nil {
		reason = s.Waiting.Reason
	}
	return tiltv1.TargetState{Waiting: &tiltv1.TargetStateWaiting{WaitReason: reason}}
}

func updateState(s *joustv1.ResourceStatus) tiltv1.TargetState {
	switch {
	case s.Current != nil:
		return tiltv1.TargetState{Active: &tiltv1.TargetStateActive{StartTime: s.Current.StartedAt}}
	case s.ObservedGeneration == 0 || s.Update == tiltv1.UpdateStatusPending:
		return waiting(s, "unknown")
	case len(s.History) > 0:
		last := &s.History[0]
		return tiltv1.TargetState{Terminated: &tiltv1.TargetStateTerminated{
			StartTime: last.StartedAt, FinishTime: last.FinishedAt, Error: last.Error,
		}}
	}
	return tiltv1.TargetState{}
}

func (p *project) runtimeState(r *joustv1.Resource) tiltv1.TargetState {
	s := &r.Status
	started := metav1.NewMicroTime(deployedAt(s))
	switch {
	case s.Runtime == tiltv1.RuntimeStatusError:
		ended := &tiltv1.TargetStateTerminated{StartTime: started, FinishTime: s.RuntimeSince, Error: failureText(s)}
		if end := p.graceEnd(r); p.now.Before(end) {
			ended.GraceStatus = tiltv1.TargetGraceTolerated
		} else if !end.IsZero() {
			ended.GraceStatus = tiltv1.TargetGraceExceeded
		}
		return tiltv1.TargetState{Terminated: ended}
	case s.Ready && isJob(r):
		return tiltv1.TargetState{Terminated: &tiltv1.TargetStateTerminated{StartTime: started, FinishTime: s.LastReadyTime}}
	case s.Ready || s.Running:
		return tiltv1.TargetState{Active: &tiltv1.TargetStateActive{StartTime: started, Ready: s.Ready, LastReadyTime: s.LastReadyTime}}
	case s.Busy():
		return waiting(s, "waiting-for-start")
	}
	return tiltv1.TargetState{}
}
