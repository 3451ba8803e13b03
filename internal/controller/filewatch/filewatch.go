// Package filewatch keeps a subscription of the shared watcher for each
// FileWatch, and writes what it reports into their statuses.
package filewatch

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/watch"
	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// A status keeps its newest event whole, and older ones within these limits.
const (
	maxEvents   = 20
	maxOldFiles = 200
)

// Controller is the controller of FileWatches.
type Controller struct {
	env     *controller.Env
	watcher *watch.Watcher
	loop    *controller.Loop
}

// New returns the controller. With poll, it asks the system for no notifications.
func New(env *controller.Env, poll bool) *Controller {
	c := &Controller{env: env}
	c.watcher = watch.New(watch.Options{Changed: c.record, Warn: c.warn, Poll: poll})
	c.loop = controller.NewLoop(env, 1, c.reconcile)
	return c
}

// Run watches until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() {
		if err := panics.Catch(func() error { c.watcher.Run(ctx); return nil }); err != nil {
			c.env.Log().Errorf("Saves are no longer seen; trigger updates by hand, or start joust again. The cause is an %v", err)
		}
	})
	c.loop.Run(ctx)
	parts.Wait()
}

// Sync returns once every save made before the call shows in the statuses.
func (c *Controller) Sync(ctx context.Context) error { return c.watcher.Sync(ctx) }

func (c *Controller) reconcile(_ context.Context, pass *controller.Pass, obj *tiltv1.FileWatch) error {
	if obj == nil {
		c.watcher.Remove(pass.Name)
		return nil
	}
	disable := controller.DisableStatus(pass, obj.Spec.DisableSource, obj.Status.DisableStatus)
	if obj.Status.ObservedGeneration == obj.Generation && disable == obj.Status.DisableStatus {
		return nil
	}
	var started metav1.MicroTime
	var problem string
	if disable.Disabled || !c.env.Watches() {
		c.watcher.Remove(obj.Name)
	} else {
		spec, err := specOf(obj)
		if err != nil {
			problem = err.Error()
			c.env.SpanFor(obj).Errorf("%v. The list that holds it ignores nothing until that is mended.", err)
		}
		c.watcher.Set(obj.Name, spec)
		started = metav1.NowMicro()
	}
	store.SetStatus(c.env.Store, obj, func(o *tiltv1.FileWatch) {
		o.Status.ObservedGeneration, o.Status.DisableStatus = obj.Generation, disable
		o.Status.MonitorStartTime, o.Status.Error = started, problem
	})
	return nil
}

// specOf leaves out a malformed ignore list and still returns a usable spec.
func specOf(obj *tiltv1.FileWatch) (spec watch.Spec, problem error) {
	// A build context holds a link itself, not what it leads to.
	spec.FollowLinks = !strings.HasPrefix(obj.Name, tiltv1.ImageFileWatchName(""))
	for _, path := range obj.Spec.WatchedPaths {
		spec.Paths = append(spec.Paths, absolute(path))
	}
	var lists []ignore.List
	for _, def := range obj.Spec.Ignores {
		list := ignore.List{Base: absolute(def.BasePath), Patterns: def.Patterns}
		if _, err := ignore.New(list); err != nil {
			problem = err
			continue
		}
		lists = append(lists, list)
	}
	spec.Ignore, _ = ignore.New(lists...) // each list has compiled
	return spec, problem
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// record writes one save's events in one batch, so the scheduler sees them together.
func (c *Controller) record(changes []watch.Change) {
	now := time.Now()
	_ = c.env.Store.Batch(func(tx *store.Tx) error {
		for _, change := range changes {
			if obj := store.Get[tiltv1.FileWatch](tx, change.Name); obj != nil {
				store.SetStatus(tx, obj, func(o *tiltv1.FileWatch) { addEvent(&o.Status, now, change.Paths) })
			}
		}
		return nil
	})
}

// addEvent makes times rise even if the clock is set back, since readers tell events apart by them.
func addEvent(status *tiltv1.FileWatchStatus, now time.Time, files []string) {
	now = now.Truncate(time.Microsecond)
	if !now.After(status.LastEventTime.Time) {
		now = status.LastEventTime.Add(time.Microsecond)
	}
	old := status.FileEvents
	from, oldFiles := len(old), 0
	for ; from > 0 && len(old)-from < maxEvents-1; from-- {
		if oldFiles += len(old[from-1].SeenFiles); oldFiles > maxOldFiles {
			break
		}
	}
	status.LastEventTime = metav1.NewMicroTime(now)
	status.FileEvents = append(old[from:len(old):len(old)], tiltv1.FileEvent{Time: status.LastEventTime, SeenFiles: files})
}

func (c *Controller) warn(name, message string) {
	if obj := store.Get[tiltv1.FileWatch](c.env.Store, name); obj != nil {
		c.env.SpanFor(obj).Warnf("%s", message)
	}
}
