package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func judgeKubernetes(r store.Reader, name string, readiness joustv1.PodReadiness) Verdict {
	v := Verdict{Status: tiltv1.RuntimeStatusPending, Message: "nothing has been applied"}
	apply := store.Get[tiltv1.KubernetesApply](r, name)
	if apply == nil {
		return v
	}
	discovery := store.Get[tiltv1.KubernetesDiscovery](r, name)
	v.Links = kubernetesLinks(r, apply, discovery)
	var pods []*tiltv1.Pod
	if discovery != nil {
		pods = CurrentPods(apply, discovery)
	}
	v.count(pods, apply.Status.WantedPods)

	failed := meta.FindStatusCondition(apply.Status.Conditions, tiltv1.ApplyConditionJobFailed)
	complete := meta.IsStatusConditionTrue(apply.Status.Conditions, tiltv1.ApplyConditionJobComplete)
	switch {
	case readiness == joustv1.PodReadinessIgnore, complete && (readiness == joustv1.PodReadinessSucceeded || len(pods) == 0):
		v.set(tiltv1.RuntimeStatusOK, "")
	case failed != nil && failed.Status == metav1.ConditionTrue:
		v.set(tiltv1.RuntimeStatusError, "%s", cmp.Or(failed.Message, failed.Reason))
		if len(pods) > 0 {
			v.Pod = pods[0].Name
		}
	case discovery != nil && discovery.Status.Waiting != nil:
		v.Message = "pods cannot be watched: " + discovery.Status.Waiting.Reason
	case discovery == nil || discovery.Status.ObservedGeneration != discovery.Generation:
		v.Message = "looking for pods"
	default:
		v.judgePods(pods, apply.Status.WantedPods, readiness)
	}
	return v
}

// CurrentPods returns the pods that the last apply stands for, newest first.
func CurrentPods(apply *tiltv1.KubernetesApply, discovery *tiltv1.KubernetesDiscovery) (pods []*tiltv1.Pod) {
	hashes := apply.Status.PodTemplateHashes
	for i := range discovery.Status.Pods {
		pod := &discovery.Status.Pods[i]
		stale := pod.PodTemplateSpecHash != "" && len(hashes) > 0 && !slices.Contains(hashes, pod.PodTemplateSpecHash)
		if !stale && !pod.Deleting && !pod.Superseded {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *tiltv1.Pod) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

func (v *Verdict) hasPod(name string) bool { return slices.Contains(v.Pods, name) }

func (v *Verdict) count(pods []*tiltv1.Pod, wanted int32) {
	for _, pod := range pods {
		v.Pods = append(v.Pods, pod.Name)
		if pod.Phase != "Failed" {
			v.Replicas++
		}
		if podReady(pod) {
			v.ReadyReplicas++
		}
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			v.Restarts += c.Restarts
			v.Running = v.Running || c.State.Running != nil
		}
	}
	v.Replicas = max(v.Replicas, wanted)
}

func (v *Verdict) judgePods(pods []*tiltv1.Pod, wanted int32, readiness joustv1.PodReadiness) {
	var unready *tiltv1.Pod
	for _, pod := range pods {
		// A Job answers for its own tries, and an evicted pod no longer matters once it is replaced.
		ofJob := pod.Owner != nil && pod.Owner.Kind == "Job"
		if pod.Phase == "Failed" && (ofJob || pod.Owner != nil && v.ReadyReplicas >= max(wanted, 1)) {
			continue
		}
		if container, problem := PodProblem(pod, ofJob); problem != "" {
			v.set(tiltv1.RuntimeStatusError, "pod %s: %s", pod.Name, problem)
			v.Pod, v.Container = pod.Name, container
			return
		}
		if !podReady(pod) || readiness == joustv1.PodReadinessSucceeded && pod.Phase != "Succeeded" {
			unready = pod
		}
	}
	switch {
	case unready != nil:
		v.Message = fmt.Sprintf("pod %s: %s", unready.Name, delay(unready))
	case len(pods) == 0:
		v.Message = "there are no pods yet"
	case v.ReadyReplicas < max(wanted, 1):
		v.Message = fmt.Sprintf("%d of %d pods are ready", v.ReadyReplicas, max(wanted, 1))
	default:
		v.set(tiltv1.RuntimeStatusOK, "")
	}
}

func podReady(pod *tiltv1.Pod) bool {
	return pod.Phase == "Succeeded" || pod.Phase == "Running" && len(pod.Containers) > 0 &&
		!slices.ContainsFunc(pod.Containers, func(c tiltv1.Container) bool { return !c.Ready })
}

var cannotStart = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RunContainerError", "StartError"}

// PodProblem says what has gone wrong in a pod, and in which container. It is empty if nothing has.
// With mayRetry, a container that ran and failed is no problem.
func PodProblem(pod *tiltv1.Pod, mayRetry bool) (container, problem string) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		waiting, ended := c.State.Waiting, c.State.Terminated
		switch {
		case waiting != nil && slices.Contains(cannotStart, waiting.Reason):
			return c.Name, withErrors(pod, fmt.Sprintf("container %s cannot start (%s)", c.Name, waiting.Reason))
		case mayRetry:
		case waiting != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "Error"):
			return c.Name, fmt.Sprintf("container %s keeps crashing (%s)", c.Name, waiting.Reason)
		// A running pod is allowed one crash, as when it came up before its database.
		case ended != nil && ended.ExitCode != 0 && (pod.Phase != "Running" || c.Restarts > 0):
			return c.Name, fmt.Sprintf("container %s exited with code %d (%s)", c.Name, ended.ExitCode, cmp.Or(ended.Reason, "Error"))
		}
	}
	if pod.Phase == "Failed" {
		return "", withErrors(pod, pod.Status)
	}
	return "", ""
}

func withErrors(pod *tiltv1.Pod, text string) string {
	return strings.Join(append([]string{text}, pod.Errors...), ": ")
}

// delay says why a pod with no problem is not ready.
func delay(pod *tiltv1.Pod) string {
	status := pod.Status
	if status == "Running" && !podReady(pod) {
		status = "running but not ready"
	}
	for _, event := range slices.Backward(pod.Events) {
		if event.Type != "Normal" {
			return status + ": " + event.Message
		}
	}
	return withErrors(pod, status)
}

func kubernetesLinks(r store.Reader, apply *tiltv1.KubernetesApply, discovery *tiltv1.KubernetesDiscovery) (links []tiltv1.UIResourceLink) {
	if template := apply.Spec.PortForwardTemplateSpec; template != nil {
		for i, forward := range template.Forwards {
			if forward.LocalPort == 0 && discovery != nil {
				for _, active := range store.Owned[tiltv1.PortForward](r, discovery) {
					if i < len(active.Status.ForwardStatuses) {
						forward.LocalPort = active.Status.ForwardStatuses[i].LocalPort
					}
				}
			}
			if forward.LocalPort != 0 {
				links = append(links, portLink(forward.Host, forward.LocalPort, forward.Path, forward.Name))
			}
		}
	}
	if len(links) == 0 {
		for _, url := range apply.Status.LoadBalancerURLs {
			links = append(links, tiltv1.UIResourceLink{URL: url})
		}
	}
	return links
}
