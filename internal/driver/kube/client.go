package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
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
	suspect       chan struct{}
	doubts        atomic.Int64
	wakes, checks broadcast
	// clockLag is how far, at least, the cluster's clock is behind ours.
	clockLag atomic.Int64

	mu      sync.Mutex
	session *session
	failure error // why session is nil

	trackers  shared[string, *tracker]
	followers shared[Ref, *follower] // by a Ref with no name
}

func newClient(name string) *Client {
	return &Client{
		suspect: make(chan struct{}, 1),
		failure: fmt.Errorf("there is no Kubernetes connection for the Cluster %q", name),
	}
}

// NewClient returns a client of config's cluster. It connects on first use.
func NewClient(config *Config) (*Client, error) {
	c := newClient(config.Context)
	return c, c.Configure(config)
}

// session is one reading of the kubeconfig. Ending it ends its streams.
type session struct {
	ctx       context.Context
	end       context.CancelFunc
	config    *Config
	identity  []byte // the flattened kubeconfig
	base      *url.URL
	login     *login
	resources resourceCache
}

// Configure points the client at config, unless that is what it already uses. If config is
// unusable, as while a certificate is written before its key, an earlier one stays in use.
func (c *Client) Configure(config *Config) error {
	old, _ := c.current()
	identity, err := config.Flattened()
	if err == nil && old != nil && bytes.Equal(old.identity, identity) {
		return nil
	}
	var s *session
	if err == nil {
		s, err = newSession(config, identity, old)
	}
	if err == nil || old == nil || old.config.Context != config.Context {
		c.replace(s, err)
	}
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
		old.login.close()
		if s == nil || s.ctx != old.ctx {
			old.end()
		}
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

// newSession keeps the streams of old if only the credentials differ.
func newSession(config *Config, identity []byte, old *session) (*session, error) {
	// The rules let an OIDC provider save the tokens that it refreshes.
	rc, err := clientcmd.NewNonInteractiveClientConfig(*config.raw, config.Context, &clientcmd.ConfigOverrides{}, loadingRules()).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes context %q: %w", config.Context, err)
	}
	rc.UserAgent = "joust"
	s := &session{config: config, identity: identity}
	if s.base, _, err = rest.DefaultServerUrlFor(rc); err != nil {
		return nil, err
	}
	if s.login, err = newLogin(rc); err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes context %q: %w", config.Context, err)
	}
	if old != nil && old.config.Context == config.Context && old.config.Server == config.Server {
		s.ctx, s.end = old.ctx, old.end
	} else {
		s.ctx, s.end = context.WithCancel(context.Background())
	}
	return s, nil
}

// bind returns a context that also ends with the session.
func (s *session) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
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
