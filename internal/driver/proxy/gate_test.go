package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"testing"
)

// posing is a connection that claims other ends than it has.
type posing struct {
	net.Conn
	client, listener string
}

func (c posing) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.client), Port: 1} }
func (c posing) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(c.listener), Port: 2} }

func TestOnlyThisMachineGetsInWithoutTheToken(t *testing.T) {
	s, _ := start(t, openConfig(), HTTP, serving(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s|%s|%s|%s", r.RequestURI, r.Header.Get(TokenHeader), r.Header.Get("Authorization"), r.Header.Get("Cookie"))
	}))
	const here, away = "192.0.2.1", "192.0.2.2"
	for _, c := range []struct{ from, path, header, value, want string }{
		{"127.0.0.1", "/", "", "", "200 /|||"},
		{here, "/", "", "", "200 /|||"},
		{away, "/", "", "", "401"},
		{away, "/?joust_token=wrong", TokenHeader, "wrong", "401"},
		{away, "/", ClientIPHeader, "127.0.0.1", "401"},
		{away, "/", "Authorization", "Bearer ", "401"},
		{away, "/", TokenHeader, "sesame", "200 /|||"},
		{away, "/", "Authorization", "Bearer sesame", "200 /|||"},
		{away, "/", "Cookie", `a="1 2"; joust_token=sesame; b=2`, `200 /|||a="1 2"; b=2`},
		{away, "//page?a=1&joust_token=sesame", "Authorization", "Bearer own", "200 /page?a=1||Bearer own|"},
	} {
		listener, err := Listen("127.0.0.1:0", func(ctx context.Context, conn net.Conn) {
			s.ServeConn(ctx, posing{conn, c.from, here}, Route{Protocol: HTTP, Token: "sesame"})
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(listener.Close)
		request, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", listener.Port(), c.path), nil)
		if c.header != "" {
			request.Header.Set(c.header, c.value)
		}
		jar, _ := cookiejar.New(nil)
		reply, err := (&http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(reply.StatusCode)
		if body, _ := io.ReadAll(reply.Body); reply.StatusCode == http.StatusOK {
			got += " " + string(body)
		}
		if _ = reply.Body.Close(); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
