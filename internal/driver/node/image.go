package node

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/driver/docker"
)

const (
	// imagePlugins is the folder of the CNI plugins in a node image.
	imagePlugins = "/opt/cni/bin"
	// ownImages starts the names that joust gives to node images, and removes by itself.
	ownImages = "joust-node:auto-"

	labelFormat, labelVersion = "dev.joust.node-format", "dev.joust.kubernetes"
	// imageFormat changes when the joust in an older image would misread a box's files.
	imageFormat = "1"
)

// CheckImage returns the version of Kubernetes in a node image, or a *Refusal. It pulls nothing.
func CheckImage(ctx context.Context, env []string, image string) (version string, err error) {
	return checkImage(ctx, newEngine(env), image)
}

func checkImage(ctx context.Context, engine *docker.Client, image string) (string, error) {
	const remedy = "make one with `joust cluster image` on Linux, or leave node_image out"
	if strings.Contains("/"+image, "/kindest/node") {
		return "", refuse("ForeignImage", "%s is kind's image, and joust's nodes are not kind's: %s", image, remedy)
	}
	labels, err := imageLabels(ctx, engine, image)
	switch {
	case docker.IsNotFound(err):
		return "", refuse("MissingImage", "the engine has no image %s: bring it there with `docker pull` or `docker load`, or %s", image, remedy)
	case err != nil:
		return "", fmt.Errorf("looking at the node image %s: %w", image, err)
	case labels[labelFormat] == "":
		return "", refuse("ForeignImage", "%s is not a node image of joust's: %s", image, remedy)
	case labels[labelFormat] != imageFormat:
		return "", refuse("ForeignImage", "%s is for another version of joust: %s", image, remedy)
	}
	return labels[labelVersion], nil
}

func imageLabels(ctx context.Context, engine *docker.Client, image string) (map[string]string, error) {
	return docker.Ask(ctx, engine, func(ctx context.Context, api *client.Client) (map[string]string, error) {
		found, err := api.ImageInspect(ctx, image)
		if err != nil || found.Config == nil {
			return nil, err
		}
		return found.Config.Labels, nil
	})
}

// MakeImage gives the engine a node image of the installed programs and of joust, unless it has that one.
// It returns the image's name, which is tag if that is not empty.
func MakeImage(ctx context.Context, env []string, joust, tag string) (name string, err error) {
	engine := newEngine(env)
	if name, err = makeImage(ctx, engine, Cluster{Env: env, Joust: joust}); err != nil || tag == "" {
		return name, err
	}
	return tag, engine.Tag(ctx, name, tag)
}

func makeImage(ctx context.Context, engine *docker.Client, cluster Cluster) (string, error) {
	if err := checkPrograms(cluster.Env); err != nil {
		return "", err
	}
	files := programFiles(cluster.Env)
	identity := sha256.New()
	for _, source := range append(slices.Sorted(maps.Values(files)), cluster.Joust) {
		fmt.Fprint(identity, stamp(source))
	}
	name := fmt.Sprintf("%s%.8x", ownImages, identity.Sum(nil))
	if _, err := imageLabels(ctx, engine, name); !docker.IsNotFound(err) {
		return name, err
	}
	version, err := installedVersion(ctx, cluster.Env, cluster.Dir)
	if err == nil {
		err = addSupport(ctx, files, cluster.Joust)
	}
	if err != nil {
		return "", err
	}
	config := v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Created: v1.Time{Time: time.Now()},
		Config: v1.Config{Env: []string{"PATH=/bin"}, Labels: map[string]string{labelFormat: imageFormat, labelVersion: version}}}
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	// The programs are a layer of their own, which the engine keeps when only joust changes.
	go func() {
		writer.CloseWithError(writeImage(writer, name, config, files, layer{"/bin/joust": cluster.Joust}))
	}()
	err = engine.Do(func(api *client.Client) error {
		if err := load(ctx, api, reader); err != nil {
			return fmt.Errorf("making the node image: %w", err)
		}
		removeOldImages(ctx, api)
		return nil
	})
	return name, err
}

func programFiles(env []string) layer {
	files := layer{}
	for _, group := range programs {
		for _, name := range group.names {
			files["/bin/"+name] = lookPath(env, name)
		}
	}
	for _, name := range networkPlugins {
		files[imagePlugins+"/"+name] = filepath.Join(pluginDir(env), name)
	}
	return files
}

// load is used and not a build, which would copy the files twice more, or an import, which would compress them.
func load(ctx context.Context, api *client.Client, archive io.Reader) error {
	reply, err := api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()
	for messages := json.NewDecoder(reply); ; {
		var message struct{ ErrorDetail struct{ Message string } }
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message.ErrorDetail.Message != "" {
			return errors.New(message.ErrorDetail.Message)
		}
	}
}

// removeOldImages spares those of the last day, which another joust may be about to start.
func removeOldImages(ctx context.Context, api *client.Client) {
	images, _ := api.ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("label", labelFormat)})
	for _, image := range images.Items {
		for _, tag := range image.RepoTags {
			if strings.HasPrefix(tag, ownImages) && time.Since(time.Unix(image.Created, 0)) > 24*time.Hour {
				_, _ = api.ImageRemove(ctx, tag, client.ImageRemoveOptions{PruneChildren: true}) // the engine refuses one that is in use
			}
		}
	}
}
