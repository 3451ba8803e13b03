package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// fleet is the project in testdata/workload, on one back end.
type fleet struct {
	*harness.Project
	gateURL string
}

func startFleet(t *testing.T, inCluster bool) fleet {
	source := filepath.Join(harness.Root, "integration", "testdata", "workload")
	tiltfile, err := os.ReadFile(filepath.Join(source, "Tiltfile"))
	if err != nil {
		t.Fatal(err)
	}
	f := fleet{Project: harness.New(t, harness.Files{
		"Tiltfile": string(tiltfile), "backend.json": `{"image": ""}`, "notes/hello": "from the host", "pages/index": "one", "image/.keep": "",
	})}
	if inCluster {
		f.UseCluster()
		f.Write("backend.json", fmt.Sprintf(`{"image": %q}`, harness.UniqueName("workload")))
	}
	harness.BuildStatic(t, source, f.Path("image/server"))
	f.Up()
	f.Live("gate")
	f.gateURL = f.status("gate").Endpoint
	return f
}

// together runs checks at once. They mostly wait, so the limit on parallel tests would only slow them.
func (f fleet) together(t *testing.T, checks map[string]func(fleet)) {
	var running sync.WaitGroup
	for name, check := range checks {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				own := *f.Project
				own.T = t
				check(fleet{&own, f.gateURL})
			})
		})
	}
	running.Wait()
}

func (f fleet) inCluster() bool { return f.Namespace != "" }

func (f fleet) status(name string) joustv1.WorkloadStatus {
	f.T.Helper()
	if w := harness.Get[joustv1.Workload](f.Project, "workload", name); w != nil {
		return w.Status
	}
	return joustv1.WorkloadStatus{}
}

func (f fleet) await(name, what string, done func(joustv1.WorkloadStatus) bool) (status joustv1.WorkloadStatus) {
	f.T.Helper()
	defer func() {
		if f.T.Failed() {
			f.T.Logf("%s: %+v", name, status)
		}
	}()
	harness.Eventually(f.T, name+" "+what, func() bool {
		status = f.status(name)
		return done(status)
	})
	return status
}

// endpoint waits until a workload is live.
func (f fleet) endpoint(name string) string {
	f.T.Helper()
	f.await(name, "to be deployed", func(s joustv1.WorkloadStatus) bool { return s.Ready() != nil })
	f.Live(name)
	return f.status(name).Endpoint
}

// edit merges a spec into a workload, in place of the last edit, and waits until it is live.
func (f fleet) edit(name, spec string, args ...any) {
	f.T.Helper()
	f.Write(name+".json", fmt.Sprintf(spec, args...))
	f.Live(name)
}

func (f fleet) trigger(name string) {
	f.T.Helper()
	f.Run("trigger", name)
	f.Live(name)
}

// gate sets, unsets or reads what the replicas wait for and leave word of.
func (f fleet) gate(verb, key string) []string {
	f.T.Helper()
	got := visit(f.gateURL + "/gate/" + verb + "?key=" + url.QueryEscape(key))
	if got.status != http.StatusOK {
		f.T.Fatalf("the gate answered %+v", got)
	}
	return strings.Fields(got.body)
}

func (f fleet) awaitNotes(key string, count int) (notes []string) {
	f.T.Helper()
	harness.Eventually(f.T, fmt.Sprintf("%d notes on %s", count, key), func() bool {
		notes = f.gate("notes", key)
		return len(notes) >= count
	})
	return notes
}

// expect fetches a page, which must have this status and start with this body.
func (f fleet) expect(address string, status int, body string, headers ...string) visited {
	f.T.Helper()
	got := visit(address, headers...)
	if got.status != status || !strings.HasPrefix(got.body, body) {
		f.T.Fatalf("GET %s %v = %+v, want %d %q", address, headers, got, status, body)
	}
	return got
}

type visited struct {
	status       int
	body, reason string
}

// visitor keeps no connections, so each request starts on the proxy's lean path.
var visitor = &http.Client{Timeout: 5 * harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// visit takes headers as names and values in turn. An error is status 0.
func visit(address string, headers ...string) visited {
	req, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return visited{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := visitor.Do(req)
	if err != nil {
		return visited{body: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return visited{body: err.Error()}
	}
	return visited{resp.StatusCode, string(body), resp.Header.Get("X-Joust-Reason")}
}

// visitAll starts n requests at once. The function that it returns checks their answers.
func (f fleet) visitAll(n int, address string) (expect func(body string)) {
	answers := make(chan visited, n)
	for range n {
		go func() { answers <- visit(address) }()
	}
	return func(body string) {
		f.T.Helper()
		for range n {
			if got := <-answers; got.status != http.StatusOK || !strings.HasPrefix(got.body, body) {
				f.T.Errorf("GET %s = %+v, want 200 %q", address, got, body)
			}
		}
	}
}
