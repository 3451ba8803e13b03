package integration

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/integration/tinymodel"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

const hubToken = "hf_notARealToken4Tests"

// modelProject has a gateway port and a hub of its own, and the models a.gguf and b.gguf, which say only their letter.
type modelProject struct {
	*harness.Project
	gatewayPort int
	hub         *mockHub
}

func withModels(p *harness.Project) modelProject {
	harness.NeedProgram(p.T, "llama-server")
	m := modelProject{p, harness.FreePort(p.T), &mockHub{repos: map[string]hubRepo{}, asked: map[string][]string{}}}
	server := httptest.NewServer(m.hub)
	p.T.Cleanup(server.Close)
	// The proxy is the mock too, which refuses: nothing can reach a real hub.
	p.Env = append(p.Env, "HF_ENDPOINT="+server.URL, "JOUST_MODELSCOPE_ENDPOINT="+server.URL, "HF_TOKEN="+hubToken, "OLLAMA_NO_CLOUD=1", "LLAMA_ARG_THREADS=1")
	if p.Namespace == "" {
		p.Env = append(p.Env, "HTTPS_PROXY="+server.URL, "https_proxy="+server.URL)
	}
	p.Write("a.gguf", string(tinymodel.New('a')))
	p.Write("b.gguf", string(tinymodel.New('b')))
	return m
}

func (m modelProject) declare(tiltfile string) {
	m.Write("Tiltfile", fmt.Sprintf("inference_gateway(port=%d)\n%s", m.gatewayPort, tiltfile))
}

func (m modelProject) gateway() string { return fmt.Sprintf("http://127.0.0.1:%d/v1", m.gatewayPort) }

// post returns a reply whose body is still open.
func (m modelProject) post(path, body string) *http.Response {
	m.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	m.T.Cleanup(cancel)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, m.gateway()+path, strings.NewReader(body))
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		m.T.Fatal(err)
	}
	return reply
}

func chatBody(model string, tokens int, stream bool) string {
	return fmt.Sprintf(`{"model": %q, "max_tokens": %d, "stream": %t, "messages": [{"role": "user", "content": "hi"}]}`, model, tokens, stream)
}

// expect posts to the gateway, and wants that status and these texts in the reply's headers and body.
func (m modelProject) expect(path, body string, status int, parts ...string) {
	m.T.Helper()
	reply := m.post(path, body)
	defer func() { _ = reply.Body.Close() }()
	var text strings.Builder
	_ = reply.Header.Write(&text)
	_, _ = io.Copy(&text, reply.Body)
	if reply.StatusCode != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text.String(), part) }) {
		m.T.Fatalf("%s %s: got %d, want %d with %q:\n%s", path, body, reply.StatusCode, status, parts, &text)
	}
}

func (m modelProject) says(model, text string) {
	m.T.Helper()
	m.expect("/chat/completions", chatBody(model, len(text), false), http.StatusOK, fmt.Sprintf(`"content":%q`, text))
}

func (m modelProject) awaitCondition(kind, name, condition, reason, text string) {
	m.T.Helper()
	var found *metav1.Condition
	defer func() {
		if m.T.Failed() {
			m.T.Logf("%s %s has %+v", kind, name, found)
		}
	}()
	harness.Eventually(m.T, fmt.Sprintf("%s %s to have %s as %s", kind, name, condition, reason), func() bool {
		if obj := harness.Get[struct{ Status llmazv1.BackendRuntimeStatus }](m.Project, kind, name); obj != nil {
			found = meta.FindStatusCondition(obj.Status.Conditions, condition)
		}
		return found != nil && found.Reason == reason && strings.Contains(found.Message, text)
	})
}

// replicas waits until a workload is settled with that many.
func (m modelProject) replicas(name string, count int) (replicas []joustv1.WorkloadReplica) {
	m.T.Helper()
	harness.Eventually(m.T, fmt.Sprint(name, " to have ", count, " replicas"), func() bool {
		w := harness.Get[joustv1.Workload](m.Project, "workload", name)
		if w == nil || w.Status.ObservedGeneration != w.Generation {
			return false
		}
		replicas = w.Status.Replicas
		return len(replicas) == count && int(w.Status.ReadyReplicas) == count
	})
	return replicas
}

// mockHub follows Hugging Face's API for repositories of one file.
type mockHub struct {
	mu    sync.Mutex
	repos map[string]hubRepo
	// asked holds each repository's requests: "list", or the Range of a download.
	asked map[string][]string
}

type hubRepo struct {
	path    string
	content []byte
	// listedAs, if set, is the content whose digest is listed. refusal, if set, is the status of every answer.
	listedAs []byte
	refusal  int
	// stallAt, if set, is where a download stops. It is cut off when cut is closed.
	stallAt int
	cut     chan struct{}
}

func (h *mockHub) put(id string, repo hubRepo) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.repos[id] = repo
}

func (h *mockHub) requests(id string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.asked[id])
}

func (h *mockHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, listing := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/api/models"), "/tree/main")
	id, _, _ = strings.Cut(strings.TrimPrefix(id, "/"), "/resolve/main/")
	h.mu.Lock()
	repo, known := h.repos[id]
	h.asked[id] = append(h.asked[id], map[bool]string{true: "list", false: "get " + r.Header.Get("Range") + r.Header.Get("If-Range")}[listing])
	h.mu.Unlock()
	switch {
	case !known:
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer "+hubToken:
		w.WriteHeader(http.StatusForbidden)
	case repo.refusal != 0:
		http.Error(w, "bad token "+hubToken, repo.refusal)
	case listing:
		if repo.listedAs == nil {
			repo.listedAs = repo.content
		}
		lfs := map[string]string{"oid": fmt.Sprintf("%x", sha256.Sum256(repo.listedAs))}
		_ = json.NewEncoder(w).Encode([]map[string]any{{"type": "file", "path": repo.path, "size": len(repo.content), "lfs": lfs}})
	default:
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, stallingFile{bytes.NewReader(repo.content), repo, w, r.Context()})
	}
}

type stallingFile struct {
	io.ReadSeeker
	repo hubRepo
	w    http.ResponseWriter
	ctx  context.Context
}

func (f stallingFile) Read(p []byte) (int, error) {
	at, _ := f.Seek(0, io.SeekCurrent)
	switch left := f.repo.stallAt - int(at); {
	case f.repo.stallAt == 0:
		return f.ReadSeeker.Read(p)
	case left > 0:
		return f.ReadSeeker.Read(p[:min(len(p), left)])
	}
	_ = http.NewResponseController(f.w).Flush()
	select {
	case <-f.repo.cut:
	case <-f.ctx.Done():
	}
	panic(http.ErrAbortHandler)
}

func playgroundYAML(name, model string) string {
	return fmt.Sprintf(`---
apiVersion: inference.llmaz.io/v1alpha1
kind: Playground
metadata: {name: %s}
spec: {modelClaim: {modelName: %s}, backendRuntimeConfig: {backendName: llamacpp}}
`, name, model)
}

func newModelProject(t *testing.T) modelProject { return withModels(harness.New(t, nil)) }
