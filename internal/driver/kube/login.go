package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth-provider that kubectl still has
	"k8s.io/client-go/rest"

	"github.com/joust-dev/joust/internal/panics"
)

// renewalPause spaces out attempts at new credentials, each of which may run a program.
const renewalPause = time.Second

// login keeps a line whose credentials work. When they expire or are refused it makes another:
// a token file is read anew, a plug-in is run again, and a new certificate gets new connections.
type login struct {
	ctx  context.Context
	end  context.CancelFunc
	rest *rest.Config

	mu     sync.Mutex
	latest *line
}

// line is the connections of one set of credentials.
type line struct {
	plugin *plugin       // nil if the credentials are in files
	ready  chan struct{} // closed once the fields below are set

	err           error
	rest          *rest.Config
	http          *http.Client
	upgrades      *http.Client // HTTP/1.1, which alone can switch protocols
	transports    []*http.Transport
	made, expires time.Time

	refused bool // guarded by login.mu
}

// newLogin fails at once if the credentials are in files and unusable.
func newLogin(config *rest.Config) (*login, error) {
	l := &login{rest: config}
	l.ctx, l.end = context.WithCancel(context.Background())
	if pluginOf(config) != nil {
		return l, nil
	}
	_, err := l.line(l.ctx)
	if err != nil {
		l.end()
	}
	return l, err
}

// line waits for credentials, which all callers share.
func (l *login) line(ctx context.Context) (*line, error) {
	l.mu.Lock()
	if old := l.latest; old == nil || old.spent() {
		old.closeIdle()
		l.latest = &line{plugin: pluginOf(l.rest), ready: make(chan struct{})}
		go l.latest.connect(l.ctx, l.rest)
	}
	latest := l.latest
	l.mu.Unlock()
	select {
	case <-latest.ready:
		return latest, latest.err
	case <-ctx.Done():
		if latest.plugin != nil && !errors.Is(ctx.Err(), context.Canceled) {
			return nil, &loginError{latest.plugin.explain(errors.New("it has not answered yet"))}
		}
		return nil, ctx.Err()
	}
}

func (l *login) refuse(refused *line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	refused.refused = true
}

// close leaves open streams alone.
func (l *login) close() {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest.closeIdle()
}

func (n *line) isReady() bool {
	select {
	case <-n.ready:
		return true
	default:
		return false
	}
}

func (n *line) spent() bool {
	return n.isReady() && time.Since(n.made) >= renewalPause &&
		(n.err != nil || n.refused || !n.expires.IsZero() && time.Now().After(n.expires))
}

func (n *line) closeIdle() {
	if n != nil && n.isReady() {
		for _, transport := range n.transports {
			transport.CloseIdleConnections()
		}
	}
}

func (n *line) connect(ctx context.Context, config *rest.Config) {
	defer close(n.ready)
	err := panics.Catch(func() (err error) {
		n.rest = new(*config)
		if n.rest.ExecProvider = nil; n.plugin != nil {
			if n.expires, err = n.plugin.authorize(ctx, n.rest); err != nil {
				return n.plugin.explain(err)
			}
		}
		if n.http, err = n.newHTTPClient(true); err == nil {
			n.upgrades, err = n.newHTTPClient(false)
		}
		return err
	})
	if n.made = time.Now(); err != nil {
		n.err = &loginError{err}
	}
}

// newHTTPClient builds its own transport because client-go's takes 45 s to notice a hung connection.
func (n *line) newHTTPClient(http2 bool) (*http.Client, error) {
	tlsConfig, err := rest.TLSConfigFor(n.rest)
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
		DisableCompression:  n.rest.DisableCompression,
		ForceAttemptHTTP2:   http2,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 8 * time.Second},
	}
	if n.rest.Proxy != nil {
		transport.Proxy = n.rest.Proxy
	}
	n.transports = append(n.transports, transport)
	authenticated, err := rest.HTTPWrappersForConfig(n.rest, transport)
	// The wrappers add credentials to every request, so none may follow a redirect.
	return &http.Client{Transport: authenticated, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}, err
}

// loginError is a failure to get credentials.
type loginError struct{ cause error }

func (e *loginError) Error() string { return fmt.Sprintf("cannot get its credentials: %v", e.cause) }
func (e *loginError) Unwrap() error { return e.cause }
