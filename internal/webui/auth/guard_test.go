package auth

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	type headers = map[string]string
	loopback := Options{Token: "lasting", Loopback: true, Hosts: []string{"Proxy.example"}}
	public := Options{Token: "lasting"}
	open := Options{Token: "lasting", Loopback: true, NoToken: true}
	token := headers{TokenHeader: "lasting"}
	for name, c := range map[string]struct {
		opts      Options
		host      string
		headers   headers
		need      Need
		otherUser bool
		refusal   string
	}{
		"own user reads":                  {opts: loopback, need: Read},
		"own user reads over IPv6":        {opts: loopback, host: "[::1]:10350", need: Read},
		"own user changes with no token":  {opts: loopback, need: Change, refusal: "token"},
		"change with the token":           {opts: loopback, need: Change, headers: token},
		"change with Tilt's cookie":       {opts: loopback, need: Change, headers: headers{"Cookie": "a=b; Tilt-Token=lasting"}},
		"change with a wrong token":       {opts: loopback, need: Change, headers: headers{TokenHeader: "lastin"}, refusal: "token"},
		"an empty token opens nothing":    {opts: Options{Loopback: true}, need: Change, refusal: "token"},
		"other user reads":                {opts: loopback, need: Read, otherUser: true, refusal: "token"},
		"other user reads with the token": {opts: loopback, need: Read, otherUser: true, headers: token},
		"other user loads the script":     {opts: loopback, need: Public, otherUser: true},
		"rebound name":                    {opts: loopback, host: "elsewhere.invalid:10350", headers: token, refusal: "name"},
		"name that starts as localhost":   {opts: loopback, host: "localhost.elsewhere.invalid", refusal: "name"},
		"listed name needs the token":     {opts: loopback, host: "proxy.example", need: Read, refusal: "token"},
		"listed name with the token":      {opts: loopback, host: "proxy.example", need: Read, headers: token},
		"own origin":                      {opts: loopback, headers: headers{"Origin": "http://localhost:10350"}},
		"origin on another port":          {opts: loopback, headers: headers{"Origin": "http://localhost:3000"}, refusal: "other web pages"},
		"origin of a sandbox":             {opts: loopback, headers: headers{"Origin": "null"}, refusal: "other web pages"},
		"script tag of another port":      {opts: loopback, headers: headers{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, refusal: "other web pages"},
		"link from another site":          {opts: loopback, need: Read, headers: headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}},
		"off loopback, own user":          {opts: public, need: Read, refusal: "token"},
		"off loopback, by address":        {opts: public, host: "192.0.2.1:10350", need: Read, headers: token},
		"off loopback, unknown name":      {opts: public, host: "elsewhere.invalid", need: Read, headers: token, refusal: "name"},
		"token turned off":                {opts: open, need: Change},
		"token turned off, other origin":  {opts: open, headers: headers{"Origin": "http://elsewhere.invalid"}, refusal: "other web pages"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := context.WithValue(t.Context(), ownUserKey{}, func() bool { return !c.otherUser })
			r := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost:10350/", nil)
			if c.host != "" {
				r.Host = c.host
			}
			for key, value := range c.headers {
				r.Header.Set(key, value)
			}
			err := New(c.opts).Check(r, c.need)
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want a refusal with %q", err, c.refusal)
			}
		})
	}
}

func TestOnlyTheRunTokenTravelsInAnAddress(t *testing.T) {
	g := New(Options{Token: "lasting"})
	for token, admitted := range map[string]bool{g.RunToken(): true, "lasting": false} {
		r := httptest.NewRequest(http.MethodGet, "http://localhost/ws/view?csrf="+token, nil)
		r.Header.Set("Upgrade", "websocket")
		if err := g.Check(r, Read); (err == nil) != admitted {
			t.Errorf("%s: %v", token, err)
		}
	}
}

func TestEnsureToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dev", "token")
	ensure := func() string {
		t.Helper()
		token, err := EnsureToken(path)
		if info, _ := os.Stat(path); err != nil || len(token) < 20 || !isPrivate(info) {
			t.Fatalf("token %q in %v: %v", token, info, err)
		}
		return token
	}
	first := ensure()
	if again := ensure(); again != first {
		t.Errorf("the token changed from %q to %q", first, again)
	}
	if runtime.GOOS == "windows" {
		return
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if ensure() == first {
		t.Error("a token that others could read was kept")
	}
}
