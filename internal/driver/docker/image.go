package docker

import (
	"context"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// IsNotFound reports whether err says that the engine has no such image or container.
func IsNotFound(err error) bool { return errdefs.IsNotFound(err) }

// Image is an image in the engine.
type Image struct {
	ID       string
	Tags     []string
	OS, Arch string
	Size     int64
	Labels   map[string]string
	// Entrypoint, Cmd and OnBuild are as the Dockerfile left them.
	Entrypoint, Cmd, OnBuild []string
	// Used is when it was last built or tagged.
	Used time.Time
}

// Image describes the image with this name or ID.
func (c *Client) Image(ctx context.Context, name string) (Image, error) {
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (Image, error) {
		found, err := api.ImageInspect(ctx, name)
		image := Image{ID: found.ID, Tags: found.RepoTags, OS: found.Os, Arch: found.Architecture, Size: found.Size, Used: parseTime(found.Created)}
		if found.Config != nil {
			image.Labels, image.Entrypoint, image.Cmd, image.OnBuild = found.Config.Labels, found.Config.Entrypoint, found.Config.Cmd, found.Config.OnBuild
		}
		if found.Metadata.LastTagTime.After(image.Used) {
			image.Used = found.Metadata.LastTagTime
		}
		return image, err
	})
}

// PrunableTags lists the names of all images that have LabelPrunable.
func (c *Client) PrunableTags(ctx context.Context) ([]string, error) {
	return ask(ctx, c, func(ctx context.Context, api *client.Client) ([]string, error) {
		list, err := api.ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("label", LabelPrunable+"=true")})
		var tags []string
		for _, image := range list.Items {
			tags = append(tags, image.RepoTags...)
		}
		return tags, err
	})
}

// Tag gives an image another name.
func (c *Client) Tag(ctx context.Context, image, name string) error {
	_, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ImageTagResult, error) {
		return api.ImageTag(ctx, client.ImageTagOptions{Source: image, Target: name})
	})
	return err
}

// Untag removes a name, and with the last one the image. It reports false, with
// no error, if the name is gone already or a container still needs the image.
func (c *Client) Untag(ctx context.Context, name string) (bool, error) {
	_, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ImageRemoveResult, error) {
		return api.ImageRemove(ctx, name, client.ImageRemoveOptions{PruneChildren: true})
	})
	if errdefs.IsConflict(err) || errdefs.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// parseTime gives the zero time for a time that the engine has not set.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}
