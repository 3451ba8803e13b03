package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/joust-dev/joust/internal/agent/protocol"
	"github.com/joust-dev/joust/internal/panics"
)

// File asks that a place in the container be made like a local one, which may have been deleted.
type File struct {
	Local string
	// IsSource marks what a sync names. It is read through if it is a symbolic link. If it has gone, a folder
	// in its place stays: that may hold more than was synced, and what was has entries of its own.
	IsSource bool
	// Root is an absolute folder of the container, and Path lies under it.
	Root, Path string
}

// Update is one round trip: files, then commands, then a restart.
type Update struct {
	Files   []File // parents before their children
	Runs    [][]string
	Restart bool
	// OnRun, if set, is told the index of each command as it starts.
	OnRun  func(index int)
	Output io.Writer
}

// RunError is a command that failed. The files had all arrived.
type RunError struct {
	Index   int
	Message string
}

func (e *RunError) Error() string { return e.Message }

// Apply performs an update. Its error is a *RunError, an *UnusableError if a file or
// the restart was refused, or else a broken connection, after which the session is closed.
func (s *Session) Apply(ctx context.Context, u Update) error {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if err := panics.Catch(func() error { return s.send(u) }); err != nil {
			s.end(err)
		}
	}()
	defer func() { <-sent }()
	silence := time.NewTimer(silenceTimeout)
	defer silence.Stop()
	for started := 0; ; silence.Reset(silenceTimeout) {
		select {
		case <-ctx.Done():
			s.Close()
			return ctx.Err()
		case <-silence.C:
			s.end(errors.New("the container has stopped answering"))
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case frame := <-s.replies:
			switch frame.Type {
			case protocol.Running:
				if started++; u.OnRun != nil && started <= len(u.Runs) {
					u.OnRun(started - 1)
				}
			case protocol.Output:
				if u.Output != nil {
					_, _ = u.Output.Write(frame.Payload)
				}
			case protocol.Done:
				return resultOf(frame, min(started, len(u.Runs))-1)
			}
		}
	}
}

func resultOf(frame protocol.Frame, lastRun int) error {
	var result protocol.Result
	switch err := frame.Decode(&result); {
	case err != nil:
		return &UnusableError{err.Error()}
	case result.Failed == 0:
		return nil
	case result.Failed == protocol.Run && lastRun >= 0:
		return &RunError{lastRun, result.Message}
	}
	return &UnusableError{result.Message}
}

func (s *Session) send(u Update) error {
	var buffer []byte
	if len(u.Files) > 0 {
		buffer = make([]byte, 32<<10)
	}
	for _, f := range u.Files {
		if err := s.sendFile(f, buffer); err != nil {
			return err
		}
	}
	for _, args := range u.Runs {
		if err := protocol.SendJSON(s.input, protocol.Run, args); err != nil {
			return err
		}
	}
	if u.Restart {
		_ = protocol.Send(s.input, protocol.Restart, nil) // Flush reports a failure
	}
	_ = protocol.Send(s.input, protocol.Commit, nil)
	return s.input.Flush()
}

// sendFile reads the file as it is now. If it changes meanwhile, the watcher brings another update.
func (s *Session) sendFile(f File, buffer []byte) error {
	entry := protocol.Entry{Root: []byte(f.Root), Path: []byte(f.Path)}
	file, err := inspect(f, &entry)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		entry.KeepFolder = f.IsSource
		return protocol.SendJSON(s.input, protocol.Remove, entry)
	case err != nil:
		return &UnusableError{fmt.Sprintf("cannot read a file to sync: %v", err)}
	case file == nil && entry.Mode&(fs.ModeDir|fs.ModeSymlink) == 0:
		return nil // a socket, pipe or device
	case file == nil:
		return protocol.SendJSON(s.input, protocol.Write, entry)
	}
	defer func() { _ = file.Close() }()
	if err := protocol.SendJSON(s.input, protocol.Write, entry); err != nil {
		return err
	}
	for {
		n, err := file.Read(buffer)
		if err != nil && err != io.EOF {
			return &UnusableError{fmt.Sprintf("cannot read a file to sync: %v", err)}
		}
		if err := protocol.Send(s.input, protocol.Data, buffer[:n]); err != nil || n == 0 {
			return err
		}
	}
}

// inspect fills in entry, and opens a regular file.
func inspect(f File, entry *protocol.Entry) (*os.File, error) {
	stat := os.Lstat
	if f.IsSource {
		stat = os.Stat
	}
	info, err := stat(f.Local)
	if err != nil {
		return nil, err
	}
	entry.Mode = info.Mode()
	if runtime.GOOS == "windows" {
		entry.Mode = entry.Mode&^0o022 | 0o111 // as Docker does: Windows has no bit that marks a program
	}
	switch {
	case entry.Mode.IsRegular():
		return os.Open(f.Local)
	case entry.Mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(f.Local)
		entry.Link = []byte(filepath.ToSlash(target))
		return nil, err
	}
	return nil, nil
}
