// Package gateway serves all models behind one OpenAI-compatible address. It routes a request
// by the model in its JSON body, changes only that field, and never logs or buffers a reply.
package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/joust-dev/joust/internal/driver/proxy"
)

const (
	maxBody    = 32 << 20
	retryAfter = "5"
)

// Target is one service of a model.
type Target struct {
	// Model names the model. Aliases name the service, and count only where no model has that name.
	Model   string
	Aliases []string
	// ServedName is what its server calls the model.
	ServedName string
	OwnedBy    string
	Created    time.Time
	// Transport reaches its replicas, and holds requests while they start. If it is nil, NotReady says why.
	Transport http.RoundTripper
	NotReady  string
	// Awake means that a replica is ready now.
	Awake bool
}

// Gateway is an http.Handler for the paths under /v1/.
type Gateway struct {
	// Targets is asked on each request.
	Targets func() []Target
	turn    atomic.Uint64
}

// refusal is an error of the gateway's own.
type refusal struct {
	status        int
	code, message string
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

func (r *refusal) write(w http.ResponseWriter) {
	kind := "invalid_request_error"
	if r.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", retryAfter)
	}
	writeJSON(w, r.status, map[string]map[string]string{"error": {"message": r.message, "type": kind, "code": r.code}})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a client that has left needs no answer
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var refused *refusal
	switch id, one := strings.CutPrefix(r.URL.Path, "/v1/models/"); {
	case r.Method == http.MethodGet && (r.URL.Path == "/v1/models" || one):
		refused = g.describe(w, id, one && id != "")
	case r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/") && !strings.Contains(r.URL.Path, ".."):
		refused = g.forward(w, r)
	default:
		refused = refuse(http.StatusNotFound, "unknown_url", "This gateway serves GET /v1/models, and POST under /v1/, such as /v1/chat/completions.")
	}
	if refused != nil {
		refused.write(w)
	}
}

type modelInfo struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func listModels(targets []Target) []modelInfo {
	models := make([]modelInfo, len(targets))
	for i, t := range targets {
		models[i] = modelInfo{t.Model, "model", t.Created.Unix(), t.OwnedBy}
	}
	slices.SortFunc(models, func(a, b modelInfo) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(models, func(a, b modelInfo) bool { return a.ID == b.ID })
}

func (g *Gateway) describe(w http.ResponseWriter, id string, one bool) *refusal {
	targets := g.Targets()
	models := listModels(targets)
	if !one {
		writeJSON(w, http.StatusOK, struct {
			Object string      `json:"object"`
			Data   []modelInfo `json:"data"`
		}{"list", models})
	} else if i := slices.IndexFunc(models, func(m modelInfo) bool { return m.ID == id }); i >= 0 {
		writeJSON(w, http.StatusOK, models[i])
	} else {
		return notFound(id, targets)
	}
	return nil
}

func notFound(name string, targets []Target) *refusal {
	var names []string
	for _, model := range listModels(targets) {
		names = append(names, model.ID)
	}
	return refuse(http.StatusNotFound, "model_not_found", "The model %.200q does not exist. The models are: %s.", name, cmp.Or(strings.Join(names, ", "), "none"))
}

// pick takes turns among the services of a name. It wakes one only if none is awake.
func (g *Gateway) pick(name string) (Target, *refusal) {
	targets := g.Targets()
	where := func(among []Target, keep func(Target) bool) []Target {
		return slices.DeleteFunc(slices.Clone(among), func(t Target) bool { return !keep(t) })
	}
	named := where(targets, func(t Target) bool { return t.Model == name })
	if len(named) == 0 {
		named = where(targets, func(t Target) bool { return slices.Contains(t.Aliases, name) })
	}
	if len(named) == 0 {
		return Target{}, notFound(name, targets)
	}
	usable := where(named, func(t Target) bool { return t.Transport != nil })
	if len(usable) == 0 {
		return Target{}, notReady(name, named[0].NotReady)
	}
	if awake := where(usable, func(t Target) bool { return t.Awake }); len(awake) > 0 {
		return awake[g.turn.Add(1)%uint64(len(awake))], nil
	}
	return usable[0], nil
}

func notReady(name, why string) *refusal {
	return refuse(http.StatusServiceUnavailable, "model_not_ready", "The model %q is not ready: %s", name, why)
}

func (g *Gateway) forward(w http.ResponseWriter, r *http.Request) *refusal {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "request_too_large", "A request may have at most %d MiB.", maxBody>>20)
	if r.ContentLength > maxBody {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return refuse(http.StatusBadRequest, "invalid_json", "The request's body was cut off.")
	}
	name, start, end, refused := findModel(body)
	if refused != nil {
		return refused
	}
	target, refused := g.pick(name)
	if refused != nil {
		return refused
	}
	if target.ServedName != name {
		quoted, _ := json.Marshal(target.ServedName)
		body = slices.Concat(body[:start], quoted, body[end:])
	}
	forwarder := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			// With no Host, the replica gets its own. ollama refuses any other, and most origins.
			p.Out.Host, p.Out.TransferEncoding = "", nil
			p.Out.Body, p.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			// llama-server drops a connection after a stream without saying so, which would fail the next POST on it.
			p.Out.Close = true
			p.Out.Header.Del("Origin")
			p.Out.Header.Del("Expect")
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Del(allowOrigin)
			return nil
		},
		Transport: target.Transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { refused = upstreamRefusal(name, err) },
	}
	forwarder.ServeHTTP(w, r)
	return refused
}

func upstreamRefusal(name string, err error) *refusal {
	status := http.StatusBadGateway
	if known, ok := errors.AsType[*proxy.Refusal](err); ok {
		status = known.Status
	}
	if status == http.StatusServiceUnavailable {
		return notReady(name, err.Error())
	}
	return refuse(status, "model_failed", "The model %q did not answer: %v", name, err)
}

// findModel returns the top-level "model" of a JSON object, and where its value lies.
func findModel(body []byte) (name string, start, end int, _ *refusal) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid(body) {
		return "", 0, 0, refuse(http.StatusBadRequest, "invalid_json", "The request's body must be a JSON object.")
	}
	var value json.RawMessage
	for decoder.More() {
		key, _ := decoder.Token()
		if _ = decoder.Decode(&value); key == "model" { // the body is valid
			end = int(decoder.InputOffset())
			start, name = end-len(value), ""
			_ = json.Unmarshal(value, &name) // what is not a string is no name
		}
	}
	if name == "" {
		return "", 0, 0, refuse(http.StatusBadRequest, "missing_model", "The request must have a \"model\". GET /v1/models lists them.")
	}
	return name, start, end, nil
}
