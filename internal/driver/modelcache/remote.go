package modelcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	// stallLimit is how long a server may send nothing.
	stallLimit   = time.Minute
	maxRedirects = 10
)

var (
	errBadRange = errors.New("the server refused the range")
	errStalled  = fmt.Errorf("nothing came for %v", stallLimit)
)

// remote is where a source's files are.
type remote struct {
	list func(ctx context.Context) ([]file, error)
	client
}

// client makes requests, with credentials for one host only.
type client struct {
	origin    string
	authorize func(*http.Request)
	// hint says what to do about a 401 or 403.
	hint string
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

// shown is a URL without its password and query, either of which may be a token.
func shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "an invalid URL"
	}
	return originOf(u) + u.EscapedPath()
}

// RoundTrip adds the credentials to each request by itself, so no redirect carries them elsewhere.
func (c client) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Referer")
	if c.authorize != nil && originOf(req.URL) == c.origin {
		c.authorize(req)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// get returns a reply of 200 or 206. An error that is not a *Failure is worth another try.
func (c client) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := &watchedBody{ctx: ctx, cancel: cancel, timer: time.AfterFunc(stallLimit, func() { cancel(errStalled) }), ReadCloser: http.NoBody}
	reply, err := c.send(ctx, address, header)
	if err == nil {
		watchdog.ReadCloser, reply.Body = reply.Body, watchdog
		err = c.judge(reply, address)
	}
	if err != nil {
		_ = watchdog.Close()
		return nil, err
	}
	return reply, nil
}

func (c client) send(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, failure(Refused, "%s is not an http or https URL", shown(address))
	}
	if req.Header = header.Clone(); header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("Accept-Encoding", "identity") // ranges and digests are of the plain bytes
	reply, err := (&http.Client{Transport: c, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return failure(Refused, "it redirects more than %d times", maxRedirects)
		}
		return nil
	}}).Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %w", shown(address), withURL.Err)
	}
	return reply, err
}

func (c client) judge(reply *http.Response, address string) error {
	code := reply.StatusCode
	what := fmt.Sprintf("%s answered %d %s", shown(address), code, http.StatusText(code))
	switch {
	case code == http.StatusOK, code == http.StatusPartialContent:
		return nil
	case code == http.StatusRequestedRangeNotSatisfiable:
		return errBadRange
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return failure(Unauthorized, "%s. %s", what, c.hint)
	case code == http.StatusNotFound:
		return failure(NotFound, "%s. Check the model's name and revision", what)
	case code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		return errors.New(what)
	}
	return failure(Refused, "%s", what)
}

// watchedBody ends its request when the server stalls.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(stallLimit)
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
