package inference

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/joust-dev/joust/internal/driver/modelcache"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	progressInterval = 250 * time.Millisecond
	// triesUnderCI bounds the retries where nobody could mend the network meanwhile.
	triesUnderCI = 8
)

// fetch gets one model into the cache, and then keeps it from being pruned until it is cancelled.
type fetch struct {
	source modelcache.Source
	cancel context.CancelFunc

	mu            sync.Mutex
	latest, shown fetchState
	shownAt       time.Time
	// due means that latest will be shown.
	due bool
}

type fetchState struct {
	progress llmazv1.Download
	waiting  string
	ended    bool
	model    modelcache.Model
	err      error
}

func (c *Controller) isClaimed(model *llmazv1.OpenModel) bool {
	for _, names := range c.claims {
		if slices.Contains(names, model.Name) {
			return true
		}
	}
	return model.Annotations[llmazv1.AnnotationPreheat] == "true"
}

func (c *Controller) dropFetch(name string) {
	if f := c.fetches[name]; f != nil {
		f.cancel()
		delete(c.fetches, name)
	}
}

func (c *Controller) reconcileModel(r store.Reader, name string) (poll bool) {
	obj := store.Get[llmazv1.OpenModel](r, name)
	if obj == nil {
		c.dropFetch(name)
		return false
	}
	status := llmazv1.OpenModelStatus{ObservedGeneration: obj.Generation, Conditions: slices.Clone(obj.Status.Conditions)}
	// A model is either pending or judged, so it has one condition.
	conclude := func(kind string, holds bool, reason, message string) {
		for _, other := range []string{llmazv1.ConditionPending, llmazv1.ConditionReady} {
			if other != kind {
				meta.RemoveStatusCondition(&status.Conditions, other)
			}
		}
		setCondition(&status.Conditions, obj, kind, holds, reason, c.env.Logs.Scrub(message))
	}
	source, fetched := inference.Source(obj)
	if f := c.fetches[name]; f != nil && (!c.isClaimed(obj) || !apis.Equal(f.source, source)) {
		c.dropFetch(name)
	}
	switch path := inference.HostPath(obj); {
	case path != "":
		store.Get[tiltv1.FileWatch](r, llmazv1.ModelWatchName(name)) // read so that a save brings another pass
		if version, err := stamp(path); err != nil {
			conclude(llmazv1.ConditionReady, false, llmazv1.ReasonNotFound, err.Error())
			poll = c.isClaimed(obj)
		} else {
			status.Path, status.Version = path, version
			conclude(llmazv1.ConditionReady, true, llmazv1.ReasonCached, "it is on this machine")
		}
	case !c.isClaimed(obj):
		conclude(llmazv1.ConditionPending, true, llmazv1.ReasonUnclaimed, "nothing that runs claims it")
	case !fetched:
		conclude(llmazv1.ConditionReady, true, llmazv1.ReasonCached, "ollama pulls and keeps it")
	default:
		if c.fetches[name] == nil {
			c.startFetch(name, source, false)
		}
		state := c.fetches[name].state()
		switch failure, known := errors.AsType[*modelcache.Failure](state.err); {
		case !state.ended:
			status.Download = &state.progress
			conclude(llmazv1.ConditionPending, true, llmazv1.ReasonDownloading, state.waiting)
		case known:
			conclude(llmazv1.ConditionReady, false, string(failure.Reason), failure.Message)
		case state.err != nil:
			conclude(llmazv1.ConditionReady, false, string(modelcache.CacheError), state.err.Error())
		default:
			status.Path, status.Version = state.model.Path, state.model.Version
			conclude(llmazv1.ConditionReady, true, llmazv1.ReasonCached, "")
		}
	}
	store.SetStatus(c.env.Store, obj, func(o *llmazv1.OpenModel) { o.Status = status })
	return poll
}

// stamp changes when a file, or any file in a folder, is replaced.
func stamp(path string) (string, error) {
	root, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist", path)
	} else if err != nil {
		return "", err
	}
	sum := crc32.NewIEEE()
	err = filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if info, statErr := os.Stat(name); statErr == nil && !info.IsDir() {
			_, _ = fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// startFetch replaces any fetch of the model. refresh asks the source even if the cache has the model.
func (c *Controller) startFetch(name string, source modelcache.Source, refresh bool) {
	c.dropFetch(name)
	ctx, cancel := context.WithCancel(c.ctx)
	f := &fetch{source: source, cancel: cancel}
	c.fetches[name] = f
	if ctx.Err() != nil {
		return
	}
	cache := inference.SharedCache(c.env.Runner.LookupEnv)
	for _, variable := range modelcache.TokenVariables {
		c.env.Logs.AddSecrets(logs.Secret{Name: "env", Key: variable, Value: cache.Getenv(variable)})
	}
	change := func(edit func(*fetchState)) { f.change(edit, func() { c.models.Wake(name) }) }
	options := modelcache.Options{
		Refresh: refresh,
		Progress: func(done, total int64) {
			change(func(s *fetchState) { s.progress.BytesDone, s.progress.BytesTotal, s.waiting = done, total, "" })
		},
		Waiting: func(why string) { change(func(s *fetchState) { s.waiting = why }) },
	}
	if _, cached := cache.Lookup(source); refresh && cached {
		options.Tries = 2 // what is cached goes on serving
	} else if !c.env.Watches() {
		options.Tries = triesUnderCI
	}
	c.downloads.Go(func() {
		var model modelcache.Model
		release, err := cache.Hold(ctx, source)
		if err == nil {
			defer release()
			err = panics.Catch(func() (err error) {
				model, err = cache.Fetch(ctx, source, options)
				return err
			})
		}
		if cached, ok := cache.Lookup(source); err != nil && ok && refresh && ctx.Err() == nil {
			c.env.Log().Warnf("Model %s stays as it is cached, since looking for a new revision failed: %v", name, err)
			model, err = cached, nil
		}
		change(func(s *fetchState) { s.ended, s.model, s.err = true, model, err })
		<-ctx.Done()
	})
}

// change edits the state. The end shows at once, and progress at most once a progressInterval.
func (f *fetch) change(edit func(*fetchState), wake func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if edit(&f.latest); f.latest.ended {
		f.shown = f.latest
		wake()
	} else if !f.due {
		f.due = true
		time.AfterFunc(progressInterval, func() {
			f.publish()
			wake()
		})
	}
}

func (f *fetch) publish() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, progress := time.Now(), &f.latest.progress
	if !f.shownAt.IsZero() { // the first figure may be what an earlier daemon fetched
		progress.BytesPerSecond = int64(float64(max(progress.BytesDone-f.shown.progress.BytesDone, 0)) / now.Sub(f.shownAt).Seconds())
	}
	f.shown, f.shownAt, f.due = f.latest, now, false
}

func (f *fetch) state() fetchState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shown
}
