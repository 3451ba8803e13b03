package process

import (
	"io"
	"os"
)

// pipe copies a command's output to a writer.
type pipe struct {
	drained chan struct{}
}

func startPipe(file *os.File, w io.Writer) *pipe {
	p := &pipe{drained: make(chan struct{})}
	go func() {
		defer close(p.drained)
		_, _ = io.Copy(w, file)
		_, _ = io.Copy(io.Discard, file) // a failing writer must not block the command
		_ = file.Close()
	}()
	return p
}

// finish can wait for the end of the output, because no process leaves a job.
func (p *pipe) finish() { <-p.drained }
