package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
)

// fixture is a Watcher on a scratch folder. Paths are relative to that folder.
type fixture struct {
	*Watcher
	t   testing.TB
	dir string

	mu       sync.Mutex
	seen     map[string]map[string]bool
	warnings []string
	arrived  chan struct{}
}

// faulty is a real backend that can run out of watches.
type faulty struct {
	backend
	full *atomic.Bool
}

func (f faulty) add(dir string) error {
	if f.full.Load() {
		return syscall.ENOSPC
	}
	return f.backend.add(dir)
}

func start(t testing.TB, prepare func(*Watcher)) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := &fixture{t: t, dir: dir, seen: map[string]map[string]bool{}, arrived: make(chan struct{}, 1)}
	f.Watcher = New(Options{Changed: f.changed, Warn: func(_, message string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.warnings = append(f.warnings, message)
	}})
	prepare(f.Watcher)
	go f.Run(t.Context())
	t.Cleanup(func() { <-f.stopped })
	return f
}

func notified(*Watcher) {}

func polling(w *Watcher) {
	w.open = func(*queue) (backend, error) { return noBackend{errPollByChoice}, nil }
}

func inBothModes(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("notified", func(t *testing.T) { t.Parallel(); test(t, start(t, notified)) })
	t.Run("polled", func(t *testing.T) { t.Parallel(); test(t, start(t, polling)) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) changed(changes []Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range changes {
		if f.seen[c.Name] == nil {
			f.seen[c.Name] = map[string]bool{}
		}
		for _, path := range c.Paths {
			f.seen[c.Name][filepath.ToSlash(strings.TrimPrefix(path, f.dir+separator))] = true
		}
	}
	select {
	case f.arrived <- struct{}{}:
	default:
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

var saves atomic.Int64

// write gives each save its own size, so that polling sees it on any clock.
func (f *fixture) write(names ...string) {
	for _, name := range names {
		must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
		must(f.t, os.WriteFile(f.path(name), make([]byte, saves.Add(1)%5000+1), 0o600))
	}
}

func (f *fixture) watch(name string, patterns []string, paths ...string) {
	spec := Spec{FollowLinks: true}
	for _, path := range paths {
		spec.Paths = append(spec.Paths, f.path(path))
	}
	if patterns != nil {
		var err error
		spec.Ignore, err = ignore.New(ignore.List{Base: f.dir, Patterns: patterns})
		must(f.t, err)
	}
	f.Set(name, spec)
}

// take returns what a subscription was told since the last call. The second
// Sync collects events for files that the first found by reading a new folder.
func (f *fixture) take(name string) []string {
	must(f.t, f.Sync(f.t.Context()))
	must(f.t, f.Sync(f.t.Context()))
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.seen, name)
	return slices.Sorted(maps.Keys(f.seen[name]))
}

func (f *fixture) expectOnly(name string, want ...string) {
	f.t.Helper()
	if got := f.take(name); !slices.Equal(got, want) {
		f.t.Fatalf("%s was told %q, want %q", name, got, want)
	}
}

// expect allows more, because whether a folder is caught while still empty depends on timing.
func (f *fixture) expect(name string, want ...string) {
	f.t.Helper()
	got := f.take(name)
	for _, path := range want {
		if !slices.Contains(got, path) {
			f.t.Fatalf("%s was told %q, which lacks %q", name, got, path)
		}
	}
}

func TestSubscriptionsGetOnlyTheirOwnPaths(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture) {
		f.write("src/a", "src/gen/keep/old", "one")
		f.watch("tree", []string{"src/gen", "!src/gen/keep", "**/*.log"}, "src")
		f.watch("file", nil, "one", "src/a")
		f.expectOnly("tree")

		f.write("src/a", "src/b.log", "src/gen/x", "src/gen/keep/y", "src/.a.swp", "src/.idea/x", "one", "two")
		f.expectOnly("tree", "src/a", "src/gen/keep/y")
		f.expectOnly("file", "one", "src/a")

		f.Remove("tree")
		must(t, os.Remove(f.path("src/a")))
		f.expectOnly("tree")
		f.expectOnly("file", "src/a")

		f.Remove("file")
		f.Watcher.mu.Lock()
		defer f.Watcher.mu.Unlock()
		if n := len(f.folders) + len(f.roots) + len(f.pivots) + len(f.polled); n != 0 {
			t.Errorf("%d records outlive their subscriptions", n)
		}
	})
}

func TestFoldersThatComeGoAndMove(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture) {
		f.watch("w", nil, "a/b/src", "late/file")
		f.write("a/b/src/x/y/1", "late/file")
		f.expect("w", "a/b/src/x/y/1", "late/file")

		must(t, os.Rename(f.path("a/b/src/x"), f.path("a/b/src/z")))
		f.expect("w", "a/b/src/x/y/1", "a/b/src/z/y/1")
		f.write("a/b/src/z/y/2")
		f.expectOnly("w", "a/b/src/z/y/2")

		for _, replace := range []func() error{
			func() error { return os.RemoveAll(f.path("a")) },
			func() error { return os.Rename(f.path("a"), f.path("aside")) },
		} {
			must(t, replace())
			f.write("a/b/src/z/y/1")
			f.expect("w", "a/b/src/z/y/1")
			f.write("a/b/src/z/y/2")
			f.expectOnly("w", "a/b/src/z/y/2")
		}
		f.write("aside/b/src/z/y/1")
		f.expectOnly("w")
	})
}

func TestSymbolicLinks(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture) {
		f.write("v1/a", "v2/a", "shared/s", "single")
		for name, target := range map[string]string{
			"src": "v1", "v1/up": "..", "v1/ping": "pong", "v1/pong": "ping", "v1/lib": "../shared", "v1/one": f.path("single"),
		} {
			must(t, os.Symlink(target, f.path(name)))
		}
		f.watch("w", nil, "src")
		f.Set("plain", Spec{Paths: []string{f.path("src")}})
		f.write("v1/a", "shared/s", "single", "out")
		f.expectOnly("w", "src/a", "src/lib/s", "src/one")
		f.expectOnly("plain", "src/a")

		must(t, os.Symlink("v2", f.path("next")))
		must(t, os.Rename(f.path("next"), f.path("src")))
		f.expect("w", "src/a")
		f.write("v1/a", "shared/s", "v2/b")
		f.expectOnly("w", "src/b")
	})
}

func TestRepeatedChmodIsOneChange(t *testing.T) {
	f := start(t, notified)
	f.write("src/run")
	f.watch("w", nil, "src")
	must(t, os.Chmod(f.path("src/run"), 0o700))
	f.expectOnly("w", "src/run")
	must(t, os.Chmod(f.path("src/run"), 0o700))
	f.expectOnly("w")
}

func TestChangesArriveWithoutSync(t *testing.T) {
	inBothModes(t, func(_ *testing.T, f *fixture) {
		f.watch("w", nil, "file")
		f.write("file")
		<-f.arrived
		f.expectOnly("w", "file")
	})
}

func TestOverflowRescans(t *testing.T) {
	var connections atomic.Int32
	f := start(t, func(w *Watcher) {
		w.open = func(q *queue) (backend, error) {
			if connections.Add(1) == 1 {
				q = newQueue() // nobody reads it, so every event is lost
			}
			return openNative(q)
		}
	})
	f.write("src/edited", "src/deleted", "src/remade/old")
	f.watch("w", nil, "src")
	must(t, os.Remove(f.path("src/deleted")))
	must(t, os.RemoveAll(f.path("src/remade")))
	f.write("src/edited", "src/remade/new", "src/fresh/file")
	f.queue.put(event{op: opOverflow})
	f.expect("w", "src/deleted", "src/edited", "src/fresh/file", "src/remade/new", "src/remade/old")
	f.write("src/remade/later")
	f.expectOnly("w", "src/remade/later")
}

func TestPollsAtTheLimitAndReturnsToNotifications(t *testing.T) {
	var full atomic.Bool
	full.Store(true)
	f := start(t, func(w *Watcher) {
		w.open = func(q *queue) (backend, error) {
			b, err := openNative(q)
			return faulty{b, &full}, err
		}
	})
	f.write("src/a", "src/deep/b")
	f.watch("w", nil, "src")
	f.write("src/deep/b")
	f.expectOnly("w", "src/deep/b")
	if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], "fs.inotify.max_user_watches") {
		t.Errorf("warnings: %q", f.warnings)
	}
	full.Store(false)
	f.expectOnly("w")
	f.write("src/a")
	f.expectOnly("w", "src/a")
	f.Watcher.mu.Lock()
	defer f.Watcher.mu.Unlock()
	if runtime.GOOS == "linux" && len(f.polled) > 0 {
		t.Errorf("%d folders are still polled", len(f.polled))
	}
}

func TestBudgetRefusesFoldersPastItsCap(t *testing.T) {
	f := start(t, polling)
	f.write("a/1", "a/2", "b/1")
	b := newBudget(4)
	if !b.reserve(f.path("a")) || b.reserve(f.path("b")) {
		t.Fatal("a costs 3 of 4 descriptors, and b 2")
	}
	if b.release(f.path("a")); !b.reserve(f.path("b")) {
		t.Error("released descriptors are not reused")
	}
}

func TestBatchTiming(t *testing.T) {
	zero := time.Unix(1, 0)
	var b batch
	at := func(elapsed time.Duration, path string, f fate) time.Duration {
		b.add(path, f)
		b.touch(zero.Add(elapsed))
		return b.due().Sub(zero) - elapsed
	}
	for i, step := range []struct{ got, want time.Duration }{
		{at(0, "a", fate{empty: true}), halfSavedQuiet},
		{at(0, "a", fate{}), minQuiet},
		{at(0, "tmp", fate{born: true}), minQuiet},
		{at(0, "tmp", fate{gone: true}), minQuiet},
		{at(100*time.Millisecond, "a", fate{}), minQuiet + 50*time.Millisecond},
		{at(time.Second, "a", fate{}), maxQuiet},
		{at(maxDelay, "a", fate{}), 0},
	} {
		if step.got != step.want {
			t.Errorf("step %d waits %v, want %v", i, step.got, step.want)
		}
	}
	if len(b.paths) != 1 {
		t.Errorf("a file that came and went is reported: %v", b.paths)
	}
}

// Whatever happens to a tree, each file that differs afterwards has been reported.
func TestRandomChurnIsNeverMissed(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		somewhere := func() string {
			path := "src"
			for range random.IntN(3) {
				path += "/" + string(rune('a'+random.IntN(2)))
			}
			return path
		}
		sizes := func() map[string]int64 {
			found := map[string]int64{}
			_ = filepath.Walk(f.path("src"), func(path string, info os.FileInfo, err error) error {
				if err == nil && !info.IsDir() {
					found[filepath.ToSlash(strings.TrimPrefix(path, f.dir+separator))] = info.Size()
				}
				return nil
			})
			return found
		}
		f.watch("w", nil, "src")
		for range 100 {
			before := sizes()
			for range 1 + random.IntN(6) {
				switch random.IntN(5) {
				case 0:
					must(t, os.RemoveAll(f.path(somewhere())))
				case 1:
					_ = os.Rename(f.path(somewhere()), f.path(somewhere())) // many such moves are impossible
				default:
					f.write(fmt.Sprintf("%s/%d", somewhere(), random.IntN(2)))
				}
			}
			after := sizes()
			var differing []string
			for _, side := range []map[string]int64{before, after} {
				for path := range side {
					if before[path] != after[path] {
						differing = append(differing, path)
					}
				}
			}
			f.expect("w", differing...)
		}
	})
}

func BenchmarkSaveToReport(b *testing.B) {
	f := start(b, notified)
	f.write("src/in")
	f.watch("w", nil, "src")
	for b.Loop() {
		f.write("src/in")
		<-f.arrived
	}
}

func BenchmarkWatch100kFiles(b *testing.B) {
	f := start(b, notified)
	for i := range 100_000 {
		path := f.path(fmt.Sprintf("src/%d/%d/%d", i/1000, i/10, i))
		must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		must(b, os.WriteFile(path, nil, 0o600))
	}
	for b.Loop() {
		f.watch("w", nil, "src")
		f.Remove("w")
	}
}

func TestWatchingGoesOnAfterAPanic(t *testing.T) {
	f := start(t, func(w *Watcher) {
		changed, first := w.options.Changed, true
		w.options.Changed = func(changes []Change) {
			if first {
				first = false
				panic("a bug")
			}
			changed(changes)
		}
	})
	f.Set("app", Spec{Paths: []string{f.dir}})
	for _, name := range []string{"before", "after"} {
		f.write(name)
		must(t, f.Sync(t.Context()))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.seen["app"]["after"] {
		t.Errorf("saw %v, want the save after the panic", f.seen)
	}
	if !strings.Contains(strings.Join(f.warnings, "\n"), "a bug") {
		t.Errorf("the warnings %q do not name the panic", f.warnings)
	}
}
