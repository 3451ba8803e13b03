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
	watchdogPeriod = 10 * time.Millisecond
	stopPatience   = 8 * time.Second
	waryChecks     = 64
)

// watchdog is the state of the limits. Only its atomic fields are shared between goroutines.
type watchdog struct {
	heapAtStart uint64
	heap        [2]metrics.Sample
	allocated   uint64 // by the process, at the last check
	collected   bool   // whether heapAtStart has been cleared of garbage
	wary        int    // how many more checks come close together
	waiting     atomic.Bool
	stopped     atomic.Pointer[error]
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
func (in *Interp) limited(ctx context.Context, run func() error) error {
	if in.Limits == (Limits{}) {
		in.Limits = DefaultLimits
	}
	in.watchdog.heapAtStart, _ = in.watchdog.measure()
	in.thread.SetMaxExecutionSteps(1)
	in.thread.OnMaxSteps = func(t *starlark.Thread) {
		if t.CallStackDepth() > in.Limits.Calls {
			in.stop(fmt.Errorf("calls nest more than %d deep in %s(). Look for a recursion that never ends",
				in.Limits.Calls, t.CallFrame(0).Name))
		}
		t.SetMaxExecutionSteps(t.Steps + in.checkMemory())
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("internal error while evaluating %s: %v\n%s", in.main, p, debug.Stack())
			}
		}()
		done <- run()
	}()
	return in.watch(ctx, done)
}

func (in *Interp) watch(ctx context.Context, done <-chan error) error {
	ticker := time.NewTicker(watchdogPeriod)
	defer ticker.Stop()
	var spent time.Duration
	for last := time.Now(); in.watchdog.reason() == nil; {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			in.stop(context.Cause(ctx))
		case <-ticker.C:
			elapsed := min(time.Since(last), time.Second) // a longer gap means that the process was suspended
			if last = time.Now(); in.watchdog.waiting.Load() {
				continue
			}
			if spent += elapsed; spent > in.Limits.Time {
				in.stop(fmt.Errorf("evaluation passed its time limit of %v. Look for a loop that never ends", in.Limits.Time))
			}
		}
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stopPatience):
		// One operation is endless, such as a read from a dead mount. Go cannot end it, but the daemon can go on.
		return fmt.Errorf("%s: %w", in.main, in.watchdog.reason())
	}
}

// checkMemory returns how many steps may run before the next check. A loop can double a value
// every few steps, so the checks come closer together after a leap, or once the heap has grown.
func (in *Interp) checkMemory() (steps uint64) {
	w := &in.watchdog
	heap, allocated := w.measure()
	if w.wary = max(w.wary-1, 0); allocated > in.Limits.Memory/64 {
		w.wary = waryChecks
		if !w.collected {
			// Garbage from before the start would raise the limit by its size, which may be gigabytes.
			heap = w.liveHeap()
			w.heapAtStart, w.collected = min(w.heapAtStart, heap), true
		}
	}
	limit := w.heapAtStart + in.Limits.Memory
	if heap > limit {
		heap = w.liveHeap() // garbage does not count
	}
	switch {
	case heap > limit:
		in.stop(fmt.Errorf("evaluation passed its memory limit of %d MB. Look for a value that grows without end", in.Limits.Memory>>20))
	case w.wary == 0 && heap < w.heapAtStart+in.Limits.Memory/16:
		return 24
	}
	return 4
}

// measure returns the heap's size, and how much has been allocated since the last call.
func (w *watchdog) measure() (heap, allocated uint64) {
	w.heap[0].Name, w.heap[1].Name = "/memory/classes/heap/objects:bytes", "/gc/heap/allocs:bytes"
	metrics.Read(w.heap[:])
	total := w.heap[1].Value.Uint64()
	allocated, w.allocated = total-w.allocated, total
	return w.heap[0].Value.Uint64(), allocated
}

func (w *watchdog) liveHeap() uint64 {
	runtime.GC()
	heap, _ := w.measure()
	return heap
}
