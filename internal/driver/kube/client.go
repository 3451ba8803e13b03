package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Clusters holds the one Client of each named cluster, so that all users share
// its connection and watches. The zero value is ready to use.
type Clusters struct {
	// OnFirstUse, if set, is told of each name when its Client is made. It must not block.
	OnFirstUse func(name string)

	mu      sync.Mutex
	clients map[string]*Client
}

// Client returns the cluster's client. An empty name means "default".
// The client is the same for ever, whatever it is configured to reach.
func (cs *Clusters) Client(name string) *Client {
	if name == "" {
		name = "default"
	}
	cs.mu.Lock()
	c, known := cs.clients[name]
	if !known {
		if cs.clients == nil {
			cs.clients = map[string]*Client{}
		}
		c = newClient(name)
		cs.clients[name] = c
	}
	cs.mu.Unlock()
	if !known && cs.OnFirstUse != nil {
		cs.OnFirstUse(name)
	}
	return c
}

// Used reports whether anyone has asked for the cluster's client.
func (cs *Clusters) Used(name string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.clients[name] != nil
}

// Close disconnects every client.
func (cs *Clusters) Close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.clients {
		c.Disconnect(errors.New("the daemon is stopping"))
	}
}

// Client reaches one cluster. Its watches and streams heal by themselves.
type Client struct {
	suspect chan struct{}

	mu      sync.Mutex
	session *session
	failure error         // why session is nil
	woken   chan struct{} // closed and replaced by Wake

	trackers  shared[string, *tracker]
	followers shared[Ref, *follower] // by a Ref with no name
}

func newClient(name string) *Client {
	return &Client{
		suspect: make(chan struct{}, 1),
		woken:   make(chan struct{}),
		failure: fmt.Errorf("there is no Kubernetes connection for the Cluster %q", name),
	}
}

// NewClient returns a client of config's cluster. It connects on first use.
func NewClient(config *Config) (*Client, error) {
	c := newClient(config.Context)
	return c, c.Configure(config)
}

// session is one set of credentials and connections. Ending it ends its streams.
type session struct {
	ctx       context.Context
	end       context.CancelFunc
	config    *Config
	identity  []byte // the flattened kubeconfig
	rest      *rest.Config
	base      *url.URL
	http      *http.Client
	upgrades  *http.Client // HTTP/1.1, which alone can switch protocols
	resources resourceCache
}

// Configure points the client at config, unless that is what it already uses.
func (c *Client) Configure(config *Config) error {
	identity, err := config.Flattened()
	if current, _ := c.current(); err == nil && current != nil && bytes.Equal(current.identity, identity) {
		return nil
	}
	var s *session
	if err == nil {
		s, err = newSession(config, identity)
	}
	c.replace(s, err)
	return err
}

// Disconnect ends every stream. Calls fail with reason until the next Configure.
func (c *Client) Disconnect(reason error) { c.replace(nil, reason) }

func (c *Client) replace(s *session, failure error) {
	c.mu.Lock()
	old := c.session
	c.session, c.failure = s, failure
	c.mu.Unlock()
	if old != nil {
		old.end()
	}
	if s != nil {
		c.Wake()
	}
}

func (c *Client) current() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session, c.failure
}

// Config is what the client is configured with, or an error that says why there is nothing.
func (c *Client) Config() (*Config, error) {
	s, err := c.current()
	if err != nil {
		return nil, err
	}
	return s.config, nil
}

func newSession(config *Config, identity []byte) (*session, error) {
	rc, err := clientcmd.NewNonInteractiveClientConfig(*config.raw, config.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes context %q: %w", config.Context, err)
	}
	rc.UserAgent = "joust"
	if rc.ExecProvider != nil {
		rc.ExecProvider.StdinUnavailable = true // the terminal belongs to the UI
	}
	s := &session{config: config, identity: identity, rest: rc}
	if s.base, _, err = rest.DefaultServerUrlFor(rc); err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	if s.http, err = s.newHTTPClient(true); err == nil {
		s.upgrades, err = s.newHTTPClient(false)
	}
	if err != nil {
		s.end()
		return nil, fmt.Errorf("cannot use the credentials of the context %q: %w", config.Context, err)
	}
	return s, nil
}

// newHTTPClient builds its own transport because client-go's takes 45 s to notice a hung connection.
func (s *session) newHTTPClient(http2 bool) (*http.Client, error) {
	tlsConfig, err := rest.TLSConfigFor(s.rest)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 15 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 16,
		DisableCompression:  s.rest.DisableCompression,
		ForceAttemptHTTP2:   http2,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 8 * time.Second},
	}
	if s.rest.Proxy != nil {
		transport.Proxy = s.rest.Proxy
	}
	context.AfterFunc(s.ctx, transport.CloseIdleConnections)
	authenticated, err := rest.HTTPWrappersForConfig(s.rest, transport)
	// The wrappers add credentials to every request, so none may follow a redirect.
	return &http.Client{Transport: authenticated, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}, err
}

// bind returns a context that also ends with the session.
func (s *session) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// Suspect receives when a call has failed in a way that puts the whole connection in doubt.
func (c *Client) Suspect() <-chan struct{} { return c.suspect }

// Wake makes everything that is waiting to retry do so now.
func (c *Client) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.woken)
	c.woken = make(chan struct{})
}

func (c *Client) nextWake() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.woken
}

// Backoff spaces retries out, and cuts the wait short when the cluster comes back.
type Backoff struct {
	client       *Client
	delay, limit time.Duration
	woken        <-chan struct{}
}

// NewBackoff starts at 25 ms and doubles up to limit.
func (c *Client) NewBackoff(limit time.Duration) *Backoff {
	return &Backoff{client: c, limit: limit, woken: c.nextWake()}
}

// Reset makes the next wait the shortest.
func (b *Backoff) Reset() { b.delay = 0 }

// Wait returns when it is time to retry, or early receives. It is false once ctx has ended.
func (b *Backoff) Wait(ctx context.Context, early <-chan struct{}) bool {
	b.delay = min(max(2*b.delay, 25*time.Millisecond), b.limit)
	timer := time.NewTimer(b.delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-early:
	case <-b.woken:
		b.delay, b.woken = 0, b.client.nextWake()
	}
	return ctx.Err() == nil
}

// unreachableError is a failure to get any answer from the API server.
type unreachableError struct {
	server string
	cause  error
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("cannot reach the cluster at %s: %v", e.server, e.cause)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// IsUnreachable reports whether err means that the API server did not answer.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*unreachableError](err)
	return ok
}

// signal leaves a token in a channel of capacity one.
func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// shared keeps one running value per key for as long as anyone holds it.
type shared[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*sharedEntry[V]
}

type sharedEntry[V any] struct {
	value V
	users int
	stop  context.CancelFunc
}

func (s *shared[K, V]) acquire(key K, start func(context.Context) V) (value V, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		if s.entries == nil {
			s.entries = map[K]*sharedEntry[V]{}
		}
		ctx, stop := context.WithCancel(context.Background())
		e = &sharedEntry[V]{value: start(ctx), stop: stop}
		s.entries[key] = e
	}
	e.users++
	return e.value, sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.users--; e.users > 0 {
			return
		}
		// The next user often follows at once, as when one pod replaces another.
		time.AfterFunc(2*time.Second, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if e.users == 0 && s.entries[key] == e {
				e.stop()
				delete(s.entries, key)
			}
		})
	})
}
