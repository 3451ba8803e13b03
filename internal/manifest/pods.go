package manifest

import "k8s.io/apimachinery/pkg/labels"

// podTemplate returns the mapping that holds the metadata and spec of the pods
// that a built-in kind makes. For a Pod that is the object itself.
func (o *Object) podTemplate() fields {
	switch o.Group() + "/" + o.GetKind() {
	case "/Pod":
		return o.Object
	case "/PodTemplate":
		return mapAt(o.Object, "template")
	case "/ReplicationController", "batch/Job",
		"apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet",
		"extensions/Deployment", "extensions/ReplicaSet", "extensions/DaemonSet":
		return mapAt(o.Object, "spec", "template")
	case "batch/CronJob":
		return mapAt(o.Object, "spec", "jobTemplate", "spec", "template")
	}
	return nil
}

// HasPodTemplate reports whether o is a Pod or a built-in kind that makes pods.
func (o *Object) HasPodTemplate() bool { return o.podTemplate() != nil }

// PodLabels are the labels of the pods that o makes.
func (o *Object) PodLabels() map[string]string {
	return stringMap(mapAt(o.podTemplate(), "metadata", "labels"))
}

// Selects reports whether o is a Service whose non-empty selector matches the
// pods of workload. It does not compare namespaces.
func (o *Object) Selects(workload *Object) bool {
	selector := stringMap(mapAt(o.Object, "spec", "selector"))
	return o.Is("", "Service") && len(selector) > 0 &&
		labels.SelectorFromValidatedSet(selector).Matches(labels.Set(workload.PodLabels()))
}

// WantedPods is how many pods o keeps running at once. It is 0 for kinds that
// do not say, such as Jobs and custom resources, and 1 for a DaemonSet.
func (o *Object) WantedPods() int32 {
	if !o.HasPodTemplate() {
		return 0
	}
	switch o.GetKind() {
	case "Pod", "DaemonSet":
		return 1
	case "Deployment", "ReplicaSet", "StatefulSet", "ReplicationController":
		if n, ok := mapAt(o.Object, "spec")["replicas"].(int64); ok {
			return int32(n)
		}
		return 1
	}
	return 0
}

// Container is a container or init container of a pod template.
type Container struct {
	Name  string
	Image string
	Init  bool
	Ports []int32
}

// Containers lists the containers of o's pods, init containers last.
func (o *Object) Containers() []Container {
	var found []Container
	for _, key := range []string{"containers", "initContainers"} {
		for _, m := range mapsAt(o.podSpec(), key) {
			c := Container{Name: stringAt(m, "name"), Image: stringAt(m, "image"), Init: key == "initContainers"}
			for _, port := range mapsAt(m, "ports") {
				if n, ok := port["containerPort"].(int64); ok {
					c.Ports = append(c.Ports, int32(n))
				}
			}
			found = append(found, c)
		}
	}
	return found
}

func (o *Object) podSpec() fields { return mapAt(o.podTemplate(), "spec") }

func (o *Object) containers() []fields {
	return append(mapsAt(o.podSpec(), "initContainers"), mapsAt(o.podSpec(), "containers")...)
}
