package assemble

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// build is an image of the plan and what is learnt about it.
type build struct {
	*plan.Image
	selector imageref.Selector
	bases    []*build
	// users are the resources that need it, and deployed is true if one runs it as it is.
	users    []string
	deployed bool
	needs    []*tiltv1.ClusterImageNeeds
	// maps names its ImageMaps: one for each cluster, since each has its own registry.
	maps []string
}

func (b *build) imageMap() string { return tiltv1.ImageMapName(b.Ref.String()) }

// imageMapIn names the ImageMap of b for a Cluster.
func imageMapIn(cluster string, b *build) string {
	return tiltv1.ImageMapNameIn(cluster, b.Ref.String())
}

func imageMapsIn(cluster string, builds []*build) (names []string) {
	for _, b := range builds {
		names = append(names, imageMapIn(cluster, b))
	}
	return names
}

// fileWatch is "" for a build that watches nothing.
func (b *build) fileWatch() string {
	if len(b.Paths) == 0 {
		return ""
	}
	return tiltv1.ImageFileWatchName(b.Ref.String())
}

// withBases appends b to list after its base images, leaving out those that are there.
func (b *build) withBases(list []*build) []*build {
	if slices.Contains(list, b) {
		return list
	}
	for _, base := range b.bases {
		list = base.withBases(list)
	}
	return append(list, b)
}

type builds struct {
	all    []*build
	byName map[string][]*build
	// unbuilt are the images that were looked for in vain.
	unbuilt []string
}

// find returns the build that replaces ref, or nil.
func (bs *builds) find(ref imageref.Ref) *build {
	for _, b := range bs.byName[ref.Name] {
		if b.selector.Matches(ref) {
			return b
		}
	}
	bs.unbuilt = append(bs.unbuilt, ref.FamiliarName())
	return nil
}

// findAll returns the builds of those images that have one.
func (bs *builds) findAll(images []string) (found []*build) {
	for _, image := range images {
		if ref, err := imageref.Parse(image); err == nil {
			if b := bs.find(ref); b != nil {
				found = append(found, b)
			}
		}
	}
	return distinct(found)
}

// required returns the build of each image_deps entry.
func (bs *builds) required(refs []imageref.Ref, place source.Place) (found []*build, err error) {
	for _, ref := range refs {
		b := bs.find(ref)
		if b == nil {
			var names []string
			for _, other := range bs.all {
				names = append(names, other.Ref.String())
			}
			return nil, place.Errorf("image_deps: image build %q not found%s", ref, usererr.DidYouMean(ref.String(), names))
		}
		found = append(found, b)
	}
	return found, nil
}

func (a *assembler) indexBuilds() (err error) {
	a.builds = &builds{byName: map[string][]*build{}}
	for _, image := range a.plan.Images {
		b := &build{Image: image}
		a.builds.all = append(a.builds.all, b)
		a.builds.byName[b.Ref.Name] = append(a.builds.byName[b.Ref.Name], b)
	}
	for _, b := range a.builds.all {
		b.selector = imageref.Selector{Ref: b.Ref, Exact: b.Ref.Tag != "" || b.Ref.Digest != "" || len(a.builds.byName[b.Ref.Name]) > 1}
	}
	for _, b := range a.builds.all {
		if b.Custom != nil {
			if b.bases, err = a.builds.required(b.Bases, b.Place); err != nil {
				return err
			}
			continue
		}
		for _, ref := range b.Bases {
			// An image that starts from a release of itself builds on the registry's copy.
			if base := a.builds.find(ref); base != nil && base != b && !slices.Contains(b.bases, base) {
				b.bases = append(b.bases, base)
			}
		}
	}
	done := map[*build]bool{}
	for _, b := range a.builds.all {
		if cycle := findCycle(b, nil, done, func(b *build) []*build { return b.bases }); cycle != nil {
			return cycle[0].Place.Errorf("Image dependency cycle: %s", strings.Join(imageMaps(cycle), " -> "))
		}
	}
	return nil
}

func imageMaps(builds []*build) (names []string) {
	for _, b := range builds {
		names = append(names, b.imageMap())
	}
	return names
}

// useImages makes r build these images, and their bases, for a cluster. It returns the names of their
// ImageMaps. containers says where a live update of the image with that ImageMap goes.
func (a *assembler) useImages(r *resource, deployed []*build, cluster string, containers func(imageMap string) tiltv1.LiveUpdateSelector) ([]string, error) {
	var all []*build
	for _, b := range distinct(deployed) {
		b.deployed, all = true, b.withBases(all)
		if b.LiveUpdate == nil {
			continue
		}
		spec, watched := *b.LiveUpdate, []string{}
		for _, source := range b.withBases(nil) {
			spec.Sources = append(spec.Sources, tiltv1.LiveUpdateSource{FileWatch: source.fileWatch(), ImageMap: imageMapIn(cluster, source)})
			watched = append(watched, source.Paths...)
		}
		spec.Selector = containers(imageMapIn(cluster, b))
		for _, path := range liveUpdatePaths(&spec) {
			if !slices.ContainsFunc(watched, func(dir string) bool { return ignore.Within(dir, path) }) {
				return nil, b.Place.Errorf("live_update of %s: %s is not a child of any watched filepaths (%s). Add it to the build's context or deps",
					b.Ref, path, listed(watched))
			}
		}
		a.addLiveUpdate(r, b.Ref.String(), spec)
	}
	for _, b := range all {
		b.users, b.maps = append(b.users, r.Name), append(b.maps, imageMapIn(cluster, b))
		r.Spec.Images = append(r.Spec.Images, joustv1.ResourceImage{
			Build: a.addStep(r, b.object(r.Name, cluster, imageMapsIn(cluster, b.bases))), ImageMap: imageMapIn(cluster, b), FileWatch: b.fileWatch(),
		})
	}
	return imageMapsIn(cluster, deployed), nil
}

// object returns the DockerImage or CmdImage of one resource.
func (b *build) object(resource, cluster string, bases []string) apis.Object {
	meta := named(tiltv1.ImageBuildName(resource, b.Ref.String()))
	if b.Docker != nil {
		image := &tiltv1.DockerImage{ObjectMeta: meta, Spec: *b.Docker}
		image.Spec.Ref, image.Spec.ImageMaps, image.Spec.Cluster = b.Ref.String(), bases, cluster
		b.needs = append(b.needs, &image.Spec.ClusterNeeds)
		return image
	}
	image := &tiltv1.CmdImage{ObjectMeta: meta, Spec: *b.Custom}
	image.Spec.Ref, image.Spec.ImageMaps, image.Spec.Cluster = b.Ref.String(), bases, cluster
	b.needs = append(b.needs, &image.Spec.ClusterNeeds)
	return image
}

func (a *assembler) addLiveUpdate(r *resource, image string, spec tiltv1.LiveUpdateSpec) {
	update := &tiltv1.LiveUpdate{ObjectMeta: named(tiltv1.ImageBuildName(r.Name, image)), Spec: spec}
	r.Spec.LiveUpdates = append(r.Spec.LiveUpdates, a.addStep(r, update).Name)
}

// liveUpdatePaths returns the absolute paths of the sync and fall_back_on steps.
func liveUpdatePaths(spec *tiltv1.LiveUpdateSpec) (paths []string) {
	for _, sync := range spec.Syncs {
		paths = append(paths, filepath.Join(spec.BasePath, sync.LocalPath))
	}
	for _, path := range spec.StopPaths {
		paths = append(paths, filepath.Join(spec.BasePath, path))
	}
	return paths
}

// addImageMaps adds what the users of an image share, now that they are all known.
func (a *assembler) addImageMaps() error {
	for _, b := range a.builds.all {
		if len(b.users) == 0 {
			a.warnUnused(b)
			continue
		}
		for _, needs := range b.needs {
			if *needs = tiltv1.ClusterImageNeedsBase; b.deployed {
				*needs = tiltv1.ClusterImageNeedsPush
			}
		}
		spec := tiltv1.ImageMapSpec{Selector: b.Ref.String(), MatchExact: b.selector.Exact, MatchInEnvVars: b.MatchInEnvVars}
		if b.Entrypoint != nil {
			spec.OverrideCommand = &tiltv1.ImageMapOverrideCommand{Command: b.Entrypoint}
		}
		if b.Args != nil {
			spec.OverrideArgs = &tiltv1.ImageMapOverrideArgs{Args: b.Args}
		}
		for _, name := range distinct(b.maps) {
			a.add(b.users[slices.Index(b.maps, name)], &tiltv1.ImageMap{ObjectMeta: named(name), Spec: spec})
		}
		if b.fileWatch() == "" {
			continue
		}
		off := &tiltv1.DisableSource{}
		for _, user := range b.users {
			off.EveryConfigMap = append(off.EveryConfigMap, *tiltv1.DisableSourceFor(user).ConfigMap)
		}
		a.add(b.users[0], &tiltv1.FileWatch{ObjectMeta: named(b.fileWatch()), Spec: tiltv1.FileWatchSpec{
			WatchedPaths: distinct(b.Paths), Ignores: b.Ignores, DisableSource: off,
		}})
	}
	return nil
}

func (a *assembler) warnUnused(b *build) {
	if slices.ContainsFunc(a.plan.Settings.QuietUnusedImages, func(name string) bool { return name == "*" || b.selector.MatchesString(name) }) {
		return
	}
	where := "Kubernetes"
	if slices.ContainsFunc(a.Resources, func(r *joustv1.Resource) bool { return r.Spec.Type == joustv1.ResourceCompose }) {
		where = "Docker Compose"
	}
	a.Warnf("%s: Image not used in any %s config: %s%s\nIt is not built. If that is deliberate, add update_settings(suppress_unused_image_warnings=[%[3]q])",
		b.Place, where, b.Ref.String(), usererr.DidYouMean(b.Ref.FamiliarName(), distinct(a.builds.unbuilt)))
}
