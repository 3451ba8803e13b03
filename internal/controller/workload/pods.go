package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/proxy"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// observe reports on the pods. The caller holds the lock.
func (b *kubeBackend) observe(ctx context.Context, g goal) (rep report) {
	var pods kube.Pods
	if b.pods != nil {
		pods = b.pods.Get()
	}
	upToDate := g.template != nil && b.deployed.revision == g.template.Revision()
	var ips []string
	rep.exits, rep.images = b.exits(pods.Items), b.deployed.images
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		r := b.describe(pod, g.template)
		r.Current = upToDate && pod.Labels[model.LabelRevision] == b.deployed.podRevision && pod.DeletionTimestamp == nil
		rep.replicas, ips = append(rep.replicas, r), append(ips, pod.Status.PodIP)
		switch {
		case r.Current:
			rep.health = healthOf(pod, r)
			rep.images = cmp.Or(rep.images, imagesOf(pod, g.template.Version))
		case upToDate && r.target.Alias != "" && !r.Ready && pod.DeletionTimestamp == nil:
			b.evict(ctx, pod)
		}
	}
	maps.DeleteFunc(b.evicted, func(uid types.UID, _ bool) bool {
		return !slices.ContainsFunc(pods.Items, func(pod kube.Pod) bool { return pod.UID == uid })
	})
	if rep.waiting, rep.err = b.cluster.observe(b.in.name, ips); g.template == nil {
		return rep
	}
	switch {
	case pods.Err != nil:
		rep.waiting = "pods cannot be watched: " + pods.Err.Error()
	case !upToDate:
		rep.waiting = cmp.Or(rep.waiting, "it is being deployed")
	}
	return rep
}

// evict deletes an outdated stateful pod that is not ready. A StatefulSet would wait for it for ever.
func (b *kubeBackend) evict(ctx context.Context, pod kube.Pod) {
	if client := b.client; !b.evicted[pod.UID] {
		b.evicted[pod.UID] = true
		b.in.background.Go(func() {
			if _, err := client.Delete(ctx, []kube.Ref{{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}}); err != nil {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.evicted, pod.UID) // the watch's return brings the next look
			}
		})
	}
}

func readyCondition(pod kube.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func isReady(pod kube.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.PodIP != "" && readyCondition(pod).Status == corev1.ConditionTrue
}

// podID is what the proxy calls a pod.
func podID(name, ip string) string { return name + " at " + ip }

func (b *kubeBackend) describe(pod kube.Pod, latest *model.Template) replicaReport {
	r := replicaReport{WorkloadReplica: joustv1.WorkloadReplica{Name: pod.Name, Pod: pod.Name, Ready: isReady(pod), CreatedAt: pod.CreationTimestamp}}
	r.State, r.Message = podState(pod)
	for _, c := range pod.Status.ContainerStatuses {
		r.Restarts += c.RestartCount
	}
	// An old pod's endpoint is the port that it was made with.
	var first int
	for _, c := range slices.Backward(pod.Spec.Containers) {
		if len(c.Ports) > 0 {
			first = int(c.Ports[0].ContainerPort)
		}
	}
	ip := pod.Status.PodIP
	r.target = proxy.Replica{ID: podID(pod.Name, ip), Dial: func(ctx context.Context, network string, port int) (net.Conn, error) {
		return b.cluster.dial(ctx, network, net.JoinHostPort(ip, strconv.Itoa(cmp.Or(port, first))))
	}}
	if index, err := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel]); err == nil {
		r.target.Alias = model.ReplicaAlias(index)
	}
	if latest != nil && latest.Spec.Job != nil && strings.Contains(r.Message, "exited") {
		r.State = joustv1.ReplicaStarting // a run answers for its own failures
	}
	return r
}

// cannotStart leaves out CreateContainerConfigError, which a busy kubelet reports in passing.
var cannotStart = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RunContainerError"}

// podState sums a pod up, and says what holds it back.
func podState(pod kube.Pod) (state, message string) {
	switch {
	case pod.DeletionTimestamp != nil:
		return joustv1.ReplicaTerminating, ""
	case isReady(pod):
		return joustv1.ReplicaRunning, ""
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case waiting != nil && slices.Contains(cannotStart, waiting.Reason):
			return joustv1.ReplicaCrashLoop, fmt.Sprintf("container %s cannot start (%s): %s", c.Name, waiting.Reason, waiting.Message)
		case c.State.Running == nil && ended != nil && !c.Ready && (c.RestartCount > 0 || waiting != nil && waiting.Reason == "CrashLoopBackOff"):
			return joustv1.ReplicaCrashLoop, fmt.Sprintf("container %s exited with code %d (%s)", c.Name, ended.ExitCode, ended.Reason)
		}
	}
	for _, event := range slices.Backward(pod.Events) {
		if event.Type != corev1.EventTypeNormal {
			return joustv1.ReplicaStarting, event.Message
		}
	}
	return joustv1.ReplicaStarting, "its pod is " + strings.ToLower(string(pod.Status.Phase)) + " and not ready"
}

// healthOf has no streaks to tell, as the kubelet reports only changes.
func healthOf(pod kube.Pod, r replicaReport) joustv1.HealthCheck {
	check := joustv1.HealthCheck{Active: true, Success: r.Ready, LastChecked: readyCondition(pod).LastTransitionTime, Successes: 1}
	if !r.Ready {
		check.Successes, check.Failures, check.Code, check.Message = 0, 1, 1, r.Message
	}
	return check
}

// imagesOf returns the digests that a pod runs, or nil before it has pulled them.
func imagesOf(pod kube.Pod, version int64) *joustv1.ResolvedImages {
	images := &joustv1.ResolvedImages{ResolvedForVersion: version, ResolvedAt: pod.CreationTimestamp}
	for _, c := range pod.Status.ContainerStatuses {
		digest := c.ImageID[strings.LastIndex(c.ImageID, "@")+1:]
		if digest == "" {
			return nil
		}
		images.Images = append(images.Images, joustv1.ResolvedImage{Digest: digest, Manifests: []joustv1.ResolvedManifest{{Image: c.Image, Digest: digest}}})
	}
	if len(images.Images) == 0 {
		return nil
	}
	return images
}

// exits returns the exit codes of the runs that have ended.
func (b *kubeBackend) exits(pods []kube.Pod) map[string]int32 {
	exits := map[string]int32{}
	for name, watch := range b.jobs {
		job := watch.Get()
		failed := job == nil && watch.seen || job != nil && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue
		})
		watch.seen = watch.seen || job != nil
		i := slices.IndexFunc(pods, func(pod kube.Pod) bool { return pod.Labels[model.LabelRun] == name })
		switch {
		case i < 0 && failed:
			exits[name] = 1 // its pod has been deleted
		case i < 0:
		case pods[i].Status.Phase == corev1.PodSucceeded:
			exits[name] = 0
		case pods[i].Status.Phase == corev1.PodFailed:
			exits[name] = 1
			for _, c := range pods[i].Status.ContainerStatuses {
				if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
					exits[name] = ended.ExitCode
				}
			}
		}
	}
	return exits
}
