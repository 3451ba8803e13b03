package isolate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/imageref"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// override is a Compose document, by section, entry and key. The values are YAML.
type override map[string]map[string]map[string]string

func (o override) set(section, entry, key, value string) {
	if o[section] == nil {
		o[section] = map[string]map[string]string{}
	}
	if o[section][entry] == nil {
		o[section][entry] = map[string]string{}
	}
	o[section][entry][key] = value
}

func (o override) String() string {
	var text strings.Builder
	for _, section := range slices.Sorted(maps.Keys(o)) {
		fmt.Fprintf(&text, "%s:\n", section)
		for _, entry := range slices.Sorted(maps.Keys(o[section])) {
			fmt.Fprintf(&text, "  %q:\n", entry)
			for _, key := range slices.Sorted(maps.Keys(o[section][entry])) {
				fmt.Fprintf(&text, "    %s: %s\n", key, o[section][entry][key])
			}
		}
	}
	return text.String()
}

func (r *rewrite) compose() error {
	byProject := map[string][]*tiltv1.DockerComposeService{}
	for _, service := range objectsOf[tiltv1.DockerComposeService](r) {
		byProject[service.Spec.Project.Name] = append(byProject[service.Spec.Project.Name], service)
	}
	for _, name := range slices.Sorted(maps.Keys(byProject)) {
		if err := r.composeProject(byProject[name]); err != nil {
			return fmt.Errorf("the Compose project %s: %w", name, err)
		}
	}
	return nil
}

func (r *rewrite) composeProject(services []*tiltv1.DockerComposeService) error {
	project := compose.Project(services[0].Spec.Project)
	project.Name += "-" + r.Suffix
	loaded, err := r.LoadCompose(tiltv1.DockerComposeProject(project))
	if err != nil {
		return err
	}
	changes := override{}
	// Names that Compose derives from the project's differ already.
	rename := func(section, entry, name string, external types.External) {
		if !bool(external) && !strings.Contains(name, project.Name) {
			changes.set(section, entry, "name", strconv.Quote(name+"-"+r.Suffix))
		}
	}
	for key, volume := range loaded.Volumes {
		rename("volumes", key, volume.Name, volume.External)
	}
	for key, network := range loaded.Networks {
		rename("networks", key, network.Name, network.External)
	}
	for _, service := range services {
		if err := r.composeService(&service.Spec, loaded.Services[service.Spec.Service], changes); err != nil {
			return err
		}
	}
	if len(changes) > 0 {
		project = project.With(changes.String())
	}
	for _, service := range services {
		service.Spec.Project = tiltv1.DockerComposeProject(project)
	}
	return nil
}

func (r *rewrite) composeService(spec *tiltv1.DockerComposeServiceSpec, config types.ServiceConfig, changes override) error {
	set := func(key, value string) { changes.set("services", spec.Service, key, value) }
	if config.ContainerName != "" {
		set("container_name", strconv.Quote(config.ContainerName+"-"+r.Suffix))
	}
	switch {
	case len(spec.ImageMaps) > 0:
		spec.Image = "" // the build's own tag is enough, and this one would be shared
	case config.Build != nil && spec.Image != "":
		ref, err := imageref.Parse(spec.Image)
		if err != nil {
			return err
		}
		spec.Image = ref.WithTag(cmp.Or(ref.Tag, "latest") + "-" + r.Suffix).String()
		set("image", strconv.Quote(spec.Image))
	}
	if len(config.Ports) > 0 {
		ports := slices.Clone(config.Ports)
		for i := range ports {
			declared, _ := strconv.Atoi(ports[i].Published) // none or a range: Docker picks one
			own, err := r.move(declared)
			if err != nil {
				return err
			}
			if ports[i].Published = ""; own != 0 {
				ports[i].Published = strconv.Itoa(own)
			}
		}
		list, err := json.Marshal(ports)
		if err != nil {
			return err
		}
		set("ports", "!override "+string(list))
	}
	spec.ConfigHash = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, spec.ConfigHash, r.Suffix, changes["services"][spec.Service])))
	return nil
}
