package box

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/joust-dev/joust/internal/privatefile"
)

// maxLogSize is the size past which a program's log is emptied.
const maxLogSize = 16 << 20

// A program is in trouble when it ends within startTime, troubleFailures times in a row. One that gives up waiting for another takes longer.
const (
	startTime             = 5 * time.Second
	troubleFailures       = 5
	firstDelay, lastDelay = 100 * time.Millisecond, 2 * time.Second
)

// reaper waits for every child, as the first process must: containerd's shims are left to it.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- unix.WaitStatus
}

// supervise keeps the programs running until the box is told to end.
func supervise(spec Spec, apiReady func()) error {
	r := &reaper{waiting: map[int]chan<- unix.WaitStatus{}}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGCHLD, syscall.SIGTERM)
	for _, program := range spec.Programs {
		if program.Args[0] == "kubelet" {
			program.Args = append(program.Args, ThisMachine(Root).reservation(*spec.Node))
		}
		path, err := exec.LookPath(program.Args[0])
		if err != nil {
			return err
		}
		output, err := os.OpenFile(filepath.Join(LogDir, program.Args[0]+".log"), os.O_RDWR|os.O_CREATE|os.O_APPEND|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		go keepSmall(output)
		go func() {
			if program.AfterAPI {
				apiReady()
			}
			for program.AfterFile != "" && unix.Access(program.AfterFile, unix.F_OK) != nil {
				time.Sleep(20 * time.Millisecond)
			}
			r.keepRunning(path, program, output)
		}()
	}
	for received := range signals {
		if received == syscall.SIGTERM {
			break
		}
		r.reap()
	}
	return errors.New("told to end")
}

func (r *reaper) keepRunning(path string, program Program, output *os.File) {
	name, failures := program.Args[0], 0
	for delay := firstDelay; ; delay = min(2*delay, lastDelay) {
		settling := time.AfterFunc(startTime, func() {
			if trouble, _ := os.ReadFile(TroubleFile); string(trouble) == name {
				_ = os.Truncate(TroubleFile, 0)
			}
		})
		status, err := r.run(path, program, output)
		if err != nil {
			fmt.Fprintln(output, err)
		}
		log.Printf("%s ended with code %d", name, status.ExitStatus())
		if settled := !settling.Stop(); settled || program.Excuse != "" && bytes.Contains(lastWords(output), []byte(program.Excuse)) {
			delay, failures = firstDelay, 0
		} else if failures++; failures >= troubleFailures {
			_ = privatefile.Write(TroubleFile, []byte(name))
		}
		time.Sleep(delay)
	}
}

func lastWords(output *os.File) []byte {
	words := make([]byte, 1024)
	size, _ := output.Seek(0, io.SeekEnd)
	n, _ := output.ReadAt(words, max(size-int64(len(words)), 0))
	return words[:n]
}

func keepSmall(output *os.File) {
	for range time.Tick(time.Minute) {
		if info, err := output.Stat(); err == nil && info.Size() > maxLogSize {
			_ = output.Truncate(0)
		}
	}
}

func (r *reaper) run(path string, program Program, output *os.File) (unix.WaitStatus, error) {
	ended := make(chan unix.WaitStatus, 1)
	r.mu.Lock()
	process, err := os.StartProcess(path, program.Args, &os.ProcAttr{Env: append(os.Environ(), program.Env...), Files: []*os.File{nil, output, output}})
	if err != nil {
		r.mu.Unlock()
		return 0, err
	}
	r.waiting[process.Pid] = ended
	r.mu.Unlock()
	_ = process.Release()
	return <-ended, nil
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if ended := r.waiting[pid]; ended != nil {
			delete(r.waiting, pid)
			ended <- status
		}
	}
}
