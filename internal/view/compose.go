package view

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func (r *Resource) addComposeService(service *tiltv1.DockerComposeService) {
	for _, port := range service.Status.PortBindings {
		f := Forward{Host: port.HostIP, LocalPort: port.HostPort, ContainerPort: port.ContainerPort}
		if f.Host == "" || f.Host == "0.0.0.0" || f.Host == "::" {
			f.Host = "localhost"
		}
		if !slices.Contains(r.Forwards, f) {
			r.Forwards = append(r.Forwards, f)
		}
	}
	for _, replica := range service.Status.Replicas {
		r.Pods = append(r.Pods, composePod(replica))
	}
}

// composePod shows a Compose container as a pod of that one container, as its log spans do.
func composePod(replica tiltv1.DockerComposeReplica) tiltv1.Pod {
	state, started := replica.State, metav1.Time(replica.State.StartedAt)
	pod := tiltv1.Pod{Name: replica.Name, CreatedAt: started, Status: state.Status}
	container := tiltv1.Container{Name: replica.Name, ID: replica.ID}
	switch {
	case state.Running:
		pod.Status = cmp.Or(state.HealthStatus, state.Status)
		container.Ready = state.HealthStatus == "" || state.HealthStatus == "healthy"
		container.State.Running = &tiltv1.ContainerStateRunning{StartedAt: started}
	case state.FinishedAt.IsZero():
		container.State.Waiting = &tiltv1.ContainerStateWaiting{Reason: state.Status}
	default:
		container.State.Terminated = &tiltv1.ContainerStateTerminated{
			ExitCode: state.ExitCode, StartedAt: started, FinishedAt: metav1.Time(state.FinishedAt), Reason: state.Status,
		}
	}
	if state.Error != "" {
		pod.Errors = []string{state.Error}
	}
	pod.Containers = []tiltv1.Container{container}
	return pod
}
