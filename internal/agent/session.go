package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/agent/protocol"
	"github.com/joust-dev/joust/internal/panics"
)

const (
	helloTimeout = 30 * time.Second
	// silenceTimeout is how long a busy agent, which speaks each second, may say nothing.
	silenceTimeout = 15 * time.Second
)

// Session is the connection to one agent. It carries one update at a time.
type Session struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	input   *bufio.Writer
	replies chan protocol.Frame
}

// launch runs a command that should turn out to be the agent.
func launch(ctx context.Context, c Container, args ...string) (*Session, error) {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	s := &Session{input: bufio.NewWriterSize(input, 32<<10), replies: make(chan protocol.Frame)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _, _ = input.Close(), output.Close() })
	var complaint lastText
	exited := make(chan error, 1)
	go func() {
		err := panics.Catch(func() error {
			code, err := c.Exec(s.ctx, args, stdin, stdout, &complaint)
			if err != nil {
				return err
			}
			return &exitError{code}
		})
		exited <- err
		_ = stdout.CloseWithError(err)
	}()
	timeout := time.AfterFunc(helloTimeout, func() { s.end(errors.New("the container does not answer")) })
	defer timeout.Stop()
	replies := bufio.NewReader(output)
	var seen bytes.Buffer
	hello, err := protocol.Read(io.TeeReader(replies, &seen))
	if err == nil && hello.Type == protocol.Hello && string(hello.Payload) == protocol.Version {
		go s.receive(replies)
		return s, nil
	}
	defer s.Close()
	_ = input.Close()
	_, _ = io.Copy(&complaint, io.MultiReader(&seen, replies)) // Docker explains a failed exec on standard output
	err = <-exited
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	exit, ran := errors.AsType[*exitError](err)
	if ran && exit.code == 0 && complaint.String() == "" {
		// Over a WebSocket, client-go reports a connection that was cut as a success.
		return nil, errors.New("the connection to the container broke")
	}
	if ran || !c.IsOutage(err) && cannotExec(err) {
		return nil, &UnusableError{cmp.Or(complaint.String(), err.Error())}
	}
	return nil, err
}

type exitError struct{ code int }

func (e *exitError) Error() string { return fmt.Sprintf("the agent exited with code %d", e.code) }

// cannotExec recognises the runtimes' and the API server's lasting refusals, which come only as text.
func cannotExec(err error) bool {
	text := strings.ToLower(err.Error())
	// A runtime that is restarting has no socket, which is no verdict on the container.
	return !strings.Contains(text, "dial unix") && slices.ContainsFunc(
		[]string{"no such file or directory", "executable file not found", "exec format error", "permission denied", "is forbidden"},
		func(refusal string) bool { return strings.Contains(text, refusal) })
}

func (s *Session) receive(replies io.Reader) {
	defer panics.Report(s.end)
	for {
		frame, err := protocol.Read(replies)
		if err != nil {
			s.end(fmt.Errorf("the connection to the container broke: %w", err))
			return
		}
		select {
		case s.replies <- frame:
		case <-s.ctx.Done():
			return
		}
	}
}

// Close ends the agent, and with it any command that it runs.
func (s *Session) Close() { s.end(errors.New("the connection to the container was closed")) }

// Closed reports whether the session has ended.
func (s *Session) Closed() bool { return s.ctx.Err() != nil }

// lastText keeps the end of what a command has complained of.
type lastText struct {
	mu   sync.Mutex
	text []byte
}

func (l *lastText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	l.text = l.text[max(0, len(l.text)-500):]
	return len(p), nil
}

func (l *lastText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(l.text), ""))
}
