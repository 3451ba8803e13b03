package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/joust-dev/joust/internal/panics"
)

const (
	entryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	folderMask  = entryEvents | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
)

// inotify is the backend of Linux. fsnotify would leave it blind in two ways: it drops a watch
// without a word when its file system is unmounted, and it knows one path for each watch,
// while the kernel gives the same watch to a folder that is bind-mounted or has just moved.
type inotify struct {
	fd      int
	file    *os.File // fd, in Go's poller
	mounts  *mounts
	marker  *os.File // nil if there is nowhere to make one
	markers int      // the marker's watch
	done    chan struct{}

	mu      sync.Mutex
	paths   map[int][]string // by watch
	watches map[string]int
}

func openNative(q *queue) (backend, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	n := &inotify{
		fd: fd, file: os.NewFile(uintptr(fd), "inotify"), mounts: watchMounts(q), done: make(chan struct{}),
		paths: map[int][]string{}, watches: map[string]int{},
	}
	n.openMarker()
	go n.forward(q)
	return n, nil
}

// openMarker watches a deleted file, which leaves nothing behind and which
// only mark writes to. It is set up first, so it works at the inotify limit too.
func (n *inotify) openMarker() {
	f, err := os.CreateTemp("", "joust-marker-")
	if err != nil {
		return
	}
	watch, err := unix.InotifyAddWatch(n.fd, f.Name(), unix.IN_MODIFY)
	if errors.Join(err, os.Remove(f.Name())) != nil {
		_ = f.Close()
		return
	}
	n.marker, n.markers = f, watch
}

func (n *inotify) forward(q *queue) {
	defer close(n.done)
	defer panics.Report(q.fail)
	buffer := make([]byte, 32<<10)
	for {
		size, err := n.file.Read(buffer)
		if err != nil {
			if !errors.Is(err, os.ErrClosed) {
				q.fail(err)
			}
			return
		}
		// The kernel hands out whole records: watch, mask, cookie, the name's length, and the padded name.
		for rest, order := buffer[:size], binary.NativeEndian; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + order.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			n.dispatch(q, int(int32(order.Uint32(rest))), order.Uint32(rest[4:]), string(name))
			rest = rest[end:]
		}
	}
}

func (n *inotify) dispatch(q *queue, watch int, mask uint32, name string) {
	what := opAttributes
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		q.put(event{op: opOverflow})
		return
	case watch == n.markers && mask&unix.IN_MODIFY != 0:
		q.put(event{op: opMarker})
		return
	case mask&unix.IN_IGNORED != 0:
		return // the event before it has said why
	case mask&unix.IN_UNMOUNT != 0:
		what = opMount
	case mask&entryEvents != 0:
		what = opEntry
	case mask&unix.IN_MODIFY != 0:
		what = opWrite
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, dir := range n.paths[watch] {
		q.put(event{filepath.Join(dir, name), what})
	}
}

// add may miss the events that come before it returns, as the folder is listed only then.
func (n *inotify) add(dir string) error {
	watch, err := unix.InotifyAddWatch(n.fd, dir, folderMask)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.watches[dir] != watch {
		n.release(dir)
		n.watches[dir], n.paths[watch] = watch, append(n.paths[watch], dir)
	}
	if n.mounts.isShared(dir) {
		return errShared // this machine's own saves are still told at once
	}
	return nil
}

func (n *inotify) remove(dir string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.release(dir)
}

func (n *inotify) release(dir string) {
	watch, ok := n.watches[dir]
	if !ok {
		return
	}
	delete(n.watches, dir)
	if n.paths[watch] = slices.DeleteFunc(n.paths[watch], func(path string) bool { return path == dir }); len(n.paths[watch]) == 0 {
		delete(n.paths, watch)
		_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // fails if the folder is already gone
	}
}

func (n *inotify) mark() bool {
	if n.marker == nil {
		return false
	}
	_, err := n.marker.WriteAt([]byte{0}, 0)
	return err == nil
}

func (n *inotify) close() {
	_ = n.file.Close()
	<-n.done
	n.mounts.close()
	if n.marker != nil {
		_ = n.marker.Close()
	}
}
