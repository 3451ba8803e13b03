package uiresource

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const historyLength = 2

// project works out a UIResource's status. old, which may be nil, dates its conditions.
func project(reader store.Reader, r *joustv1.Resource, old *tiltv1.UIResource) tiltv1.UIResourceStatus {
	s := &r.Status
	status := tiltv1.UIResourceStatus{
		UpdateStatus:  cmp.Or(s.Update, tiltv1.UpdateStatusPending),
		RuntimeStatus: cmp.Or(s.Runtime, tiltv1.RuntimeStatusUnknown),
		BuildHistory:  history(s.History), LastDeployTime: s.LastDeployTime,
		Queued: s.Queued, TriggerMode: s.TriggerMode, Order: r.Spec.Order + 1, // Tilt counts from 1
		EndpointLinks: s.Links, Specs: targets(reader, r), Waiting: waiting(s.Waiting), DisableStatus: disableStatus(r),
	}
	if s.Current != nil {
		status.CurrentBuild = &tiltv1.UIBuildRunning{StartTime: s.Current.StartedAt, SpanID: s.Current.SpanID}
	}
	if s.Pending != nil && slices.ContainsFunc(s.Pending.Reasons, isChange) {
		status.HasPendingChanges, status.PendingBuildSince = true, s.Pending.Since
	}
	switch {
	case r.Spec.Type == joustv1.ResourceLocal:
		status.LocalResourceInfo = &tiltv1.UIResourceLocal{PID: int64(s.PID)}
	case r.Spec.Deploy == nil:
	case r.Spec.Type == joustv1.ResourceKubernetes:
		status.K8sResourceInfo = kubernetesInfo(reader, r)
	case r.Spec.Type == joustv1.ResourceCompose:
		status.ComposeResourceInfo = &tiltv1.UIResourceCompose{}
		if service := store.Get[tiltv1.DockerComposeService](reader, r.Spec.Deploy.Name); service != nil && service.Status.ContainerState != nil {
			status.ComposeResourceInfo.HealthStatus = service.Status.ContainerState.HealthStatus
		}
	}
	var before tiltv1.UIResourceStatus
	if old != nil {
		before = old.Status
	}
	status.Conditions = []tiltv1.UIResourceCondition{
		condition(&before, tiltv1.UIResourceUpToDate, whyNotUpToDate(&status)),
		condition(&before, tiltv1.UIResourceReady, whyNotReady(&status)),
	}
	return status
}

func isChange(reason joustv1.Reason) bool {
	return reason != joustv1.ReasonFirst && reason != joustv1.ReasonTrigger
}

func history(updates []joustv1.Update) (builds []tiltv1.UIBuildTerminated) {
	for i := range updates {
		if u := &updates[i]; !u.Superseded && len(builds) < historyLength {
			builds = append(builds, tiltv1.UIBuildTerminated{
				StartTime: u.StartedAt, FinishTime: u.FinishedAt, Error: u.Error, Warnings: u.Warnings, SpanID: u.SpanID,
			})
		}
	}
	return builds
}

func targets(reader store.Reader, r *joustv1.Resource) (specs []tiltv1.UIResourceTargetSpec) {
	for _, image := range r.Spec.Images {
		id := image.ImageMap
		if m := store.Get[tiltv1.ImageMap](reader, image.ImageMap); m != nil {
			id = m.Spec.Selector
		}
		specs = append(specs, tiltv1.UIResourceTargetSpec{
			ID: "image:" + id, Type: tiltv1.UIResourceTargetTypeImage, HasLiveUpdate: slices.Contains(r.Spec.LiveUpdates, image.Build.Name),
		})
	}
	var deploy tiltv1.UIResourceTargetType
	switch r.Spec.Type {
	case joustv1.ResourceTiltfile:
		return specs
	case joustv1.ResourceKubernetes:
		deploy = tiltv1.UIResourceTargetTypeKubernetes
	case joustv1.ResourceCompose:
		deploy = tiltv1.UIResourceTargetTypeDockerCompose
	default:
		deploy = tiltv1.UIResourceTargetTypeLocal
	}
	return append(specs, tiltv1.UIResourceTargetSpec{ID: string(deploy) + ":" + r.Name, Type: deploy})
}

func waiting(w *joustv1.Waiting) *tiltv1.UIResourceStateWaiting {
	if w == nil {
		return nil
	}
	shown := &tiltv1.UIResourceStateWaiting{Reason: w.Reason}
	for _, name := range w.On {
		shown.On = append(shown.On, tiltv1.UIResourceStateWaitingOnRef{
			Group: tiltv1.GroupVersion.Group, APIVersion: tiltv1.GroupVersion.Version, Kind: "UIResource", Name: name,
		})
	}
	return shown
}

func disableStatus(r *joustv1.Resource) (status tiltv1.DisableResourceStatus) {
	if r.Spec.Type == joustv1.ResourceTiltfile {
		return status
	}
	status.Sources = []tiltv1.DisableSource{*tiltv1.DisableSourceFor(r.Name)}
	switch {
	case r.Status.ObservedGeneration == 0:
	case r.Status.Disabled:
		status.State, status.DisabledCount = tiltv1.DisableStateDisabled, 1
	default:
		status.State, status.EnabledCount = tiltv1.DisableStateEnabled, 1
	}
	return status
}

func kubernetesInfo(reader store.Reader, r *joustv1.Resource) *tiltv1.UIResourceKubernetes {
	name, info := r.Spec.Deploy.Name, &tiltv1.UIResourceKubernetes{}
	if apply := store.Get[tiltv1.KubernetesApply](reader, name); apply != nil {
		info.DisplayNames = apply.Status.DisplayNames
		info.PodUpdateStartTime = metav1.NewTime(apply.Status.LastApplyStartTime.Time)
	}
	discovery := store.Get[tiltv1.KubernetesDiscovery](reader, name)
	if discovery == nil || len(r.Status.CurrentPods) == 0 {
		return info
	}
	i := slices.IndexFunc(discovery.Status.Pods, func(p tiltv1.Pod) bool { return p.Name == r.Status.CurrentPods[0] })
	if i < 0 {
		return info
	}
	pod := &discovery.Status.Pods[i]
	info.PodName, info.PodCreationTime = pod.Name, pod.CreatedAt
	info.PodStatus, info.PodStatusMessage = pod.Status, strings.Join(pod.Errors, "\n")
	info.AllContainersReady = len(pod.Containers) > 0
	for _, c := range pod.Containers {
		info.AllContainersReady = info.AllContainersReady && c.Ready
		info.PodRestarts += c.Restarts
	}
	if stream := store.Get[tiltv1.PodLogStream](reader, tiltv1.PodLogStreamName(name, pod.Namespace, pod.Name)); stream != nil {
		info.SpanID = controller.SpanID(stream)
	}
	return info
}

// condition is true when there is no reason against it.
func condition(before *tiltv1.UIResourceStatus, kind tiltv1.UIResourceConditionType, reason string) tiltv1.UIResourceCondition {
	c := tiltv1.UIResourceCondition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.NowMicro()}
	if reason != "" {
		c.Status = metav1.ConditionFalse
	}
	if old := before.Condition(kind); old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	return c
}

func whyNotUpToDate(s *tiltv1.UIResourceStatus) string {
	if s.DisableStatus.State == tiltv1.DisableStateDisabled {
		return "Disabled"
	}
	switch s.UpdateStatus {
	case tiltv1.UpdateStatusOK, tiltv1.UpdateStatusNotApplicable:
		return ""
	case tiltv1.UpdateStatusError:
		return "UpdateError"
	case tiltv1.UpdateStatusPending, tiltv1.UpdateStatusInProgress:
		return "UpdatePending"
	default:
		return "Unknown"
	}
}

func whyNotReady(s *tiltv1.UIResourceStatus) string {
	switch update := whyNotUpToDate(s); {
	case update == "Disabled":
		return update
	case s.RuntimeStatus == tiltv1.RuntimeStatusOK,
		s.RuntimeStatus == tiltv1.RuntimeStatusNotApplicable && s.UpdateStatus == tiltv1.UpdateStatusOK:
		return ""
	case s.RuntimeStatus == tiltv1.RuntimeStatusError:
		return "RuntimeError"
	case s.RuntimeStatus == tiltv1.RuntimeStatusPending && s.UpdateStatus != tiltv1.UpdateStatusError:
		return "RuntimePending"
	default:
		return cmp.Or(update, "Unknown")
	}
}
