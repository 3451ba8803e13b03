package lang

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
)

// Limits bounds one evaluation.
type Limits struct {
	// Time leaves out the time spent waiting for commands.
	Time time.Duration
	// Memory is how many bytes the heap may grow by.
	Memory uint64
	// Calls is how deep calls may nest.
	Calls int
}

// DefaultLimits is far above what real Tiltfiles need.
var DefaultLimits = Limits{Time: 15 * time.Second, Memory: 512 << 20, Calls: 5000}

const (
	watchdogPeriod     = 10 * time.Millisecond
	stepsPerDepthCheck = 1000
)

// watchdog holds what the evaluating goroutine and the one that watches it share.
type watchdog struct {
	waiting atomic.Bool
	stopped atomic.Pointer[error]
}

func (w *watchdog) reason() error {
	if err := w.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// Waiting runs wait, which waits for the outside world, with the time limit paused.
func (in *Interp) Waiting(wait func()) {
	in.watchdog.waiting.Store(true)
	defer in.watchdog.waiting.Store(false)
	wait()
}

func (in *Interp) stop(reason error) {
	in.watchdog.stopped.CompareAndSwap(nil, &reason)
	in.thread.Cancel(reason.Error())
}

// limited calls run, and stops the interpreter when ctx ends or a limit is passed.
func (in *Interp) limited(ctx context.Context, run func() error) (err error) {
	if in.Limits == (Limits{}) {
		in.Limits = DefaultLimits
	}
	in.thread.SetMaxExecutionSteps(stepsPerDepthCheck)
	in.thread.OnMaxSteps = func(t *starlark.Thread) {
		t.SetMaxExecutionSteps(t.Steps + stepsPerDepthCheck)
		if t.CallStackDepth() > in.Limits.Calls {
			in.stop(fmt.Errorf("calls nest more than %d deep in %s(). Look for a recursion that never ends",
				in.Limits.Calls, t.CallFrame(0).Name))
		}
	}
	done := make(chan struct{})
	defer close(done)
	go in.watch(ctx, heapBytes(), done)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error while evaluating %s: %v\n%s", in.main, p, debug.Stack())
		}
	}()
	return run()
}

func (in *Interp) watch(ctx context.Context, heapAtStart uint64, done <-chan struct{}) {
	ticker := time.NewTicker(watchdogPeriod)
	defer ticker.Stop()
	overMemory := func() bool { return heapBytes() > heapAtStart+in.Limits.Memory }
	var spent time.Duration
	for last := time.Now(); ; {
		select {
		case <-done:
			return
		case <-ctx.Done():
			in.stop(context.Cause(ctx))
			return
		case <-ticker.C:
		}
		now := time.Now()
		elapsed := min(now.Sub(last), time.Second) // a longer gap means that the process was suspended
		last = now
		if in.watchdog.waiting.Load() {
			continue
		}
		if spent += elapsed; spent > in.Limits.Time {
			in.stop(fmt.Errorf("evaluation passed its time limit of %v. Look for a loop that never ends", in.Limits.Time))
			return
		}
		if overMemory() {
			// Garbage does not count, unless there is so much that waiting for the collector is a risk.
			if heapBytes() < heapAtStart+2*in.Limits.Memory {
				runtime.GC()
			}
			if overMemory() {
				in.stop(fmt.Errorf("evaluation passed its memory limit of %d MB. Look for a value that grows without end",
					in.Limits.Memory>>20))
				return
			}
		}
	}
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
