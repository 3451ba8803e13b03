package health

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// judgeWorkload takes the workload's own word. One that is asleep or scheduled is well.
func judgeWorkload(w *joustv1.Workload) Verdict {
	v := Verdict{Status: tiltv1.RuntimeStatusPending, Message: "it has not been started"}
	if w == nil || w.Status.Ready() == nil {
		return v
	}
	status := &w.Status
	v.Replicas = status.DesiredReplicas
	for _, r := range slices.Backward(status.Replicas) {
		if !r.Current {
			continue
		}
		v.Pods, v.Restarts = append(v.Pods, r.Name), v.Restarts+r.Restarts
		v.Running = v.Running || r.PID != 0 || r.State == joustv1.ReplicaRunning
		if r.Ready {
			v.ReadyReplicas++
		}
		if r.State == joustv1.ReplicaCrashLoop {
			v.Pod = r.Name
		}
	}
	if status.Endpoint != "" {
		v.Links = append(v.Links, tiltv1.UIResourceLink{URL: status.Endpoint + "/"})
	}
	for _, address := range status.LoadBalancer {
		v.Links = append(v.Links, tiltv1.UIResourceLink{URL: address.URL + "/", Name: address.Origin})
	}
	switch ready := status.Ready(); {
	case ready.Status == metav1.ConditionTrue:
		v.set(tiltv1.RuntimeStatusOK, "")
	case ready.Reason == joustv1.ReasonStarting:
		v.Message = ready.Message
	default:
		v.set(tiltv1.RuntimeStatusError, "%s: %s", ready.Reason, ready.Message)
	}
	return v
}
