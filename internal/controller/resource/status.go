package resource

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// writeStatuses writes all that this pass has concluded at once, so that no reader sees
// one resource finished and the next not yet pending.
func (c *Controller) writeStatuses() {
	if len(c.touched) == 0 {
		return
	}
	defer clear(c.touched)
	_ = c.env.Store.Batch(func(tx *store.Tx) error {
		for t := range c.touched {
			stored := store.Get[joustv1.Resource](tx, t.name)
			if t.obj == nil || stored == nil || stored.UID != t.obj.UID {
				continue
			}
			// A shallow copy is enough, since all of the status is replaced.
			next := *stored
			next.Status = t.status(&stored.Status, c.env.Logs.Scrub)
			_ = tx.Replace(&next) // only a changed spec can be refused
		}
		return nil
	})
}

func (t *tracked) status(old *joustv1.ResourceStatus, scrub func(string) string) joustv1.ResourceStatus {
	v := t.verdict
	s := joustv1.ResourceStatus{
		ObservedGeneration: t.obj.Generation, Disabled: t.disabled, TriggerMode: t.mode,
		Update: t.updateStatus(), Runtime: t.runtimeStatus(), RuntimeSince: old.RuntimeSince,
		Ready: t.ready, LastReadyTime: metav1.NewMicroTime(t.lastReady), LastDeployTime: metav1.NewMicroTime(t.lastDeploy),
		Waiting: t.waiting, Queued: !t.triggered.IsZero(), History: slices.Clone(t.history),
		Links: t.obj.Spec.Links, ServeCmd: t.serveCmd,
	}
	if !t.obj.Spec.NoInferredLinks {
		s.Links = slices.Concat(s.Links, v.Links)
	}
	if s.Runtime != old.Runtime {
		s.RuntimeSince = metav1.NowMicro()
	}
	if !t.pending.empty() {
		pending := t.pending.summary()
		s.Pending = &pending
	}
	if t.updating() {
		current := t.run.record
		s.Current = &current
	}
	if !t.lastDeploy.IsZero() {
		s.RuntimeMessage, s.Running, s.PID = scrub(v.Message), v.Running, v.PID
		s.CurrentPods, s.Replicas, s.ReadyReplicas, s.Restarts = v.Pods, v.Replicas, v.ReadyReplicas, v.Restarts
	}
	switch {
	case s.Update == tiltv1.UpdateStatusError:
		last := t.lastResult()
		s.Failure = &joustv1.Failure{Stage: joustv1.StageUpdate, Message: last.Error, SpanID: last.SpanID}
	case s.Runtime == tiltv1.RuntimeStatusError:
		s.Failure = &joustv1.Failure{Stage: joustv1.StageRuntime, Message: s.RuntimeMessage, SpanID: v.SpanID, Pod: v.Pod, Container: v.Container}
	}
	return s
}

func (t *tracked) updating() bool { return t.run != nil && !t.run.early && t.run.epoch == t.epoch }

func (t *tracked) updateStatus() tiltv1.UpdateStatus {
	switch last := t.lastResult(); {
	case t.updating():
		return tiltv1.UpdateStatusInProgress
	case t.wanted():
		return tiltv1.UpdateStatusPending
	case last == nil:
		return tiltv1.UpdateStatusNone
	case last.Error != "":
		return tiltv1.UpdateStatusError
	case t.obj.Spec.Deploy == nil:
		return tiltv1.UpdateStatusNotApplicable
	default:
		return tiltv1.UpdateStatusOK
	}
}

func (t *tracked) runtimeStatus() tiltv1.RuntimeStatus {
	switch {
	case t.disabled:
		return tiltv1.RuntimeStatusNone
	case !t.lastDeploy.IsZero(), t.verdict.Status == tiltv1.RuntimeStatusNotApplicable:
		return t.verdict.Status
	case t.started || t.wanted():
		return tiltv1.RuntimeStatusPending
	default:
		return tiltv1.RuntimeStatusNone
	}
}
