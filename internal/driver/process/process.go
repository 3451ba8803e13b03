package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/joust-dev/joust/internal/panics"
)

// ExitError reports a command that did not exit with code 0.
type ExitError struct {
	// Code is 128 plus the signal's number if a signal ended the command.
	Code   int
	Signal string
}

func (e *ExitError) Error() string {
	if e.Signal != "" {
		return fmt.Sprintf("exit code %d (%s)", e.Code, e.Signal)
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// ExitCode returns the code behind an error from this package or os/exec: 0 for nil, and
// -1 if the command never ran to its end.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*ExitError](exitError(err)); ok {
		return exit.Code
	}
	if err != nil {
		return -1
	}
	return 0
}

// Process is a started command with its process group.
type Process struct {
	runner *Runner
	cmd    *exec.Cmd
	group  group
	signal syscall.Signal
	grace  time.Duration
	pipes  []*pipe

	stop    context.CancelFunc
	stopped atomic.Bool
	bug     atomic.Pointer[error] // a panic in one of its writers
	done    chan struct{}
	err     error // set before done closes
}

// PID returns the id of the leader, which is also that of its group.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done closes when the group has ended and its output has been written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done and returns nil, an *ExitError, or the panic of a writer.
func (p *Process) Wait() error {
	<-p.done
	if bug := p.bug.Load(); bug != nil {
		return *bug
	}
	return p.err
}

// Stop sends the stop signal to the group, kills it after the grace, and waits.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

// Stopped reports whether the process was asked to stop before it exited.
func (p *Process) Stopped() bool { return p.stopped.Load() }

func (p *Process) start(ctx context.Context, c Command) error {
	childEnds, err := p.connect(c)
	defer func() {
		for _, f := range childEnds {
			_ = f.Close()
		}
	}()
	if err != nil {
		return err
	}
	if p.group, err = p.runner.guard.start(p.cmd); err != nil {
		return err
	}
	ctx, p.stop = context.WithCancel(ctx)
	p.runner.running.Go(func() { p.supervise(ctx) })
	return nil
}

// connect gives the command its pipes and returns the ends that only it may keep.
func (p *Process) connect(c Command) (childEnds []*os.File, err error) {
	output := func(w io.Writer) (*os.File, error) {
		r, end, err := os.Pipe()
		if err == nil {
			childEnds, p.pipes = append(childEnds, end), append(p.pipes, startPipe(r, guardedWriter{w, p}))
		}
		return end, err
	}
	if c.Stdout != nil {
		if p.cmd.Stdout, err = output(c.Stdout); err != nil {
			return childEnds, err
		}
	}
	if c.Stderr == c.Stdout {
		p.cmd.Stderr = p.cmd.Stdout
	} else if c.Stderr != nil {
		if p.cmd.Stderr, err = output(c.Stderr); err != nil {
			return childEnds, err
		}
	}
	if c.Stdin != nil {
		end, w, err := os.Pipe()
		if err != nil {
			return childEnds, err
		}
		childEnds, p.cmd.Stdin = append(childEnds, end), end
		go func() {
			_, _ = io.Copy(w, c.Stdin) // a command need not read its input
			_ = w.Close()
		}()
	}
	return childEnds, nil
}

// guardedWriter keeps a writer's panic for Wait, so that the pipe goes on being read.
type guardedWriter struct {
	io.Writer
	process *Process
}

func (w guardedWriter) Write(text []byte) (_ int, err error) {
	defer panics.Report(func(failure error) {
		w.process.bug.CompareAndSwap(nil, &failure)
		err = failure
	})
	return w.Writer.Write(text)
}

func (p *Process) supervise(ctx context.Context) {
	defer close(p.done)
	defer p.stop()
	defer context.AfterFunc(p.runner.ended, p.group.kill)()

	graceOver, endGrace := context.WithCancel(p.runner.ended)
	defer endGrace()
	unwatch := context.AfterFunc(ctx, func() {
		p.stopped.Store(true)
		p.group.signal(p.signal)
		if p.waitOutGrace(graceOver) {
			p.group.kill()
			endGrace()
		}
	})

	awaitExit(p.PID())
	p.err = exitError(p.cmd.Wait())
	if !unwatch() {
		// A shell dies of the signal at once, while the server below it is still closing down.
		p.stopped.Store(true)
		p.awaitGroup(graceOver, max(p.grace, shortGrace))
	}
	p.group.kill()
	p.awaitGroup(context.Background(), time.Second) // so that its ports are free
	p.group.release()
	for _, pipe := range p.pipes {
		pipe.finish()
	}
}

// waitOutGrace reports whether the grace ran out before ctx ended.
func (p *Process) waitOutGrace(ctx context.Context) bool {
	grace, hurried := p.grace, (<-chan struct{})(nil)
	if grace == 0 {
		grace, hurried = DefaultGrace, p.runner.hurried.Done()
	}
	began := time.Now()
	timer := time.NewTimer(grace)
	defer timer.Stop()
	for {
		select {
		case <-hurried:
			hurried = nil
			timer.Reset(shortGrace - time.Since(began))
		case <-timer.C:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// awaitGroup waits for the group's other members. The end of their output is
// the prompt sign, and the only one where nobody reaps orphans.
func (p *Process) awaitGroup(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, pipe := range p.pipes {
		for open := true; open && p.group.alive(); {
			select {
			case <-pipe.drained:
				open = false
			case <-time.After(20 * time.Millisecond): // a process outside the group may hold the pipe
			case <-ctx.Done():
				return
			}
		}
	}
}

func exitError(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &ExitError{Code: 128 + int(status.Signal()), Signal: status.Signal().String()}
	}
	return &ExitError{Code: exit.ExitCode()}
}
