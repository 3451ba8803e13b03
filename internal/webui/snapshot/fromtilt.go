package snapshot

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/tiltview"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// stateFromTilt makes what it can of a snapshot that Tilt took, which has no dependencies, steps or containers.
func stateFromTilt(from *tiltview.View) *view.State {
	state := &view.State{
		Project:   view.Project{Name: "Tilt snapshot", Args: []string{}, StartedAt: from.TiltStartTime},
		Resources: []*view.Resource{}, Buttons: []view.Button{}, Clusters: []view.Cluster{},
	}
	if from.UISession != nil && from.UISession.Status.TiltfileKey != "" {
		path := from.UISession.Status.TiltfileKey
		state.Project.Name, state.Project.Tiltfile = filepath.Base(filepath.Dir(path)), path
	}
	for _, source := range withoutNil(from.UIResources) {
		status := statusFromTilt(&source.Status)
		state.Resources = append(state.Resources, &view.Resource{
			Name: source.Name, Type: typeFromTilt(&source.Status), Health: view.HealthOf(&status), Status: status,
			Labels:    slices.AppendSeq([]string{}, maps.Keys(source.Labels)),
			DependsOn: []string{}, Pods: []tiltv1.Pod{}, Forwards: []view.Forward{}, Buttons: []view.Button{},
		})
	}
	return state
}

func typeFromTilt(status *tiltv1.UIResourceStatus) joustv1.ResourceType {
	for _, spec := range status.Specs {
		switch spec.Type {
		case "k8s":
			return joustv1.ResourceKubernetes
		case "docker-compose":
			return joustv1.ResourceCompose
		case "local":
			return joustv1.ResourceLocal
		}
	}
	return joustv1.ResourceTiltfile
}

func statusFromTilt(from *tiltv1.UIResourceStatus) joustv1.ResourceStatus {
	status := joustv1.ResourceStatus{
		ObservedGeneration: 1, Disabled: from.DisableStatus.State == "Disabled", TriggerMode: from.TriggerMode,
		Update: from.UpdateStatus, Runtime: from.RuntimeStatus, LastDeployTime: from.LastDeployTime, Links: from.EndpointLinks,
		Ready: from.RuntimeStatus == tiltv1.RuntimeStatusOK ||
			from.RuntimeStatus == tiltv1.RuntimeStatusNotApplicable && from.UpdateStatus == tiltv1.UpdateStatusOK,
	}
	if pod := from.K8sResourceInfo; pod != nil {
		status.Restarts, status.RuntimeMessage = pod.PodRestarts, pod.PodStatus+" "+pod.PodStatusMessage
	}
	for _, build := range from.BuildHistory {
		status.History = append(status.History, joustv1.Update{
			SpanID: build.SpanID, Change: joustv1.Change{Since: build.StartTime, Reasons: []joustv1.Reason{}}, Method: joustv1.MethodFull,
			StartedAt: build.StartTime, FinishedAt: build.FinishTime, Error: build.Error, Warnings: build.Warnings,
		})
	}
	switch {
	case status.Update == tiltv1.UpdateStatusError && len(status.History) > 0:
		status.Failure = &joustv1.Failure{Stage: joustv1.StageUpdate, Message: status.History[0].Error}
	case status.Runtime == tiltv1.RuntimeStatusError:
		status.Failure = &joustv1.Failure{Stage: joustv1.StageRuntime, Message: status.RuntimeMessage}
	}
	return status
}
