//go:build !linux

package watch

import (
	"errors"
	"runtime"

	"github.com/fsnotify/fsnotify"

	"github.com/joust-dev/joust/internal/panics"
)

// kqueueDescriptors is well below the 10,240 open files that macOS allows a process.
const kqueueDescriptors = 3000

// portable is the backend on fsnotify.
type portable struct {
	notifier *fsnotify.Watcher
	budget   *budget // nil where a watch costs no descriptors
	done     chan struct{}
}

func openNative(q *queue) (backend, error) {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	p := &portable{notifier: notifier, done: make(chan struct{})}
	if runtime.GOOS != "windows" {
		p.budget = newBudget(kqueueDescriptors)
	}
	go p.forward(q)
	return p, nil
}

func (p *portable) forward(q *queue) {
	defer close(p.done)
	defer panics.Report(q.fail)
	for {
		select {
		case e, ok := <-p.notifier.Events:
			switch {
			case !ok:
				return
			case e.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename):
				if !p.budget.follow(e.Name, e.Has(fsnotify.Create)) {
					q.put(event{op: opOverflow}) // starting afresh weighs each folder again
				}
				q.put(event{e.Name, opEntry})
			case e.Has(fsnotify.Write):
				q.put(event{e.Name, opWrite})
			default:
				q.put(event{e.Name, opAttributes})
			}
		case err := <-p.notifier.Errors:
			// Other errors concern a watch whose folder has just gone, which has its own event.
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				q.put(event{op: opOverflow})
			}
		}
	}
}

func (p *portable) add(dir string) error {
	if !p.budget.reserve(dir) {
		return errOverBudget
	}
	err := p.notifier.Add(dir)
	if err != nil && p.budget != nil {
		p.remove(dir) // kqueue keeps the entries that it had opened by then
	}
	return err
}

func (p *portable) remove(dir string) {
	_ = p.notifier.Remove(dir) // fails if the folder is already gone
	p.budget.release(dir)
}

// mark cannot work here, where the events of different folders keep no order.
func (p *portable) mark() bool { return false }

func (p *portable) close() {
	_ = p.notifier.Close()
	<-p.done
}
