package tiltfile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/internal/tiltfile/inputs"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// editCheckPeriod is how often a slow evaluation looks for a save. The watch cannot
// tell it: that holds the files of the last evaluation, not of this one.
const editCheckPeriod = 200 * time.Millisecond

// dataPatience is how long an evaluation goes on after a change to a file that is not Starlark. The
// running command may have made that itself, so the time doubles with each stop, until it can finish.
const dataPatience = time.Second

// staleError says that an evaluation started from something that has changed since.
type staleError struct {
	what string
	// unsure means that the command which was stopped may have made the change.
	unsure bool
}

func (e *staleError) Error() string { return e.what + " changed" }

// RunStep implements controller.Stepper.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	tf := store.Get[tiltv1.Tiltfile](c.env.Store, step.Name)
	if tf == nil {
		return controller.Outcome{}, fmt.Errorf("there is no Tiltfile object %q", step.Name)
	}
	m := c.memoryOf(tf)
	if c.seenAlready(tf, m, step) {
		return controller.Outcome{Skipped: true}, m.failure
	}

	running := &tiltv1.TiltfileStateRunning{Reasons: c.reasons(tf), StartedAt: metav1.NowMicro()}
	c.setStatus(tf, tiltv1.TiltfileStatus{Running: running})
	log := &stepLog{Span: step.Log, warn: step.Warn}
	patience := dataPatience
	err := c.load(ctx, tf, m, log, patience)
	for {
		stale, ok := errors.AsType[*staleError](err)
		latest := store.Get[tiltv1.Tiltfile](c.env.Store, tf.Name)
		if !ok || latest == nil || latest.UID != tf.UID {
			break
		}
		log.Infof("Loading again: %v", stale)
		if tf, patience = latest, 2*patience; !stale.unsure {
			patience = dataPatience
		}
		err = c.load(ctx, tf, m, log, patience)
	}
	m.generation, m.failure = tf.Generation, err

	done := &tiltv1.TiltfileStateTerminated{Reasons: running.Reasons, StartedAt: running.StartedAt, FinishedAt: metav1.NowMicro(), WarningCount: log.warnings}
	if err != nil {
		done.Error = c.env.Logs.Scrub(err.Error())
	}
	c.setStatus(tf, tiltv1.TiltfileStatus{Terminated: done})
	return controller.Outcome{}, err
}

// seenAlready reports whether the step is only for writes that the last evaluation has read.
func (c *Controller) seenAlready(tf *tiltv1.Tiltfile, m *memory, step controller.Step) bool {
	return !step.Force && len(step.Files) > 0 && m.files != nil && m.generation == tf.Generation && tf.Spec.RestartOn == nil &&
		!slices.ContainsFunc(step.Files, func(path string) bool { return m.files.Changed(path) != "" })
}

func (c *Controller) reasons(tf *tiltv1.Tiltfile) (reasons []string) {
	if r := store.Get[joustv1.Resource](c.env.Store, tf.Name); r != nil && r.Status.Current != nil {
		for _, reason := range r.Status.Current.Change.Reasons {
			reasons = append(reasons, string(reason))
		}
	}
	return reasons
}

// load evaluates once and commits. It returns a *staleError if that must be done again.
func (c *Controller) load(ctx context.Context, tf *tiltv1.Tiltfile, m *memory, log *stepLog, patience time.Duration) error {
	m.files = nil
	result, err := c.evaluate(ctx, tf, log, patience)
	if _, stale := errors.AsType[*staleError](err); stale {
		return err
	}
	if err == nil && len(result.Objects) == 0 && tf.Name == tiltv1.MainTiltfileName {
		err = errNoResources
	}
	var watched []string
	watch := store.Get[tiltv1.FileWatch](c.env.Store, tiltv1.ConfigsFileWatchName(tf.Name))
	if watch != nil {
		watched = watch.Spec.WatchedPaths
	}
	if err == nil {
		err = c.commit(tf, m, result)
	}
	if err != nil {
		// What the last good evaluation read may be what mends this one.
		paths := slices.Compact(slices.Sorted(slices.Values(slices.Concat(watched, result.Files.Paths()))))
		err = errors.Join(err, c.env.Store.PutChild(tf, configsWatch(tf, paths, result)))
	}
	if ctx.Err() != nil || !c.env.Watches() {
		return err
	}
	if missed := c.missedSave(ctx, tf, result, watched); missed != "" {
		return &staleError{what: missed}
	}
	m.files = result.Files
	return err
}

func (c *Controller) evaluate(ctx context.Context, tf *tiltv1.Tiltfile, log *stepLog, patience time.Duration) (*tiltfile.Result, error) {
	options := tiltfile.OptionsOf(c.env, log)
	options.Name, options.Path, options.Args = tf.Name, tf.Spec.Path, tf.Spec.Args
	options.Repos, options.KubeconfigDir = c.repos, c.env.StateDir
	if tf.Name != tiltv1.MainTiltfileName {
		options.MainPath = c.env.Tiltfile
	}
	if cluster := store.Get[tiltv1.Cluster](c.env.Store, tiltv1.ClusterNameDefault); cluster != nil {
		if options.DefaultCluster = cluster.LocalCluster(); options.DefaultCluster == "" && cluster.Status.Connection != nil {
			options.Connected = cluster.Status.Connection.Kubernetes
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if c.env.Watches() {
		go c.cancelOnEdit(ctx, tf, options.Files, patience, cancel)
	}
	result, err := tiltfile.Evaluate(ctx, options)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func (c *Controller) cancelOnEdit(ctx context.Context, tf *tiltv1.Tiltfile, files *inputs.Set, patience time.Duration, cancel context.CancelCauseFunc) {
	defer panics.Report(cancel)
	programs, data := time.Tick(editCheckPeriod), time.Tick(patience)
	for edited := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-programs:
			if path := files.EditedProgram(); path != "" {
				cancel(&staleError{what: path})
			}
			if now := store.Get[tiltv1.Tiltfile](c.env.Store, tf.Name); now == nil || now.Generation != tf.Generation {
				cancel(&staleError{what: "its arguments"})
			}
		case <-data:
			before := edited
			if edited = files.EditedData(); edited != "" && edited == before {
				cancel(&staleError{what: edited, unsure: true})
			}
		}
	}
}

// missedSave waits until the files are watched, and returns one that was saved before that, or "".
func (c *Controller) missedSave(ctx context.Context, tf *tiltv1.Tiltfile, result *tiltfile.Result, watchedBefore []string) string {
	unwatched := slices.DeleteFunc(result.Files.Paths(), func(path string) bool {
		_, found := slices.BinarySearch(watchedBefore, path)
		return found
	})
	if len(unwatched) == 0 {
		return ""
	}
	err := c.env.Store.Await(ctx, func() bool {
		watch := store.Get[tiltv1.FileWatch](c.env.Store, tiltv1.ConfigsFileWatchName(tf.Name))
		return watch == nil || watch.Status.ObservedGeneration == watch.Generation
	}, apis.KindFor[tiltv1.FileWatch]())
	if err != nil {
		return ""
	}
	for _, path := range unwatched {
		if changed := result.Files.Changed(path); changed != "" {
			return changed
		}
	}
	return ""
}

// stepLog records warnings with the update.
type stepLog struct {
	*logs.Span
	warn     func(format string, args ...any)
	warnings int32
}

func (l *stepLog) Warnf(format string, args ...any) {
	l.warnings++
	l.warn(format, args...)
}
