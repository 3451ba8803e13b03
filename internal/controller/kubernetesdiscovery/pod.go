package kubernetesdiscovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/manifest"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const keptEvents = 10

func summarize(pod kube.Pod) tiltv1.Pod {
	out := tiltv1.Pod{
		UID: string(pod.UID), Name: pod.Name, Namespace: pod.Namespace, CreatedAt: pod.CreationTimestamp,
		Phase: string(pod.Status.Phase), Status: statusText(pod.Pod), Deleting: pod.DeletionTimestamp != nil,
		Errors:         errorsOf(pod.Pod),
		InitContainers: containers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses),
		Containers:     containers(pod.Spec.Containers, pod.Status.ContainerStatuses),
		AncestorUID:    string(pod.Ancestor), PodTemplateSpecHash: pod.Labels[manifest.LabelPodTemplateHash],
		Node: pod.Spec.NodeName, Superseded: pod.Superseded,
	}
	if ref := kube.DirectOwner(pod.Pod); ref != nil {
		out.Owner = &tiltv1.PodOwner{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, CreationTimestamp: pod.OwnerCreated}
	}
	for _, c := range pod.Status.Conditions {
		out.Conditions = append(out.Conditions, tiltv1.PodCondition{
			Type: string(c.Type), Status: string(c.Status), LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	for _, e := range pod.Events[max(0, len(pod.Events)-keptEvents):] {
		out.Events = append(out.Events, tiltv1.PodEvent{Time: metav1.NewTime(kube.EventTime(e)), Type: e.Type, Reason: e.Reason, Message: e.Message})
	}
	return out
}

func statusOf(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{}
}

func containers(specs []corev1.Container, statuses []corev1.ContainerStatus) (out []tiltv1.Container) {
	for _, spec := range specs {
		status := statusOf(statuses, spec.Name)
		// The status may give any other tag of the same image, so the spec's is the one to match on.
		c := tiltv1.Container{Name: spec.Name, ID: status.ContainerID, Image: spec.Image, Ready: status.Ready, Restarts: status.RestartCount, Ports: []int32{}}
		if _, id, ok := strings.Cut(c.ID, "://"); ok {
			c.ID = id
		}
		for _, port := range spec.Ports {
			c.Ports = append(c.Ports, port.ContainerPort)
		}
		switch state := status.State; {
		case state.Running != nil:
			c.State.Running = &tiltv1.ContainerStateRunning{StartedAt: state.Running.StartedAt}
		case state.Terminated != nil:
			t := state.Terminated
			c.State.Terminated = &tiltv1.ContainerStateTerminated{ExitCode: t.ExitCode, StartedAt: t.StartedAt, FinishedAt: t.FinishedAt, Reason: t.Reason}
		case state.Waiting != nil:
			c.State.Waiting = &tiltv1.ContainerStateWaiting{Reason: state.Waiting.Reason}
		}
		out = append(out, c)
	}
	return out
}

func errorsOf(pod *corev1.Pod) []string {
	messages := []string{}
	add := func(message string) {
		if message = strings.TrimSpace(message); message != "" && !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	add(pod.Status.Message)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			add(c.Message)
		}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := s.State.Terminated
		if s.State.Waiting != nil {
			ended = s.LastTerminationState.Terminated
		}
		if ended != nil && ended.ExitCode != 0 {
			add(fmt.Sprintf("the container %s exited with code %d (%s) %s", s.Name, ended.ExitCode, endReason(ended), ended.Message))
		}
		if s.State.Waiting != nil {
			add(s.State.Waiting.Message)
		}
	}
	return messages
}

// statusText is the STATUS column of `kubectl get pod`.
func statusText(pod *corev1.Pod) string {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case pod.DeletionTimestamp != nil && pod.Status.Reason == "NodeLost":
		return "Unknown"
	case pod.DeletionTimestamp != nil && !finished:
		return "Terminating"
	case conditionOf(pod, corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated:
		return corev1.PodReasonSchedulingGated
	}
	fallback := cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	if text := initText(pod); text != "" {
		if conditionOf(pod, corev1.PodInitialized).Status != corev1.ConditionTrue {
			return text
		}
		fallback = text
	}
	var text, failure string
	anyRunning := false
	for _, s := range pod.Status.ContainerStatuses {
		if waiting := s.State.Waiting; waiting != nil {
			text = cmp.Or(text, waiting.Reason)
		} else if ended := s.State.Terminated; ended != nil {
			if text = cmp.Or(text, endReason(ended)); ended.ExitCode != 0 {
				failure = cmp.Or(failure, endReason(ended))
			}
		}
		anyRunning = anyRunning || s.Ready && s.State.Running != nil
	}
	switch {
	case text != "Completed":
		return cmp.Or(text, fallback)
	case anyRunning && conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return "Running"
	case failure == "" && anyRunning:
		return "NotReady"
	}
	return cmp.Or(failure, text)
}

// initText describes the first init container that is holding the pod up, if any.
func initText(pod *corev1.Pod) string {
	if len(pod.Status.InitContainerStatuses) == 0 {
		return ""
	}
	for i, spec := range pod.Spec.InitContainers {
		s := statusOf(pod.Status.InitContainerStatuses, spec.Name)
		sidecar := spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
		switch ended, waiting := s.State.Terminated, s.State.Waiting; {
		case ended != nil && ended.ExitCode == 0, sidecar && s.Started != nil && *s.Started:
		case ended != nil:
			return "Init:" + endReason(ended)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			return "Init:" + waiting.Reason
		default:
			return fmt.Sprintf("Init:%d/%d", i, len(pod.Spec.InitContainers))
		}
	}
	return ""
}

func endReason(ended *corev1.ContainerStateTerminated) string {
	switch {
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return fmt.Sprintf("Signal:%d", ended.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", ended.ExitCode)
}

func conditionOf(pod *corev1.Pod, wanted corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == wanted }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
