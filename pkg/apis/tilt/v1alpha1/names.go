package v1alpha1

import (
	"strconv"
	"strings"
)

// Annotations that tie objects to resources and logs.
const (
	// AnnotationResource names the resource whose log gets the object's output.
	AnnotationResource = "tilt.dev/resource"
	// AnnotationSpanID names the span of the log that gets it.
	AnnotationSpanID = "tilt.dev/log-span-id"
	// AnnotationManagedBy marks an object that the scheduler runs; its own controller must not.
	AnnotationManagedBy = "tilt.dev/managed-by"
	// AnnotationOwnerKind is OwnerKindCmdServer on the Cmd of a serve_cmd.
	AnnotationOwnerKind = "tilt.dev/owner-kind"
	// AnnotationOwnerName is the resource of a serve_cmd.
	AnnotationOwnerName = "tilt.dev/owner-name"
	// AnnotationButtonType marks the built-in buttons.
	AnnotationButtonType = "tilt.dev/uibutton-type"
)

// Annotations of a Cmd that stands for a container.
const (
	// AnnotationStop, when "true", stops the process and leaves the Cmd to report how it ended.
	AnnotationStop = "joust.dev/stop"
	// AnnotationPod and AnnotationContainer label its lines in the log.
	AnnotationPod       = "joust.dev/pod"
	AnnotationContainer = "joust.dev/container"
	// AnnotationLogPrefix is put before each of its lines.
	AnnotationLogPrefix = "joust.dev/log-prefix"
)

// Values of annotations.
const (
	OwnerKindCmdServer      = "CmdServer"
	ButtonTypeDisableToggle = "DisableToggle"
	ButtonTypeStopBuild     = "StopBuild"
)

// Names of objects that exist once.
const (
	MainTiltfileName   = "(Tiltfile)"
	SessionName        = "Tiltfile" // of the Session and the UISession
	ClusterNameDefault = "default"
	ClusterNameDocker  = "docker"
	TriggerQueueName   = "tilt-trigger-queue"
	DefaultRepoName    = "default"
)

// DisableKey is the key of a resource's disable ConfigMap. Its value is "true" or "false".
const DisableKey = "isDisabled"

// SanitizeName replaces the characters that an object's name cannot hold.
func SanitizeName(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("_", len(name))
	}
	return strings.ReplaceAll(strings.ReplaceAll(name, "/", "_"), "%", "_")
}

// DisableConfigMapName names the ConfigMap that switches a resource off.
func DisableConfigMapName(resource string) string { return SanitizeName(resource + "-disable") }

// DisableSourceFor points at the switch of a resource.
func DisableSourceFor(resource string) *DisableSource {
	return &DisableSource{ConfigMap: &ConfigMapDisableSource{Name: DisableConfigMapName(resource), Key: DisableKey}}
}

// DisableToggleName names the ToggleButton that enables and disables a resource.
func DisableToggleName(resource string) string { return DisableConfigMapName(resource) }

// ToggleUIButtonName names the UIButton that a ToggleButton owns.
func ToggleUIButtonName(toggle string) string { return "toggle-" + toggle }

// StopBuildButtonName names the UIButton that cancels a resource's update.
func StopBuildButtonName(resource string) string { return SanitizeName(resource + "-stopbuild") }

// UpdateCmdName names the Cmd of a local resource's cmd.
func UpdateCmdName(resource string) string { return SanitizeName(resource + ":update") }

// ServeCmdName names the nth Cmd of a local resource's serve_cmd.
func ServeCmdName(resource string, n int) string {
	return SanitizeName(resource + "-serve-" + strconv.Itoa(n))
}

// LocalFileWatchName names the FileWatch of a local resource's deps.
func LocalFileWatchName(resource string) string { return SanitizeName("local:" + resource) }

// ImageFileWatchName names the FileWatch of an image's inputs.
func ImageFileWatchName(image string) string { return SanitizeName("image:" + image) }

// ConfigsFileWatchName names the FileWatch of the files that a Tiltfile read.
func ConfigsFileWatchName(tiltfile string) string { return SanitizeName("configs:" + tiltfile) }

// ImageMapName names the ImageMap of an image.
func ImageMapName(image string) string { return SanitizeName(image) }

// ImageMapNameIn names the ImageMap of an image for a Cluster, since each has its own registry.
func ImageMapNameIn(cluster, image string) string {
	if cluster == "" || cluster == ClusterNameDefault || cluster == ClusterNameDocker {
		return ImageMapName(image)
	}
	return ImageMapName(image + "@" + cluster)
}

// ImageBuildName names the DockerImage, CmdImage and LiveUpdate of a resource's image.
func ImageBuildName(resource, image string) string { return SanitizeName(resource + ":" + image) }

// PortForwardName names the PortForward of a KubernetesDiscovery.
func PortForwardName(discovery, pod string) string { return SanitizeName(discovery + "-" + pod) }

// PodLogStreamName names the PodLogStream of one pod of a KubernetesDiscovery.
func PodLogStreamName(discovery, namespace, pod string) string {
	return SanitizeName(discovery + "-" + namespace + "-" + pod)
}
