package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
)

func (w *writer) compose() {
	for _, base := range []string{"compose", "docker-compose"} {
		for _, extension := range []string{".yaml", ".yml"} {
			if !w.has(base + extension) {
				continue
			}
			files := []string{base + extension}
			if override := base + ".override" + extension; w.has(override) {
				files = append(files, override)
			}
			w.section(files[0], "Each Compose service is a resource. One with a build section is rebuilt on each save.")
			w.line("docker_compose(%s)", quoteAll(files))
			return
		}
	}
}

func (w *writer) loneDockerfile() {
	if !w.has("Dockerfile") {
		return
	}
	name := w.name(w.folderName("."))
	var ports []string
	for _, exposed := range regexp.MustCompile(`(?mi)^\s*EXPOSE\s+(\d+)`).FindAllStringSubmatch(w.read("Dockerfile"), -1) {
		ports = append(ports, "127.0.0.1:"+exposed[1]+":"+exposed[1])
	}
	w.section("a Dockerfile", "Builds the image on each save, and runs it with Docker Compose.")
	w.line("docker_build(%s, '.')", quote(name))
	w.line("docker_compose(encode_yaml({'services': {%s: {'image': %s, 'ports': %s}}}))", quote(name), quote(name), quoteAll(ports))
}

// kubernetes describes charts, kustomizations and plain manifests, and the images in them that are built here.
func (w *writer) kubernetes() {
	var claimed []string // folders whose YAML is not plain
	within := func(name string) bool {
		return slices.ContainsFunc(claimed, func(folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") })
	}
	var images []string
	charts := w.named("Chart.yaml")
	slices.SortStableFunc(charts, func(a, b string) int { return len(a) - len(b) }) // a chart before its subcharts
	for _, name := range charts {
		if folder := path.Dir(name); !within(name) {
			claimed = append(claimed, folder)
			w.section("the chart in "+folder, "Renders the chart. Pass values= or set= to change its values.")
			w.line("k8s_yaml(helm(%s, name=%s))", quote(folder), quote(w.name(w.folderName(folder))))
			for _, found := range regexp.MustCompile(`(?m)^\s*(?:repository|image):[ \t]*["']?([^\s"'#]+)`).FindAllStringSubmatch(w.read(path.Join(folder, "values.yaml")), -1) {
				images = append(images, found[1])
			}
		}
	}
	kustomized := w.kustomization()
	var files []string
	var objects []*manifest.Object
	for _, name := range w.files {
		if extension := path.Ext(name); within(name) || extension != ".yaml" && extension != ".yml" {
			continue
		}
		if parsed, err := manifest.Parse(name, w.read(name)); err == nil && len(parsed) > 0 {
			files, objects = append(files, name), append(objects, parsed...)
		}
	}
	if !kustomized && len(files) > 0 {
		w.section("Kubernetes YAML", "Applies these files, again on each save. A cluster that is not local also needs allow_k8s_contexts('NAME').")
		w.line("k8s_yaml(%s)", quoteAll(files))
		w.forwards(objects)
	}
	for _, o := range objects {
		for _, container := range o.Containers() {
			images = append(images, container.Image)
		}
	}
	if len(w.found) > 0 {
		w.builds(images)
	}
}

// kustomization describes the overlay that looks meant for development, else the first kustomization.
func (w *writer) kustomization() bool {
	files := w.named("kustomization.yaml", "kustomization.yml")
	if len(files) == 0 {
		return false
	}
	forDevelopment := func(name string) bool {
		return slices.Contains([]string{"dev", "development", "local"}, path.Base(path.Dir(name)))
	}
	folder := path.Dir(files[max(slices.IndexFunc(files, forDevelopment), 0)])
	w.section("the kustomization in "+folder, "Applies what kustomize makes of this folder.")
	w.line("k8s_yaml(kustomize(%s))", quote(folder))
	return true
}

// firstForward is the first local port given to a container's.
const firstForward = 8000

func (w *writer) forwards(objects []*manifest.Object) {
	workloads := slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return len(o.Containers()) == 0 })
	names, local := manifest.UniqueNames(workloads, 1), firstForward
	for i, o := range workloads {
		if ports := o.Containers()[0].Ports; len(ports) > 0 {
			w.line("k8s_resource(%s, port_forwards='%d:%d')  # http://localhost:%d", quote(names[i]), local, ports[0], local)
			local++
		}
	}
}

// builds pairs each Dockerfile with the image that has its folder's name.
func (w *writer) builds(images []string) {
	for _, dockerfile := range w.named("Dockerfile") {
		folder := path.Dir(dockerfile)
		var own, unpinned []string
		for _, image := range images {
			ref, err := imageref.Parse(image)
			if err != nil {
				continue
			}
			name := strings.TrimPrefix(strings.TrimPrefix(ref.Host()+"/"+ref.Path(), "docker.io/"), "library/")
			if strings.HasSuffix(path.Base(name), strings.ToLower(w.folderName(folder))) {
				own = append(own, name)
			} else if !slices.Contains(unpinned, name) && (image == name || image == name+":latest") {
				unpinned = append(unpinned, name)
			}
		}
		if len(own) == 0 && len(unpinned) == 1 && len(w.named("Dockerfile")) == 1 {
			own = unpinned
		}
		if len(own) == 0 {
			w.line("\n# No image in the YAML is clearly that of %s. Put its name here to build it:", quote(dockerfile))
			w.line("# docker_build('IMAGE', %s)", quote(folder))
			continue
		}
		w.section(dockerfile, "Rebuilds on each save. Add live_update=[sync('src', '/app/src')] to copy files into the running pod instead.")
		w.line("docker_build(%s, %s)", quote(own[0]), quote(folder))
	}
}
