package proxy

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// TokenHeader carries a Route's token.
	TokenHeader = "X-Joust-Token"
	// TokenParameter carries it in an address that is typed into a browser, and then names its cookie.
	TokenParameter = "joust_token"
	// strangerPatience bounds the wait for the headers of a client that has yet to show it.
	strangerPatience = 30 * time.Second
)

// fromThisMachine relies on the kernel, which gives a connection to one of its own addresses that address as its source.
func fromThisMachine(conn net.Conn) bool {
	client := addrPort(conn.RemoteAddr()).Addr().Unmap()
	return client.IsLoopback() || client == addrPort(conn.LocalAddr()).Addr().Unmap()
}

// admit reports whether r shows the token, which it takes out so that no replica sees it. If not, it has answered r.
func admit(w http.ResponseWriter, r *http.Request, token string) bool {
	isToken := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
	if query := r.URL.Query(); isToken(query.Get(TokenParameter)) {
		query.Del(TokenParameter)
		// One slash only: "//name" would lead to another host.
		clean := url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, "/"), RawQuery: query.Encode()}
		http.SetCookie(w, &http.Cookie{Name: TokenParameter, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		w.Header().Set("Location", clean.RequestURI())
		w.WriteHeader(http.StatusTemporaryRedirect)
		return false
	}
	shown := isToken(r.Header.Get(TokenHeader))
	r.Header.Del(TokenHeader)
	if bearer, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && isToken(bearer) {
		shown = true
		r.Header.Del("Authorization")
	}
	if slices.ContainsFunc(takeCookies(r.Header, TokenParameter), isToken) || shown {
		return true
	}
	(&Refusal{http.StatusUnauthorized, "another machine needs the endpoint token, from the file that the workload's log names: send it in the " +
		TokenHeader + " header, or add ?" + TokenParameter + "=TOKEN to the address once"}).write(w)
	return false
}

// takeCookies removes the cookies of one name and returns their values. The others keep their spelling.
func takeCookies(header http.Header, name string) (values []string) {
	var kept []string
	for cookie := range strings.SplitSeq(strings.Join(header["Cookie"], ";"), ";") {
		cookie = strings.TrimSpace(cookie)
		if value, ok := strings.CutPrefix(cookie, name+"="); ok {
			values = append(values, value)
		} else if cookie != "" {
			kept = append(kept, cookie)
		}
	}
	if header.Del("Cookie"); kept != nil {
		header.Set("Cookie", strings.Join(kept, "; "))
	}
	return values
}
