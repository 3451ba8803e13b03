//go:build linux

// Package inside is the part of live update that runs in the container.
package inside

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/joust-dev/joust/internal/agent/protocol"
)

type server struct {
	// connected ends with the input, and takes a running command with it.
	connected context.Context
	frames    chan protocol.Frame
	out       *lockedWriter
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// Serve applies updates until in ends.
func Serve(in io.Reader, out io.Writer) error {
	connected, disconnect := context.WithCancelCause(context.Background())
	defer disconnect(nil)
	// The buffer lets the end of the input be seen while a command runs with later steps queued.
	s := &server{connected: connected, frames: make(chan protocol.Frame, 64), out: &lockedWriter{w: out}}
	go s.read(bufio.NewReader(in), disconnect)
	if err := protocol.Send(s.out, protocol.Hello, []byte(protocol.Version)); err != nil {
		return err
	}
	for first := range s.frames {
		if err := s.update(first); err != nil {
			return err
		}
	}
	if err := context.Cause(connected); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (s *server) read(in io.Reader, disconnect context.CancelCauseFunc) {
	defer close(s.frames)
	for {
		frame, err := protocol.Read(in)
		if err != nil {
			disconnect(err)
			return
		}
		select {
		case s.frames <- frame:
		case <-s.connected.Done():
			return
		}
	}
}

func (s *server) update(frame protocol.Frame) error {
	defer s.heartbeat()()
	var result protocol.Result
	for open := true; frame.Type != protocol.Commit; frame, open = <-s.frames {
		if !open {
			return io.ErrUnexpectedEOF
		}
		if result.Failed != 0 {
			continue
		}
		if err := s.perform(frame); err != nil {
			result = protocol.Result{Failed: max(frame.Type, 1), Message: fmt.Sprintf("%.2000s", err)}
		}
	}
	return protocol.SendJSON(s.out, protocol.Done, result)
}

func (s *server) heartbeat() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				_ = protocol.Send(s.out, protocol.Alive, nil)
			}
		}
	}()
	return func() { close(done) }
}

func (s *server) perform(frame protocol.Frame) error {
	var entry protocol.Entry
	var args []string
	switch frame.Type {
	case protocol.Write, protocol.Remove:
		if err := frame.Decode(&entry); err != nil {
			return err
		}
		if frame.Type == protocol.Remove {
			return remove(entry)
		}
		return write(entry, &content{frames: s.frames})
	case protocol.Run:
		if err := frame.Decode(&args); err != nil {
			return err
		}
		return s.run(args)
	case protocol.Restart:
		return requestRestart()
	}
	return fmt.Errorf("unknown operation %q", frame.Type)
}

// content reads a file's Data frames.
type content struct {
	frames <-chan protocol.Frame
	unread []byte
}

func (c *content) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		frame := <-c.frames
		if frame.Type != protocol.Data {
			return 0, errors.New("the transfer was cut short")
		}
		if c.unread = frame.Payload; len(c.unread) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (s *server) run(args []string) error {
	if len(args) == 0 {
		return errors.New("the command is empty")
	}
	if err := protocol.Send(s.out, protocol.Running, nil); err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(s.connected, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = writer, writer, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Start()
	_ = writer.Close()
	relayed := make(chan struct{})
	var ended atomic.Bool
	go s.relay(reader, &ended, relayed)
	if err == nil {
		err = cmd.Wait()
	}
	ended.Store(true)
	_ = reader.SetReadDeadline(time.Now().Add(lingerTime))
	select {
	case <-relayed:
	case <-time.After(2 * time.Second):
	}
	return err
}

// lingerTime is how long output is awaited from what a command has left running.
const lingerTime = 50 * time.Millisecond

// relay sends a command's output until the pipe is closed, or is silent after the command
// has ended. It then goes on reading, so that a server which the command started is not killed by SIGPIPE.
func (s *server) relay(pipe *os.File, ended *atomic.Bool, relayed chan<- struct{}) {
	defer func() { _ = pipe.Close() }()
	buffer := make([]byte, 32<<10)
	for reads := 0; reads < 64; {
		if ended.Load() {
			reads++
			_ = pipe.SetReadDeadline(time.Now().Add(lingerTime))
		}
		n, err := pipe.Read(buffer)
		if err != nil || protocol.Send(s.out, protocol.Output, buffer[:n]) != nil {
			break
		}
	}
	close(relayed)
	for err := os.ErrDeadlineExceeded; errors.Is(err, os.ErrDeadlineExceeded); {
		_ = pipe.SetReadDeadline(time.Time{})
		_, err = io.Copy(io.Discard, pipe)
	}
}
