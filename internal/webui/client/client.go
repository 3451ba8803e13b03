// Package client is a view.Backend that talks to a daemon over its web port.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/wire"
)

const dialTimeout = 5 * time.Second

// ErrNoDaemon is in the errors of calls that found nothing listening.
var ErrNoDaemon = errors.New("nothing answers there")

// Refusal is an error that the daemon has answered with.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Client connects on first use. It is safe for concurrent use.
type Client struct {
	address string
	http    *http.Client
}

var _ view.Backend = (*Client)(nil)

// New returns a client of the daemon at host and port. It shows the user's token.
func New(host string, port int) *Client {
	if addr, err := netip.ParseAddr(host); host == "" || host == "localhost" || err == nil && addr.IsUnspecified() {
		// The daemon listens there, whatever localhost resolves to first.
		host = "127.0.0.1"
	}
	c := &Client{address: net.JoinHostPort(host, strconv.Itoa(port))}
	c.http = &http.Client{
		Transport:     &http.Transport{DialContext: c.dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, &usererr.Error{What: "no joust is running at " + c.address, Cause: ErrNoDaemon, Next: "Start one with joust up."}
	}
	if auth.LeadsToAnotherUser(conn) {
		_ = conn.Close()
		return nil, &usererr.Error{What: "the server at " + c.address + " belongs to another user", Next: "Pass the --port of your own joust."}
	}
	return conn, nil
}

func (c *Client) header() http.Header {
	return http.Header{auth.TokenHeader: {auth.ClientToken()}}
}

// lost explains a failure to talk to the daemon.
func (c *Client) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if explained, ok := errors.AsType[*usererr.Error](err); ok {
		return explained
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("lost the connection to joust at %s: %w", c.address, err)
}

func (c *Client) refusal(reply *http.Response) error {
	defer func() { _ = reply.Body.Close() }()
	if reply.Header.Get(wire.ServerHeader) == "" {
		return &usererr.Error{What: "the server at " + c.address + " is not joust", Next: "Pass the --port of joust's web UI."}
	}
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	return &Refusal{Status: reply.StatusCode, Message: strings.TrimSpace(string(text))}
}

// Open returns the body of any route. It posts request as JSON, unless that is nil.
func (c *Client) Open(ctx context.Context, path string, request any) (io.ReadCloser, error) {
	method, body := http.MethodGet, []byte(nil)
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = c.header()
	reply, err := c.http.Do(req)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	if reply.StatusCode != http.StatusOK || reply.Header.Get(wire.ServerHeader) == "" {
		return nil, c.refusal(reply)
	}
	return reply.Body, nil
}

func call[Reply any](ctx context.Context, c *Client, path string, request any) (reply Reply, err error) {
	body, err := c.Open(ctx, path, request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = body.Close() }()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, c.lost(ctx, err)
	}
	return reply, nil
}

func (c *Client) act(ctx context.Context, path string, request any) error {
	_, err := call[struct{}](ctx, c, path, request)
	return err
}

// State implements view.Backend.
func (c *Client) State(ctx context.Context) (*view.State, error) {
	return call[*view.State](ctx, c, wire.PathState, nil)
}

// Sync implements view.Backend.
func (c *Client) Sync(ctx context.Context) error { return c.act(ctx, wire.PathSync, struct{}{}) }

// Trigger implements view.Backend.
func (c *Client) Trigger(ctx context.Context, resource string) error {
	return c.act(ctx, wire.PathTrigger, wire.Target{Resource: resource})
}

// Cancel implements view.Backend.
func (c *Client) Cancel(ctx context.Context, resource string) error {
	return c.act(ctx, wire.PathCancel, wire.Target{Resource: resource})
}

// SetEnabled implements view.Backend.
func (c *Client) SetEnabled(ctx context.Context, enabled bool, resources ...string) error {
	return c.act(ctx, wire.PathEnable, wire.Enable{Resources: resources, Enabled: enabled})
}

// SetTriggerMode implements view.Backend.
func (c *Client) SetTriggerMode(ctx context.Context, mode int32, resources ...string) error {
	return c.act(ctx, wire.PathTriggerMode, wire.TriggerMode{Resources: resources, Mode: mode})
}

// Click implements view.Backend.
func (c *Client) Click(ctx context.Context, button string, inputs map[string]string) error {
	return c.act(ctx, wire.PathClick, wire.Click{Button: button, Inputs: inputs})
}

// SetArgs implements view.Backend.
func (c *Client) SetArgs(ctx context.Context, args []string) error {
	return c.act(ctx, wire.PathArgs, wire.Args{Args: args})
}

// Stop implements view.Backend.
func (c *Client) Stop(ctx context.Context) error { return c.act(ctx, wire.PathStop, struct{}{}) }

// Objects implements view.Backend.
func (c *Client) Objects(ctx context.Context) ([]view.ObjectList, error) {
	return call[[]view.ObjectList](ctx, c, wire.PathObjects, nil)
}

// ObjectYAML implements view.Backend.
func (c *Client) ObjectYAML(ctx context.Context, kind, name string) (string, error) {
	return call[string](ctx, c, wire.PathObject+"?"+url.Values{"kind": {kind}, "name": {name}}.Encode(), nil)
}

// ExecCommand implements view.Backend.
func (c *Client) ExecCommand(ctx context.Context, req view.ExecRequest) (*view.Command, error) {
	return call[*view.Command](ctx, c, wire.PathExec, req)
}
