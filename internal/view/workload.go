package view

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// addWorkload shows each replica that runs on this machine as a pod with no namespace, whose
// containers are the Cmds among parts. Replicas in a cluster come from their KubernetesDiscovery.
func (r *Resource) addWorkload(workload *joustv1.Workload, parts []apis.Object) {
	r.addNotes(workload)
	for _, warning := range workload.Status.Warnings {
		r.Warnings = append(r.Warnings, warning.String())
	}
	for _, replica := range workload.Status.Replicas {
		if replica.Pod != "" {
			continue
		}
		pod := tiltv1.Pod{Name: replica.Name, CreatedAt: replica.CreatedAt, Status: replica.State}
		if replica.Message != "" {
			pod.Errors = []string{replica.Message}
		}
		for _, part := range parts {
			if cmd, ok := part.(*tiltv1.Cmd); ok && cmd.Annotations[tiltv1.AnnotationPod] == replica.Name {
				pod.Containers = append(pod.Containers, processContainer(cmd, replica))
			}
		}
		if len(pod.Containers) == 0 && len(workload.Spec.Containers) > 0 { // between two runs of its process
			waiting := tiltv1.ContainerState{Waiting: &tiltv1.ContainerStateWaiting{}}
			if replica.State == joustv1.ReasonCrashLoop {
				waiting.Waiting.Reason = replica.State
			}
			pod.Containers = []tiltv1.Container{{Name: workload.Spec.Containers[0].Name, State: waiting}}
		}
		if len(pod.Containers) > 0 {
			pod.Containers[0].Restarts = replica.Restarts // they are counted for the replica as a whole
		}
		r.Pods = append(r.Pods, pod)
	}
}

// processContainer shows a Cmd as a container, whose ID is the Cmd's name.
func processContainer(cmd *tiltv1.Cmd, replica joustv1.WorkloadReplica) tiltv1.Container {
	container := tiltv1.Container{Name: cmp.Or(cmd.Annotations[tiltv1.AnnotationContainer], cmd.Name), ID: cmd.Name}
	switch status := cmd.Status; {
	case status.Running != nil:
		container.Ready = replica.Ready
		container.State.Running = &tiltv1.ContainerStateRunning{StartedAt: metav1.Time(status.Running.StartedAt)}
	case status.Terminated != nil:
		container.State.Terminated = &tiltv1.ContainerStateTerminated{
			ExitCode:  status.Terminated.ExitCode,
			StartedAt: metav1.Time(status.Terminated.StartedAt), FinishedAt: metav1.Time(status.Terminated.FinishedAt),
		}
	default:
		container.State.Waiting = &tiltv1.ContainerStateWaiting{}
	}
	return container
}
