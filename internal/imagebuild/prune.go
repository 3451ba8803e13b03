package imagebuild

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imageref"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Prune removes the old builds of these images, and returns their names.
// It removes only names that we gave, so an image that has another name stays.
func Prune(ctx context.Context, engine *docker.Client, imageMaps []*tiltv1.ImageMap, settings joustv1.PruneSettings) (removed []string, err error) {
	if len(imageMaps) == 0 {
		return nil, nil
	}
	tags, err := engine.PrunableTags(ctx)
	if err != nil {
		return nil, err
	}
	for _, names := range buildsOf(imageMaps, tags) {
		old, err := oldBuilds(ctx, engine, names, settings)
		if err != nil {
			return removed, err
		}
		for _, name := range old {
			if slices.ContainsFunc(imageMaps, func(m *tiltv1.ImageMap) bool { return m.Status.ImageFromLocal == name }) {
				continue
			}
			if gone, err := engine.Untag(ctx, name); err != nil {
				return removed, err
			} else if gone {
				removed = append(removed, name)
			}
		}
	}
	return removed, nil
}

// buildsOf groups, by image and repository, the tags that are builds of these images.
func buildsOf(imageMaps []*tiltv1.ImageMap, tags []string) [][]string {
	var refs []imageref.Ref
	for _, imageMap := range imageMaps {
		if ref, err := imageref.Parse(imageMap.Spec.Selector); err == nil {
			refs = append(refs, ref)
		}
	}
	groups := map[[2]string][]string{}
	for _, tag := range tags {
		built, err := imageref.Parse(tag)
		if at := slices.IndexFunc(refs, func(ref imageref.Ref) bool { return imageref.IsBuildOf(built, ref) }); err == nil && at >= 0 {
			key := [2]string{refs[at].Name, built.Name}
			groups[key] = append(groups[key], tag)
		}
	}
	return slices.Collect(maps.Values(groups))
}

func oldBuilds(ctx context.Context, engine *docker.Client, names []string, settings joustv1.PruneSettings) ([]string, error) {
	if len(names) <= int(settings.KeepRecent) {
		return nil, nil
	}
	used := map[string]time.Time{}
	for _, name := range names {
		image, err := engine.Image(ctx, name)
		if err != nil && !docker.IsNotFound(err) {
			return nil, err
		}
		used[name] = image.Used
	}
	slices.SortFunc(names, func(a, b string) int { return used[b].Compare(used[a]) })
	return slices.DeleteFunc(names[max(settings.KeepRecent, 0):], func(name string) bool { return time.Since(used[name]) < settings.MaxAge.Duration }), nil
}
