//go:build unix

package tui

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// guardScript waits for "done". Anything else on its input is a crash report,
// and the end of its input means that we were killed. Either way it puts the
// terminal back: modes, mouse, paste, keyboard, wrapping, cursor and screen.
const guardScript = `trap '' INT TERM HUP TSTP TTOU
IFS= read -r first
[ "$first" = done ] && exit
stty "$1" <&3
printf '\033[?1000l\033[?1002l\033[?1003l\033[?1006l\033[?2004l\033[<u\033[>4m\033[?1l\033>\033[?7h\033[0m\033[?25h\033[?1049l' >&3
[ -z "$first" ] || { printf '%s\n' "$first"; cat; }`

// guardTerminal arranges for the terminal to be restored even if no code of
// ours gets to run: after a panic on another goroutine, a fatal error or
// kill -9. It also holds back stray writes to standard error, which would
// tear the screen, until release is called. It does what it can, silently.
func guardTerminal() (release func()) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return func() {}
	}
	defer func() { _ = tty.Close() }()
	dismiss, err := startGuard(tty)
	if err != nil {
		return func() {}
	}
	replay := holdStderr()
	return func() {
		replay()
		dismiss()
	}
}

func startGuard(tty *os.File) (dismiss func(), err error) {
	stty := exec.Command("stty", "-g")
	stty.Stdin = tty
	modes, err := stty.Output()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := narrowSocketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	guard := exec.Command("/bin/sh", "-c", guardScript, "joust-terminal-guard", strings.TrimSpace(string(modes)))
	guard.Stdin, guard.ExtraFiles = theirs, []*os.File{tty}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if term.IsTerminal(unix.Stderr) {
		guard.Stdout = tty
	}
	if err := guard.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	_ = debug.SetCrashOutput(ours, debug.CrashOptions{}) // without it the guard still sees us go
	return func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_, _ = ours.WriteString("done\n")
		_ = ours.Close()
		_ = guard.Wait()
	}, nil
}

// narrowSocketPair returns a connection that buffers almost nothing. A crash
// report then stalls until the guard has done its work, so that the user's
// shell never sees, and adopts, a raw terminal.
func narrowSocketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	_ = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_SNDBUF, 1)
	return os.NewFile(uintptr(fds[0]), "guard"), os.NewFile(uintptr(fds[1]), "guarded"), nil
}

// holdStderr points standard error at a nameless file, if it is the terminal.
func holdStderr() (replay func()) {
	if !term.IsTerminal(unix.Stderr) {
		return func() {}
	}
	held, err := os.CreateTemp("", "joust-stderr-")
	if err != nil {
		return func() {}
	}
	_ = os.Remove(held.Name())
	original, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return func() { _ = held.Close() }
	}
	_ = unix.Dup2(int(held.Fd()), unix.Stderr)
	return func() {
		const replayLimit = 64 << 10
		_ = unix.Dup2(original, unix.Stderr)
		_ = unix.Close(original)
		_, _ = io.Copy(os.Stderr, io.NewSectionReader(held, 0, replayLimit))
		_ = held.Close()
	}
}

// askBackground returns the terminal's answer to "what is your background
// colour?". A second question, which every terminal answers, ends the wait.
func askBackground() string {
	state, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return ""
	}
	defer func() { _ = term.Restore(unix.Stdin, state) }()
	if _, err := os.Stdout.WriteString("\x1b]11;?\x1b\\\x1b[c"); err != nil {
		return ""
	}
	var answer []byte
	// What has arrived is read even after the deadline, as half an answer would be taken for keys.
	for deadline := time.Now().Add(300 * time.Millisecond); len(answer) < 256; {
		var ready unix.FdSet
		ready.Set(unix.Stdin)
		timeout := unix.NsecToTimeval(max(0, time.Until(deadline).Nanoseconds()))
		if n, err := unix.Select(unix.Stdin+1, &ready, nil, nil, &timeout); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			break
		}
		var one [1]byte // a byte at a time leaves later keys for the screen
		if n, err := unix.Read(unix.Stdin, one[:]); err != nil || n == 0 {
			break
		}
		if answer = append(answer, one[0]); one[0] == 'c' && bytes.Contains(answer, []byte("\x1b[?")) {
			break
		}
	}
	return string(answer)
}

// inForeground is false for a background job, which the terminal would stop as soon as it drew.
func inForeground() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && int32(foreground) == int32(own)
}
