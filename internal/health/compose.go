package health

import (
	"cmp"
	"slices"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func judgeCompose(service *tiltv1.DockerComposeService) Verdict {
	v := Verdict{Status: tiltv1.RuntimeStatusPending, Message: "there is no container", Replicas: 1}
	if service == nil || service.Status.ContainerState == nil {
		return v
	}
	for _, binding := range service.Status.PortBindings {
		if link := portLink(binding.HostIP, binding.HostPort, "", ""); !slices.Contains(v.Links, link) {
			v.Links = append(v.Links, link)
		}
	}
	state := service.Status.ContainerState
	v.Running, v.Replicas = state.Running, int32(max(len(service.Status.Replicas), 1))
	switch {
	case state.Error != "":
		v.set(tiltv1.RuntimeStatusError, "%s", state.Error)
	case state.Status == "restarting" && state.ExitCode != 0:
		v.set(tiltv1.RuntimeStatusError, "the container keeps exiting with code %d", state.ExitCode)
	case state.Status == "running" && state.HealthStatus == "unhealthy":
		v.set(tiltv1.RuntimeStatusError, "the container's health check fails")
	case state.Status == "running" && state.HealthStatus == "starting":
		v.Message = "the container's health check has not passed yet"
	case state.Status == "running", state.Status == "exited" && state.ExitCode == 0:
		v.Status, v.Message, v.ReadyReplicas = tiltv1.RuntimeStatusOK, "", v.Replicas
	case state.Status == "exited", state.Status == "dead":
		v.set(tiltv1.RuntimeStatusError, "the container exited with code %d", state.ExitCode)
	default:
		v.Message = "the container is " + cmp.Or(state.Status, "starting")
	}
	if v.Status == tiltv1.RuntimeStatusError {
		v.Container = service.Status.ContainerName
	}
	return v
}
