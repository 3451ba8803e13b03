package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/webui/tiltview"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// askWebPort makes one request. headers are names and values in turn.
func askWebPort(p *harness.Project, method, path, body string, headers ...string) (status int, text string, header http.Header) {
	p.T.Helper()
	request, err := http.NewRequest(method, fmt.Sprintf("http://127.0.0.1:%d%s", p.Port, path), strings.NewReader(body))
	if err != nil {
		p.T.Fatal(err)
	}
	request.Close = true
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		p.T.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		p.T.Fatal(err)
	}
	return reply.StatusCode, string(data), reply.Header
}

func expectWebReply(p *harness.Project, wantStatus int, wantText, method, path, body string, headers ...string) string {
	p.T.Helper()
	status, text, header := askWebPort(p, method, path, body, headers...)
	if status != wantStatus || !strings.Contains(text, wantText) || header.Get("Set-Cookie") != "" {
		p.T.Errorf("%s %s %v answered %d %.300q with %v, want %d %q and no cookie", method, path, headers, status, text, header, wantStatus, wantText)
	}
	return text
}

func webToken(p *harness.Project) []string {
	p.T.Helper()
	token, err := os.ReadFile(filepath.Join(p.Home, ".tilt-dev", "token"))
	if err != nil {
		p.T.Fatal(err)
	}
	return []string{"X-Tilt-Token", string(token)}
}

func TestWebPortServesTiltRoutes(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": `
config.define_bool('lean')
lean = config.parse().get('lean')
local_resource('count', 'echo run >> runs; echo counted')
local_resource('off', 'true')
if not lean:
    local_resource('extra', 'true')
config.set_enabled_resources(['count'] if lean else ['count', 'extra'])
v1alpha1.ui_button('greet', text='Greet', location={'component_id': 'count', 'component_type': 'Resource'}, inputs=[{'name': 'WHO', 'text': {}}])
v1alpha1.cmd('greet', args=['sh', '-c', 'echo $WHO > greeted'], start_on=v1alpha1.start_on_spec(ui_buttons=['greet']))
`})
	p.Up()
	p.Live()
	token := webToken(p)

	hasResource := func(v tiltview.View, name string, removed bool) bool {
		return slices.ContainsFunc(v.UIResources, func(r *tiltv1.UIResource) bool { return r.Name == name && (r.DeletionTimestamp != nil) == removed })
	}
	harness.Eventually(t, "the whole view", func() bool {
		var v tiltview.View
		err := json.Unmarshal([]byte(expectWebReply(p, 200, `"isComplete":true`, "GET", "/api/view", "")), &v)
		return err == nil && v.UISession != nil && hasResource(v, "extra", false) && slices.ContainsFunc(v.LogList.Segments, func(s tiltview.Segment) bool {
			return s.Text == "counted\n" && s.Level == "INFO" && v.LogList.Spans[s.SpanID].ManifestName == "count"
		})
	})
	for _, page := range []string{"/", "/overview", "/r/count/overview"} {
		expectWebReply(p, 200, "/assets/app.js", "GET", page, "")
	}
	expectWebReply(p, 200, `"createdAt"`, "GET", "/api/snapshot/any", "")
	expectWebReply(p, 200, `"count":{"Manifest":{"Name":"count"`, "GET", "/api/dump/engine", "")
	expectWebReply(p, 200, "", "POST", "/api/analytics", "[]")

	expectWebReply(p, 200, "", "POST", "/api/trigger", `{"manifest_names":["count"],"build_reason":16}`, token...)
	p.AwaitFile("runs", "run\nrun\n")
	expectWebReply(p, 200, "currently disabled", "POST", "/api/trigger", `{"manifest_names":["off"]}`, token...)
	expectWebReply(p, 404, "does not exist", "POST", "/api/trigger", `{"manifest_names":["nope"]}`, token...)
	expectWebReply(p, 400, "exactly one", "POST", "/api/trigger", `{"manifest_names":[]}`, token...)
	expectWebReply(p, 400, "not the JSON", "POST", "/api/trigger", `count`, token...)
	expectWebReply(p, 400, "", "POST", "/api/override/trigger_mode", `{"manifest_names":["count"],"trigger_mode":9}`, token...)
	expectWebReply(p, 200, "", "POST", "/api/override/trigger_mode", `{"manifest_names":["count"],"trigger_mode":2}`, token...)
	p.AwaitResource("count", "manual", func(s *joustv1.ResourceStatus) bool { return s.TriggerMode == tiltv1.TriggerModeManual })

	const buttonPath = "/proxy/apis/tilt.dev/v1alpha1/uibuttons/greet"
	var button map[string]any
	if err := json.Unmarshal([]byte(expectWebReply(p, 200, `"kind":"UIButton"`, "GET", buttonPath, "")), &button); err != nil {
		t.Fatal(err)
	}
	button["status"] = json.RawMessage(`{"lastClickedAt":"` + time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") + `","inputs":[{"name":"WHO","text":{"value":"you"}}]}`)
	clicked, _ := json.Marshal(button)
	expectWebReply(p, 403, "token", "PUT", buttonPath+"/status", string(clicked), "Content-Type", "application/json")
	expectWebReply(p, 200, "", "PUT", buttonPath+"/status", string(clicked), append(token, "Content-Type", "application/json")...)
	p.AwaitFile("greeted", "you\n")
	expectWebReply(p, 404, "", "GET", "/proxy/apis/tilt.dev/v1alpha1/cmds", "", token...)

	csrf := expectWebReply(p, 200, "", "GET", "/api/websocket_token", "")
	socket, _, err := websocket.DefaultDialer.Dial(fmt.Sprintf("ws://127.0.0.1:%d/ws/view?csrf=%s", p.Port, csrf), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	_ = socket.SetReadDeadline(time.Now().Add(2 * time.Minute))
	var last tiltview.View
	if err := socket.ReadJSON(&last); err != nil || !last.IsComplete || !hasResource(last, "extra", false) {
		t.Fatalf("the first frame is %+v: %v", last, err)
	}
	expectWebReply(p, 200, "", "POST", "/api/set_tiltfile_args", `["--lean"]`, token...)
	for !hasResource(last, "extra", true) {
		var next tiltview.View
		if err := socket.ReadJSON(&next); err != nil || next.IsComplete || next.LogList.FromCheckpoint != last.LogList.ToCheckpoint {
			t.Fatalf("after checkpoint %d came %+v: %v", last.LogList.ToCheckpoint, next, err)
		}
		last = next
	}
}

func TestWebPortLetsOnlyItsUserIn(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('count', 'echo run >> runs')"})
	p.Up()
	p.Live()
	const trigger = `{"manifest_names":["count"]}`
	expectWebReply(p, 403, "token", "POST", "/api/trigger", trigger)
	expectWebReply(p, 403, "other web pages", "POST", "/api/trigger", trigger, append(webToken(p), "Origin", "http://localhost:3000")...)
	for _, path := range []string{"/", "/api/view", "/joust/token", "/nowhere"} {
		expectWebReply(p, 403, "does not answer to", "GET", path, "", "Host", "elsewhere.invalid")
	}
	_, reply, err := websocket.DefaultDialer.Dial(fmt.Sprintf("ws://127.0.0.1:%d/joust/socket", p.Port), http.Header{"Origin": {"http://elsewhere.invalid"}})
	if reply == nil || reply.StatusCode != http.StatusForbidden {
		t.Errorf("another page's websocket got %v: %v", reply, err)
	}
	if _, _, header := askWebPort(p, "GET", "/", ""); !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
		t.Errorf("the page's policy is %q", header.Get("Content-Security-Policy"))
	}
	p.Live()
	if runs := p.Read("runs"); runs != "run\n" {
		t.Errorf("refused requests ran the command: %q", runs)
	}
}

func TestWebPortOffLoopbackDemandsTheToken(t *testing.T) {
	t.Parallel()
	harness.NeedTestbed(t) // whose network nobody else can reach
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('count', 'echo counted')"})
	p.Up("--host", "0.0.0.0")
	p.Live()
	for _, path := range []string{"/", "/api/view", "/api/websocket_token", "/joust/token", "/joust/state"} {
		expectWebReply(p, 403, "", "GET", path, "")
		expectWebReply(p, 200, "", "GET", path, "", webToken(p)...)
	}
}

func TestSnapshots(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('check', 'echo a missing semicolon; exit 3')"})
	if done := p.Try("ci", "--output-snapshot-on-exit", "ci.json"); done.Code != 1 {
		t.Fatalf("ci ended with %+v", done)
	}
	if saved := p.Read("ci.json"); !strings.Contains(saved, `"text":"a missing semicolon\n"`) || !strings.Contains(saved, `"health":"error"`) {
		t.Errorf("the snapshot of the failed run is %s", saved)
	}

	viewer := p.Start("snapshot", "view", "--no-open", "--port", fmt.Sprint(p.Port), "ci.json")
	viewer.AwaitOutput("Serving the snapshot")
	expectWebReply(p, 200, "a missing semicolon", "GET", "/", "")
	expectWebReply(p, 403, "does not answer to", "GET", "/", "", "Host", "elsewhere.invalid")
	if done := viewer.Stop(os.Interrupt); done.Code != 0 {
		t.Errorf("the viewer ended with %+v", done)
	}

	if done := p.Try("snapshot", "view", "Tiltfile"); done.Code != 1 || !strings.Contains(done.Stderr, "not a snapshot") {
		t.Errorf("viewing a Tiltfile gave %+v", done)
	}
	if done := p.Try("ci", "--output-snapshot-on-exit", "missing/ci.json"); done.Code != 1 || !strings.Contains(done.Stderr, "Make that folder first") {
		t.Errorf("a snapshot with nowhere to go gave %+v", done)
	}
}
