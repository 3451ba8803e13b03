package dockercomposeservice

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const stateBucket = "compose"

// record is what was last done for a service.
type record struct {
	// Config is the hash of the configuration with which Containers were started.
	Config     string
	Containers []string
	// Compose built the image BuiltID from Files, under the configuration BuiltConfig.
	BuiltConfig, BuiltID string
	Files                buildcontext.Files
}

// update is one run of a step.
type update struct {
	controller.Step
	obj    *tiltv1.DockerComposeService
	engine *docker.Client
	call   compose.Call
	// image is the name of the image that containers must run, if known.
	image string
}

// RunStep implements controller.Stepper.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	obj := store.Get[tiltv1.DockerComposeService](c.env.Store, step.Name)
	if obj == nil {
		return controller.Outcome{}, fmt.Errorf("DockerComposeService %s does not exist", step.Name)
	}
	if obj.Spec.Project.Name == "" {
		return controller.Outcome{}, &usererr.Error{What: "the Compose project has no name", Next: "Set spec.project.name."}
	}
	c.mu.Lock()
	c.started[step.Name] = identify(obj)
	c.mu.Unlock()
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeService) { o.Status.LastApplyStartTime = metav1.NowMicro() })

	u := &update{Step: step, obj: obj, engine: c.engine(), image: obj.Spec.Image}
	u.call = compose.Call{Project: compose.Project(obj.Spec.Project), Env: u.engine.Env(), Log: step.Log}
	var skipped bool
	err := u.engine.Watched(ctx, func(ctx context.Context) (err error) { // Compose would wait for ever on an engine that hangs
		skipped, err = c.apply(ctx, u)
		return err
	})
	if err != nil && ctx.Err() == nil {
		if !docker.IsOutage(err) {
			err = cmp.Or(u.engine.Ping(ctx), err)
		}
		err = imagebuild.AsOutage(err, u.engine)
	}
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.DockerComposeService) {
		o.Status.LastApplyFinishTime, o.Status.ApplyError = metav1.NowMicro(), ""
		if err != nil {
			o.Status.ApplyError = err.Error()
		}
	})
	return controller.Outcome{Skipped: skipped}, err
}

func (c *Controller) apply(ctx context.Context, u *update) (skipped bool, err error) {
	id := identify(u.obj)
	s, key := c.service(id), id.project+"/"+id.service
	var last record
	var scan buildcontext.Files
	if err := s.inTurn(ctx, func() error {
		if s.last == nil && u.First && c.env.State.Load(stateBucket, key, &last) {
			scan = last.Files
		} else if s.last != nil {
			last, scan = *s.last, s.scan
		}
		return nil
	}); err != nil {
		return false, err
	}
	if scan, err = c.provideImage(ctx, u, &last, scan); err != nil {
		return false, err
	}
	containers, err := u.engine.Containers(ctx, id.labels()...)
	if err != nil {
		return false, err
	}
	if err := c.streamLogs(u.obj, len(containers) > 0); err != nil {
		return false, err
	}
	if skipped = u.upToDate(ctx, last, containers); skipped {
		u.Log.Infof("%s is running as it should", containers[0].Name)
	} else if err := c.awaitDependencies(ctx, u); err != nil {
		return false, err
	}
	err = s.inTurn(ctx, func() error {
		if !skipped {
			options := compose.UpOptions{Recreate: u.Force, MayBuild: !controller.Managed(u.obj), Alone: len(containers) == 0 || last.Config != u.obj.Spec.ConfigHash}
			if err := c.compose.Up(ctx, u.call, id.service, options); err != nil {
				return err
			}
		}
		if containers, err = c.observe(ctx, u.obj); err != nil {
			return err
		}
		last.Config, last.Containers = u.obj.Spec.ConfigHash, ids(containers)
		s.last, s.scan = &last, scan
		c.env.State.Save(stateBucket, key, last)
		return nil
	})
	if err == nil && u.obj.Spec.Project.Wait && len(containers) > 0 {
		if err = c.await(ctx, u, id, conditionReady); err == nil {
			err = s.inTurn(ctx, func() error { _, err := c.observe(ctx, u.obj); return err })
		}
	}
	return skipped, err
}

// builtImage is the name of the service's image if we build it, and otherwise empty.
func builtImage(r store.Reader, obj *tiltv1.DockerComposeService) (string, error) {
	if len(obj.Spec.ImageMaps) == 0 {
		return "", nil
	}
	name := obj.Spec.ImageMaps[len(obj.Spec.ImageMaps)-1]
	imageMap := store.Get[tiltv1.ImageMap](r, name)
	if imageMap == nil || imageMap.Status.ImageFromLocal == "" {
		return "", fmt.Errorf("the image %s has not been built", name)
	}
	return imageMap.Status.ImageFromLocal, nil
}

// provideImage gets the service's image into the engine. It returns the latest scan of the build's files.
func (c *Controller) provideImage(ctx context.Context, u *update, last *record, scan buildcontext.Files) (buildcontext.Files, error) {
	spec := u.obj.Spec
	built, err := builtImage(c.env.Store, u.obj)
	if err != nil {
		return nil, err
	}
	if built != "" {
		u.image, u.call.Project = built, u.call.Project.WithImage(spec.Service, built)
		if spec.Image != "" {
			// So that a `docker compose run` of the user's own finds the same image.
			err = u.engine.Tag(ctx, built, spec.Image)
		}
		return nil, err
	}
	var present docker.Image
	if spec.Image != "" {
		if present, err = u.engine.Image(ctx, spec.Image); err != nil && !docker.IsNotFound(err) {
			return nil, err
		}
	}
	if spec.Build == nil {
		if spec.Image != "" && present.ID == "" {
			// Up would pull too, but would keep the project's other services waiting.
			return nil, docker.PullFailure(c.compose.Pull(ctx, u.call, spec.Service), spec.Image)
		}
		return nil, nil
	}

	sources, config := imagebuild.Sources{Paths: spec.Build.Paths, Ignores: spec.Build.Ignores}, spec.ConfigHash+spec.Build.DockerfileHash
	if scan, err = sources.Scan(ctx, scan); err != nil {
		return nil, err
	}
	if !u.Force && present.ID != "" && present.ID == last.BuiltID && last.BuiltConfig == config && len(imagebuild.Changed(last.Files, scan)) == 0 {
		return scan, nil
	}
	u.Progress(0, 0, "building")
	if err := c.compose.Build(ctx, u.call, spec.Service); err != nil {
		return nil, docker.BuildFailure(err)
	}
	after, err := sources.Scan(ctx, scan)
	if err != nil {
		return nil, err
	}
	present, _ = u.engine.Image(ctx, spec.Image) // without its ID, the next update builds again
	last.BuiltConfig, last.BuiltID, last.Files = config, present.ID, buildcontext.Settled(scan, after)
	return after, nil
}

// upToDate reports whether the containers that we last started still run, with this configuration and image.
func (u *update) upToDate(ctx context.Context, last record, containers []docker.Container) bool {
	hash := u.obj.Spec.ConfigHash
	if u.Force || hash == "" || hash != last.Config || u.image == "" || len(containers) == 0 || !slices.Equal(ids(containers), last.Containers) {
		return false
	}
	image, err := u.engine.Image(ctx, u.image)
	return err == nil && !slices.ContainsFunc(containers, func(c docker.Container) bool { return c.Status != "running" || c.ImageID != image.ID })
}

func ids(containers []docker.Container) []string {
	var ids []string
	for _, c := range containers {
		ids = append(ids, c.ID)
	}
	return ids
}

// streamLogs makes the service's log stream. What an adopted container wrote before now is left out.
func (c *Controller) streamLogs(obj *tiltv1.DockerComposeService, adopting bool) error {
	stream := &tiltv1.DockerComposeLogStream{
		ObjectMeta: metav1.ObjectMeta{Name: obj.Name, Annotations: map[string]string{tiltv1.AnnotationResource: controller.ResourceOf(obj)}},
		Spec:       tiltv1.DockerComposeLogStreamSpec{Service: obj.Spec.Service, Project: obj.Spec.Project},
	}
	if old := store.Get[tiltv1.DockerComposeLogStream](c.env.Store, obj.Name); old != nil {
		stream.Spec.SinceTime = old.Spec.SinceTime
	} else if adopting {
		stream.Spec.SinceTime = new(metav1.Now())
	}
	return c.env.Store.PutChild(obj, stream)
}
