package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/moby/spdystream"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"

	"github.com/joust-dev/joust/internal/panics"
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

var errExecCut = errors.New("the connection to the container broke")

// Exec runs a command and returns its exit code. An error means that it could not be run to its end.
//
// It speaks the protocol over a tunnel, because client-go's executor takes a cut connection
// for exit code 0, and waits for ever, whatever its context says, on one that hangs while it opens.
func (c *Client) Exec(ctx context.Context, e Exec) (int, error) {
	s, err := c.current()
	if err != nil {
		return 0, err
	}
	ctx, cancel := s.bind(ctx)
	defer cancel()
	if e.Terminal != nil {
		e.Stderr = nil
	}
	if e.Stdout == nil {
		e.Stdout = io.Discard // the API demands one stream
	}
	r := request{path: podsIn(e.Namespace).path(e.Pod, "exec"), upgrade: protocol.StreamProtocolV4Name, query: url.Values{
		"container": {e.Container},
		"command":   e.Args,
		"stdin":     {strconv.FormatBool(e.Stdin != nil)},
		"stdout":    {"true"},
		"stderr":    {strconv.FormatBool(e.Stderr != nil)},
		"tty":       {strconv.FormatBool(e.Terminal != nil)},
	}}
	raw, err := c.upgradeToSPDY(ctx, s, r)
	if refusesSPDY(err) {
		return e.overWebSocket(ctx, s, s.url(r.path, r.query))
	} else if err != nil {
		return 0, err
	}
	t, err := c.newTunnel(ctx, raw)
	if err != nil {
		return 0, err
	}
	var code int
	ended := make(chan error, 1)
	go func() { ended <- panics.Catch(func() (err error) { code, err = e.over(ctx, t); return err }) }()
	select {
	case err := <-ended:
		return code, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (e Exec) over(ctx context.Context, t *tunnel) (int, error) {
	streams, err := e.openStreams(ctx, t)
	if err != nil {
		return 0, err
	}
	if stdin := streams[corev1.StreamTypeStdin]; stdin != nil {
		go func() {
			_, _ = io.Copy(stdin, e.Stdin) // a command need not read its input
			_ = stdin.Close()
		}()
	}
	if resize := streams[corev1.StreamTypeResize]; resize != nil {
		go func() {
			sizes, encoder := sizeQueue{ctx.Done(), e.Terminal}, json.NewEncoder(resize)
			for size := sizes.Next(); size != nil && encoder.Encode(size) == nil; {
				size = sizes.Next()
			}
		}()
	}
	var outputs errgroup.Group
	for name, w := range map[string]io.Writer{corev1.StreamTypeStdout: e.Stdout, corev1.StreamTypeStderr: e.Stderr} {
		if stream := streams[name]; stream != nil {
			outputs.Go(func() error {
				err := panics.Catch(func() error { _, err := io.Copy(w, stream); return err })
				_, _ = io.Copy(io.Discard, stream) // one that is not read stalls the others
				return err
			})
		}
	}
	report, _ := io.ReadAll(streams[corev1.StreamTypeError])
	if err := outputs.Wait(); err != nil {
		return 0, err
	}
	return exitCode(report)
}

// openStreams returns them by type. The command starts once the runtime has all that the request announced.
func (e Exec) openStreams(ctx context.Context, t *tunnel) (map[string]*spdystream.Stream, error) {
	streams := map[string]*spdystream.Stream{}
	for name, wanted := range map[string]bool{
		corev1.StreamTypeError: true, corev1.StreamTypeStdout: true, corev1.StreamTypeStderr: e.Stderr != nil,
		corev1.StreamTypeStdin: e.Stdin != nil, corev1.StreamTypeResize: e.Terminal != nil,
	} {
		if !wanted {
			continue
		}
		headers := http.Header{}
		headers.Set(corev1.StreamType, name)
		stream, err := t.spdy.CreateStream(headers, nil, false)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errExecCut, err)
		}
		streams[name] = stream
	}
	accepted := make(chan error, len(streams))
	for _, stream := range streams {
		go func() { accepted <- stream.WaitTimeout(newTunnelPatience) }()
	}
	for range streams {
		select {
		case err := <-accepted:
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errExecCut, err)
			}
		case <-t.spdy.CloseChan():
			return streams, nil // a quick command has ended already, or the streams will show the cut
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return streams, nil
}

// exitCode reads the Status with which the runtime ends every command, a successful one too.
func exitCode(report []byte) (int, error) {
	var status metav1.Status
	if json.Unmarshal(report, &status) != nil {
		return 0, errExecCut
	}
	if status.Status == metav1.StatusSuccess {
		return 0, nil
	}
	if status.Reason == protocol.NonZeroExitCodeReason && status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Type == protocol.ExitCodeCauseType {
				return strconv.Atoi(cause.Message)
			}
		}
	}
	return 0, errors.New(status.Message)
}

// overWebSocket gets through proxies that refuse SPDY.
func (e Exec) overWebSocket(ctx context.Context, s *session, target *url.URL) (int, error) {
	line, err := s.login.line(ctx)
	if err != nil {
		return 0, err
	}
	executor, err := remotecommand.NewWebSocketExecutor(line.rest, http.MethodGet, target.String())
	if err != nil {
		return 0, err
	}
	options := remotecommand.StreamOptions{Stdin: e.Stdin, Stdout: e.Stdout, Stderr: e.Stderr}
	if e.Terminal != nil {
		options.Tty, options.TerminalSizeQueue = true, sizeQueue{ctx.Done(), e.Terminal}
	}
	err = executor.StreamWithContext(ctx, options)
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
