package imagebuild

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/agent/binaries"
	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// withAgent makes recipe add joust-agent to an image that is live-updated in pods. Kubernetes has
// no way to put a file in a container without a shell, or to restart one and keep its files.
func (b *Builder) withAgent(job *Job, recipe Recipe) Recipe {
	var wanted, supervised bool
	for _, update := range store.List[tiltv1.LiveUpdate](b.env.Store) {
		if selector := update.Spec.Selector.Kubernetes; selector != nil && selector.ImageMapName == job.imageMap {
			wanted, supervised = true, supervised || update.Spec.Restart == tiltv1.LiveUpdateRestartStrategyAlways
		}
	}
	if !wanted || !b.env.Watches() || b.env.UpdateMode == "image" {
		return recipe
	}
	makePlain := recipe.Make
	recipe.Digest = Digest(recipe.Digest, binaries.ID(), supervised)
	recipe.Make = func(ctx context.Context, files buildcontext.Files) (Product, error) {
		product, err := makePlain(ctx, files)
		if err != nil || product.ID == "" || product.Delivered || product.Ref != (imageref.Ref{}) {
			return product, err // an image that the build has named itself is deployed as it is
		}
		id, err := addAgent(ctx, job, product.ID, supervised)
		switch {
		case err == nil:
			product.ID, product.Supervised = id, supervised
		case ctx.Err() != nil || docker.IsOutage(err):
			return Product{}, err
		default:
			job.Warn("Cannot add joust's agent to %s, so live update will need a shell in it: %v", job.Ref, err)
		}
		return product, nil
	}
	return recipe
}

func addAgent(ctx context.Context, job *Job, id string, supervised bool) (string, error) {
	image, err := job.Engine.Image(ctx, id)
	if err != nil {
		return "", err
	}
	if image.OS != "linux" || len(image.OnBuild) > 0 {
		return "", errors.New("it is not a Linux image, or it has ONBUILD steps")
	}
	dir, err := os.MkdirTemp("", "joust-agent")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files, err := stageAgent(ctx, dir, image.Arch)
	if err != nil {
		return "", err
	}
	// A Dockerfile cannot name an image by its ID. The name is left for pruning: removing it
	// would delete the image under another daemon that has just built the same one.
	base := job.Ref.WithTag(imageref.ContentTag(id)).String()
	if err := job.Engine.Tag(ctx, id, base); err != nil {
		return "", err
	}
	text := fmt.Sprintf("FROM %s\nCOPY agent %s\n", base, agent.ImagePath)
	if supervised {
		entrypoint, _ := json.Marshal(agent.Supervised(image.Entrypoint))
		command, _ := json.Marshal(append([]string{}, image.Cmd...))
		text += fmt.Sprintf("ENTRYPOINT %s\nCMD %s\n", entrypoint, command)
	}
	job.Progress(0, 0, "adding the live update agent")
	return job.Engine.Build(ctx, docker.BuildOptions{
		Dockerfile: text, ContextDir: dir, CacheKey: "joust-agent", Files: files, Platform: "linux/" + image.Arch, Log: io.Discard,
	})
}

func stageAgent(ctx context.Context, dir, arch string) (buildcontext.Files, error) {
	program, err := binaries.For(arch)
	if err != nil {
		return nil, err
	}
	// With a fixed time and mode the layer is the same in every image, and is pushed once.
	path, epoch := filepath.Join(dir, "agent"), time.Unix(1, 0)
	if err := errors.Join(os.WriteFile(path, program, 0o755), os.Chmod(path, 0o755), os.Chtimes(path, epoch, epoch)); err != nil {
		return nil, err
	}
	return Sources{Paths: []string{dir}}.Scan(ctx, nil)
}
