package watch

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/joust-dev/joust/internal/pace"
)

// backend is the operating system's side. It watches single folders and puts
// what happens in them on a queue. Only add is called concurrently.
type backend interface {
	// add fails if the folder has to be polled.
	add(dir string) error
	// remove accepts a folder that is not watched.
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
	opMount // a file system has come or gone at the path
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

// fail says that the backend has stopped. Like an overflow, that opens a new one.
func (q *queue) fail(error) { q.put(event{op: opOverflow}) }

func (q *queue) wake() {
	pace.Signal(q.ready)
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
	errShared       = errors.New("another machine can write to this file system")
)

// pollingAdvice explains why a folder is polled, or is "" if that needs no word.
func pollingAdvice(err error) string {
	const polled = "so some folders are polled and changes are seen later."
	switch {
	case errors.Is(err, errPollByChoice), errors.Is(err, errOverBudget), errors.Is(err, os.ErrPermission), isGone(err):
		return ""
	case errors.Is(err, errShared):
		return "A network or shared file system gives no word of saves made on another machine, so its folders are polled too. " +
			"Add big ones to .tiltignore to see such saves sooner."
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
