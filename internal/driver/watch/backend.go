package watch

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// backend is the operating system's side. It watches single folders and puts
// what happens in them on a queue. Only add is called concurrently.
type backend interface {
	// add fails if the folder has to be polled instead.
	add(dir string) error
	remove(dir string)
	// mark queues an opMarker behind all earlier events, or reports that it cannot.
	mark() bool
	close()
}

type op int

const (
	opEntry op = iota // created, deleted or renamed
	opWrite
	opAttributes
	opMarker
	opOverflow
)

type event struct {
	path string
	op   op
}

const maxQueued = 1 << 17

// queue never blocks the backend: fsnotify sends some errors while it holds the
// lock that add and remove need.
type queue struct {
	mu     sync.Mutex
	events []event
	ready  chan struct{}
}

func newQueue() *queue { return &queue{ready: make(chan struct{}, 1)} }

func (q *queue) put(e event) {
	q.mu.Lock()
	if len(q.events) >= maxQueued {
		q.events = []event{{op: opOverflow}}
	}
	q.events = append(q.events, e)
	q.mu.Unlock()
	q.wake()
}

func (q *queue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *queue) take() []event {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.events
	q.events = nil
	return events
}

var (
	errPollByChoice = errors.New("notifications are turned off")
	errOverBudget   = errors.New("notifications would take too many file descriptors")
)

// pollingAdvice explains why a folder is polled, or is "" if that needs no word.
func pollingAdvice(err error) string {
	const polled = "so some folders are polled and changes are seen later."
	switch {
	case errors.Is(err, errPollByChoice), errors.Is(err, errOverBudget), errors.Is(err, os.ErrPermission):
		return ""
	case errors.Is(err, syscall.ENOSPC):
		return "The limit on inotify watches is reached, " + polled +
			" Raise it with `sudo sysctl fs.inotify.max_user_watches=1048576`, or add big folders to .tiltignore."
	case errors.Is(err, syscall.EMFILE) && runtime.GOOS == "linux":
		return "The limit on inotify instances is reached, " + polled +
			" Raise it with `sudo sysctl fs.inotify.max_user_instances=1024` and start again."
	default:
		return fmt.Sprintf("File notifications failed (%v), %s", err, polled)
	}
}

// noBackend makes the Watcher poll everything.
type noBackend struct{ reason error }

func (b noBackend) add(string) error { return b.reason }
func (noBackend) remove(string)      {}
func (noBackend) mark() bool         { return false }
func (noBackend) close()             {}

// native is the backend on fsnotify.
type native struct {
	notifier *fsnotify.Watcher
	budget   *budget  // nil where a watch costs no descriptors
	marker   *os.File // nil where events of different folders keep no order
	done     chan struct{}
}

func openNative(q *queue) (backend, error) {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &native{notifier: notifier, done: make(chan struct{})}
	var markerPath string
	switch runtime.GOOS {
	case "linux":
		markerPath = n.openMarker()
	case "windows":
	default:
		n.budget = newBudget(kqueueDescriptors)
	}
	go n.forward(q, markerPath)
	return n, nil
}

// openMarker watches a deleted file, which leaves nothing behind and which
// only mark writes to. It is set up first, so it works at the inotify limit too.
func (n *native) openMarker() string {
	f, err := os.CreateTemp("", "joust-marker-")
	if err != nil {
		return ""
	}
	path := fmt.Sprintf("/proc/self/fd/%d", f.Fd())
	if errors.Join(n.notifier.Add(path), os.Remove(f.Name())) != nil {
		_ = f.Close()
		return ""
	}
	n.marker = f
	return path
}

func (n *native) forward(q *queue, markerPath string) {
	defer close(n.done)
	for {
		select {
		case e, ok := <-n.notifier.Events:
			switch {
			case !ok:
				return
			case e.Name == markerPath:
				if e.Has(fsnotify.Write) {
					q.put(event{op: opMarker})
				}
			case e.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename):
				if !n.budget.follow(e.Name, e.Has(fsnotify.Create)) {
					q.put(event{op: opOverflow}) // starting afresh weighs each folder again
				}
				q.put(event{e.Name, opEntry})
			case e.Has(fsnotify.Write):
				q.put(event{e.Name, opWrite})
			default:
				q.put(event{e.Name, opAttributes})
			}
		case err := <-n.notifier.Errors:
			// Other errors concern a watch whose folder has just gone, which has its own event.
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				q.put(event{op: opOverflow})
			}
		}
	}
}

func (n *native) add(dir string) error {
	if !n.budget.reserve(dir) {
		return errOverBudget
	}
	err := n.notifier.Add(dir)
	if err != nil && n.budget != nil {
		n.remove(dir) // kqueue keeps the entries that it had opened by then
	}
	return err
}

func (n *native) remove(dir string) {
	_ = n.notifier.Remove(dir) // fails if the folder is already gone
	n.budget.release(dir)
}

func (n *native) mark() bool {
	if n.marker == nil {
		return false
	}
	_, err := n.marker.WriteAt([]byte{0}, 0)
	return err == nil
}

func (n *native) close() {
	_ = n.notifier.Close()
	<-n.done
	if n.marker != nil {
		_ = n.marker.Close()
	}
}
