package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// clockSlack covers file systems that round their times down.
const clockSlack = 2 * time.Second

type kind uint8

const (
	absent kind = iota
	plainFile
	directory
	link
)

func kindOf(mode fs.FileMode) kind {
	switch {
	case mode.IsDir():
		return directory
	case mode&fs.ModeSymlink != 0:
		return link
	default:
		return plainFile
	}
}

// entry is what is known of one name in a folder.
type entry struct {
	// stamp digests size, mode and time. It is 0 until needed: on Linux, starting
	// to watch a tree reads its folders and never stats its files.
	stamp uint32
	kind  kind
}

func entryOf(info fs.FileInfo) entry {
	if info == nil {
		return entry{}
	}
	e := entry{kind: kindOf(info.Mode())}
	if e.kind != directory {
		const mix = 0x9e3779b97f4a7c15
		sum := ((uint64(info.ModTime().UnixNano())*mix+uint64(info.Size()))*mix + uint64(info.Mode())) * mix
		e.stamp = uint32(sum>>32) | 1
	}
	return e
}

// folder mirrors one real folder.
type folder struct {
	path       string
	entries    map[string]entry
	loaded     time.Time
	unnotified error // why it is polled, if it is
	unreadable error
	holds      int // by subscriptions
}

// tree is the mirror of all folders that some subscription holds.
type tree struct {
	folders map[string]*folder
	polled  map[*folder]bool
}

// file enters f in the tree.
func (t *tree) file(f *folder) {
	t.folders[f.path] = f
	if delete(t.polled, f); f.unnotified != nil {
		t.polled[f] = true
	}
}

// load adds those of paths that the tree lacks and that exist.
func (w *Watcher) load(paths []string) {
	var fresh []*folder
	for _, path := range paths {
		if w.folders[path] == nil {
			w.folders[path] = &folder{path: path, loaded: time.Now()}
			fresh = append(fresh, w.folders[path])
		}
	}
	inParallel(len(fresh), func(i int) { fresh[i].read(w.backend) })
	for _, f := range fresh {
		if w.file(f); isGone(f.unreadable) {
			w.forget(f)
		}
	}
}

// read watches first and lists second, so that no change falls between the two.
func (f *folder) read(b backend) {
	f.unnotified = b.add(f.path)
	var list []fs.DirEntry
	list, f.unreadable = os.ReadDir(f.path)
	f.entries = make(map[string]entry, len(list))
	for _, item := range list {
		e := entry{kind: kindOf(item.Type())}
		if e.kind != directory && (f.unnotified != nil || runtime.GOOS != "linux") {
			info, _ := item.Info() // nil if it has just gone
			e = entryOf(info)
		}
		if e.kind != absent {
			f.entries[item.Name()] = e
		}
	}
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var workers sync.WaitGroup
	for range min(n/8, runtime.GOMAXPROCS(0)-1) {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

func (w *Watcher) forget(f *folder) {
	if w.folders[f.path] != f {
		return
	}
	delete(w.folders, f.path)
	delete(w.polled, f)
	w.backend.remove(f.path)
}

// drop forgets a folder that is no longer the one at its path, and reports what it held as gone.
func (w *Watcher) drop(path string, now time.Time) {
	f := w.folders[path]
	if f == nil {
		return
	}
	w.forget(f)
	w.reshape(path, now)
	for name, e := range f.entries {
		child := filepath.Join(path, name)
		if e.kind == directory {
			w.drop(child, now)
		}
		w.report(child, fate{gone: true}, now)
	}
}

// apply brings the tree up to date with one notification.
func (w *Watcher) apply(e event, now time.Time) {
	path := filepath.Clean(e.path)
	f := w.folders[path]
	if e.op == opEntry || f != nil && f.unreadable != nil {
		w.drop(path, now)
		w.turn(path, now)
	} else if !w.wanted(path) {
		return
	}
	parent := w.folders[filepath.Dir(path)]
	if parent == nil {
		return
	}
	info, _ := os.Lstat(path) // nil if it has gone
	before, after := parent.entries[filepath.Base(path)], entryOf(info)
	// A command that runs chmod on its own inputs must not start itself for ever.
	if before != after || e.op != opAttributes && after.kind != directory {
		w.record(parent, path, info, now)
	} else if e.op == opEntry {
		w.reshape(path, now)
	}
}

// record stores the present state of path and tells the subscriptions.
func (w *Watcher) record(parent *folder, path string, info fs.FileInfo, now time.Time) {
	name := filepath.Base(path)
	before, after := parent.entries[name], entryOf(info)
	if before.kind == absent && after.kind == absent {
		return
	}
	if parent.entries[name] = after; after.kind == absent {
		delete(parent.entries, name)
	}
	if before.kind > plainFile || after.kind > plainFile {
		w.drop(path, now)
		w.reshape(path, now)
	} else if before.kind != after.kind {
		w.turn(path, now)
	}
	if after.kind != directory { // what a new folder holds is reported when it is read
		empty := info != nil && info.Size() == 0
		w.report(path, fate{born: before.kind == absent, gone: info == nil, empty: empty}, now)
	}
}

// rescan compares folders with the disk.
func (w *Watcher) rescan(folders []*folder) {
	differences := make([]map[string]fs.FileInfo, len(folders))
	vanished := make([]bool, len(folders))
	inParallel(len(folders), func(i int) { differences[i], vanished[i] = folders[i].compare() })
	now := time.Now()
	for i, f := range folders {
		if w.folders[f.path] != f {
			continue
		}
		if vanished[i] {
			w.drop(f.path, now)
		}
		for name, info := range differences[i] {
			w.record(f, filepath.Join(f.path, name), info, now)
		}
	}
}

// compare returns the entries that differ from the disk, with nil for those that have gone.
func (f *folder) compare() (differences map[string]fs.FileInfo, vanished bool) {
	list, err := os.ReadDir(f.path)
	if err != nil {
		return nil, isGone(err)
	}
	differences = map[string]fs.FileInfo{}
	present := make(map[string]bool, len(list))
	for _, item := range list {
		info, err := item.Info()
		if err != nil {
			continue
		}
		name := item.Name()
		present[name] = true
		before, after := f.entries[name], entryOf(info)
		if before.kind == after.kind && before.stamp == 0 && changeTime(info).Before(f.loaded.Add(-clockSlack)) {
			f.entries[name] = after
		} else if before != after {
			differences[name] = info
		}
	}
	for name := range f.entries {
		if !present[name] {
			differences[name] = nil
		}
	}
	return differences, false
}
