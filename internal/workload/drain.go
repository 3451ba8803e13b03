package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	drainVolume = "joust-drain"
	drainDir    = "/.joust-drain"
	drainAgent  = drainDir + "/agent"
	// firstDrainPort is one that Control Plane reserves, so workloads rarely have it.
	firstDrainPort = 15021
)

// drainPort is the port of the workload's Service on which a stopping pod asks whether it may.
func (t *Template) drainPort() int32 {
	port := int32(firstDrainPort)
	for slices.Contains(t.Ports(), port) {
		port++
	}
	return port
}

// addDrain has every container wait, before its own preStop, until the proxy is done with the pod.
// The kubelet hears of a pod's end as early as the proxy does, so only the pod can hold SIGTERM back.
// Images need not have a shell, so an init container brings the agent.
func (b *podBuilder) addDrain() {
	limit := Grace(b.Spec) / 2
	if !b.TakesTraffic() || limit == 0 {
		return
	}
	b.addVolume(drainVolume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	b.pod.InitContainers = append(b.pod.InitContainers, corev1.Container{
		Name: drainVolume, Image: b.site.AgentImage, ImagePullPolicy: corev1.PullIfNotPresent, Args: []string{"install", drainAgent},
		VolumeMounts: []corev1.VolumeMount{{Name: drainVolume, MountPath: drainDir}}, SecurityContext: unprivileged(),
	})
	for i := range b.pod.Containers {
		c := &b.pod.Containers[i]
		command := []string{drainAgent, "drain", fmt.Sprintf("%s:%d", b.Name, b.drainPort()), limit.String()}
		if own := c.Lifecycle.PreStop; own != nil {
			command = append(command, own.Exec.Command...)
		}
		c.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: drainVolume, MountPath: drainDir, ReadOnly: true})
	}
}
