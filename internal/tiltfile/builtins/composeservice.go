package builtins

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// describeService fills in what the Compose files say of a service. What dc_resource has said stays.
func (e *evaluation) describeService(service *plan.ComposeService, project *types.Project, config types.ServiceConfig) (err error) {
	service.Spec = tiltv1.DockerComposeServiceSpec{Service: config.Name, Image: config.Image}
	names := []string{config.Image}
	if config.Image == "" {
		// Compose has named its builds both ways.
		names = []string{project.Name + "-" + config.Name, project.Name + "_" + config.Name}
	}
	service.Refs = nil
	for _, name := range names {
		if ref, err := imageref.Parse(name); err == nil {
			service.Refs = append(service.Refs, ref)
		}
	}
	if config.Build != nil {
		service.Spec.Image = names[0]
		if service.Spec.Build, err = e.composeBuild(config); err != nil {
			return err
		}
	}
	service.Mounts, service.After = nil, nil
	for _, volume := range config.Volumes {
		if volume.Type == types.VolumeTypeBind {
			service.Mounts = append(service.Mounts, tiltv1.IgnoreDef{BasePath: volume.Source})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.DependsOn)) {
		if _, enabled := project.Services[name]; !enabled {
			continue
		}
		dependency := config.DependsOn[name]
		service.After = append(service.After, name)
		if dependency.Condition != types.ServiceConditionStarted {
			service.Spec.WaitFor = append(service.Spec.WaitFor,
				tiltv1.DockerComposeDependency{Service: name, Condition: dependency.Condition, Optional: !dependency.Required})
		}
	}
	service.Spec.ConfigHash, err = configHash(project, config)
	return err
}

// composeBuild finds the files that a build section reads.
func (e *evaluation) composeBuild(config types.ServiceConfig) (*tiltv1.DockerComposeBuild, error) {
	context, build := config.Build.Context, &tiltv1.DockerComposeBuild{}
	for _, other := range slices.Sorted(maps.Values(config.Build.AdditionalContexts)) {
		if filepath.IsAbs(other) {
			build.Paths = append(build.Paths, other)
		}
	}
	if !filepath.IsAbs(context) {
		return build, nil // a URL
	}
	dockerfile := hostpath.Resolve(context, cmp.Or(config.Build.Dockerfile, "Dockerfile"))
	build.Paths = append(build.Paths, context)
	ignores, found, err := e.readIgnoreFile(context, dockerfile+".dockerignore")
	if !found {
		ignores, _, err = e.readIgnoreFile(context, filepath.Join(context, ".dockerignore"))
	}
	build.Ignores = append(ignores, tiltv1.IgnoreDef{BasePath: filepath.Join(context, ".git")}, tiltv1.IgnoreDef{BasePath: e.Path})
	// The Dockerfile may be ignored or mounted, so it acts through a reload.
	if config.Build.DockerfileInline == "" {
		text, _ := e.Files.Read(dockerfile) // Compose reports one that is missing, if it is needed
		build.DockerfileHash = fmt.Sprintf("%x", sha256.Sum256(text))
	}
	return build, err
}

// configHash covers the service and the project's definitions that it uses.
func configHash(project *types.Project, config types.ServiceConfig) (string, error) {
	alone := types.Project{Services: types.Services{config.Name: config},
		Networks: project.Networks, Volumes: project.Volumes, Secrets: project.Secrets, Configs: project.Configs}
	used := alone.WithoutUnnecessaryResources()
	data, err := json.Marshal([]any{config, used.Networks, used.Volumes, used.Secrets, used.Configs})
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
