package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// composeFile is the shallowest file of a name that Compose itself looks for, or "".
func (w *writer) composeFile() string {
	files := w.named("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
	if len(files) == 0 {
		return ""
	}
	return slices.MinFunc(files, func(a, b string) int { return depth(a) - depth(b) })
}

func (w *writer) compose() {
	file := w.composeFile()
	if file == "" {
		return
	}
	files, extension := []string{file}, path.Ext(file)
	if override := strings.TrimSuffix(file, extension) + ".override" + extension; w.has(override) {
		files = append(files, override)
	}
	w.section(file, "Each Compose service is a resource. One with a build section is rebuilt on each save.")
	w.line("docker_compose(%s%s)", quoteAll(files), w.projectName(path.Dir(file)))

	builds := slices.ContainsFunc(files, func(name string) bool {
		var project struct {
			Include  []any
			Services map[string]struct{ Build, Extends any }
		}
		known := w.decode(name, &project) && project.Include == nil
		for _, service := range project.Services {
			known = known && service.Build == nil && service.Extends == nil
		}
		return !known
	})
	if !builds { // it holds only databases and the like
		w.firstOf(w.procfile, w.programs)
	}
}

// projectName is the argument that a folder needs whose name Compose can make nothing of.
func (w *writer) projectName(folder string) string {
	if slug(w.folderName(folder)) != "" {
		return ""
	}
	return ", project_name='app'"
}

// dockerfile is the one that builds a folder.
type dockerfile struct {
	path, context string
	// name is what its image is probably called.
	name string
}

// dockerfiles returns a folder's Dockerfile.dev in place of its Dockerfile, and each NAME.Dockerfile or Dockerfile.NAME where it has neither.
func (w *writer) dockerfiles() (found []dockerfile) {
	for _, file := range w.files {
		folder, base := path.Dir(file), path.Base(file)
		usual := []string{"Dockerfile.dev", "Dockerfile", "Containerfile"}
		name := w.folderName(folder)
		if i := slices.IndexFunc(usual, func(base string) bool { return w.has(path.Join(folder, base)) }); i >= 0 {
			if base != usual[i] {
				continue
			}
		} else if name = strings.TrimSuffix(strings.TrimPrefix(base, "Dockerfile."), ".Dockerfile"); name == base || path.Ext(base) == ".dockerignore" {
			continue
		}
		d := dockerfile{path: file, context: w.contextOf(file), name: name}
		if d.context != folder && name == w.folderName(folder) && slices.Contains([]string{"docker", "build", "deploy"}, name) {
			d.name = w.folderName(d.context)
		}
		found = append(found, d)
	}
	return found
}

// contextOf returns the nearest folder, from the Dockerfile's own upwards, that has what it first copies.
func (w *writer) contextOf(file string) string {
	own := path.Dir(file)
	for _, copied := range regexp.MustCompile(`(?mi)^\s*(?:COPY|ADD)\s+(?:--(?:chown|chmod|link)\S*\s+)*([\w.][\w./-]*)\s`).FindAllStringSubmatch(w.read(file), -1) {
		for folder := own; !w.exists(path.Join(own, copied[1])) && folder != "."; {
			if folder = path.Dir(folder); w.exists(path.Join(folder, copied[1])) {
				return folder
			}
		}
	}
	return own
}

// arguments are those of docker_build after the image's name.
func (d dockerfile) arguments() string {
	if d.path == path.Join(d.context, "Dockerfile") {
		return quote(d.context)
	}
	return quote(d.context) + ", dockerfile=" + quote(d.path)
}

func (w *writer) loneDockerfiles() {
	var services []string
	for _, d := range w.dockerfiles() {
		name := w.name(d.name)
		var ports []string
		for _, exposed := range regexp.MustCompile(`(?mi)^\s*EXPOSE\s+(\d+)(?:/tcp)?(?:\s|$)`).FindAllStringSubmatch(w.read(d.path), -1) {
			inside, _ := strconv.Atoi(exposed[1])
			ports = append(ports, "127.0.0.1:"+strconv.Itoa(w.port(inside))+":"+exposed[1])
		}
		w.section(d.path, "Builds the image on each save.")
		w.line("docker_build(%s, %s)", quote(name), d.arguments())
		services = append(services, quote(name)+": {'image': "+quote(name)+", 'ports': "+quoteAll(ports)+"},")
	}
	if len(services) > 0 {
		w.line("\n# Runs each image with Docker Compose.")
		w.line("docker_compose(encode_yaml({'services': {\n    %s\n}})%s)", strings.Join(services, "\n    "), w.projectName("."))
	}
}
