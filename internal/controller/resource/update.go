package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const kindLiveUpdate = "LiveUpdate"

// update runs the steps of one update. Of its Controller it uses only env and steppers.
type update struct {
	*Controller
	resource string
	recipe   recipe
	change   change
	// force and first are passed to the steps.
	force, first       bool
	inSync, builtAhead bool
	log                *logs.Span
	report             func(record joustv1.Update, building bool)

	mu       sync.Mutex
	record   joustv1.Update
	building bool
}

func (u *update) edit(change func(*joustv1.Update)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.record)
	u.report(apis.Clone(u.record), u.building)
}

func (u *update) perform(ctx context.Context) error {
	u.announce()
	if u.change.has(joustv1.ReasonFiles) && u.change.only(joustv1.ReasonFiles, joustv1.ReasonTrigger) {
		err := u.sync(ctx)
		why, rebuild := errors.AsType[*controller.NeedsRebuild](err)
		if !rebuild {
			return err
		}
		u.edit(func(r *joustv1.Update) {
			r.Method = joustv1.MethodFull
			if len(u.recipe.spec.Images)+len(u.recipe.spec.LiveUpdates) > 0 {
				r.WhyNotSync = why.Reason
			}
		})
		if len(u.recipe.spec.LiveUpdates) > 0 {
			u.log.Infof("Rebuilding because %s", why.Reason)
		}
	}
	behind, err := u.buildImages(ctx)
	if err != nil {
		return err
	}
	if deploy := u.recipe.spec.Deploy; deploy != nil {
		step := controller.Step{Files: u.change.allPaths(), Force: u.force, First: u.first}
		if _, err := u.runStep(ctx, deployVerb(deploy.Kind), *deploy, step); err != nil {
			return err
		}
	}
	return u.settleSyncs(ctx, behind)
}

// performEarly builds the images while the deploy waits. The update proper finds them built, or meets their error again.
func (u *update) performEarly(ctx context.Context) error {
	u.log.Infof("Building ahead, while its dependencies start")
	_, err := u.buildImages(ctx)
	if err != nil && ctx.Err() == nil {
		u.log.Infof("That did not work yet. It is built again when its dependencies are ready.")
	}
	return err
}

func deployVerb(kind string) string {
	switch kind {
	case "Tiltfile":
		return "load"
	case "Cmd":
		return "run"
	case "LocalCluster":
		return "provision"
	default:
		return "deploy"
	}
}

// sync carries the change into running containers, or returns a *NeedsRebuild.
func (u *update) sync(ctx context.Context) error {
	rebuild := func(reason string) error { return &controller.NeedsRebuild{Reason: reason} }
	switch {
	case len(u.recipe.spec.LiveUpdates) == 0:
		return rebuild("it has no live_update")
	case u.env.UpdateMode == "image":
		return rebuild("--update-mode is image")
	case !u.inSync:
		return rebuild("the last full update did not succeed")
	}
	for watch := range u.change.files {
		if len(u.recipe.syncsOf(watch)) == 0 {
			return rebuild("no live_update covers " + u.relative(u.change.paths(watch)[0]))
		}
	}
	u.edit(func(r *joustv1.Update) { r.Method = joustv1.MethodSync })
	for _, liveUpdate := range u.recipe.liveUpdates() {
		if files := u.change.paths(sourcesOf(liveUpdate)...); len(files) > 0 {
			ref := joustv1.ObjectRef{Kind: kindLiveUpdate, Name: liveUpdate.Name}
			if _, err := u.runStep(ctx, "sync", ref, controller.Step{Files: files}); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleSyncs tells each LiveUpdate what its images lack after a full update.
func (u *update) settleSyncs(ctx context.Context, behind change) error {
	for _, liveUpdate := range u.recipe.liveUpdates() {
		step := controller.Step{Files: behind.paths(sourcesOf(liveUpdate)...), Deployed: true, First: u.first}
		label := "" // not worth showing unless there is something to copy
		if len(step.Files) > 0 {
			label = "sync"
		}
		if _, err := u.runStep(ctx, label, joustv1.ObjectRef{Kind: kindLiveUpdate, Name: liveUpdate.Name}, step); err != nil {
			return err
		}
	}
	return nil
}

// buildImages builds each image as soon as its bases are built. It returns the files that reused images lack.
func (u *update) buildImages(ctx context.Context) (behind change, err error) {
	images := u.recipe.spec.Images
	if len(images) == 0 {
		return behind, nil
	}
	u.edit(func(*joustv1.Update) { u.building = true })
	defer u.edit(func(*joustv1.Update) { u.building = false })
	built := make([]chan struct{}, len(images))
	lacks := make([][]string, len(images))
	for i := range images {
		built[i] = make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, image := range images {
		group.Go(func() (err error) {
			defer panics.Report(func(failure error) { err = failure })
			for j, base := range images {
				if j != i && slices.Contains(u.recipe.bases(image), base.ImageMap) {
					select {
					case <-built[j]:
					case <-ctx.Done():
						return context.Cause(ctx)
					}
				}
			}
			step := controller.Step{Files: u.change.paths(image.FileWatch), Force: u.force, First: u.first}
			// No container runs an image that was built ahead, so it is better rebuilt than caught up.
			if u.first && !u.builtAhead && len(u.recipe.syncsOf(image.FileWatch)) > 0 {
				step.Syncable = func(files []string) bool { return u.canSync(u.recipe, image.FileWatch, files) }
			}
			outcome, err := u.runStep(ctx, "build "+image.ImageMap, image.Build, step)
			if err == nil {
				lacks[i] = outcome.Behind
				close(built[i])
			}
			return err
		})
	}
	err = group.Wait()
	for i, image := range images {
		behind.addFiles(image.FileWatch, lacks[i])
	}
	return behind, err
}

// canSync reports whether live update can carry these files of a watch.
func (c *Controller) canSync(r recipe, watch string, files []string) bool {
	syncer, ok := c.steppers[kindLiveUpdate].(controller.Syncer)
	names := r.syncsOf(watch)
	return ok && c.env.UpdateMode != "image" && len(names) > 0 &&
		!slices.ContainsFunc(names, func(name string) bool { return !syncer.CanSync(name, files) })
}

// runStep runs one object, and records it under label if there is one.
func (u *update) runStep(ctx context.Context, label string, ref joustv1.ObjectRef, step controller.Step) (outcome controller.Outcome, err error) {
	stepper := u.steppers[ref.Kind]
	if stepper == nil {
		return outcome, fmt.Errorf("a %s cannot be a step of an update", ref.Kind)
	}
	index := -1
	record := func(change func(*joustv1.UpdateStep)) {
		if label == "" {
			return
		}
		u.edit(func(r *joustv1.Update) {
			if index < 0 {
				index, r.Steps = len(r.Steps), append(r.Steps, joustv1.UpdateStep{Name: label})
			}
			change(&r.Steps[index])
		})
	}
	step.Name, step.Resource, step.Log = ref.Name, u.resource, u.log
	step.Progress = func(done, total int, detail string) {
		record(func(s *joustv1.UpdateStep) {
			s.Done, s.Total, s.Detail = int32(done), int32(total), u.env.Logs.Scrub(detail)
		})
	}
	step.Warn = func(format string, args ...any) {
		warning := u.env.Logs.Scrub(fmt.Sprintf(format, args...))
		u.log.Warnf("%s", warning)
		u.edit(func(r *joustv1.Update) { r.Warnings = append(r.Warnings, warning) })
	}
	record(func(s *joustv1.UpdateStep) { s.StartedAt = metav1.NowMicro() })
	err = panics.Catch(func() error {
		outcome, err = stepper.RunStep(ctx, step)
		return err
	})
	_, fellBack := errors.AsType[*controller.NeedsRebuild](err)
	record(func(s *joustv1.UpdateStep) {
		s.FinishedAt, s.Detail = metav1.NowMicro(), ""
		s.Skipped, s.Failed = outcome.Skipped || fellBack, err != nil && !fellBack
	})
	return outcome, err
}
