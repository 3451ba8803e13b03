// Package imagebuild is what the DockerImage and CmdImage controllers share. A
// Builder decides whether an image must be made, names it, brings it to the
// cluster and publishes it in its ImageMap. The controllers say how to make it.
package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const stateBucket = "images"

// Subject is what the specs of both kinds of image say alike.
type Subject struct {
	Object    apis.Object
	Ref       string
	ImageMaps []string // of its bases
	Cluster   string
	Needs     tiltv1.ClusterImageNeeds
}

// Recipe says how to make one image.
type Recipe struct {
	Sources Sources
	// Digest covers all that shapes the image, beside the content of Sources.
	Digest string
	// Volatile means that it has inputs we cannot see, so an earlier daemon's image is not trusted.
	Volatile bool
	// Make builds the image from the scan of Sources.
	Make func(context.Context, buildcontext.Files) (Product, error)
}

// Product is a built image.
type Product struct {
	// ID is empty for an image that is not in the engine.
	ID string
	// Ref is a name chosen by the build, to be deployed as it is. If it is zero, the image is named by its ID.
	Ref imageref.Ref
	// Delivered means that the build has itself brought the image to the cluster.
	Delivered bool
	// Supervised means that it starts its program through joust's agent.
	Supervised bool
}

// Job is one step that needs an image.
type Job struct {
	controller.Step
	Ref   imageref.Ref
	Bases []*tiltv1.ImageMap
	// FileWatch watches the image's inputs. It is nil for an object that no resource names.
	FileWatch *tiltv1.FileWatch
	Destination

	imageMap string
}

// record is the last good build of an image.
type record struct {
	Digest  string
	Files   buildcontext.Files
	Started time.Time
	Product Product
	// Local and Cluster are the published names.
	Local, Cluster imageref.Ref
}

// image is what resources that share an image share.
type image struct {
	turn chan struct{} // holds a token while a step works on the image
	last *record
	// scan is the latest scan, whose hashes the next one reuses.
	scan buildcontext.Files
	// made says that this daemon made the last build, and not an earlier one.
	made bool
	// deliveredTo is where this daemon has brought, or seen, the last build.
	deliveredTo string
	// pause is the least time before the next try, should this one meet an outage too.
	pause time.Duration
}

// paced slows the retries of an outage that seems over each time, as when a registry answers but drops uploads.
func (img *image) paced(err error) error {
	outage, ok := errors.AsType[*controller.Outage](err)
	if !ok {
		return err
	}
	earliest := time.Now().Add(img.pause)
	img.pause = min(2*img.pause+time.Second, time.Minute)
	return &controller.Outage{Err: outage.Err, Over: func(ctx context.Context) bool { return time.Now().After(earliest) && outage.Over(ctx) }}
}

// Builder is safe for concurrent use.
type Builder struct {
	env    *controller.Env
	docker *docker.Client

	mu     sync.Mutex
	images map[imageref.Ref]*image
}

// New returns a Builder. It uses the engine only when an image is asked for.
func New(env *controller.Env, engine *docker.Client) *Builder {
	return &Builder{env: env, docker: engine, images: map[imageref.Ref]*image{}}
}

// Result is the end of a step that did not fail.
type Result struct {
	controller.Outcome
	Ref string
}

// Build brings the subject's ImageMap up to date, making the image only if no earlier one will do.
// Steps for the same image take turns, so that the later ones find it built.
func (b *Builder) Build(ctx context.Context, step controller.Step, subject Subject, plan func(context.Context, *Job) (Recipe, error)) (Result, error) {
	job, err := b.newJob(ctx, step, subject)
	if err != nil {
		return Result{}, err
	}
	img := b.image(job.Ref)
	select {
	case img.turn <- struct{}{}:
		defer func() { <-img.turn }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	var outcome controller.Outcome
	recipe, err := plan(ctx, job)
	if err == nil {
		outcome, err = b.update(ctx, job, b.withAgent(job, recipe), img)
	}
	if err != nil {
		return Result{}, img.paced(AsOutage(err, job.Engine))
	}
	img.pause = 0
	b.publish(job.imageMap, img.last)
	return Result{Outcome: outcome, Ref: img.last.Local.String()}, nil
}

func (b *Builder) newJob(ctx context.Context, step controller.Step, subject Subject) (*Job, error) {
	ref, err := imageref.Parse(subject.Ref)
	if err != nil {
		return nil, err
	}
	job := &Job{Step: step, Ref: ref, imageMap: tiltv1.ImageMapName(subject.Ref)}
	if own := tiltv1.ImageMapNameIn(subject.Cluster, subject.Ref); store.Get[tiltv1.ImageMap](b.env.Store, own) != nil {
		job.imageMap = own
	}
	if resource := store.Get[joustv1.Resource](b.env.Store, step.Resource); resource != nil {
		build := joustv1.ObjectRef{Kind: apis.KindOf(subject.Object).Name, Name: step.Name}
		if at := slices.IndexFunc(resource.Spec.Images, func(i joustv1.ResourceImage) bool { return i.Build == build }); at >= 0 {
			job.imageMap = resource.Spec.Images[at].ImageMap
			job.FileWatch = store.Get[tiltv1.FileWatch](b.env.Store, resource.Spec.Images[at].FileWatch)
		}
	}
	if job.Bases, err = builtBases(b.env.Store, subject.ImageMaps); err != nil {
		return nil, err
	}
	job.Destination, err = b.destination(ctx, subject)
	return job, err
}

func builtBases(r store.Reader, names []string) ([]*tiltv1.ImageMap, error) {
	var bases []*tiltv1.ImageMap
	for _, name := range names {
		base := store.Get[tiltv1.ImageMap](r, name)
		if base == nil || base.Status.ImageFromLocal == "" {
			return nil, fmt.Errorf("the base image %s has not been built", name)
		}
		bases = append(bases, base)
	}
	return bases, nil
}

func (b *Builder) image(ref imageref.Ref) *image {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.images[ref] == nil {
		b.images[ref] = &image{turn: make(chan struct{}, 1)}
	}
	return b.images[ref]
}

func (b *Builder) update(ctx context.Context, job *Job, recipe Recipe, img *image) (controller.Outcome, error) {
	if stored := new(record); img.last == nil && job.First && !recipe.Volatile && b.env.State.Load(stateBucket, job.Ref.Full(), stored) {
		img.last, img.scan = stored, stored.Files
	}
	started := time.Now()
	files, err := recipe.Sources.Scan(ctx, img.scan)
	if err != nil {
		return controller.Outcome{}, err
	}
	img.scan = files
	if last := img.last; last != nil && !job.Force && last.Digest == recipe.Digest {
		if behind, usable := lag(last.Files, files, job.Syncable); usable {
			if reused, err := b.reuse(ctx, job, img); err != nil {
				return controller.Outcome{}, err
			} else if reused {
				job.Log.Infof("Reusing %s", last.Local)
				return controller.Outcome{Skipped: true, Behind: behind}, nil
			}
			job.Log.Infof("The image %s is gone.", last.Local)
		}
	}

	job.Log.Infof("Building %s", job.Ref)
	product, err := recipe.Make(ctx, files)
	if err != nil {
		return controller.Outcome{}, err
	}
	// Whether the files held still during the build is found out while the image travels.
	rescan := sync.OnceValues(func() (after buildcontext.Files, err error) {
		defer panics.Report(func(failure error) { err = failure })
		return recipe.Sources.Scan(ctx, files)
	})
	go func() { _, _ = rescan() }()
	img.made, img.deliveredTo = true, ""
	img.last = &record{Product: product, Started: started}
	failure := b.ship(ctx, job, img)
	after, err := rescan()
	if err != nil {
		return controller.Outcome{}, err
	}
	// A build whose push failed is kept, so that the next try only pushes.
	img.last.Digest, img.last.Files = recipe.Digest, buildcontext.Settled(files, after)
	b.env.State.Save(stateBucket, job.Ref.Full(), img.last)
	return controller.Outcome{}, failure
}

func (b *Builder) publish(name string, built *record) {
	imageMap := store.Get[tiltv1.ImageMap](b.env.Store, name)
	if imageMap == nil {
		return
	}
	store.SetStatus(b.env.Store, imageMap, func(o *tiltv1.ImageMap) {
		o.Status = tiltv1.ImageMapStatus{
			Image: built.Cluster.String(), ImageFromCluster: built.Cluster.String(), ImageFromLocal: built.Local.String(),
			BuildStartTime: &metav1.MicroTime{Time: built.Started}, Supervised: built.Product.Supervised,
		}
	})
}
