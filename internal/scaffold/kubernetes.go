package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
)

// toolGroups are the API groups of files that look like Kubernetes objects and only configure some tool.
var toolGroups = []string{"skaffold", "kind.x-k8s.io", "ctlptl.dev", "k3d.io", "backstage.io", "kustomize.config.k8s.io", "eksctl.io", "tilt.dev", "joust.dev"}

// deployment is what has been found of a project's Kubernetes side.
type deployment struct {
	*writer
	// claimed are the folders whose YAML is not plain.
	claimed []string
	objects []*manifest.Object
	images  []string
}

// kubernetes describes charts, kustomizations and plain manifests, and the images in them that are built here.
func (w *writer) kubernetes() {
	d, header := &deployment{writer: w}, w.draft.Text
	charts := d.charts()
	d.kustomizations()
	d.plainFiles()
	for _, o := range d.objects {
		for _, container := range o.Containers() {
			d.images = append(d.images, container.Image)
		}
	}
	for _, folder := range charts {
		d.chart(folder)
	}
	if len(w.draft.Found) == 0 {
		return
	}
	d.builds()
	if file := w.composeFile(); file != "" {
		w.line("\n# To run without a cluster, put this in place of the lines above:\n# docker_compose(%s)", quote(file))
	}
	w.draft.Text = header + w.target() + strings.TrimPrefix(w.draft.Text, header)
}

// target returns the lines that offer a cluster where the current context will not do. Choosing is left to the user.
func (w *writer) target() string {
	const own = "# cluster('dev', default=True)\n"
	switch name := w.context.Context; {
	case name == "":
		w.draft.Advice = "There is no Kubernetes context. Choose one, or uncomment cluster() in the Tiltfile to have joust make a cluster."
		return "\n# With no Kubernetes context, joust can make a cluster on Linux. `joust doctor` then says what that needs.\n" + own
	case !w.context.Safe():
		w.draft.Advice = "The Kubernetes context " + quote(name) + " may be production, so the Tiltfile's first lines ask where to deploy."
		return "\n# The current context is not known to be for development. Uncomment this if it is:\n# allow_k8s_contexts(" + quote(name) +
			")\n# Or this, to have joust make a cluster on Linux:\n" + own
	}
	return ""
}

func (d *deployment) isClaimed(name string) bool {
	return slices.ContainsFunc(d.claimed, func(folder string) bool { return within(name, folder) })
}

// charts claims the folders of charts, and returns those that are no subchart.
func (d *deployment) charts() []string {
	files := d.named("Chart.yaml")
	slices.SortStableFunc(files, func(a, b string) int { return depth(a) - depth(b) })
	for _, name := range files {
		if !d.isClaimed(name) {
			d.claimed = append(d.claimed, path.Dir(name))
		}
	}
	return slices.Clone(d.claimed)
}

func (d *deployment) chart(folder string) {
	var chart struct {
		Name, Type   string
		Dependencies []any
	}
	if d.decode(path.Join(folder, "Chart.yaml"), &chart); chart.Type == "library" {
		return
	}
	if chart.Name == "" {
		chart.Name = d.folderName(folder)
	}
	arguments := quote(folder) + ", name=" + quote(d.name(chart.Name))
	values := d.read(path.Join(folder, "values.yaml"))
	for _, word := range developmentWords {
		if file := path.Join(folder, "values-"+word+".yaml"); d.has(file) {
			arguments, values = arguments+", values="+quoteAll([]string{file}), d.read(file)+"\n"+values
			break
		}
	}
	if slices.ContainsFunc(d.objects, func(o *manifest.Object) bool { return o.GetName() == chart.Name && o.HasPodTemplate() }) {
		d.line("\n# This chart seems to hold what is already deployed above.\n# k8s_yaml(helm(%s))", arguments)
		return
	}
	d.section("the chart in "+folder, "Renders the chart. Pass values= or set= to change its values.")
	if len(chart.Dependencies) > 0 && !d.exists(path.Join(folder, "charts")) {
		d.line("if not os.path.exists(%s):\n    local(['helm', 'dependency', 'update', %s])", quote(path.Join(folder, "charts")), quote("./"+folder))
	}
	d.line("k8s_yaml(helm(%s))", arguments)
	for _, found := range regexp.MustCompile(`(?m)^\s*(?:repository|image):[ \t]*["']?([^\s"'#]+)`).FindAllStringSubmatch(values, -1) {
		d.images = append(d.images, found[1])
	}
}

// kustomizations describes those that no other builds on. Of overlays of one base it takes the one for development.
func (d *deployment) kustomizations() {
	uses, renamed := map[string][]string{}, map[string][]string{}
	var folders, parts []string
	for _, file := range d.named("kustomization.yaml", "kustomization.yml") {
		var k struct {
			Kind                         string
			Resources, Bases, Components []string
			Images                       []struct{ NewName string }
		}
		folder := path.Dir(file)
		if d.decode(file, &k); k.Kind != "Component" && !d.isClaimed(file) {
			folders = append(folders, folder)
		}
		for _, part := range slices.Concat(k.Resources, k.Bases, k.Components) {
			uses[folder] = append(uses[folder], path.Join(folder, part))
		}
		for _, image := range k.Images {
			renamed[folder] = append(renamed[folder], image.NewName)
		}
		parts = append(parts, uses[folder]...)
	}
	d.claimed = slices.Concat(d.claimed, folders, parts)
	var taken []string
	for _, folder := range developmentFirst(folders) {
		all := []string{folder}
		for i := 0; i < len(all); i++ {
			all = append(all, slices.DeleteFunc(slices.Clone(uses[all[i]]), func(part string) bool { return slices.Contains(all, part) })...)
		}
		if slices.Contains(parts, folder) || slices.ContainsFunc(all, func(part string) bool { return slices.Contains(taken, part) }) {
			continue
		}
		taken = append(taken, all...)
		d.section("the kustomization in "+folder, "Applies what kustomize makes of this folder. k8s_resource('NAME', port_forwards=8000) opens a port.")
		d.line("k8s_yaml(kustomize(%s))", quote(folder))
		for _, part := range all {
			d.images, d.objects = append(d.images, renamed[part]...), append(d.objects, d.objectsIn(part)...)
		}
	}
}

// objectsIn returns nothing for a file that is not all objects for a cluster.
func (d *deployment) objectsIn(name string) []*manifest.Object {
	if extension := path.Ext(name); !d.has(name) || extension != ".yaml" && extension != ".yml" {
		return nil
	}
	objects, err := manifest.Parse(name, d.read(name))
	if err != nil || slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.GetName() == "" || slices.Contains(toolGroups, o.Group()) }) {
		return nil
	}
	return objects
}

// plainFiles describes the other manifests, less those that declare an object a second time.
func (d *deployment) plainFiles() {
	var files, twins []string
	var plain []*manifest.Object
	for _, name := range developmentFirst(slices.DeleteFunc(slices.Clone(d.files), d.isClaimed)) {
		objects := d.objectsIn(name)
		isTwin := slices.ContainsFunc(objects, func(o *manifest.Object) bool {
			return slices.ContainsFunc(d.objects, func(other *manifest.Object) bool { return o.String() == other.String() })
		})
		if isTwin {
			twins = append(twins, name)
		} else if len(objects) > 0 {
			files, plain, d.objects = append(files, name), append(plain, objects...), append(d.objects, objects...)
		}
	}
	if len(files) > 0 {
		slices.Sort(files)
		d.section("Kubernetes YAML", "Applies these files, again on each save.")
		d.line("k8s_yaml(%s)", quoteAll(files))
		d.forwards(plain)
	}
	for _, name := range twins {
		d.line("# Left out, since it declares some of the same objects: %s", quote(name))
	}
}

func (d *deployment) forwards(objects []*manifest.Object) {
	workloads := slices.DeleteFunc(objects, func(o *manifest.Object) bool { return len(o.Containers()) == 0 })
	for i, name := range manifest.UniqueNames(workloads, 1) {
		if ports := workloads[i].Containers()[0].Ports; len(ports) > 0 {
			local := d.port(int(ports[0]))
			d.line("k8s_resource(%s, port_forwards='%d:%d')  # localhost:%d", quote(name), local, ports[0], local)
		}
	}
}

// builds pairs each Dockerfile with the image that has its name.
func (d *deployment) builds() {
	var names, unpinned []string
	for _, image := range d.images {
		ref, err := imageref.Parse(image)
		if err != nil {
			continue
		}
		name := strings.TrimPrefix(strings.TrimPrefix(ref.Host()+"/"+ref.Path(), "docker.io/"), "library/")
		if !slices.Contains(names, name) {
			names = append(names, name)
			if image == name || image == name+":latest" {
				unpinned = append(unpinned, name)
			}
		}
	}
	dockerfiles := d.dockerfiles()
	for _, file := range dockerfiles {
		i := slices.IndexFunc(names, func(name string) bool { return slug(path.Base(name)) == slug(file.name) })
		if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool {
				ownedByAnother := slices.ContainsFunc(dockerfiles, func(other dockerfile) bool { return slug(path.Base(name)) == slug(other.name) })
				return !ownedByAnother && strings.HasSuffix(slug(path.Base(name)), "-"+slug(file.name))
			})
		}
		if i < 0 && len(dockerfiles) == 1 && len(unpinned) == 1 {
			i = slices.Index(names, unpinned[0])
		}
		if i < 0 {
			d.line("\n# No image in the YAML is clearly that of %s. Put its name here to build it:", quote(file.path))
			d.line("# docker_build('IMAGE', %s)", file.arguments())
			continue
		}
		d.section(file.path, "Rebuilds on each save. Add live_update=[sync('src', '/app/src')] to copy files into the running pod instead.")
		d.line("docker_build(%s, %s)", quote(names[i]), file.arguments())
		names = slices.Delete(names, i, i+1)
	}
}
