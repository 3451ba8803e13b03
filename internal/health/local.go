package health

import (
	"cmp"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func judgeServer(cmd *tiltv1.Cmd) Verdict {
	v := Verdict{Status: tiltv1.RuntimeStatusPending, Message: "the server has not started", Replicas: 1}
	if cmd == nil {
		return v
	}
	status := cmd.Status
	v.SpanID, v.Restarts = cmd.Annotations[tiltv1.AnnotationSpanID], status.Restarts
	switch {
	case status.Running != nil:
		v.Running, v.PID = true, status.Running.PID
		if status.Ready {
			v.Status, v.Message, v.ReadyReplicas = tiltv1.RuntimeStatusOK, "", 1
		} else {
			v.set(tiltv1.RuntimeStatusPending, "readiness probe: %s", cmp.Or(status.ProbeMessage, "no result yet"))
		}
	case status.Terminated != nil && status.Terminated.PID == 0:
		v.set(tiltv1.RuntimeStatusError, "the server did not start: %s", status.Terminated.Reason)
	case status.Terminated != nil:
		v.set(tiltv1.RuntimeStatusError, "the server exited with code %d", status.Terminated.ExitCode)
	case status.Waiting != nil && status.Waiting.Reason != "":
		v.Message = status.Waiting.Reason
	}
	return v
}
