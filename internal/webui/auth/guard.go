// Package auth decides who may use the web port. docs/security.md states the model.
//
// It never sets a cookie: browsers send a cookie of localhost to every port, so
// any server that the user opens there would receive it.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/joust-dev/joust/internal/peeruser"
)

// Need is what a route asks of a request.
type Need int

const (
	// Public routes serve the app's files, which are the same for everyone.
	Public Need = iota
	// Read routes need a token, or the daemon's own user on a loopback listener.
	Read
	// Change routes always need a token.
	Change
)

// ErrNoToken is the refusal that a token would have avoided.
var ErrNoToken = errors.New("this request needs the daemon's token: send the content of " +
	"~/.tilt-dev/token (or $TILT_DEV_DIR/token) in the " + TokenHeader + " header")

// Options configure a Guard.
type Options struct {
	// Token is the user's lasting token.
	Token string
	// Loopback says that the listener can only be reached from this machine.
	Loopback bool
	// Hosts are the names that the server answers to besides localhost.
	Hosts []string
	// NoToken turns off the need for a token. Host and Origin are still checked.
	NoToken bool
}

// Guard checks requests.
type Guard struct {
	opts     Options
	runToken string
}

// New returns a guard for one listener.
func New(opts Options) *Guard {
	return &Guard{opts: opts, runToken: rand.Text()}
}

// RunToken is a token that ends with this process. Pages get it in place of the lasting one.
func (g *Guard) RunToken() string { return g.runToken }

type ownUserKey struct{}

// ConnContext is for http.Server. It has each connection's owner looked up once, when first needed.
func (g *Guard) ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, ownUserKey{}, sync.OnceValue(func() bool {
		client, clientErr := netip.ParseAddrPort(conn.RemoteAddr().String())
		server, serverErr := netip.ParseAddrPort(conn.LocalAddr().String())
		return clientErr == nil && serverErr == nil && client.Addr().IsLoopback() && peeruser.Is(os.Geteuid(), client, server)
	}))
}

// Check returns why r may not use a route, or nil.
func (g *Guard) Check(r *http.Request, need Need) error {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	if !g.answersTo(host) {
		return fmt.Errorf("this server does not answer to the name %q: use localhost, or list the name in JOUST_ALLOWED_HOSTS", host)
	}
	if fromAnotherPage(r) {
		return errors.New("requests from other web pages are refused")
	}
	if need == Public || g.opts.NoToken || g.hasToken(r) {
		return nil
	}
	if need == Read && g.opts.Loopback && isLoopbackName(host) {
		if ownUser, ok := r.Context().Value(ownUserKey{}).(func() bool); ok && ownUser() {
			return nil
		}
	}
	return ErrNoToken
}

func (g *Guard) answersTo(host string) bool {
	if isLoopbackName(host) || slices.ContainsFunc(g.opts.Hosts, func(h string) bool { return strings.EqualFold(h, host) }) {
		return true
	}
	// Nobody can rebind an address, as they can a name.
	_, err := netip.ParseAddr(host)
	return err == nil && !g.opts.Loopback
}

func isLoopbackName(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// fromAnotherPage reports whether a browser sent r for a page of another origin,
// which includes another port of localhost. Following a link is the user's own act.
func fromAnotherPage(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(u.Host, r.Host)
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	default:
		return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
	}
}

func (g *Guard) hasToken(r *http.Request) bool {
	if given := r.Header.Get(TokenHeader); same(given, g.opts.Token) || same(given, g.runToken) {
		return true
	}
	// Tilt's clients may send a cookie.
	if cookie, err := r.Cookie("Tilt-Token"); err == nil && same(cookie.Value, g.opts.Token) {
		return true
	}
	// Browsers cannot give a websocket a header.
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") && same(r.URL.Query().Get("csrf"), g.runToken)
}

func same(given, want string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}
