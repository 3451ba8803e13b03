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
	warn        func(string) // receives the server's warnings
}

func (s *session) url(path string, query url.Values) *url.URL {
	u := *s.base
	u.Path, u.RawPath, u.RawQuery = strings.TrimSuffix(u.Path, "/")+path, "", query.Encode()
	return &u
}

// open sends r and returns the body of a successful reply.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	s, err := c.current()
	if err != nil {
		return nil, err
	}
	bound, cancel := s.bind(ctx)
	req, err := http.NewRequestWithContext(bound, r.method, s.url(r.path, r.query).String(), bytes.NewReader(r.body))
	if err != nil {
		cancel()
		return nil, err
	}
	req.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if r.body != nil {
		req.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	}
	resp, err := s.http.Do(req)
	if err != nil {
		cancel()
		return nil, c.noAnswer(ctx, s, err)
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
	signal(c.suspect)
	return &unreachableError{s.base.Host, err}
}

// refusal reads and closes an unsuccessful reply.
func (c *Client) refusal(resp *http.Response) error {
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusUnauthorized {
		signal(c.suspect)
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	text := strings.TrimSpace(string(body[:min(len(body), 300)]))
	return apierrors.NewGenericServerResponse(resp.StatusCode, resp.Request.Method, schema.GroupResource{}, "", text, 0, true)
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
