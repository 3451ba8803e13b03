// Package dockerimage builds images from Dockerfiles.
package dockerimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/dockerfile"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// New returns the controller of DockerImages.
func New(env *controller.Env, builder *imagebuild.Builder) *imagebuild.Controller[tiltv1.DockerImage] {
	return imagebuild.NewController(builder, kind{env})
}

type kind struct{ env *controller.Env }

func (kind) Subject(o *tiltv1.DockerImage) imagebuild.Subject {
	return imagebuild.Subject{Object: o, Ref: o.Spec.Ref, ImageMaps: o.Spec.ImageMaps, Cluster: o.Spec.Cluster, Needs: o.Spec.ClusterNeeds}
}

func (k kind) SetStatus(obj *tiltv1.DockerImage, s imagebuild.Status) {
	store.SetStatus(k.env.Store, obj, func(o *tiltv1.DockerImage) {
		o.Status.Ref, o.Status.Waiting, o.Status.Building, o.Status.Completed = cmp.Or(s.Ref, o.Status.Ref), s.Waiting, s.Building, s.Completed
		if s.Building != nil {
			o.Status.StageStatuses = nil
		}
	})
}

func (k kind) Plan(ctx context.Context, obj *tiltv1.DockerImage, job *imagebuild.Job) (imagebuild.Recipe, error) {
	spec := obj.Spec
	options, err := k.options(spec, job)
	if err != nil {
		return imagebuild.Recipe{}, err
	}
	baseIDs, err := foreignBaseIDs(ctx, job, options.BaseImages)
	if err != nil {
		return imagebuild.Recipe{}, err
	}
	return imagebuild.Recipe{
		Sources: imagebuild.Sources{Paths: []string{spec.Context}, Ignores: spec.ContextIgnores},
		Digest: imagebuild.Digest(options.Dockerfile, spec.Context, options.Args, spec.Target, options.Platform, job.Arch,
			spec.Network, spec.Pull, spec.ExtraHosts, spec.ExtraTags, spec.Secrets, spec.SSHAgentConfigs, baseIDs),
		Volatile: spec.Pull,
		Make: func(ctx context.Context, files buildcontext.Files) (imagebuild.Product, error) {
			options.Files = files
			id, err := k.build(ctx, obj, job, options)
			return imagebuild.Product{ID: id}, err
		},
	}, nil
}

func (k kind) options(spec tiltv1.DockerImageSpec, job *imagebuild.Job) (docker.BuildOptions, error) {
	if info, err := os.Stat(spec.Context); err != nil || !info.IsDir() || !filepath.IsAbs(spec.Context) {
		return docker.BuildOptions{}, &usererr.Error{
			What: fmt.Sprintf("the build context of %s is unusable", job.Ref), Cause: cmp.Or(err, errors.New(spec.Context+" is not the absolute path of a folder")),
			Next: "Make the folder, or name another.",
		}
	}
	platform, _ := k.env.Runner.LookupEnv("DOCKER_DEFAULT_PLATFORM")
	o := docker.BuildOptions{
		// Images that filter one folder differently would evict each other's files from a shared copy.
		CacheKey:   spec.Ref + " " + spec.Context,
		ContextDir: filepath.Clean(spec.Context), Dir: filepath.Dir(k.env.Tiltfile), Log: job.Log,
		Args:   docker.Environment(k.env.Runner.LookupEnv).ResolveArgs(spec.Args),
		Target: spec.Target, Platform: cmp.Or(spec.Platform, platform), Network: spec.Network,
		// Pulling would fail on a base image that only this engine has.
		Pull:      spec.Pull && len(job.Bases) == 0,
		CacheFrom: spec.CacheFrom, ExtraHosts: spec.ExtraHosts, Secrets: spec.Secrets, SSH: spec.SSHAgentConfigs,
	}
	if spec.Pull && !o.Pull {
		job.Warn("pull=True has no effect on %s, because it is built on another image of this project. Set it on that one.", job.Ref)
	}
	var err error
	o.Dockerfile, err = dockerfile.Rewrite(spec.DockerfileContents, o.Args, func(ref imageref.Ref) (string, bool) {
		for _, base := range job.Bases {
			if selector, err := imageref.NewSelector(base.Spec.Selector, base.Spec.MatchExact); err == nil && selector.Matches(ref) {
				return base.Status.ImageFromLocal, true
			}
		}
		return "", false
	})
	if err == nil {
		o.BaseImages, err = dockerfile.BaseImages(o.Dockerfile, o.Args)
	}
	return o, err
}

// foreignBaseIDs says what the engine holds under the names of base images that we do not build,
// so that a `docker pull` of one counts as a change.
func foreignBaseIDs(ctx context.Context, job *imagebuild.Job, bases []imageref.Ref) ([]string, error) {
	var ids []string
	for _, base := range bases {
		if slices.Contains(imagebuild.BaseRefs(job.Bases), base.String()) {
			continue
		}
		image, err := job.Engine.Image(ctx, base.String())
		if err != nil && !docker.IsNotFound(err) {
			return nil, err
		}
		ids = append(ids, image.ID)
	}
	return ids, nil
}

func (k kind) build(ctx context.Context, obj *tiltv1.DockerImage, job *imagebuild.Job, options docker.BuildOptions) (string, error) {
	engine, err := job.Engine.Engine(ctx)
	if err != nil {
		return "", err
	}
	if options.Platform == "" && job.Arch != "" && job.Arch != engine.Arch {
		options.Platform = "linux/" + job.Arch
	}
	options.OnStages = func(stages []docker.Stage) { k.report(obj, job, stages) }
	id, err := job.Engine.Build(ctx, options)
	if docker.IsOutage(err) {
		return "", &controller.Outage{Err: err, Over: func(ctx context.Context) bool { return basesReachable(ctx, job.Engine, options) }}
	}
	if err != nil {
		return "", err
	}
	for _, name := range obj.Spec.ExtraTags {
		if err := job.Engine.Tag(ctx, id, name); err != nil {
			return "", fmt.Errorf("extra tag %q: %w", name, err)
		}
	}
	return id, nil
}

// basesReachable reports whether the engine answers, and has each base image or can reach its registry.
func basesReachable(ctx context.Context, engine *docker.Client, options docker.BuildOptions) bool {
	return engine.Ping(ctx) == nil && !slices.ContainsFunc(options.BaseImages, func(base imageref.Ref) bool {
		_, err := engine.Image(ctx, base.String())
		return (err != nil || options.Pull) && !engine.RegistryAnswers(ctx, base)
	})
}

func (k kind) report(obj *tiltv1.DockerImage, job *imagebuild.Job, stages []docker.Stage) {
	var statuses []tiltv1.DockerImageStageStatus
	var done, total int
	var running string
	for _, stage := range stages {
		statuses = append(statuses, tiltv1.DockerImageStageStatus{
			Name: stage.Name, Cached: stage.Cached, Error: stage.Error, StartedAt: optional(stage.Started), FinishedAt: optional(stage.Finished),
		})
		if stage.Finished.IsZero() {
			running = stage.Name
		}
		if position, of, numbered := stage.Position(); numbered {
			done, total = position-1, of
		}
	}
	store.SetStatus(k.env.Store, obj, func(o *tiltv1.DockerImage) { o.Status.StageStatuses = statuses })
	if running != "" {
		job.Progress(done, total, running)
	}
}

func optional(t time.Time) *metav1.MicroTime {
	if t.IsZero() {
		return nil
	}
	return &metav1.MicroTime{Time: t}
}
