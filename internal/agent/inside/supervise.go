//go:build linux

package inside

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// stopGrace is how long the program has to obey SIGTERM in a restart.
const stopGrace = 3 * time.Second

// prSetChildSubreaper is prctl's option that makes orphans the caller's children.
const prSetChildSubreaper = 36

type supervisor struct {
	args  []string
	child int // 0 once it has ended
	code  int
}

// Supervise runs a container's program, and returns its exit code when it ends by itself.
// It restarts the program on request: restarting a pod's container would discard the synced files.
func Supervise(args []string) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("the image has no command to run")
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0)
	signals, children := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	signal.Notify(children, syscall.SIGCHLD)
	requests, err := acceptRestarts()
	if err != nil {
		fmt.Fprintln(os.Stderr, "joust-agent: restarts will not work:", err)
	}
	s := &supervisor{args: args}
	for err = s.start(); err == nil && s.child != 0; {
		select {
		case received := <-signals:
			_ = syscall.Kill(s.child, received.(syscall.Signal))
		case <-children:
			s.reap()
		case request := <-requests:
			s.stopAll()
			reply := "ok"
			if err = s.start(); err != nil {
				reply = err.Error()
			}
			_, _ = request.WriteString(reply)
			_ = request.Close()
		}
	}
	return s.code, err
}

func (s *supervisor) start() error {
	program, err := exec.LookPath(s.args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	s.child, err = syscall.ForkExec(program, s.args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", program, err)
	}
	return nil
}

// reap collects the children that have ended, and reports whether any are left.
func (s *supervisor) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if pid == s.child {
			if s.child, s.code = 0, status.ExitStatus(); status.Signaled() {
				s.code = 128 + int(status.Signal())
			}
		}
	}
}

// stopAll ends the program and all that it has started, so that its ports are free.
func (s *supervisor) stopAll() {
	killAll := func(with syscall.Signal) {
		for _, pid := range descendants() {
			_ = syscall.Kill(pid, with)
		}
	}
	killAll(syscall.SIGTERM)
	for start := time.Now(); s.reap() && time.Since(start) < 3*stopGrace; time.Sleep(time.Millisecond) {
		if time.Since(start) > stopGrace {
			killAll(syscall.SIGKILL)
		}
	}
}

func descendants() []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "PID (NAME) STATE PARENT ...", and the name may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
		}
	}
	found := slices.Clone(children[os.Getpid()])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found
}

// restartSocket needs no writable folder. Its name tells the containers of one pod apart.
func restartSocket() (fd int, address *syscall.SockaddrUnix, err error) {
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	fd, err = syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	return fd, &syscall.SockaddrUnix{Name: "@joust-agent-" + mounts}, err
}

// acceptRestarts yields a connection for each request from this user.
func acceptRestarts() (<-chan *os.File, error) {
	listener, address, err := restartSocket()
	if err == nil {
		err = errors.Join(syscall.Bind(listener, address), syscall.Listen(listener, 4))
	}
	if err != nil {
		return nil, err
	}
	requests := make(chan *os.File)
	go func() {
		for {
			fd, _, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC)
			if err != nil {
				time.Sleep(10 * time.Millisecond)
				continue
			}
			if peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED); err != nil || int(peer.Uid) != os.Getuid() {
				_ = syscall.Close(fd)
				continue
			}
			requests <- os.NewFile(uintptr(fd), "restart")
		}
	}()
	return requests, nil
}

// requestRestart returns once the program has been started anew.
func requestRestart() error {
	fd, address, err := restartSocket()
	if err != nil {
		return err
	}
	conn := os.NewFile(uintptr(fd), "restart")
	defer func() { _ = conn.Close() }()
	if err := syscall.Connect(fd, address); err != nil {
		return errors.New("its program was not started by joust's agent, which restart_container() needs on Kubernetes")
	}
	if reply, _ := io.ReadAll(conn); string(reply) != "ok" {
		return fmt.Errorf("its program did not start again: %s", reply)
	}
	return nil
}
