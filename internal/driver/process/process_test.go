//go:build unix

package process

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func newRunner(t testing.TB) *Runner {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	r := NewRunner(Options{})
	t.Cleanup(r.Close)
	return r
}

func output(t *testing.T, r *Runner, c Command) string {
	t.Helper()
	out, err := r.Output(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// startReady starts a script and waits for its first line. rest returns all that it prints later.
func startReady(t *testing.T, r *Runner, c Command) (p *Process, rest func() string) {
	t.Helper()
	from, to := io.Pipe()
	c.Stdout = to
	p, err := r.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	go func() { <-p.Done(); _ = to.Close() }()
	lines := bufio.NewReader(from)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	later := make(chan []byte, 1)
	go func() { text, _ := io.ReadAll(lines); later <- text }()
	return p, func() string { return string(<-later) }
}

func TestEnvironment(t *testing.T) {
	t.Setenv("TILT_PORT", "1")
	t.Setenv("COLUMNS", "200")
	t.Setenv("KUBECONFIG", "users")
	t.Setenv("DROPPED", "x")
	r := newRunner(t)
	r.SetAddress("localhost", 2)
	r.SetKubeconfig("flat")
	r.Unsetenv("DROPPED")
	if err := errors.Join(r.Setenv("ADDED", "y"), r.Setenv("PATH", "/bin:/usr/bin")); err != nil {
		t.Fatal(err)
	}
	show := Shell(`echo "$TILT_PORT,$JOUST_PORT,$COLUMNS,$TILT_DISABLE_ANALYTICS,$KUBECONFIG,$DROPPED,$ADDED"`)
	if got := output(t, r, Command{Args: show}); got != "2,2,200,1,flat,,y" {
		t.Errorf("base: %s", got)
	}
	if got := output(t, r, Command{Args: show, Env: []string{"TILT_PORT=3", "KUBECONFIG=own"}}); got != "3,,200,1,own,,y" {
		t.Errorf("with the command's own: %s", got)
	}
	if os.Getenv("ADDED") != "" || r.Setenv("A=B", "") == nil {
		t.Error("Setenv changed this process, or took a bad name")
	}
	self, _ := os.Executable()
	if target, _ := os.Readlink(output(t, r, Command{Args: Shell("command -v tilt")})); target != self {
		t.Errorf("tilt is %q, not %q", target, self)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	r := newRunner(t)
	for want, c := range map[string]Command{
		"exit code 3":            {Args: Shell("exit 3")},
		"exit code 137 (killed)": {Args: Shell("kill -9 $$")},
		"cannot start no-such-program: executable file not found": {Args: []string{"no-such-program"}},
		"working directory /no/such/folder":                       {Args: []string{"true"}, Dir: "/no/such/folder"},
		`unknown signal "SIGNOPE"`:                                {Args: []string{"true"}, StopSignal: "SIGNOPE"},
		"the command is empty":                                    {},
	} {
		if err := r.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStreams(t *testing.T) {
	r := newRunner(t)
	var both bytes.Buffer
	input := strings.Repeat("0123456789", 100_000)
	err := r.Run(t.Context(), Command{Args: Shell("echo a >&2; cat; echo b >&2"), Stdin: strings.NewReader(input), Stdout: &both, Stderr: &both})
	if err != nil || both.String() != "a\n"+input+"b\n" {
		t.Errorf("%v with %d bytes", err, both.Len())
	}
}

// witness returns a FIFO's path, and a function that returns once all who opened it for writing have ended.
func witness(t *testing.T) (path string, awaitEnd func()) {
	path = filepath.Join(t.TempDir(), "fifo")
	if out, err := exec.Command("mkfifo", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	ended := make(chan struct{})
	go func() { _, _ = os.ReadFile(path); close(ended) }()
	return path, func() { <-ended }
}

func TestGroupDiesWithItsLeader(t *testing.T) {
	fifo, awaitEnd := witness(t)
	if got := output(t, newRunner(t), Command{Args: Shell("exec 3> $F; sleep 1000 & echo done"), Env: []string{"F=" + fifo}}); got != "done" {
		t.Errorf("output: %q", got)
	}
	awaitEnd()
}

func TestProcessOutsideTheGroupDoesNotHoldUpTheEnd(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("there is no setsid here")
	}
	dir := t.TempDir()
	script := `touch stay; setsid sh -c 'touch left; while [ -e stay ]; do sleep 0.02; done' & until [ -e left ]; do sleep 0.01; done; echo done`
	if got := output(t, newRunner(t), Command{Args: Shell(script), Dir: dir}); got != "done" {
		t.Errorf("output: %q", got)
	}
}

func TestStopLetsAServerBelowAShellFinish(t *testing.T) {
	server := `trap 'sleep 0.1; echo closed; exit' USR1; echo ready; while :; do sleep 0.02; done`
	p, rest := startReady(t, newRunner(t), Command{Args: Shell(`sh -c "$S"; true`), Env: []string{"S=" + server}, StopSignal: "usr1", Grace: time.Hour})
	if p.Stop(); rest() != "closed\n" || !p.Stopped() {
		t.Error("the server was killed before it had closed")
	}
}

func TestStopKillsAfterTheGrace(t *testing.T) {
	p, _ := startReady(t, newRunner(t), Command{Args: Shell("trap '' TERM; echo ready; sleep 1000"), Grace: 10 * time.Millisecond})
	if p.Stop(); ExitCode(p.Wait()) != 137 {
		t.Errorf("ended with %v", p.Wait())
	}
}

func TestRunReturnsTheCauseOfItsContext(t *testing.T) {
	cause := errors.New("superseded")
	ctx, cancel := context.WithCancelCause(t.Context())
	from, to := io.Pipe()
	go func() { _, _ = from.Read(make([]byte, 10)); cancel(cause) }()
	if err := newRunner(t).Run(ctx, Command{Args: Shell("echo; exec sleep 1000"), Stdout: to}); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestGuardKillsGroupsWhenItsInputEnds(t *testing.T) {
	r := newRunner(t)
	fifo, awaitEnd := witness(t)
	p, _ := startReady(t, r, Command{Args: Shell("exec 3> $F; sleep 1000 & echo ready; wait"), Env: []string{"F=" + fifo}})
	r.guard.close() // as the death of this process would
	if awaitEnd(); ExitCode(p.Wait()) != 137 {
		t.Errorf("ended with %v", p.Wait())
	}
}

func TestDisplay(t *testing.T) {
	if got := Display([]string{"cp", "it's", "", "a/b"}); got != `cp 'it'\''s' '' a/b` {
		t.Errorf("argv: %s", got)
	}
	if got := Brief(Shell("make\n  all")); got != "`make all`" {
		t.Errorf("script: %s", got)
	}
}

func BenchmarkRun(b *testing.B) {
	r := newRunner(b)
	for b.Loop() {
		if err := r.Run(b.Context(), Command{Args: []string{"true"}, Stdout: io.Discard}); err != nil {
			b.Fatal(err)
		}
	}
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("a bug in the log") }

func TestPanicInAWriterFailsOnlyItsCommand(t *testing.T) {
	r := NewRunner(Options{})
	defer r.Close()
	err := r.Run(t.Context(), Command{Args: Shell("echo one; echo two"), Stdout: panickingWriter{}})
	if err == nil || !strings.Contains(err.Error(), "a bug in the log") {
		t.Errorf("got %v", err)
	}
}
