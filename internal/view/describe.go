package view

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// partKinds are the kinds that feed the view. partOf says where each of their objects goes.
func partKinds() []*apis.Kind {
	return []*apis.Kind{
		apis.KindFor[joustv1.Resource](), apis.KindFor[tiltv1.Tiltfile](), apis.KindFor[tiltv1.Cluster](),
		apis.KindFor[tiltv1.UIButton](), apis.KindFor[tiltv1.FileWatch](), apis.KindFor[tiltv1.KubernetesDiscovery](),
		apis.KindFor[tiltv1.PortForward](), apis.KindFor[tiltv1.PodLogStream](), apis.KindFor[tiltv1.DockerComposeService](),
		apis.KindFor[joustv1.Workload](), apis.KindFor[tiltv1.Cmd](), apis.KindFor[llmazv1.Playground](), apis.KindFor[llmazv1.Service](), apis.KindFor[tiltv1.UISession](),
		apis.KindFor[joustv1.LocalCluster](), apis.KindFor[joustv1.ClusterLoadBalancer](), apis.KindFor[joustv1.ClusterTask](),
	}
}

// partOf names the resource that obj describes, or "" for the daemon. It reports false if obj is not shown.
func partOf(obj apis.Object) (resource string, ok bool) {
	resource = obj.GetAnnotations()[tiltv1.AnnotationResource]
	switch obj := obj.(type) {
	case *joustv1.Resource:
		return obj.Name, true
	case *tiltv1.Tiltfile:
		return "", obj.Name == tiltv1.MainTiltfileName
	case *tiltv1.Cluster, *tiltv1.UISession, *joustv1.LocalCluster, *joustv1.ClusterLoadBalancer, *joustv1.ClusterTask:
		return "", true
	case *tiltv1.UIButton:
		at, builtIn := obj.Spec.Location, obj.Annotations[tiltv1.AnnotationButtonType]
		if builtIn == tiltv1.ButtonTypeDisableToggle || builtIn == tiltv1.ButtonTypeStopBuild {
			return "", false
		}
		if strings.EqualFold(string(at.ComponentType), string(tiltv1.ComponentTypeGlobal)) {
			return "", true
		}
		return at.ComponentID, true
	case *tiltv1.FileWatch:
		return resource, resource != "" && obj.Status.Error != ""
	case *tiltv1.PodLogStream:
		return resource, resource != "" && obj.Status.Error != ""
	case *tiltv1.Cmd:
		return resource, resource != "" && obj.Annotations[tiltv1.AnnotationPod] != ""
	case *tiltv1.PortForward:
		return resource, resource != ""
	case llmazv1.Server:
		return cmp.Or(resource, llmazv1.WorkloadName(obj)), true
	}
	return cmp.Or(resource, obj.GetName()), true
}

func describeDaemon(project Project, parts []apis.Object) (Project, []Button) {
	buttons := []Button{}
	for _, part := range parts {
		switch part := part.(type) {
		case *tiltv1.Tiltfile:
			project.Args = part.Spec.Args
		case *tiltv1.UISession:
			project.NoSnapshots = slices.Contains(part.Status.FeatureFlags, tiltv1.UIFeatureFlag{Name: "snapshots"})
		case *tiltv1.UIButton:
			buttons = append(buttons, Button{part.Name, part.Spec})
		}
	}
	project.Args = orEmpty(project.Args)
	return project, buttons
}

func describeResource(source *joustv1.Resource, parts []apis.Object) *Resource {
	r := &Resource{
		Name: source.Name, Type: source.Spec.Type, Labels: orEmpty(slices.Sorted(maps.Keys(source.Labels))),
		DependsOn: orEmpty(source.Spec.DependsOn), HasLiveUpdate: len(source.Spec.LiveUpdates) > 0,
		Health: HealthOf(&source.Status), Status: source.Status,
		Pods: []tiltv1.Pod{}, Forwards: []Forward{}, Buttons: []Button{},
	}
	r.addNotes(source)
	for _, part := range parts {
		switch part := part.(type) {
		case *tiltv1.UIButton:
			r.Buttons = append(r.Buttons, Button{part.Name, part.Spec})
		case *tiltv1.FileWatch:
			r.Warnings = append(r.Warnings, "watching files: "+part.Status.Error)
		case *tiltv1.PodLogStream:
			r.Warnings = append(r.Warnings, "reading the log of "+part.Spec.Pod+": "+part.Status.Error)
		case *tiltv1.KubernetesDiscovery:
			r.Pods = append(r.Pods, part.Status.Pods...)
		case *tiltv1.PortForward:
			r.addForwards(part)
		case *tiltv1.DockerComposeService:
			r.addComposeService(part)
		case *joustv1.Workload:
			r.addWorkload(part, parts)
		case llmazv1.Server:
			if deploy := source.Spec.Deploy; deploy != nil && deploy.Kind == apis.KindOf(part).Name {
				r.Model = apis.Key(part)
				for _, warning := range part.Serving().Warnings {
					r.Warnings = append(r.Warnings, warning.String())
				}
			}
		}
	}
	slices.SortStableFunc(r.Pods, func(a, b tiltv1.Pod) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	return r
}

// HealthOf sums a status up.
func HealthOf(status *joustv1.ResourceStatus) Health {
	switch {
	case status.Disabled:
		return HealthDisabled
	case status.Update == tiltv1.UpdateStatusInProgress:
		return HealthUpdating
	case status.Failure != nil:
		return HealthError
	case status.Busy():
		return HealthPending
	case status.Ready:
		return HealthOK
	}
	return HealthIdle
}

// addNotes takes the description and tags from obj's annotations.
func (r *Resource) addNotes(obj apis.Object) {
	notes := obj.GetAnnotations()
	r.Description = cmp.Or(notes[joustv1.AnnotationDescription], r.Description)
	encoded := notes[joustv1.AnnotationTags]
	if encoded == "" {
		return
	}
	var tags map[string]json.RawMessage
	if json.Unmarshal([]byte(encoded), &tags) != nil {
		r.Warnings = append(r.Warnings, "the annotation "+joustv1.AnnotationTags+" is not a JSON object")
	}
	r.Tags = map[string]string{}
	for key, value := range tags {
		text := string(value)
		_ = json.Unmarshal(value, &text) // a number or a bool stays as it is written
		r.Tags[key] = text
	}
}

func (r *Resource) addForwards(forward *tiltv1.PortForward) {
	for _, status := range forward.Status.ForwardStatuses {
		f := Forward{LocalPort: status.LocalPort, ContainerPort: status.ContainerPort, Pod: forward.Spec.PodName, Error: status.Error}
		for _, wanted := range forward.Spec.Forwards {
			if wanted.LocalPort == status.LocalPort {
				f.Host = wanted.Host
			}
		}
		f.Host = cmp.Or(f.Host, "localhost")
		r.Forwards = append(r.Forwards, f)
	}
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Resource returns the resource of that name, or nil.
func (s *State) Resource(name string) *Resource {
	for _, r := range s.Resources {
		if r.Name == name {
			return r
		}
	}
	return nil
}
