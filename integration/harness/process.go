package harness

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

var forks sync.Mutex

// Process is a command that a test has started.
type Process struct {
	project             *Project
	cmd                 *exec.Cmd
	stdout, stderr, all buffer
	done                chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
	also *buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	if b.also != nil {
		_, _ = b.also.Write(p)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command returns a program, ready to run in the project's folder and environment.
func (p *Project) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.Dir, p.Env, 5*time.Second
	return cmd
}

// StartCommand runs a command from Command in the background. The caller ends it.
func (p *Project) StartCommand(cmd *exec.Cmd) *Process {
	p.T.Helper()
	proc := &Process{project: p, cmd: cmd, done: make(chan struct{})}
	proc.stdout.also, proc.stderr.also = &proc.all, &proc.all
	cmd.Stdout, cmd.Stderr = &proc.stdout, &proc.stderr
	forks.Lock()
	err := cmd.Start()
	forks.Unlock()
	p.must(err)
	go func() { _ = cmd.Wait(); close(proc.done) }()
	return proc
}

// Start runs joust in the background until the test ends. A failed test shows its output.
func (p *Project) Start(args ...string) *Process {
	p.T.Helper()
	proc := p.StartCommand(p.Command(p.Binary, args...))
	p.T.Cleanup(func() {
		proc.Stop(os.Interrupt)
		if out := proc.Output(); p.T.Failed() {
			p.T.Logf("output of joust %s:\n%s", strings.Join(args, " "), out[max(len(out)-12000, 0):])
		}
	})
	return proc
}

// Up starts `joust up --stream`, and returns once its API answers.
func (p *Project) Up(args ...string) *Process {
	p.T.Helper()
	p.daemon = p.Start(append([]string{"up", "--stream"}, args...)...)
	p.daemon.AwaitOutput(" started on http")
	return p.daemon
}

// Daemon returns the process of the last Up.
func (p *Project) Daemon() *Process { return p.daemon }

// Exec runs a command from Command to its end.
func (p *Project) Exec(cmd *exec.Cmd) Result { p.T.Helper(); return p.StartCommand(cmd).Wait() }

// Try runs joust to its end, whatever that is.
func (p *Project) Try(args ...string) Result {
	p.T.Helper()
	return p.Exec(p.Command(p.Binary, args...))
}

// Run runs joust, which must succeed, and returns its standard output.
func (p *Project) Run(args ...string) string { p.T.Helper(); return p.RunInput("", args...) }

// RunInput is Run with standard input.
func (p *Project) RunInput(stdin string, args ...string) string {
	p.T.Helper()
	cmd := p.Command(p.Binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return p.Output(cmd)
}

// Output runs a command from Command, which must succeed, and returns its standard output.
func (p *Project) Output(cmd *exec.Cmd) string {
	p.T.Helper()
	r := p.Exec(cmd)
	if r.Code != 0 {
		p.T.Fatalf("%s: exit code %d\n%s%s", cmd, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Live waits until every earlier save is built, deployed and ready, and fails the test if one fails.
func (p *Project) Live(resources ...string) {
	p.T.Helper()
	p.Run(append([]string{"wait", "--live", "--timeout", Patience.String()}, resources...)...)
}

// Get returns the API object that `joust get KIND NAME` prints, or nil while there is none.
func Get[T any](p *Project, kind, name string) *T {
	p.T.Helper()
	r := p.Try("get", kind, "-o", "json", "--", name)
	if r.Code != 0 {
		return nil
	}
	obj := new(T)
	p.must(json.Unmarshal([]byte(r.Stdout), obj))
	return obj
}

// AwaitResource waits until a resource's status satisfies done, and returns it.
func (p *Project) AwaitResource(name, what string, done func(*joustv1.ResourceStatus) bool) *joustv1.ResourceStatus {
	p.T.Helper()
	var resource *joustv1.Resource
	reached := false
	defer func() {
		if !reached && resource != nil {
			status, _ := json.Marshal(resource.Status)
			p.T.Logf("last status of %s: %s", name, status)
		}
	}()
	Eventually(p.T, name+" to be "+what, func() bool {
		resource = Get[joustv1.Resource](p, "resource", name)
		return resource != nil && done(&resource.Status)
	})
	reached = true
	return &resource.Status
}

// PID is the process's id.
func (proc *Process) PID() int { return proc.cmd.Process.Pid }

// Output is all that it has printed so far, on both streams.
func (proc *Process) Output() string { return proc.all.String() }

// AwaitOutput waits until it has printed text.
func (proc *Process) AwaitOutput(text string) {
	t := proc.project.T
	t.Helper()
	Eventually(t, "the output "+strconv.Quote(text), func() bool {
		exited := proc.exited()
		found := strings.Contains(proc.Output(), text)
		if exited && !found {
			t.Fatalf("%s ended without printing %q", proc.cmd, text)
		}
		return found
	})
}

func (proc *Process) exited() bool {
	select {
	case <-proc.done:
		return true
	default:
		return false
	}
}

// Stop sends a signal and waits for the end.
func (proc *Process) Stop(signal os.Signal) Result {
	proc.project.T.Helper()
	_ = proc.cmd.Process.Signal(signal)
	return proc.Wait()
}

// Wait waits for the end. A process that hangs fails the test, with its goroutines if it is a Go program.
func (proc *Process) Wait() Result {
	t := proc.project.T
	t.Helper()
	select {
	case <-proc.done:
	case <-time.After(Patience + 10*time.Second):
		_ = proc.cmd.Process.Signal(syscall.SIGQUIT)
		kill := time.AfterFunc(5*time.Second, func() { _ = proc.cmd.Process.Kill() })
		<-proc.done
		kill.Stop()
		t.Fatalf("%s did not end:\n%s", proc.cmd, proc.Output())
	}
	return Result{proc.stdout.String(), proc.stderr.String(), proc.cmd.ProcessState.ExitCode()}
}
