//go:build unix

package process

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	chunkSize = 64 << 10
	// maxPipeSize is the most that a pipe can hold, and so the most that a dead command left in it.
	maxPipeSize = 1 << 20
)

// chunks are borrowed for one read, so a quiet server holds no buffer.
var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// pipe copies a command's output to a writer.
type pipe struct {
	file    *os.File
	drained chan struct{} // closed when the writer gets no more
}

func startPipe(file *os.File, w io.Writer) *pipe {
	p := &pipe{file: file, drained: make(chan struct{})}
	go p.pump(w)
	return p
}

// finish writes what the pipe holds and waits for no more.
func (p *pipe) finish() {
	_ = p.file.SetReadDeadline(time.Now())
	<-p.drained
}

func (p *pipe) pump(w io.Writer) {
	defer func() { _ = p.file.Close() }()
	conn, err := p.file.SyscallConn()
	eof := err != nil
	for !eof && err == nil {
		err = conn.Read(func(fd uintptr) bool {
			var n int
			n, eof = copyChunk(fd, w)
			return n > 0 || eof
		})
	}
	if !eof {
		_ = conn.Control(func(fd uintptr) {
			for total, n := 0, 1; n > 0 && total <= maxPipeSize; total += n {
				n, _ = copyChunk(fd, w)
			}
		})
	}
	close(p.drained)
	if !eof {
		// A process that left the group may hold the other end; spare it a SIGPIPE.
		_ = p.file.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, p.file)
	}
}

// copyChunk makes one read that does not block.
func copyChunk(fd uintptr, w io.Writer) (n int, eof bool) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for {
		n, err := syscall.Read(int(fd), chunk[:])
		switch {
		case errors.Is(err, syscall.EINTR):
		case n > 0:
			_, _ = w.Write(chunk[:n]) // a failing writer must not block the command
			return n, false
		default:
			return 0, !errors.Is(err, syscall.EAGAIN)
		}
	}
}
