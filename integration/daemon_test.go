package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/report"
)

// printedJSON decodes the standard output of a command.
func printedJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func mustMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// mustRefuse runs joust, which must exit with 1 and mention each part.
func mustRefuse(t *testing.T, p *harness.Project, args []string, parts ...string) {
	t.Helper()
	r := p.Try(args...)
	if r.Code != 1 {
		t.Errorf("joust %s: exit code %d, want 1", strings.Join(args, " "), r.Code)
	}
	mustMention(t, r.Stdout+r.Stderr, parts...)
}

// upDetached takes the port out of the project's environment, so commands have only their folder to go by.
func upDetached(p *harness.Project, args ...string) {
	p.T.Helper()
	p.Env = slices.DeleteFunc(p.Env, func(pair string) bool { return strings.HasPrefix(pair, "TILT_PORT=") })
	p.T.Cleanup(func() { p.Try("stop", "--port", strconv.Itoa(p.Port)) })
	p.Run(append([]string{"up", "--detach", "--port", strconv.Itoa(p.Port)}, args...)...)
}

func TestDetachedDaemonIsFoundFromItsFolder(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"sub/file": "", "Tiltfile": `
local_resource('server', serve_cmd='trap "echo > closed; exit" TERM; echo > open; while :; do sleep 0.05; done',
    stop_grace_period='10m', teardown_cmd='echo > torn-down')
local_resource('asks', 'tilt get tiltfiles -o name > answer')
`})
	upDetached(p)
	mustMention(t, p.Run("get", "tiltfiles"), "(Tiltfile)")
	p.Live()
	p.AwaitFile("open", "\n")
	mustMention(t, p.Read("answer"), "(Tiltfile)")

	below := p.Command(harness.Binary, "status", "--json")
	below.Dir = p.Path("sub")
	status := printedJSON[report.Status](t, p.Output(below))
	running := printedJSON[[]instance.Record](t, p.Run("ls", "--json"))
	if len(running) != 1 || running[0].PID != status.PID || running[0].Port != p.Port || running[0].Tiltfile != p.Path("Tiltfile") {
		t.Fatalf("ls gives %+v for the daemon %d", running, status.PID)
	}
	mustRefuse(t, p, []string{"up", "--stream"}, "already running", "joust attach")
	mustRefuse(t, p, []string{"up", "--detach", "--port", strconv.Itoa(p.Port)}, "already running", "joust attach")

	elsewhere := p.Command(harness.Binary, "stop")
	elsewhere.Dir = p.Home
	if r := p.Exec(elsewhere); r.Code != 1 {
		t.Errorf("stop in another folder: %+v", r)
	}

	p.Run("stop", "--down")
	if !p.Exists("closed") || !p.Exists("torn-down") {
		t.Errorf("after stop --down: server closed %v, teardown run %v", p.Exists("closed"), p.Exists("torn-down"))
	}
	mustMention(t, p.Run("ls"), "No joust is running")
	mustRefuse(t, p, []string{"status"}, "joust up")
}

func TestSecondUpOffersToAttach(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('the-only-task', 'true')"})
	p.Up()
	p.Live()
	terminal := p.Terminal(160, 30, "up")
	terminal.Await(`Attach to it\?\s+\[Y/n\]`)
	terminal.Press("Enter")
	terminal.Await("the-only-task")
}

func TestRecordOfAKilledDaemonIsCleanedUp(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('task', 'true')"})
	daemon := p.Up()
	p.Live()
	mustMention(t, p.Run("ls"), p.Dir)
	daemon.Stop(syscall.SIGKILL)
	harness.Eventually(t, "the record to go", func() bool { return !strings.Contains(p.Run("ls"), p.Dir) })
	if left, _ := filepath.Glob(filepath.Join(p.Home, ".local/state/joust/daemons/*.*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	p.Env = append(p.Env, "TILT_PORT=0") // any port, which the new record then gives away
	p.Up()
	p.Live()
}

const askedTiltfile = `
local_resource('copy', 'cp src/in gen/mid', deps=['src'])
local_resource('check', 'cat gen/mid; ! grep -q bad gen/mid && cp gen/mid out', deps=['gen'], resource_deps=['copy'])
local_resource('manual', 'true', deps=['src'], trigger_mode=TRIGGER_MODE_MANUAL)
local_resource('talks', serve_cmd='cat lines; exec sleep 1000', serve_dir='www', serve_env={'WORD': 'inside'}, links=['http://localhost:1/a b'])
`

func askedProject(t *testing.T) *harness.Project {
	p := harness.New(t, harness.Files{
		"Tiltfile": askedTiltfile, "src/in": "first", "src/untouched": "", "gen/mid": "",
		"www/lines": `{"level":"info","msg":"apple"}` + "\n" + `{"level":"error","msg":"banana"}` + "\ncherry\n",
	})
	p.Up()
	p.Live()
	return p
}

func TestWaitLiveStatusAndWhy(t *testing.T) {
	t.Parallel()
	p := askedProject(t)
	for i := range 10 {
		p.Write("src/in", strconv.Itoa(i))
		if p.Live(); p.Read("out") != strconv.Itoa(i) {
			t.Fatalf("save %d was reported live while the second stage had %q", i, p.Read("out"))
		}
	}
	mustMention(t, p.Run("wait", "--live"), "wait for a trigger in manual")
	mustRefuse(t, p, []string{"wait", "--live", "manual"}, "manual is waiting for a trigger")
	mustRefuse(t, p, []string{"wait", "--live", "chekc"}, `did you mean "check"`)

	why := printedJSON[report.Explanation](t, p.Run("why", "copy", "--json"))
	if why.Last == nil || !slices.Equal(why.Last.Cause.Files, []string{"src/in"}) || len(why.Last.Steps) != 1 {
		t.Errorf("why copy: %+v", why.Last)
	}
	mustMention(t, p.Run("why", "manual"), "waiting for a trigger", "Next update", "src/in")

	p.Write("src/in", "a bad semicolon\n")
	waited := p.Try("wait", "--live", "--json")
	for _, text := range []string{waited.Stdout, p.Run("status", "--json")} {
		status := printedJSON[report.Status](t, text)
		i := slices.IndexFunc(status.Resources, func(r report.Resource) bool { return r.Failure != nil })
		if waited.Code != 1 || status.Live || i < 0 || status.Resources[i].Name != "check" {
			t.Fatalf("exit code %d with:\n%s", waited.Code, text)
		}
		failure := status.Resources[i].Failure
		if !strings.Contains(failure.Message, "exit code 1") || !slices.Contains(failure.Output, "a bad semicolon") {
			t.Errorf("failure: %+v", failure)
		}
	}
	mustMention(t, p.Run("status"), "check", "error", "│ a bad semicolon")
	p.Live("copy")

	p.Write("Tiltfile", askedTiltfile+"local_resource('held', 'until [ -e go ]; do sleep 0.05; done')\n"+
		"local_resource('behind', 'true', resource_deps=['idle'])\nlocal_resource('idle', 'true', auto_init=False)")
	harness.Eventually(t, "a wait to time out on held", func() bool {
		return strings.Contains(p.Try("wait", "--live", "held", "--timeout", "200ms").Stderr, "timed out after 200ms: held is updating")
	})
	p.Write("go", "")
	p.Live("held")
	mustRefuse(t, p, []string{"wait", "--live", "behind"}, "behind is waiting for idle")
}

func TestLogsEnvAndExec(t *testing.T) {
	t.Parallel()
	p := askedProject(t)
	p.Start("logs", "talks", "--follow").AwaitOutput("cherry")
	for fruit, flags := range map[string][]string{
		"apple": {"--grep", "app.e"}, "banana": {"--level", "error"}, "cherry": {"--tail", "1", "--source", "runtime", "--since", "1h"},
	} {
		if out := p.Run(append([]string{"logs", "talks"}, flags...)...); !strings.Contains(out, fruit) || strings.Count(out, "\n") != 1 {
			t.Errorf("logs %v: %q", flags, out)
		}
	}
	line := printedJSON[map[string]string](t, p.Run("logs", "--json", "--grep", "banana"))
	if line["resource"] != "talks" || line["level"] != "error" || line["source"] != "runtime" {
		t.Errorf("logs --json: %v", line)
	}
	mustMention(t, p.Run("logs", "--grep", "cherry"), "talks │ cherry")
	mustRefuse(t, p, []string{"logs", "--grep", "("}, "cannot filter the log")

	shell := p.Command("sh", "-c", `eval "$("$0" env)"; echo "$JOUST_TALKS_URL|$JOUST_TALKS_PORT|$JOUST_URL"`, harness.Binary)
	mustMention(t, p.Output(shell), "http://localhost:1/a", fmt.Sprintf("|1|http://localhost:%d/", p.Port))

	if r := p.Try("exec", "talks", "--", "sh", "-c", "echo $WORD *; exit 7"); r.Stdout != "inside lines\n" || r.Code != 7 {
		t.Errorf("exec: %+v", r)
	}
}

func TestCIEndsWithTheReport(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('migrate', 'echo no $0 schema; exit 3')"})
	r := p.Try("ci")
	_, summary, _ := strings.Cut(r.Stdout, "RESOURCE")
	if mustMention(t, summary, "migrate", "exit code 3", "│ no sh schema"); r.Code != 1 {
		t.Errorf("exit code %d", r.Code)
	}
}

func TestMCP(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"in": "good", "Tiltfile": "local_resource('check', 'echo >> runs; cat in; grep -q good in', deps=['in'])"})
	server := p.Command(harness.Binary, "mcp")
	server.Stderr = os.Stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	call := func(tool, arguments string, wantError bool) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != wantError {
			t.Fatalf("%s %s: isError is %v: %s", tool, arguments, result.IsError, text)
		}
		return text
	}

	mustMention(t, call("status", `{}`, true), "joust up")
	p.Up()
	if status := printedJSON[report.Status](t, call("wait", `{}`, false)); !status.Live {
		t.Errorf("not live: %s", status.Error)
	}
	call("trigger", `{"resource": "check"}`, false)
	if call("wait", `{"resources": ["check"]}`, false); p.Read("runs") != "\n\n" {
		t.Errorf("runs after a trigger: %q", p.Read("runs"))
	}
	p.Write("in", "a typo\n")
	if status := printedJSON[report.Status](t, call("wait", `{}`, false)); status.Live {
		t.Error("a failed update is reported live")
	}
	mustMention(t, call("status", `{}`, false), "a typo")
	mustMention(t, call("logs", `{"resources": ["check"], "grep": "typ."}`, false), "a typo")
	mustMention(t, call("why", `{"resource": "check"}`, false), `"files":["in"]`)
	mustMention(t, call("why", `{"resource": "chek"}`, true), "did you mean")
	call("why", `{}`, true)
}
