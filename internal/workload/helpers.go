package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/manifest"
)

// RelayObject renders the relay's Deployment.
func RelayObject(name, image string) *manifest.Object {
	pod := helperPod(name, image, "relay")
	pod.Spec.Containers[0].SecurityContext = unprivileged()
	return object("apps/v1", "Deployment", &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: pod.Labels}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod, Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
	}})
}

// unprivileged meets the restricted Pod Security Standard.
func unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser: new(int64(65534)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// NodeHelperObject renders a DaemonSet whose pods have nodeDir mounted, and wait for commands.
func NodeHelperObject(name, image, nodeDir string) *manifest.Object {
	pod := helperPod(name, image, "pause")
	pod.Spec.Volumes = []corev1.Volume{{Name: "node", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: nodeDir, Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "node", MountPath: nodeDir}}
	return object("apps/v1", "DaemonSet", &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: pod.Labels}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
	}})
}

// NodeRecordObject renders a ConfigMap that says which image can reach the nodes' folders.
func NodeRecordObject(name, image string) *manifest.Object {
	return object("v1", "ConfigMap", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"image": image}})
}

// HelperContainer names the only container of a helper's pod.
const HelperContainer = "agent"

func helperPod(name, image string, args ...string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{LabelHelper: name}}, Spec: corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: HelperContainer, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Args: args}},
		TerminationGracePeriodSeconds: new(int64(1)), AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
	}}
}
