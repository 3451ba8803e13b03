package podlogstream

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	// patience is how many failures in a row are kept from the user, and how
	// often the log of a run that has ended is refused before it counts as gone.
	patience = 8
	// kubeletPatience replaces it while the kubelet does not know the pod, as after its restart.
	kubeletPatience = 30
)

// follower copies the runs of one container, oldest first.
type follower struct {
	*podStream
	name string
	log  *logs.Span
	// read holds the IDs of the latest runs whose logs have been copied to their end.
	read []string
}

func (f *follower) run(ctx context.Context) {
	watch, changed := f.watch()
	defer watch.Close()
	var since time.Time
	if f.object.Spec.SinceTime != nil {
		since = f.object.Spec.SinceTime.Time
	}
	reader := f.client.NewLogReader(f.namespace, f.object.Spec.Pod, f.name, since)
	retry := f.client.NewBackoff(2 * time.Second)
	for failures, refusals := 0, 0; ctx.Err() == nil; {
		status := f.containerStatus(watch.Get())
		run, id := f.nextRun(status)
		if id == "" {
			f.report(tiltv1.ContainerLogStreamStatus{Terminated: len(f.read) > 0})
			select {
			case <-ctx.Done():
			case <-changed:
			}
			continue
		}
		if failures == 0 {
			f.report(tiltv1.ContainerLogStreamStatus{Active: true})
		}
		start := time.Now()
		recovered := time.AfterFunc(2*time.Second, func() { f.report(tiltv1.ContainerLogStreamStatus{Active: true}) })
		err := reader.Read(ctx, run, f.log)
		recovered.Stop()
		if time.Since(start) > 2*time.Second {
			failures = 0
			retry.Reset()
		}
		if err != nil && !errors.Is(err, kube.ErrLogSilent) && ctx.Err() == nil {
			f.report(tiltv1.ContainerLogStreamStatus{Error: err.Error()})
			if failures++; failures == patience && run == kube.RunningRun && !kube.IsUnreachable(err) && !kube.NeedsLogin(err) {
				f.log.Warnf("Cannot read the log of the pod %s: %v. Retrying; no line will be lost.", f.object.Spec.Pod, err)
			}
		}
		// An internal error is a kubelet that is down.
		if refusals++; run == kube.RunningRun || kube.IsOutage(err) || apierrors.IsInternalError(err) {
			refusals = 0
		}
		if run != kube.RunningRun && (err == nil || gone(err, run, refusals)) {
			f.read, failures, refusals = append(f.read[max(0, len(f.read)-3):], id), 0, 0
			continue
		}
		// Even a clean end of a running container's stream may be the kubelet's own. The status will tell.
		retry.Wait(ctx, changed)
	}
}

// gone reports whether a failure to read a run that has ended is final.
func gone(err error, run kube.LogRun, refusals int) bool {
	switch {
	case apierrors.IsNotFound(err):
		return refusals >= kubeletPatience
	case run == kube.PreviousRun:
		return refusals > 0
	}
	return refusals >= patience
}

func (f *follower) containerStatus(found kube.Pods) corev1.ContainerStatus {
	for _, pod := range found.Items {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if status.Name == f.name {
				return status
			}
		}
	}
	return corev1.ContainerStatus{}
}

// nextRun picks the oldest run that has not been read to its end. The ID is empty if there is none.
func (f *follower) nextRun(status corev1.ContainerStatus) (kube.LogRun, string) {
	unread := func(id string) bool { return id != "" && !slices.Contains(f.read, id) }
	switch previous := status.LastTerminationState.Terminated; {
	case previous != nil && unread(previous.ContainerID):
		return kube.PreviousRun, previous.ContainerID
	case status.State.Terminated != nil && unread(status.ContainerID):
		return kube.FinishedRun, status.ContainerID
	case status.State.Running != nil:
		return kube.RunningRun, status.ContainerID
	}
	return 0, ""
}

func (f *follower) report(state tiltv1.ContainerLogStreamStatus) {
	state.Name = f.name
	f.setStatus(func(status *tiltv1.PodLogStreamStatus) {
		for i, old := range status.ContainerStatuses {
			if old.Name == f.name {
				status.ContainerStatuses[i] = state
			}
		}
	})
}
