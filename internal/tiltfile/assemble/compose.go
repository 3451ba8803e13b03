package assemble

import (
	"slices"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func (a *assembler) compose() error {
	for _, project := range a.plan.Compose {
		for _, service := range project.Services {
			if err := a.addService(project, service); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *assembler) addService(project *plan.ComposeProject, service *plan.ComposeService) error {
	if a.plan.Settings.DefaultRegistry != nil {
		return service.Place.Errorf("default_registry is not supported with docker compose")
	}
	a.useCluster(tiltv1.ClusterNameDocker, tiltv1.ClusterSpec{Connection: &tiltv1.ClusterConnection{Docker: &tiltv1.DockerClusterConnection{}}})
	declared := service.Resource
	declared.Deps = nil
	for _, other := range project.Services {
		if slices.Contains(service.After, other.Spec.Service) {
			declared.Deps = append(declared.Deps, other.Name)
		}
	}
	declared.Deps = distinct(append(declared.Deps, service.Deps...))
	r, err := a.newResource(declared, joustv1.ResourceCompose)
	if err != nil {
		return err
	}
	r.Spec.NoInferredLinks = service.NoInferredLinks

	spec := service.Spec
	spec.Project, spec.DisableSource = project.Spec, tiltv1.DisableSourceFor(r.Name)
	b, err := a.serviceBuild(service)
	if err != nil {
		return err
	}
	if b != nil {
		spec.Build = nil
		// The build takes the name in the Compose files only if that is its own. It may be another image's.
		if !slices.ContainsFunc(service.Refs, b.selector.Matches) || service.Refs[0].Digest != "" {
			spec.Image = ""
		}
		spec.ImageMaps, err = a.useImages(r, []*build{b}, tiltv1.ClusterNameDocker, func(string) tiltv1.LiveUpdateSelector {
			return tiltv1.LiveUpdateSelector{DockerCompose: &tiltv1.LiveUpdateDockerComposeSelector{Service: r.Name}}
		})
	} else if spec.Build != nil {
		a.watch(r, tiltv1.SanitizeName("compose:"+r.Name), spec.Build.Paths, slices.Concat(spec.Build.Ignores, service.Mounts))
	}
	a.deploy(r, &tiltv1.DockerComposeService{ObjectMeta: named(r.Name), Spec: spec})
	return err
}

// serviceBuild returns the Tiltfile's build that replaces the service's image, or nil.
func (a *assembler) serviceBuild(service *plan.ComposeService) (*build, error) {
	refs := service.Refs
	if service.Chosen != nil {
		refs = []imageref.Ref{*service.Chosen}
	}
	for _, ref := range refs {
		switch b := a.builds.find(ref); {
		case b == nil:
		case b.Entrypoint != nil || b.Args != nil:
			return nil, b.Place.Errorf("entrypoint and container_args are not supported for Docker Compose resources. Set entrypoint or command on the service %q", service.Spec.Service)
		default:
			return b, nil
		}
	}
	if service.Chosen != nil {
		a.Warnf("dc_resource(%q) names the image %s, which no docker_build or custom_build makes; the service keeps its own", service.Name, service.Chosen)
	}
	return nil, nil
}
