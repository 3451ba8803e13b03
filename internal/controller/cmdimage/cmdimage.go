// Package cmdimage builds images by running the user's command.
package cmdimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// stopGrace is short, because the build that replaces a cancelled one waits for it.
const stopGrace = 2 * time.Second

// New returns the controller of CmdImages.
func New(env *controller.Env, builder *imagebuild.Builder) *imagebuild.Controller[tiltv1.CmdImage] {
	return imagebuild.NewController(builder, kind{env})
}

type kind struct{ env *controller.Env }

func (kind) Subject(o *tiltv1.CmdImage) imagebuild.Subject {
	return imagebuild.Subject{Object: o, Ref: o.Spec.Ref, ImageMaps: o.Spec.ImageMaps, Cluster: o.Spec.Cluster, Needs: o.Spec.ClusterNeeds}
}

func (k kind) SetStatus(obj *tiltv1.CmdImage, s imagebuild.Status) {
	store.SetStatus(k.env.Store, obj, func(o *tiltv1.CmdImage) {
		o.Status = tiltv1.CmdImageStatus{Ref: cmp.Or(s.Ref, o.Status.Ref), Waiting: s.Waiting, Building: s.Building, Completed: s.Completed}
	})
}

// Plan takes the command's inputs to be the files that are watched for it.
func (k kind) Plan(_ context.Context, obj *tiltv1.CmdImage, job *imagebuild.Job) (imagebuild.Recipe, error) {
	spec := obj.Spec
	var sources imagebuild.Sources
	if job.FileWatch != nil {
		sources = imagebuild.Sources{Paths: job.FileWatch.Spec.WatchedPaths, Ignores: slices.Clone(job.FileWatch.Spec.Ignores)}
	}
	if spec.OutputsImageRefTo != "" {
		sources.Ignores = append(sources.Ignores, tiltv1.IgnoreDef{BasePath: spec.OutputsImageRefTo})
	}
	return imagebuild.Recipe{
		Sources: sources,
		Digest: imagebuild.Digest(spec.Args, spec.Dir, spec.Env, spec.OutputMode, spec.OutputTag, spec.OutputsImageRefTo,
			imagebuild.BaseRefs(job.Bases), job.Registry),
		Volatile: len(sources.Paths) == 0,
		Make: func(ctx context.Context, _ buildcontext.Files) (imagebuild.Product, error) {
			return k.build(ctx, spec, job)
		},
	}, nil
}

func (k kind) build(ctx context.Context, spec tiltv1.CmdImageSpec, job *imagebuild.Job) (imagebuild.Product, error) {
	ref, err := expectedRef(spec, job)
	if err != nil {
		return imagebuild.Product{}, err
	}
	if spec.OutputMode != tiltv1.CmdImageOutputRemote {
		// Ask first, so that a stopped engine is not taken for a fault of the command.
		if err := job.Engine.Ping(ctx); err != nil {
			return imagebuild.Product{}, err
		}
	}
	if spec.OutputsImageRefTo != "" {
		if err := os.Remove(spec.OutputsImageRefTo); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return imagebuild.Product{}, err
		}
	}
	err = k.env.Runner.Run(ctx, process.Command{
		Args: spec.Args, Dir: spec.Dir, Env: environment(spec, job, ref), Stdout: job.Log, Stderr: job.Log, Grace: stopGrace,
	})
	job.Log.Flush()
	if err != nil && ctx.Err() == nil && spec.OutputMode != tiltv1.CmdImageOutputRemote {
		err = cmp.Or(job.Engine.Ping(ctx), err) // it may have stopped meanwhile
	}
	if err != nil {
		return imagebuild.Product{}, fmt.Errorf("the build command of %s failed: %w", job.Ref, err)
	}
	if spec.OutputsImageRefTo != "" {
		if ref, err = readRef(spec.OutputsImageRefTo); err != nil {
			return imagebuild.Product{}, err
		}
	}
	return collect(ctx, spec, job, ref)
}

// expectedRef is the name that the command is to give its image.
func expectedRef(spec tiltv1.CmdImageSpec, job *imagebuild.Job) (imageref.Ref, error) {
	switch {
	case strings.Contains(spec.OutputTag, ":"):
		return imageref.Parse(spec.OutputTag)
	case spec.OutputTag != "":
		return imageref.Parse(job.Ref.WithTag(spec.OutputTag).String())
	}
	target, err := job.Registry.Target(job.Ref)
	// Nanoseconds keep apart two checkouts that build the same name at once.
	return target.Local(fmt.Sprintf("%sbuild-%d", imageref.TagPrefix, time.Now().UnixNano())), err
}

func environment(spec tiltv1.CmdImageSpec, job *imagebuild.Job, expected imageref.Ref) []string {
	env := job.Engine.Env()
	if spec.OutputsImageRefTo == "" {
		image := strings.TrimPrefix(expected.FamiliarName(), expected.Host()+"/")
		env = append(env, "EXPECTED_REF="+expected.String(), "EXPECTED_IMAGE="+image, "EXPECTED_TAG="+expected.Tag)
	}
	if host := job.Registry.Host; host != "" {
		env = append(env, "EXPECTED_REGISTRY="+host, "REGISTRY_HOST="+host)
	}
	for i, base := range job.Bases {
		env = append(env, fmt.Sprintf("TILT_IMAGE_%d=%s", i, base.Status.ImageFromLocal), fmt.Sprintf("TILT_IMAGE_MAP_%d=%s", i, base.Name))
	}
	return append(env, spec.Env...)
}

func readRef(path string) (imageref.Ref, error) {
	var ref imageref.Ref
	text, err := textfile.Read(path)
	if err == nil {
		ref, err = imageref.Parse(strings.TrimSpace(string(text)))
	}
	if err == nil && ref.Tag == "" && ref.Digest == "" {
		err = fmt.Errorf("%s has no tag", ref)
	}
	if err != nil {
		return ref, &usererr.Error{What: "the build command named no image", Cause: err, Next: fmt.Sprintf("Make it write NAME:TAG to %s.", path)}
	}
	return ref, nil
}

// collect finds what the command has left under the name ref.
func collect(ctx context.Context, spec tiltv1.CmdImageSpec, job *imagebuild.Job, ref imageref.Ref) (imagebuild.Product, error) {
	if spec.OutputMode == tiltv1.CmdImageOutputRemote {
		return imagebuild.Product{Ref: ref, Delivered: true}, nil
	}
	image, err := job.Engine.Image(ctx, ref.String())
	if docker.IsNotFound(err) {
		return imagebuild.Product{}, &usererr.Error{
			What: fmt.Sprintf("the build command succeeded, but Docker has no image %s", ref),
			Next: "Tag the image as $EXPECTED_REF, or pass skips_local_docker=True if the command pushes it without Docker.",
		}
	} else if err != nil {
		return imagebuild.Product{}, err
	}
	product := imagebuild.Product{ID: image.ID, Delivered: spec.OutputMode == tiltv1.CmdImageOutputLocalDockerAndRemote}
	// A registry to which the command has pushed knows the image only by the command's name for it.
	if spec.OutputsImageRefTo != "" || product.Delivered && job.Registry.Host != "" && spec.OutputTag == "" && job.Engine.InRegistry(ctx, ref) {
		product.Ref = ref
	} else if spec.OutputTag == "" {
		err = rename(ctx, job, image.ID, ref)
	}
	return product, err
}

// rename swaps the temporary name for the lasting one, which an image must have first if it is to survive.
func rename(ctx context.Context, job *imagebuild.Job, id string, temporary imageref.Ref) error {
	target, err := job.Registry.Target(job.Ref)
	if err == nil {
		err = job.Engine.Tag(ctx, id, target.Local(imageref.ContentTag(id)).String())
	}
	if err == nil {
		_, err = job.Engine.Untag(ctx, temporary.String())
	}
	return err
}
