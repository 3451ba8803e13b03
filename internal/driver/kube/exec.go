package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"
)

// TerminalSize is a terminal's width and height.
type TerminalSize = remotecommand.TerminalSize

// Exec is a command to run in a container. Nil streams are not connected.
type Exec struct {
	Namespace, Pod, Container string
	Args                      []string
	Stdin                     io.Reader
	Stdout, Stderr            io.Writer
	// Terminal, if set, gives the command a terminal whose sizes it receives. Stderr is then unused.
	Terminal <-chan TerminalSize
}

// Exec runs a command and returns its exit code. An error means that it could not be run to its end.
func (c *Client) Exec(ctx context.Context, e Exec) (int, error) {
	s, err := c.current()
	if err != nil {
		return 0, err
	}
	ctx, cancel := s.bind(ctx)
	defer cancel()
	options := remotecommand.StreamOptions{Stdin: e.Stdin, Stdout: e.Stdout, Stderr: e.Stderr}
	if e.Terminal != nil {
		options.Tty, options.Stderr, options.TerminalSizeQueue = true, nil, sizeQueue{ctx.Done(), e.Terminal}
	}
	if options.Stdout == nil {
		options.Stdout = io.Discard // the API demands one stream
	}
	target := s.url(podsIn(e.Namespace).path(e.Pod, "exec"), url.Values{
		"container": {e.Container},
		"command":   e.Args,
		"stdin":     {strconv.FormatBool(options.Stdin != nil)},
		"stdout":    {"true"},
		"stderr":    {strconv.FormatBool(options.Stderr != nil)},
		"tty":       {strconv.FormatBool(options.Tty)},
	})
	// SPDY reaches the runtime untranslated; WebSockets get through proxies that refuse it.
	executor, err := remotecommand.NewSPDYExecutor(s.rest, http.MethodPost, target)
	if err != nil {
		return 0, err
	}
	err = executor.StreamWithContext(ctx, options)
	if err != nil && containsAny(strings.ToLower(err.Error()), "upgrade request required", "bad request", "bad gateway") {
		if executor, err = remotecommand.NewWebSocketExecutor(s.rest, http.MethodGet, target.String()); err == nil {
			err = executor.StreamWithContext(ctx, options)
		}
	}
	if exit, ok := errors.AsType[utilexec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

type sizeQueue struct {
	done  <-chan struct{}
	sizes <-chan TerminalSize
}

func (q sizeQueue) Next() *TerminalSize {
	select {
	case size, ok := <-q.sizes:
		if ok {
			return &size
		}
	case <-q.done:
	}
	return nil
}
