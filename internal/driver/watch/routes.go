package watch

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
)

// routes finds the subscriptions that a real path concerns, in time that does
// not depend on how many there are.
type routes struct {
	roots map[string][]*root
	// pivots are the paths on the way to a root: if one changes, the root may be elsewhere.
	pivots map[string]map[*subscription]bool
}

func (r *routes) connectRoutes(s *subscription) {
	for _, root := range s.roots {
		r.roots[root.real] = append(r.roots[root.real], root)
	}
	for path := range s.pivots {
		if r.pivots[path] == nil {
			r.pivots[path] = map[*subscription]bool{}
		}
		r.pivots[path][s] = true
	}
}

func (r *routes) disconnectRoutes(s *subscription) {
	for _, old := range s.roots {
		r.roots[old.real] = slices.DeleteFunc(r.roots[old.real], func(other *root) bool { return other == old })
		if len(r.roots[old.real]) == 0 {
			delete(r.roots, old.real)
		}
	}
	for path := range s.pivots {
		if delete(r.pivots[path], s); len(r.pivots[path]) == 0 {
			delete(r.pivots, path)
		}
	}
}

// covering yields each subscription with a root at or above path, and its name for path.
func (r *routes) covering(path string) iter.Seq2[*subscription, string] {
	return func(yield func(*subscription, string) bool) {
		for above := range selfAndParents(path) {
			for _, root := range r.roots[above] {
				if !yield(root.sub, root.nameFor(path)) {
					return
				}
			}
		}
	}
}

func selfAndParents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && filepath.Dir(path) != path {
			path = filepath.Dir(path)
		}
	}
}

func (r *routes) wanted(path string) bool {
	for s, name := range r.covering(path) {
		if s.wants(name) {
			return true
		}
	}
	return false
}

// report adds path to the batch of each subscription that wants it.
func (w *Watcher) report(path string, f fate, now time.Time) {
	for s, name := range w.covering(path) {
		w.note(s, name, f, now)
	}
}

func (w *Watcher) note(s *subscription, name string, f fate, now time.Time) {
	if s.wants(name) {
		s.batch.add(name, f)
		s.batch.touch(now)
		w.pending[s] = true
	}
}

// reshape notes that a folder or link has come or gone at path.
func (w *Watcher) reshape(path string, now time.Time) {
	w.turn(path, now)
	for s, name := range w.covering(path) {
		if s.enters(name) {
			w.outdate(s, now)
		}
	}
}

// turn outdates the subscriptions whose roots are reached through path.
func (w *Watcher) turn(path string, now time.Time) {
	for s := range w.pivots[path] {
		w.outdate(s, now)
	}
}

// outdate schedules a refresh for the end of the batch, so a burst costs only one.
func (w *Watcher) outdate(s *subscription, now time.Time) {
	s.stale = true
	s.batch.touch(now)
	w.pending[s] = true
}

// root is a watched path and where it really is.
type root struct {
	sub        *subscription
	name, real string
	kind       kind
}

func (r *root) nameFor(realPath string) string {
	if r.name == r.real {
		return realPath
	}
	return filepath.Join(r.name, strings.TrimPrefix(realPath, r.real))
}

func (s *subscription) wants(name string) bool {
	return !ignore.IsEditorLitter(name) && !s.spec.Ignore.Ignores(name)
}

func (s *subscription) enters(name string) bool {
	return filepath.Base(name) != ".idea" && !s.spec.Ignore.SkipsDir(name)
}
