package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func composeBuiltins() []*Builtin {
	return []*Builtin{
		lang.Func("docker_compose", "Makes a resource of each service of a Compose project. Calls for the same project add up.", (*evaluation).dockerCompose),
		lang.Func("dc_resource", "Configures a service of an earlier `docker_compose` call.", (*evaluation).dcResource),
	}
}

type dockerComposeArgs struct {
	Configs     lang.Many[lang.Source] `arg:"configPaths,required" doc:"Compose files or blobs. Later ones override earlier ones."`
	EnvFile     lang.Path              `arg:"env_file" doc:"The file of variables to expand. The default is .env beside the first file."`
	ProjectName string                 `arg:"project_name" doc:"The default is COMPOSE_PROJECT_NAME, then the files' own name, then that of the first file's folder."`
	Profiles    lang.Strings           `arg:"profiles" doc:"Profiles to turn on. The default is COMPOSE_PROFILES."`
	Wait        bool                   `arg:"wait" doc:"Makes each update last until the service is running and healthy."`
}

func (e *evaluation) dockerCompose(a *dockerComposeArgs) error {
	if len(a.Configs) == 0 {
		return errors.New("it needs at least one Compose file")
	}
	project := e.composeProject(a)
	spec := compose.Project(project.Spec)
	spec.EnvFile, spec.Wait = cmp.Or(string(a.EnvFile), spec.EnvFile), spec.Wait || a.Wait
	spec.Profiles = append(spec.Profiles, a.Profiles...)
	for _, config := range a.Configs {
		switch {
		case config.Path == "":
			spec = spec.With(config.Blob.Text)
		case slices.Contains(spec.ConfigPaths, config.Path):
		case spec.YAML == "":
			spec.ConfigPaths = append(spec.ConfigPaths, config.Path)
		default: // it must still override the blob before it
			text, err := e.Files.Text(config.Path)
			if err != nil {
				return err
			}
			spec = spec.With(string(text))
		}
	}
	loaded, err := e.loadCompose(spec, a.Configs)
	if err != nil {
		return err
	}
	spec.Name = loaded.Name
	project.Spec = tiltv1.DockerComposeProject(spec)

	var services []*plan.ComposeService
	for _, name := range dependenciesFirst(loaded) {
		service := &plan.ComposeService{Resource: plan.Resource{Name: name, Place: e.in.Place()}}
		if at := slices.IndexFunc(project.Services, func(s *plan.ComposeService) bool { return s.Spec.Service == name }); at >= 0 {
			service = project.Services[at]
		}
		if err := e.describeService(service, loaded, loaded.Services[name]); err != nil {
			return fmt.Errorf("service %q: %w", name, err)
		}
		services = append(services, service)
	}
	project.Services = services
	return nil
}

// loadCompose puts the new sources through joust's own YAML reader first, for its limits and its plainer words.
func (e *evaluation) loadCompose(spec compose.Project, added []lang.Source) (*types.Project, error) {
	var fault error
	for _, source := range added {
		text, name, err := e.readSource(source)
		if err != nil {
			return nil, err
		}
		_, err = manifest.Documents(name, text)
		if refusal, ok := errors.AsType[*manifest.Error](err); ok && refusal.Limit {
			return nil, err
		}
		fault = cmp.Or(fault, err)
	}
	read := func(path string) ([]byte, error) {
		data, err := e.Files.Read(path)
		e.checkEncoding(path, data)
		return data, err
	}
	loaded, err := compose.Loader{Environ: e.Runner.CommandEnv(nil), Read: read}.Load(e.ctx, spec)
	if err != nil && strings.Contains(err.Error(), "yaml: ") {
		return nil, cmp.Or(fault, blameEncoding(err, spec.ConfigPaths...))
	}
	return loaded, err
}

// dependenciesFirst lists the services by name, except that each follows those it depends on.
func dependenciesFirst(project *types.Project) (names []string) {
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		service, enabled := project.Services[name]
		if !enabled || seen[name] {
			return
		}
		seen[name] = true
		for _, dependency := range slices.Sorted(maps.Keys(service.DependsOn)) {
			visit(dependency)
		}
		names = append(names, name)
	}
	for _, name := range project.ServiceNames() {
		visit(name)
	}
	return names
}

// composeProject returns the project that the call adds to.
func (e *evaluation) composeProject(a *dockerComposeArgs) *plan.ComposeProject {
	dir := e.in.Dir()
	if first := a.Configs[0].Path; first != "" {
		dir = filepath.Dir(first)
	}
	name := loader.NormalizeProjectName(a.ProjectName)
	key := cmp.Or(name, loader.NormalizeProjectName(filepath.Base(dir)))
	for _, project := range e.plan.Compose {
		if project.Key == key || project.Spec.Name == key {
			return project
		}
	}
	project := &plan.ComposeProject{Key: key, Spec: tiltv1.DockerComposeProject{Name: name, ProjectPath: dir}}
	e.plan.Compose = append(e.plan.Compose, project)
	return project
}

type dcResourceArgs struct {
	Name         string      `arg:"name,required" doc:"The service, or the name that an earlier call gave it."`
	Image        string      `arg:"image" doc:"The docker_build or custom_build to run, if its name is not the service's image."`
	TriggerMode  triggerMode `arg:"trigger_mode" doc:"Whether a change starts an update or waits for a trigger."`
	ResourceDeps []string    `arg:"resource_deps" doc:"Resources that must have been ready once before the first update, beside those of depends_on."`
	InferLinks   *bool       `arg:"infer_links" doc:"Whether published ports become links. They do unless this is False."`
	Links        links       `arg:"links" doc:"Addresses to show in the UIs."`
	Labels       labels      `arg:"labels" doc:"Groups in the UIs."`
	AutoInit     *bool       `arg:"auto_init" doc:"Whether it starts unasked. It does unless this is False."`
	ProjectName  string      `arg:"project_name" doc:"Which project's service is meant, if several have that name."`
	NewName      string      `arg:"new_name" doc:"The resource's name, in place of the service's."`
	RerunOnDeps  *bool       `arg:"rerun_on_deps,joust" doc:"Updates it again whenever one of its dependencies has updated."`
}

func (e *evaluation) dcResource(a *dcResourceArgs) error {
	service, err := e.findService(a.Name, loader.NormalizeProjectName(a.ProjectName))
	if err != nil {
		return err
	}
	if a.Image != "" {
		ref, err := imageref.Parse(a.Image)
		if err != nil {
			return err
		}
		service.Chosen = &ref
	}
	if a.NewName != "" {
		if err := checkResourceName(a.NewName); err != nil {
			return err
		}
		service.Name = a.NewName
	}
	if a.InferLinks != nil {
		service.NoInferredLinks = !*a.InferLinks
	}
	service.Merge(plan.Options{
		Trigger: a.TriggerMode.mode, AutoInit: a.AutoInit, RerunOnDeps: a.RerunOnDeps, Deps: a.ResourceDeps, Labels: a.Labels, Links: a.Links,
	})
	return nil
}

func (e *evaluation) findService(name, projectName string) (*plan.ComposeService, error) {
	var found []*plan.ComposeService
	var names []string
	for _, project := range e.plan.Compose {
		if projectName != "" && projectName != project.Key && projectName != project.Spec.Name {
			continue
		}
		for _, service := range project.Services {
			if names = append(names, service.Name); service.Name == name {
				found = append(found, service)
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("several Compose projects have a service %q. Say which with project_name, and give it a new_name", name)
	case len(e.plan.Compose) == 0:
		return nil, fmt.Errorf("no Docker Compose service found with name %q. Call docker_compose first", name)
	case len(names) == 0 && projectName != "":
		return nil, fmt.Errorf("there is no Compose project %q", projectName)
	}
	return nil, fmt.Errorf("no Docker Compose service found with name %q%s", name,
		cmp.Or(usererr.DidYouMean(name, names), ". If it is in a profile, turn that on"))
}
