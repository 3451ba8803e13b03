package gateway

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: r.Body}, nil
}

func TestRequests(t *testing.T) {
	g := &Gateway{Targets: func() []Target {
		return []Target{{Model: "m", Aliases: []string{"svc"}, ServedName: "m:1", Transport: echo{}}, {Model: "slow", NotReady: "downloading"}}
	}}
	for _, c := range []struct {
		origin, body string
		status       int
		want         string
	}{
		{"", `{"x": {"model": "y"},  "model" : "svc" , "n": 1.0}`, 200, `{"x": {"model": "y"},  "model" : "m:1" , "n": 1.0}`},
		{"http://localhost:3000", `{"model": "m"}`, 200, `"m:1"`},
		{"http://site.test", `{"model": "m"}`, 403, "foreign_origin"},
		{"", `{"model": "m"`, 400, "invalid_json"},
		{"", `{"model": 3}`, 400, "missing_model"},
		{"", `{"model": "slow"}`, 503, "downloading"},
		{"", strings.Repeat(" ", maxBody+1), 413, "request_too_large"},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost/v1/completions", strings.NewReader(c.body)), httptest.NewRecorder()
		r.Header.Set("Origin", c.origin)
		if g.serveLocal(w, r); w.Code != c.status || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%.60s: got %d %s", c.body, w.Code, w.Body)
		}
	}
}
