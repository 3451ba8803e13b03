package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/usererr"
)

// ship names the last build, which is in the engine unless it has no ID, and brings it to the cluster.
func (b *Builder) ship(ctx context.Context, job *Job, img *image) error {
	built := img.last
	local, cluster, err := job.names(job.Ref, built.Product)
	if err != nil {
		return err
	}
	built.Local, built.Cluster = local, cluster
	if err := job.tag(ctx, built); err != nil {
		return err
	}
	way, err := job.routeOf(ctx, built.Product)
	switch {
	case err != nil || way.stays():
		return err
	case way.push:
		job.Log.Infof("Pushing %s", local)
		job.Progress(0, 0, "pushing")
		err = job.Engine.Push(ctx, local, job.Log)
	default:
		job.Log.Infof("Loading %s into the cluster", local)
		job.Progress(0, 0, "loading")
		err = b.load(ctx, job, way.load, local)
	}
	if err == nil {
		img.deliveredTo = job.place(local)
	}
	return err
}

func (job *Job) routeOf(ctx context.Context, product Product) (route, error) {
	if product.Delivered {
		return route{}, nil
	}
	return job.route(ctx)
}

// place identifies a delivery of ref to the job's cluster.
func (job *Job) place(ref imageref.Ref) string {
	return job.kubernetes.Context + " " + job.clusterID + " " + ref.Full()
}

func (b *Builder) load(ctx context.Context, job *Job, command []string, ref imageref.Ref) error {
	err := b.env.Runner.Run(ctx, process.Command{
		Args: append(slices.Clone(command), ref.String()), Env: job.Engine.Env(), Stdout: job.Log, Stderr: job.Log, Grace: -1,
	})
	if err != nil && ctx.Err() == nil {
		return &usererr.Error{
			What: fmt.Sprintf("`%s` failed", strings.Join(command, " ")), Cause: err,
			Next: fmt.Sprintf("Put %s on the PATH, or give the cluster a local registry, which is also quicker.", command[0]),
		}
	}
	return err
}

// reuse makes the last build serve this job. It reports false if the image is no longer anywhere.
func (b *Builder) reuse(ctx context.Context, job *Job, img *image) (bool, error) {
	built := img.last
	local, cluster, err := job.names(job.Ref, built.Product)
	if err != nil {
		return false, err
	}
	way, err := job.routeOf(ctx, built.Product)
	if err != nil {
		return false, err
	}
	if built.Product.ID == "" {
		built.Local, built.Cluster = local, cluster
		return img.made || job.Engine.InRegistry(ctx, local), nil
	}
	if !way.stays() && (img.deliveredTo == job.place(local) || way.push && job.Engine.InRegistry(ctx, local)) {
		built.Local, built.Cluster, img.deliveredTo = local, cluster, job.place(local)
		return true, nil
	}
	if _, err := job.Engine.Image(ctx, built.Product.ID); docker.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if way.stays() && img.deliveredTo != "" {
		// Another resource deploys it under names that suit the engine as well.
		return true, job.tag(ctx, built)
	}
	return true, b.ship(ctx, job, img)
}

func (job *Job) tag(ctx context.Context, built *record) error {
	if built.Product.ID == "" || built.Local.Digest != "" {
		return nil
	}
	return job.Engine.Tag(ctx, built.Product.ID, built.Local.String())
}

// AsOutage turns an error that says the engine or a registry is down into one that heals when it is back.
func AsOutage(err error, engine *docker.Client) error {
	if !docker.IsOutage(err) || errors.As(err, new(*controller.Outage)) {
		return err
	}
	return &controller.Outage{Err: err, Over: func(ctx context.Context) bool { return engine.Recovered(ctx, err) }}
}
