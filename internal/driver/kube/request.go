package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// request is one call of the Kubernetes API.
type request struct {
	method      string // GET when empty
	path        string
	query       url.Values
	accept      string // JSON when empty
	contentType string // JSON when empty
	body        []byte
	warn        func(string)    // receives the server's warnings
	dated       func(time.Time) // receives the time on the server's clock
	upgrade     string          // the protocol to speak over SPDY, if any
}

func (s *session) url(path string, query url.Values) *url.URL {
	u := *s.base
	u.Path, u.RawPath, u.RawQuery = strings.TrimSuffix(u.Path, "/")+path, "", query.Encode()
	return &u
}

// send tries once more, with new credentials, if the old ones are refused.
func (s *session) send(ctx context.Context, r request) (*http.Response, error) {
	line, err := s.login.line(ctx)
	if err != nil {
		return nil, err
	}
	resp, err := line.send(ctx, s.url(r.path, r.query), r)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	s.login.refuse(line)
	renewed, err := s.login.line(ctx)
	if err == nil && renewed == line {
		return resp, nil
	}
	if _ = resp.Body.Close(); err != nil {
		return nil, err
	}
	return renewed.send(ctx, s.url(r.path, r.query), r)
}

func (n *line) send(ctx context.Context, to *url.URL, r request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, to.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.upgrade != "" {
		req.Method = http.MethodPost
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", "SPDY/3.1")
		req.Header.Set("X-Stream-Protocol-Version", r.upgrade)
		return n.upgrades.Do(req)
	}
	req.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if r.body != nil {
		req.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	}
	return n.http.Do(req)
}

// open sends r and returns the body of a successful reply.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	s, err := c.current()
	if err != nil {
		return nil, err
	}
	bound, cancel := s.bind(ctx)
	resp, err := s.send(bound, r)
	if err != nil {
		cancel()
		return nil, c.noAnswer(ctx, s, err)
	}
	if r.dated != nil {
		if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
			r.dated(date)
		}
	}
	if r.warn != nil {
		warnings, _ := utilnet.ParseWarningHeaders(resp.Header["Warning"])
		for _, w := range warnings {
			r.warn(w.Text)
		}
	}
	if resp.StatusCode/100 != 2 {
		defer cancel()
		return nil, c.refusal(resp)
	}
	return &replyBody{resp.Body, cancel, func(err error) error { return c.noAnswer(ctx, s, err) }}, nil
}

type replyBody struct {
	io.ReadCloser
	cancel context.CancelFunc
	broken func(error) error
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.broken(err)
	}
	return n, err
}

func (b *replyBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

func (c *Client) noAnswer(ctx context.Context, s *session, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	c.doubt()
	return &unreachableError{s.base.Host, err}
}

// refusal reads and closes an unsuccessful reply.
func (c *Client) refusal(resp *http.Response) error {
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusUnauthorized {
		c.doubt()
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	text := strings.TrimSpace(string(body[:min(len(body), 300)]))
	failure := apierrors.NewGenericServerResponse(resp.StatusCode, resp.Request.Method, schema.GroupResource{}, "", text, 0, true)
	// An API server marks its replies, so this is a load balancer that speaks for one which is gone.
	if resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout && resp.Header.Get("Audit-Id") == "" {
		c.doubt()
		failure.ErrStatus.Message = resp.Status
		return &unreachableError{resp.Request.URL.Host, failure}
	}
	failure.ErrStatus.Message = cmp.Or(text, failure.ErrStatus.Message) // the kubelet explains in plain text
	return failure
}

// call sends r and decodes the reply into a T.
func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("the reply to %s is not what a Kubernetes API server sends: %w", r.path, err)
	}
	return &value, nil
}
