// Package process runs commands on the host and leaves none behind.
//
// Each command leads its own process group, which is killed when the leader
// exits. One guard process kills every group if the daemon dies outright. A
// process that leaves its group, as a self-detaching daemon does, is let go.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// DefaultGrace is how long a command may take to obey its stop signal.
	DefaultGrace = 30 * time.Second
	// shortGrace replaces DefaultGrace when the daemon is ending, and for
	// processes that outlive the leader of their group.
	shortGrace = 3 * time.Second
)

// Command describes a process to run.
type Command struct {
	Args []string
	Dir  string
	// Env holds NAME=VALUE pairs that beat the Runner's environment.
	Env   []string
	Stdin io.Reader
	// Stdout and Stderr may be nil. If they are equal, they share one pipe and
	// keep their order. Nothing is written after the process is done.
	Stdout, Stderr io.Writer
	// StopSignal is a name that ParseSignal knows; "" means SIGTERM.
	StopSignal string
	// Grace is the time from the stop signal to SIGKILL. Zero means
	// DefaultGrace, and a negative value none.
	Grace time.Duration
}

// Shell returns the arguments that run script in the host's shell.
func Shell(script string) []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd", "/S", "/C", script}
	}
	return []string{"sh", "-c", script}
}

// Options configures a Runner.
type Options struct {
	// Color asks commands for coloured output through FORCE_COLOR.
	Color bool
}

// Runner starts commands with a shared base environment.
type Runner struct {
	environment
	guard       guard
	beforeStart atomic.Pointer[func()]

	hurry   context.CancelFunc
	hurried context.Context
	end     context.CancelFunc
	ended   context.Context

	closing sync.RWMutex // held for reading while a command starts
	running sync.WaitGroup
}

// NewRunner returns a Runner that inherits this process's environment. It holds
// no resources until its first command.
func NewRunner(options Options) *Runner {
	r := &Runner{}
	r.init(options.Color)
	r.hurried, r.hurry = context.WithCancel(context.Background())
	r.ended, r.end = context.WithCancel(context.Background())
	return r
}

// Hurry shortens the default grace of every present and later stop. The daemon
// calls it as it begins to end; a grace that the user has set is kept.
func (r *Runner) Hurry() { r.hurry() }

// Close kills whatever still runs, waits for it, and refuses later commands.
func (r *Runner) Close() {
	r.closing.Lock()
	r.end()
	r.closing.Unlock()
	r.running.Wait()
	r.guard.close()
}

// BeforeStart has prepare called before each later command, to bring up to date what that will read.
func (r *Runner) BeforeStart(prepare func()) { r.beforeStart.Store(&prepare) }

// Start starts a command. Cancelling ctx stops it as Process.Stop does.
func (r *Runner) Start(ctx context.Context, c Command) (*Process, error) {
	if before := r.beforeStart.Load(); before != nil {
		(*before)()
	}
	cmd, err := prepare(c, r.merged(c.Env))
	if err != nil {
		return nil, err
	}
	signal, err := ParseSignal(c.StopSignal)
	if err != nil {
		return nil, err
	}
	r.closing.RLock()
	defer r.closing.RUnlock()
	if err := errors.Join(ctx.Err(), r.ended.Err()); err != nil {
		return nil, err
	}
	p := &Process{runner: r, cmd: cmd, signal: signal, grace: c.Grace, done: make(chan struct{})}
	if err := p.start(ctx, c); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}
	return p, nil
}

// Run runs a command to its end. It returns an *ExitError if the command
// failed, and the cause of ctx if that stopped it.
func (r *Runner) Run(ctx context.Context, c Command) error {
	p, err := r.Start(ctx, c)
	if err != nil {
		return err
	}
	err = p.Wait()
	if p.Stopped() && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Output is Run that returns standard output, also on failure.
func (r *Runner) Output(ctx context.Context, c Command) ([]byte, error) {
	var out bytes.Buffer
	c.Stdout = &out
	err := r.Run(ctx, c)
	return out.Bytes(), err
}

// Foreground returns an unstarted command on this process's terminal, with env added to its variables.
func Foreground(args []string, dir string, env []string) (*exec.Cmd, error) {
	vars := map[string]string{}
	setAll(vars, append(os.Environ(), env...))
	cmd, err := prepare(Command{Args: args, Dir: dir}, vars)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	return cmd, err
}

func prepare(c Command, vars map[string]string) (*exec.Cmd, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return nil, errors.New("the command is empty")
	}
	if c.Dir != "" {
		// exec would blame the program for a missing folder.
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("cannot start %s: its working directory %s is not a folder that exists", c.Args[0], c.Dir)
		}
	}
	if c.Dir != "" {
		vars["PWD"] = c.Dir
	}
	path, err := lookPath(c.Args[0], c.Dir, vars["PATH"])
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], errors.Unwrap(err))
	}
	return &exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: pairs(vars)}, nil
}
