// Package client talks to the API server of a running joust daemon.
//
//	c, err := client.Find(client.DefaultPort)
//	web, err := client.Get[tiltv1.UIResource](ctx, c, "web")
//
// Kinds are known from their Go types, so a call is one request with no discovery.
// The server's refusals are the status errors of k8s.io/apimachinery/pkg/api/errors.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/joust-dev/joust/pkg/apis"
)

// answerTimeout keeps a client from hanging on a daemon that is suspended.
const answerTimeout = time.Minute

// Client is safe for concurrent use.
type Client struct {
	// Warn, if set, receives the server's warnings.
	Warn func(text string)

	server *url.URL
	token  string
	port   int // the daemon's web port, if known
	http   *http.Client
}

// New returns a client of the server at e.
func New(e Endpoint) (*Client, error) {
	server, err := url.Parse(e.URL)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(e.Certificate) {
		return nil, fmt.Errorf("the API server at %s has no valid certificate", e.URL)
	}
	return &Client{server: server, token: e.Token, http: &http.Client{Transport: &http.Transport{
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   answerTimeout,
		ResponseHeaderTimeout: answerTimeout,
		DisableCompression:    true,
	}}}, nil
}

// Close drops the connections that are not in use.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Request is any call of the API.
type Request struct {
	// Method defaults to GET.
	Method string
	Kind   *apis.Kind
	// Namespace counts only for a namespaced kind.
	Namespace string
	// Name is empty for the collection.
	Name        string
	Subresource string
	Query       url.Values
	Body        []byte
	// ContentType defaults to JSON.
	ContentType string
}

// Do makes a request, and decodes the answer into result unless that is nil.
func (c *Client) Do(ctx context.Context, r Request, result any) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(body)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}

func (c *Client) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	for _, name := range []string{r.Namespace, r.Name} {
		if problems := content.IsPathSegmentName(name); len(problems) > 0 {
			return nil, fmt.Errorf("the name %q %s", name, strings.Join(problems, " and "))
		}
	}
	target := *c.server
	target.Path, target.RawQuery = r.Kind.Path(r.Namespace, r.Name), r.Query.Encode()
	if r.Subresource != "" {
		target.Path += "/" + r.Subresource
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", cmp.Or(r.ContentType, "application/json"))
	request.Header.Set("User-Agent", "joust")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if c.Warn != nil {
		warnings, _ := utilnet.ParseWarningHeaders(response.Header["Warning"]) // a malformed one is not worth failing for
		for _, w := range warnings {
			c.Warn(w.Text)
		}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body) // the status code says enough without it
	var status metav1.Status
	if json.Unmarshal(data, &status) != nil || status.Message == "" {
		return nil, apierrors.NewGenericServerResponse(response.StatusCode, r.Method, r.Kind.GVR().GroupResource(), r.Name, string(data), 0, true)
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}

// explain recognises the entry that a killed daemon leaves behind: nothing listens
// on its port any more, or something else does.
func (c *Client) explain(ctx context.Context, err error) error {
	dial, failed := errors.AsType[*net.OpError](err)
	_, stranger := errors.AsType[*tls.CertificateVerificationError](err)
	if c.port != 0 && ctx.Err() == nil && (stranger || failed && dial.Op == "dial") {
		return &NotRunningError{Port: c.port}
	}
	return err
}
