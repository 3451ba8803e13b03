package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/usererr"
)

const (
	pingPeriod = 3 * time.Second
	// pingTimeout is ample: an engine answers a ping without taking any lock.
	pingTimeout = 10 * time.Second
)

// outage marks a failure that the user's files did not cause, and that may pass.
type outage struct {
	error
	// image is the one whose registry did not answer. It is zero if the engine did not.
	image imageref.Ref
}

func (o outage) Unwrap() error { return o.error }

// IsOutage reports whether err says that the engine or a registry did not answer.
func IsOutage(err error) bool { return errors.As(err, new(outage)) }

// Recovered asks once whether that which did not answer in err does now.
func (c *Client) Recovered(ctx context.Context, err error) bool {
	if o, _ := errors.AsType[outage](err); o.image != (imageref.Ref{}) {
		return c.RegistryAnswers(ctx, o.image)
	}
	return c.Ping(ctx) == nil
}

// explain also knows the failures that the library leaves bare: in the middle of a reply, and in opening a raw stream.
func (c *Client) explain(err error) error {
	if client.IsErrConnectionFailed(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError)) {
		return c.unreachable(err)
	}
	return err
}

// unreachable has the next call start afresh, since the engine may come back with another version or certificate.
func (c *Client) unreachable(cause error) error {
	if IsOutage(cause) {
		return cause
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil {
		_ = c.api.Close() // only idle connections, which may have hung too
	}
	c.api, c.engine = nil, nil
	return outage{error: &usererr.Error{
		What:  "cannot reach the Docker engine at " + c.where.host,
		Cause: cause,
		Next:  "Start Docker, or point DOCKER_HOST or `docker context use` at a running engine.",
	}}
}

// Ping returns nil if the engine answers.
func (c *Client) Ping(ctx context.Context) error {
	_, err := askWithin(ctx, c, pingTimeout, func(ctx context.Context, api *client.Client) (client.PingResult, error) {
		return api.Ping(ctx, client.PingOptions{})
	})
	// Docker Desktop answers for an engine that is starting or paused.
	if errdefs.IsInternal(err) || errdefs.IsUnavailable(err) {
		return c.unreachable(err)
	}
	return err
}

// vigil is the pinging that goes on while any long call does. The engine's streams have no
// heartbeat, so one connection is kept beside them, and what hangs it is taken to hang them.
type vigil struct {
	mu    sync.Mutex
	calls map[*context.CancelCauseFunc]bool
	stop  context.CancelFunc
}

// Watched runs call, which has no time limit of its own, and ends it with an outage if the engine or the way to it hangs.
func (c *Client) Watched(ctx context.Context, call func(context.Context) error) error {
	watched, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	v := &c.vigil
	v.mu.Lock()
	if len(v.calls) == 0 {
		var pinging context.Context
		pinging, v.stop = context.WithCancel(context.Background())
		v.calls = map[*context.CancelCauseFunc]bool{}
		go c.keepPinging(pinging)
	}
	v.calls[&cut] = true
	v.mu.Unlock()
	defer func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if delete(v.calls, &cut); len(v.calls) == 0 {
			v.stop()
		}
	}()
	err := call(watched)
	if cause := context.Cause(watched); err != nil && IsOutage(cause) {
		return cause
	}
	return err
}

// stream is Watched for one use of the library.
func (c *Client) stream(ctx context.Context, call func(context.Context, *client.Client) error) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	return c.Watched(ctx, func(ctx context.Context) error { return call(ctx, api) })
}

func (c *Client) keepPinging(ctx context.Context) {
	defer panics.Report(c.vigil.cutAll)
	where, err := c.env.findEndpoint(c.host)
	if err != nil {
		return // the calls fail in the same way
	}
	api, err := where.newClient()
	if err != nil {
		return
	}
	defer func() { _ = api.Close() }()
	for {
		limited, cancel := context.WithTimeout(ctx, pingTimeout)
		_, err := api.Ping(limited, client.PingOptions{})
		// Any other failure is one that the calls notice by themselves.
		if err != nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
			c.vigil.cutAll(c.unreachable(fmt.Errorf("no answer in %s", pingTimeout)))
		}
		cancel()
		if !pace.Sleep(ctx, pingPeriod) {
			return
		}
	}
}

func (v *vigil) cutAll(cause error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for cut := range v.calls {
		(*cut)(cause)
	}
}

// unanswered reads the engine's words, since its errors about registries carry no code.
func unanswered(message string) bool {
	return containsAny(message, "connection refused", "connection reset", "i/o timeout", "handshake timeout", "Client.Timeout",
		"no route to host", "network is unreachable", "no such host", "server misbehaving", "EOF", "broken pipe", "blob upload unknown",
		"502 Bad Gateway", "503 Service Unavailable", "504 Gateway")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// PullFailure makes an outage of err if it says that the registry of image did not answer.
func PullFailure(err error, image string) error {
	if ref, bad := imageref.Parse(image); err != nil && bad == nil && unanswered(err.Error()) {
		return outage{err, ref}
	}
	return err
}

// BuildFailure is PullFailure for an error that ends in a builder's output, if the last step there fetches an image.
func BuildFailure(err error) error {
	if err == nil {
		return nil
	}
	var image string
	for line := range strings.Lines(err.Error()) {
		if fetched := fetchedBy(line); fetched != "" || strings.HasPrefix(line, "Step ") || strings.Contains(line, "did not complete successfully") {
			image = fetched
		}
	}
	return PullFailure(err, image)
}

// fetchedBy names the image that a build step of this name fetches, if any.
func fetchedBy(step string) string {
	for _, marker := range []string{"metadata for ", "docker-image://", "] FROM ", " : FROM "} {
		_, rest, _ := strings.Cut(step, marker)
		for word := range strings.FieldsSeq(rest) {
			if !strings.HasPrefix(word, "--") {
				return strings.TrimSuffix(word, ":")
			}
		}
	}
	return ""
}
