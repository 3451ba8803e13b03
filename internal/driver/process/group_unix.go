//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript keeps the set of live groups in shell variables. Its input ends
// when the daemon does, however that happens. A shell needs a hundredth of the
// memory of a second copy of this binary.
const guardScript = `trap '' HUP INT TERM
while read -r change id; do
	if [ "$change" = + ]; then eval "group_$id=1"; else unset "group_$id"; fi
done
set | while IFS== read -r name value; do
	case $name in group_*) kill -s KILL -- "-${name#group_}" ;; esac
done`

// guard is the process that kills every group once the daemon is gone.
type guard struct {
	mu     sync.Mutex
	cmd    *exec.Cmd
	input  io.WriteCloser
	groups map[int]bool
}

// start starts cmd as the leader of a new guarded group.
func (g *guard) start(cmd *exec.Cmd) (group, error) {
	// Launch the guard first, so that the command is unguarded only for one write.
	g.mu.Lock()
	if g.cmd == nil {
		g.launch()
	}
	g.mu.Unlock()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	g.track(cmd.Process.Pid, true)
	return group{id: cmd.Process.Pid, guard: g}, nil
}

func (g *guard) track(id int, live bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change := "-"
	if delete(g.groups, id); live {
		change, g.groups[id] = "+", true
	}
	if g.cmd == nil {
		return
	}
	if _, err := fmt.Fprintln(g.input, change, id); err != nil { // someone has killed the guard
		g.dismiss()
		g.launch()
	}
}

// launch leaves cmd nil on a host with no /bin/sh; commands then run unguarded.
func (g *guard) launch() {
	if g.groups == nil {
		g.groups = map[int]bool{}
	}
	cmd := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", guardScript, "joust-guard"}, Dir: "/", Env: []string{},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	g.cmd, g.input = cmd, input
	for id := range g.groups {
		_, _ = fmt.Fprintln(input, "+", id)
	}
}

func (g *guard) dismiss() {
	if g.cmd != nil {
		_ = g.input.Close()
		_ = g.cmd.Wait()
		g.cmd = nil
	}
}

func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dismiss()
}

type group struct {
	id    int
	guard *guard
}

func (g group) signal(signal syscall.Signal) {
	_ = syscall.Kill(-g.id, signal)
	// A process suspended for touching the terminal would never see the signal.
	_ = syscall.Kill(-g.id, syscall.SIGCONT)
}

func (g group) kill()       { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
func (g group) alive() bool { return syscall.Kill(-g.id, 0) == nil }
func (g group) release()    { g.guard.track(g.id, false) }

// ParseSignal accepts a name such as "SIGINT" or "int"; "" is SIGTERM.
func ParseSignal(name string) (syscall.Signal, error) {
	if name == "" {
		return syscall.SIGTERM, nil
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")); signal != 0 {
		return signal, nil
	}
	return 0, fmt.Errorf("unknown signal %q; use a name such as SIGTERM, SIGINT or SIGQUIT", name)
}

func linkProgram(target, link string) error { return os.Symlink(target, link) }

// Detached returns the attributes of a process that outlives this one and its terminal.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
