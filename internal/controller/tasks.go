package controller

import (
	"context"
	"sync"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/pkg/apis"
)

// Tasks runs at most one long-lived goroutine for each name. The zero value is ready.
type Tasks struct {
	mu    sync.Mutex
	tasks map[string]*task
	all   sync.WaitGroup
}

type task struct {
	fingerprint any
	stopped     bool
	cancel      context.CancelFunc
	done        chan struct{}
}

// Ensure starts run, unless the task of that name, running or ended, has an equal fingerprint
// (by apis.Equal). An older task is cancelled and has ended before run starts.
// A panic is logged to log. Ensure never blocks, and reports whether it started a task.
func (t *Tasks) Ensure(ctx context.Context, name string, fingerprint any, log *logs.Span, run func(context.Context)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.tasks[name]
	if old != nil && !old.stopped && apis.Equal(old.fingerprint, fingerprint) {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	next := &task{fingerprint: fingerprint, cancel: cancel, done: make(chan struct{})}
	if t.tasks == nil {
		t.tasks = map[string]*task{}
	}
	t.tasks[name] = next
	if old != nil {
		old.cancel()
	}
	t.all.Go(func() {
		defer close(next.done)
		defer cancel()
		if old != nil {
			<-old.done
		}
		if ctx.Err() != nil {
			return
		}
		if err := panics.Catch(func() error { run(ctx); return nil }); err != nil {
			log.Errorf("%s: %v", name, err)
		}
	})
	return true
}

// Stop cancels the task of that name, if any, without waiting for it.
func (t *Tasks) Stop(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.tasks[name]
	if old == nil || old.stopped {
		return
	}
	old.stopped = true
	old.cancel()
	t.all.Go(func() {
		<-old.done
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.tasks[name] == old {
			delete(t.tasks, name)
		}
	})
}

// Wait returns when every task has ended. Call it after their context has.
func (t *Tasks) Wait() { t.all.Wait() }
