package resource

import (
	"cmp"
	"slices"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// recipe is the objects that shape an update, as they were at one moment. It is immutable.
type recipe struct {
	spec    *joustv1.ResourceSpec
	objects []apis.Object
}

func readRecipe(r store.Reader, spec *joustv1.ResourceSpec) recipe {
	found := recipe{spec: spec}
	add := func(kind *apis.Kind, name string) {
		if kind == nil {
			return
		}
		if obj := r.Object(kind, name); obj != nil {
			found.objects = append(found.objects, obj)
		}
	}
	for _, image := range spec.Images {
		add(apis.KindNamed(image.Build.Kind), image.Build.Name)
		add(apis.KindFor[tiltv1.ImageMap](), image.ImageMap)
	}
	if spec.Deploy != nil {
		add(apis.KindNamed(spec.Deploy.Kind), spec.Deploy.Name)
	}
	for _, obj := range found.objects {
		if server, ok := obj.(llmazv1.Server); ok {
			for _, model := range server.Claims().Models {
				add(apis.KindFor[llmazv1.OpenModel](), model.Name)
			}
		}
		if cluster, ok := obj.(*joustv1.LocalCluster); ok {
			for _, pool := range slices.Concat(cluster.Spec.Control, cluster.Spec.Compute) {
				add(apis.KindFor[joustv1.NodePool](), pool)
			}
			for _, lb := range store.List[joustv1.ClusterLoadBalancer](r) {
				if lb.Spec.Cluster == cluster.Name {
					found.objects = append(found.objects, lb)
					for _, role := range lb.Spec.Roles {
						add(apis.KindFor[joustv1.LoadBalancerRole](), role)
					}
				}
			}
		}
		if playground, ok := obj.(*llmazv1.Playground); ok {
			add(apis.KindFor[llmazv1.BackendRuntime](), playground.Spec.BackendRuntimeConfig.BackendName)
		}
	}
	for _, name := range spec.LiveUpdates {
		add(apis.KindFor[tiltv1.LiveUpdate](), name)
	}
	return found
}

func (r recipe) find(kind, name string) apis.Object {
	for _, obj := range r.objects {
		if obj.GetName() == name && apis.KindOf(obj).Name == kind {
			return obj
		}
	}
	return nil
}

// differences names what would make an update by r differ from one by old.
func (r recipe) differences(old recipe) (names []string) {
	name := func(obj apis.Object) string { return apis.KindOf(obj).Name + " " + obj.GetName() }
	for _, obj := range r.objects {
		before := old.find(apis.KindOf(obj).Name, obj.GetName())
		unchanged := before != nil && before.GetUID() == obj.GetUID() &&
			(before.GetGeneration() == obj.GetGeneration() || apis.KindOf(obj).SameSpec(essence(before), essence(obj)))
		if !unchanged {
			names = append(names, name(obj))
		}
	}
	for _, before := range old.objects {
		if r.find(apis.KindOf(before).Name, before.GetName()) == nil {
			names = append(names, name(before))
		}
	}
	if r.spec != old.spec && !apis.Equal(r.spec.Serve, old.spec.Serve) {
		names = append(names, "the server's command")
	}
	return names
}

// essence returns obj without the fields whose change needs no update.
func essence(obj apis.Object) apis.Object {
	switch obj := obj.(type) {
	case *tiltv1.DockerImage:
		plain := *obj
		plain.Spec.CacheFrom = nil
		return &plain
	case *tiltv1.KubernetesApply:
		plain := *obj
		plain.Spec.RestartOn, plain.Spec.PortForwardTemplateSpec = nil, nil
		return &plain
	case *tiltv1.Tiltfile:
		plain := *obj
		plain.Spec.RestartOn, plain.Spec.StopOn = nil, nil
		return &plain
	}
	return obj
}

// tiltfile returns the Tiltfile that the resource loads, or nil.
func (r recipe) tiltfile() *tiltv1.Tiltfile {
	for _, obj := range r.objects {
		if tiltfile, ok := obj.(*tiltv1.Tiltfile); ok {
			return tiltfile
		}
	}
	return nil
}

// clusters names the Clusters that an update uses.
func (r recipe) clusters() (names []string) {
	for _, obj := range r.objects {
		switch obj := obj.(type) {
		case *tiltv1.KubernetesApply:
			names = append(names, cmp.Or(obj.Spec.Cluster, tiltv1.ClusterNameDefault))
		case *joustv1.Workload:
			if obj.Spec.ResolvedBackend() == joustv1.BackendKubernetes {
				names = append(names, cmp.Or(obj.Spec.Cluster, tiltv1.ClusterNameDefault))
			}
		case llmazv1.Server:
			if llmazv1.BackendOf(obj) == joustv1.BackendKubernetes {
				names = append(names, cmp.Or(obj.GetAnnotations()[llmazv1.AnnotationCluster], tiltv1.ClusterNameDefault))
			}
		case *tiltv1.DockerComposeService:
			names = append(names, tiltv1.ClusterNameDocker)
		case *tiltv1.DockerImage:
			names = append(names, obj.Spec.Cluster)
		case *tiltv1.CmdImage:
			names = append(names, obj.Spec.Cluster)
		}
	}
	return names
}

// bases names the ImageMaps of the images that image is built on.
func (r recipe) bases(image joustv1.ResourceImage) []string {
	switch build := r.find(image.Build.Kind, image.Build.Name).(type) {
	case *tiltv1.DockerImage:
		return build.Spec.ImageMaps
	case *tiltv1.CmdImage:
		return build.Spec.ImageMaps
	}
	return nil
}

func (r recipe) liveUpdates() (all []*tiltv1.LiveUpdate) {
	for _, obj := range r.objects {
		if liveUpdate, ok := obj.(*tiltv1.LiveUpdate); ok {
			all = append(all, liveUpdate)
		}
	}
	return all
}

// syncsOf names the LiveUpdates that carry what a FileWatch sees.
func (r recipe) syncsOf(watch string) (names []string) {
	for _, liveUpdate := range r.liveUpdates() {
		if slices.Contains(sourcesOf(liveUpdate), watch) {
			names = append(names, liveUpdate.Name)
		}
	}
	return names
}

func sourcesOf(liveUpdate *tiltv1.LiveUpdate) (watches []string) {
	for _, source := range liveUpdate.Spec.Sources {
		watches = append(watches, source.FileWatch)
	}
	return watches
}
