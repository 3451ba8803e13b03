package report

import (
	"cmp"
	"maps"
	"net/url"
	"strings"

	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Manifest is Tilt's word for a resource.
type Manifest struct {
	Name                 string
	ImageTargets         []imageTarget
	DeployTarget         deployTarget
	TriggerMode          int32
	ResourceDependencies []string
	SourceTiltfile       string
	Labels               map[string]string
}

type imageTarget struct {
	tiltv1.ImageMapSpec
	LiveUpdateName, DockerImageName, CmdImageName string
	LiveUpdateSpec                                tiltv1.LiveUpdateSpec
	// BuildDetails is the spec of a DockerImage or a CmdImage.
	BuildDetails     any
	IsLiveUpdateOnly bool
	FileWatchIgnores []tiltv1.IgnoreDef
}

// deployTarget has the fields of one of its embedded parts.
type deployTarget struct {
	Name             string
	Links            []link
	FileWatchIgnores []tiltv1.IgnoreDef
	*kubernetesTarget
	*localTarget
	*composeTarget
	// Object is what a resource of a type that Tilt lacks deploys.
	Object apis.Object `json:",omitempty"`
}

type link struct {
	URL  *url.URL
	Name string
}

type kubernetesTarget struct {
	tiltv1.KubernetesApplySpec
	PodReadinessMode joustv1.PodReadiness
}

type localTarget struct {
	UpdateCmdSpec *tiltv1.CmdSpec
	ServeCmd      struct {
		Argv []string
		Dir  string
		Env  []string
	}
	Deps           []string
	AllowParallel  bool
	ReadinessProbe *tiltv1.Probe
}

type composeTarget struct {
	Spec tiltv1.DockerComposeServiceSpec
}

func newManifest(index tiltfile.Index, r *joustv1.Resource, dependencies []string) Manifest {
	m := Manifest{
		Name: r.Name, TriggerMode: r.Spec.TriggerMode, Labels: map[string]string{},
		ImageTargets: imageTargets(index, r), DeployTarget: newDeployTarget(index, r),
	}
	m.ResourceDependencies = append(m.ResourceDependencies, dependencies...)
	maps.Copy(m.Labels, r.Labels)
	return m
}

func imageTargets(index tiltfile.Index, r *joustv1.Resource) (targets []imageTarget) {
	for _, image := range r.Spec.Images {
		target := imageTarget{ImageMapSpec: tiltfile.Find[tiltv1.ImageMap](index, image.ImageMap).Spec}
		switch build := index[image.Build].(type) {
		case *tiltv1.DockerImage:
			target.DockerImageName, target.BuildDetails = build.Name, build.Spec
		case *tiltv1.CmdImage:
			target.CmdImageName, target.BuildDetails = build.Name, build.Spec
		}
		if update := tiltfile.Find[tiltv1.LiveUpdate](index, image.Build.Name); update != nil {
			target.LiveUpdateName, target.LiveUpdateSpec = update.Name, update.Spec
		}
		if watch := tiltfile.Find[tiltv1.FileWatch](index, image.FileWatch); watch != nil {
			target.FileWatchIgnores = watch.Spec.Ignores
		}
		targets = append(targets, target)
	}
	if r.Spec.Type == joustv1.ResourceCompose {
		if spec := tiltfile.Find[tiltv1.DockerComposeService](index, r.Name).Spec; spec.Build != nil {
			targets = append(targets, composeBuildTarget(spec))
		}
	}
	// Tilt hangs the live update of a k8s_custom_deploy on an image that is never built.
	for _, name := range r.Spec.LiveUpdates {
		spec := tiltfile.Find[tiltv1.LiveUpdate](index, name).Spec
		if pods := spec.Selector.Kubernetes; pods != nil && pods.ImageMapName == "" {
			selector := cmp.Or(pods.Image, strings.TrimPrefix(name, r.Name+":"))
			targets = append(targets, imageTarget{
				ImageMapSpec: tiltv1.ImageMapSpec{Selector: selector}, LiveUpdateName: name, LiveUpdateSpec: spec, IsLiveUpdateOnly: true,
			})
		}
	}
	return targets
}

// composeBuildTarget is how Tilt lists an image that Compose builds.
func composeBuildTarget(spec tiltv1.DockerComposeServiceSpec) imageTarget {
	selector := spec.Image
	if selector == spec.Project.Name+"-"+spec.Service {
		selector = spec.Project.Name + "_" + spec.Service
	}
	details := struct{ Service, Context string }{Service: spec.Service}
	if paths := spec.Build.Paths; len(paths) > 0 {
		details.Context = paths[len(paths)-1]
	}
	return imageTarget{ImageMapSpec: tiltv1.ImageMapSpec{Selector: selector}, BuildDetails: details, FileWatchIgnores: spec.Build.Ignores}
}

func newDeployTarget(index tiltfile.Index, r *joustv1.Resource) deployTarget {
	target := deployTarget{Name: r.Name}
	for _, l := range r.Spec.Links {
		address, _ := url.Parse(l.URL) // the evaluation has checked it
		target.Links = append(target.Links, link{address, l.Name})
	}
	var paths []string
	for _, name := range r.Spec.FileWatches {
		watch := tiltfile.Find[tiltv1.FileWatch](index, name).Spec
		paths, target.FileWatchIgnores = append(paths, watch.WatchedPaths...), append(target.FileWatchIgnores, watch.Ignores...)
	}
	if r.Spec.Type == joustv1.ResourceLocal {
		target.localTarget = &localTarget{Deps: paths, AllowParallel: !r.Spec.Exclusive}
		if serve := r.Spec.Serve; serve != nil {
			target.ServeCmd.Argv, target.ServeCmd.Dir, target.ServeCmd.Env = serve.Args, serve.Dir, serve.Env
			target.ReadinessProbe = serve.ReadinessProbe
		}
	}
	if r.Spec.Deploy == nil {
		return target
	}
	switch deploy := index[*r.Spec.Deploy].(type) {
	case *tiltv1.Cmd:
		target.UpdateCmdSpec = &deploy.Spec
	case *tiltv1.KubernetesApply:
		target.kubernetesTarget = &kubernetesTarget{deploy.Spec, r.Spec.PodReadiness}
	case *tiltv1.DockerComposeService:
		target.composeTarget = &composeTarget{deploy.Spec}
	default:
		target.Object = deploy
	}
	return target
}
