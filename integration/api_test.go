package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// apiProject adds assertions on the output of commands.
type apiProject struct{ *harness.Project }

func startAPIProject(t *testing.T, files harness.Files) apiProject {
	t.Parallel()
	p := apiProject{harness.New(t, files)}
	p.Up()
	p.Live()
	return p
}

func (p apiProject) prints(want string, args ...string) {
	p.T.Helper()
	if got := p.Run(args...); got != want {
		p.T.Errorf("joust %q printed %q, want %q", args, got, want)
	}
}

func (p apiProject) matches(got, pattern string) {
	p.T.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		p.T.Errorf("nothing matches %s in:\n%s", pattern, got)
	}
}

func (p apiProject) refuses(want string, args ...string) {
	p.T.Helper()
	if r := p.Try(args...); r.Code != 1 || !strings.Contains(r.Stderr, want) {
		p.T.Errorf("joust %q: exit code %d and %q, want 1 and %q", args, r.Code, r.Stderr, want)
	}
}

func (p apiProject) waitFor(object string, goals ...string) {
	p.T.Helper()
	args := []string{"wait", object, "--timeout", harness.Patience.String()}
	for _, goal := range goals {
		args = append(args, "--for", goal)
	}
	p.Run(args...)
}

func tiltObject(kind, name, rest string) string {
	return fmt.Sprintf("apiVersion: tilt.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\n%s\n", kind, name, rest)
}

func TestAPIReadingVerbs(t *testing.T) {
	p := startAPIProject(t, harness.Files{"Tiltfile": `
local_resource('web', 'true', serve_cmd='sleep 600', labels=['front'], links=[link('http://localhost:1/x', 'Docs')])
local_resource('idle', 'true', auto_init=False)
`})
	p.waitFor("uiresource/web", "create", "condition=Ready", "condition=UpToDate")
	p.waitFor("uiresource/idle", "create", "jsonpath={.status.updateStatus}=none")
	p.waitFor("uiresource/(Tiltfile)", "create", "condition=ready")

	p.matches(p.Run("get", "uiresources"), `^NAME +UPDATE +RUNTIME +READY +REASON +CREATED AT\n\(Tiltfile\) .*\nidle +none .*\nweb +ok +ok +True `)
	p.matches(p.Run("get", "uiresource", "web", "-o", "wide", "--no-headers", "--show-labels"), `^web .*http://localhost:1/x .*front=front\n$`)
	p.matches(p.Run("get", "uiresource/web", "cm/web-disable"), `(?s)uiresource.tilt.dev/web .*\n\nNAME .*configmap.tilt.dev/web-disable `)
	p.prints("uiresource.tilt.dev/web\n", "get", "uiresources", "-l", "front", "-o", "name")
	p.prints("http://localhost:1/x", "get", "uiresource/web", "-o", "jsonpath={.status.endpointLinks[?(@.name=='Docs')].url}")
	p.prints("ok", "get", "uiresource", "web", "--template", "{{.status.updateStatus}}")
	p.prints("(Tiltfile)\nweb\nidle\n", "get", "uiresources", "--sort-by", ".status.order", "--no-headers", "-o", "custom-columns=N:.metadata.name")
	p.prints("List 1", "get", "uiresources", "--field-selector", "metadata.name=web", "-o", "go-template={{.kind}} {{len .items}}")
	p.prints("", "get", "uiresource", "absent", "--ignore-not-found", "-o", "json")
	p.prints(fmt.Sprint(p.Daemon().PID()), "get", "session", "Tiltfile", "-o", "jsonpath={.status.pid}")
	p.waitFor("session/Tiltfile", `jsonpath={.status.targets[?(@.name=="web:serve")].state.active.ready}=true`)
	p.matches(p.Run("describe", "uiresource", "web"), `(?s)^Name: +web\n.*Endpoint Links:\n +Name: +Docs\n +URL: +http://localhost:1/x\n`)
	p.matches(p.Run("explain", "fw.spec"), `watchedPaths\t<\[\]string> -required-\n +WatchedPaths are absolute`)
	p.matches(p.Run("api-resources"), `\nkubernetesapplys +ka,kapp +tilt.dev/v1alpha1 +false +KubernetesApply\n`)
	p.matches(p.Run("__complete", "get", "uiresources", "w"), `^web\n`)
	for _, what := range []string{"engine", "webview", "logstore", "openapi"} {
		if text := p.Run("dump", what); !json.Valid([]byte(text)) || len(text) < 100 {
			t.Errorf("dump %s printed %s", what, text)
		}
	}

	p.refuses(`Error from server (NotFound): cmds.tilt.dev "x" not found`, "get", "cmd", "x")
	p.refuses(`did you mean "uiresource"`, "get", "uiresorce")
	p.refuses(`field "argz" does not exist (did you mean "args"?)`, "explain", "cmd.spec.argz")
	p.refuses("timed out waiting for the condition on uiresources/idle", "wait", "--for=condition=Ready", "uiresource", "--all", "--timeout=50ms")
	p.refuses("NotFound", "wait", "--for=condition=Ready", "uiresource/idle", "uiresource/absent", "--timeout=1h")

	watch := p.Start("get", "uiresources", "--watch", "-o", "name")
	watch.AwaitOutput("uiresource.tilt.dev/web\n")
	p.Daemon().Stop(os.Interrupt)
	watch.Wait()
	p.refuses("No tilt apiserver found", "get", "uiresources")
}

func TestAPIWritingVerbs(t *testing.T) {
	p := startAPIProject(t, harness.Files{
		"Tiltfile": "local_resource('idle', 'true')",
		"first.yaml": "\ufeff" + strings.ReplaceAll(
			tiltObject("ConfigMap", "c", "data: {a: first, b: '2'}")+"---\n---\n"+tiltObject("ConfigMap", "d", ""), "\n", "\r\n"),
		"second.yaml": tiltObject("ConfigMap", "c", "data: {a: second}"),
		"typo.yaml":   tiltObject("Cmd", "bad", "spec: {args: [ls], dirr: x}"),
		"mixed.yaml":  tiltObject("ConfigMap", "never", "") + "---\n" + tiltObject("Nonsense", "x", ""),
		"editor":      "#!/bin/sh\nsed 's/^  a: second/  a: edited/' \"$1\" > edited && cat edited > \"$1\"\n",
	})
	data := func(want string) { t.Helper(); p.prints(want, "get", "cm", "c", "-o", "jsonpath={.data}") }

	p.prints("configmap.tilt.dev/c created\nconfigmap.tilt.dev/d created\n", "apply", "-f", "first.yaml")
	p.prints("configmap.tilt.dev/c unchanged\nconfigmap.tilt.dev/d unchanged\n", "apply", "-f", "first.yaml")
	watch := p.Start("get", "cm", "c", "--watch", "-o", "jsonpath={.data.a};")
	watch.AwaitOutput("first;")
	p.prints("configmap.tilt.dev/c patched\n", "patch", "cm", "c", "-p", "data: {patched: '3'}")
	p.prints("configmap.tilt.dev/c patched (no change)\n", "patch", "cm", "c", "-p", "data: {patched: '3'}")
	p.prints("configmap.tilt.dev/c configured (server dry run)\n", "apply", "-f", "second.yaml", "--dry-run=server")
	data(`{"a":"first","b":"2","patched":"3"}`)
	p.RunInput(p.Read("second.yaml"), "apply", "-f", "-")
	data(`{"a":"second","patched":"3"}`)
	watch.AwaitOutput("first;first;second;")
	p.Env = append(p.Env, "EDITOR="+p.Path("editor"))
	p.prints("configmap.tilt.dev/c edited\n", "edit", "cm/c")
	p.Run("patch", "cm", "c", "--type", "json", "-p", `[{"op": "remove", "path": "/data/patched"}]`)
	data(`{"a":"edited"}`)

	p.refuses("AlreadyExists", "create", "-f", "second.yaml")
	p.refuses(`unknown field "spec.dirr"`, "apply", "-f", "typo.yaml")
	p.refuses(`no matches for kind "Nonsense"`, "apply", "-f", "mixed.yaml")
	p.refuses("NotFound", "get", "cm", "never")
	p.refuses("give a name, a selector or --all", "delete", "cm")
	p.refuses("a name is empty", "delete", "cm", "")
	p.prints("configmap.tilt.dev/c configured\nconfigmap.tilt.dev/d pruned\n", "apply", "-f", "second.yaml", "--prune", "--all")
	p.prints("configmap.tilt.dev \"c\" deleted\n", "delete", "-f", "second.yaml")
	p.RunInput(tiltObject("ImageMap", "i", "spec: {selector: app}\nstatus: {image: 'app:1'}"), "create", "-f", "-")
	p.prints("app:1", "get", "im/i", "-o", "jsonpath={.status.image}")
	p.RunInput(tiltObject("ImageMap", "i", "status: {image: 'app:2'}"), "apply", "-f", "-", "--server-side", "--subresource=status", "--force-conflicts")
	p.prints("app app:2", "get", "im/i", "-o", "jsonpath={.spec.selector} {.status.image}")
	p.prints("", "delete", "cm", "c", "--ignore-not-found")

	p.Run("create", "fw", "sources", "src", "--ignore", "src/*.tmp")
	p.prints(p.Path("src")+" "+p.Dir, "get", "fw/sources", "-o", "jsonpath={.spec.watchedPaths[0]} {.spec.ignores[0].basePath}")
	p.Run("create", "cmd", "-e", "CODE=7", "gated", "sh", "-c", "until [ -e go ]; do sleep 0.05; done; exit $CODE")
	exited := p.Start("wait", "cmd/gated", "--for=jsonpath={.status.terminated.exitCode}=7", "--timeout=-1s")
	p.Write("go", "")
	if r := exited.Wait(); r.Code != 0 || r.Stdout != "cmd.tilt.dev/gated condition met\n" {
		t.Errorf("wait: %+v", r)
	}
	deleted := p.Start("wait", "cmd/gated", "--for=delete", "--timeout=-1s")
	p.Run("delete", "cmd/gated")
	if r := deleted.Wait(); r.Code != 0 {
		t.Errorf("wait for delete: %+v", r)
	}
}

func TestAPITakesKubectlsRarerFlags(t *testing.T) {
	p := startAPIProject(t, harness.Files{
		"Tiltfile":   "local_resource('idle', 'true')",
		"one.yaml":   tiltObject("ConfigMap", "c", "data: {a: one}"),
		"other.yaml": tiltObject("ConfigMap", "c", "data: {a: other}"),
		"editor":     "#!/bin/sh\ncp \"$1\" shown && sed 's/^  a: /  a: re/' shown > \"$1\"\n",
	})
	p.Env = append(p.Env, "EDITOR="+p.Path("editor"))
	data := func(want string) { t.Helper(); p.prints(want, "get", "cm", "c", "-o", "jsonpath={.data.a}") }

	for kind, patch := range map[string]string{"strategic": "data: {a: new}", "merge": "data: {a: new}", "json": "[{op: add, path: /data/a, value: new}]"} {
		p.prints("new", "patch", "--local", "--port=1", "-f", "one.yaml", "--type", kind, "-p", patch, "-o", "jsonpath={.data.a}")
	}
	p.Run("create", "-f", "one.yaml", "--edit", "--windows-line-endings")
	data("reone")
	p.matches(p.Read("shown"), "a: one\r\n")
	p.refuses("changed since the last apply", "apply", "-f", "other.yaml", "--overwrite=false")
	p.matches(p.Run("edit", "cm/c", "--save-config", "--output-patch"), `Patch: {"data":{"a":"rereone"}`)
	p.Run("apply", "-f", "other.yaml", "--overwrite=false", "--cascade=orphan")
	data("other")
	p.Run("patch", "cm/c", "-p", "data: {a: theirs}")
	p.refuses("changed since the last apply", "apply", "-f", "one.yaml", "--overwrite=false")

	p.RunInput("n\n", "delete", "cm/c", "-i")
	data("theirs")
	p.refuses("not the path of an object", "delete", "--raw", "/apis/tilt.dev/v1alpha1/configmaps")
	p.RunInput("y\n", "delete", "-i", "--raw", "/apis/tilt.dev/v1alpha1/configmaps/c")
	p.refuses("NotFound", "get", "cm/c")
}

func TestAPIServesKubectl(t *testing.T) {
	program := harness.NeedProgram(t, "kubectl")
	p := startAPIProject(t, harness.Files{
		"Tiltfile": "local_resource('idle', 'true')",
		"cmd.yaml": tiltObject("Cmd", "made", "spec: {args: [sh, -c, 'exit 4']}"),
		"new.yaml": tiltObject("Cmd", "made", "spec: {args: [sh, -c, 'exit 5']}"),
		"cm.yaml":  tiltObject("ConfigMap", "c", "data: {a: b}"),
	})
	kubectl := func(args ...string) string {
		t.Helper()
		config := []string{"--kubeconfig", filepath.Join(p.Home, ".tilt-dev", "config"), "--context", fmt.Sprint("tilt-", p.Port)}
		return p.Output(p.Command(program, append(config, args...)...))
	}
	p.waitFor("uiresource/idle", "create", "condition=Ready")
	p.matches(kubectl("get", "uiresources"), `\nidle +ok +not_applicable +True `)
	p.matches(kubectl("explain", "cmd.spec.readinessProbe"), `(?s)decides when the process is ready.*httpGet`)
	p.matches(kubectl("explain", "resource.spec", "--output", "plaintext-openapiv2"), `dependsOn`)
	kubectl("apply", "-f", "cmd.yaml")
	kubectl("apply", "-f", "new.yaml")
	kubectl("wait", "cmd/made", "--for=jsonpath={.status.terminated.exitCode}=5", "--timeout", harness.Patience.String())
	kubectl("apply", "--server-side", "-f", "cm.yaml")
	p.prints("kubectl", "get", "cm/c", "--show-managed-fields", "-o", "jsonpath={.metadata.managedFields[0].manager}")
	kubectl("label", "cmd/made", "team=blue")
	kubectl("delete", "cmd", "-l", "team in (blue, red)")
	p.refuses("NotFound", "get", "cmd", "made")
}

func TestAPISteering(t *testing.T) {
	p := startAPIProject(t, harness.Files{"Tiltfile": `
config.define_string('word')
local_resource('say', 'printf %s > said' % config.parse().get('word', 'nothing'))
local_resource('db', 'true', labels=['core'])
local_resource('api', 'echo >> runs', labels=['core'], resource_deps=['db'])
`,
		"editor": "#!/bin/sh\necho \"--word 'edited'\" > \"$1\"\n",
		"button.yaml": tiltObject("UIButton", "greet", `spec:
  text: Greet
  location: {componentID: api, componentType: resource}
  inputs: [{name: WHO, text: {}}, {name: LOUD, bool: {trueString: '!', falseString: '.'}}]`),
	})
	p.matches(p.Run("alpha", "tree-view"), `\ndb \(.*\)\n└── api \(`)
	p.prints("Successfully triggered update for resource: \"api\"\n", "trigger", "api")
	p.AwaitFile("runs", "\n\n")
	p.refuses(`(404): resource "x" does not exist`, "trigger", "x")

	p.Run("args", "--", "--word", "given")
	p.AwaitFile("said", "given")
	p.Env = append(p.Env, "TILT_EDITOR="+p.Path("editor"))
	p.Run("args")
	p.AwaitFile("said", "edited")
	p.Run("args", "--clear")
	p.AwaitFile("said", "nothing")
	p.Live()

	disabled := func(want string) {
		t.Helper()
		p.prints(want, "get", "cm", "say-disable", "db-disable", "api-disable", "-o", "jsonpath={.items[*].data.isDisabled}")
	}
	p.Run("disable", "-l", "core")
	disabled("false true true")
	p.waitFor("uiresource/db", "create", "jsonpath={.status.disableStatus.state}=Disabled")
	p.refuses(`resource "db" is currently disabled`, "trigger", "db")
	p.Run("enable", "--only", "db")
	disabled("true false true")
	p.refuses(`no such resource "apj" (did you mean "api"?)`, "enable", "say", "apj")
	p.Run("disable", "--all")
	disabled("true true true")
	p.waitFor("uibutton/toggle-say-disable", "create", "jsonpath={.spec.text}=Enable Resource")
	p.Run("click", "toggle-say-disable")
	p.waitFor("uiresource/say", "jsonpath={.status.disableStatus.state}=Enabled", "condition=Ready")

	p.Run("apply", "-f", "button.yaml")
	p.RunInput(tiltObject("Cmd", "greet", fmt.Sprintf(
		`spec: {args: [sh, -c, 'echo "$WHO$LOUD" > greeted'], dir: %q, startOn: {uiButtons: [greet]}}`, p.Dir)), "apply", "-f", "-")
	p.waitFor("cmd/greet", "jsonpath={.status.waiting}")
	p.Run("click", "greet", "WHO=Ada", "LOUD=true")
	p.AwaitFile("greeted", "Ada!\n")
	p.refuses(`no input "WHOM"`, "click", "greet", "WHOM=Bo")
}

func TestCITimeLimits(t *testing.T) {
	t.Parallel()
	for tiltfile, want := range map[string]string{
		`ci_settings(readiness_timeout='100ms')
local_resource('web', serve_cmd='sleep 600', readiness_probe=probe(exec=exec_action(['false'])))`: "Readiness timeout after 100ms: web is not ready",
		`ci_settings(timeout='200ms')
local_resource('manual', 'true', auto_init=False)
local_resource('after', 'true', resource_deps=['manual'])`: "Timeout after 200ms: still waiting for",
	} {
		apiProject{harness.New(t, harness.Files{"Tiltfile": tiltfile})}.refuses(want, "ci")
	}
}

func TestUpdogRunsObjectsWithNoTiltfile(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{"objects.yaml": tiltObject("Cmd", "hello", `spec: {args: [sh, -c, 'echo sum-$((1+2)); sleep 600']}`)})
	updog := p.Start("alpha", "updog", "-f", "objects.yaml")
	updog.AwaitOutput("sum-3")
	if cmd := harness.Get[tiltv1.Cmd](p, "cmd", "hello"); cmd == nil {
		t.Error("the API does not serve the Cmd")
	}
	if r := updog.Stop(os.Interrupt); r.Code != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestCommandsThatNeedNoDaemon(t *testing.T) {
	t.Parallel()
	p := apiProject{harness.New(t, harness.Files{"Tiltfile": "local('no-such-program > ran')"})}
	if err := os.Symlink(harness.Binary, p.Path("tilt")); err != nil {
		t.Fatal(err)
	}
	p.matches(p.Output(p.Command(p.Path("tilt"), "version")), `^v0\.37\.\d+, built \d{4}-\d\d-\d\d\n$`)
	p.matches(p.Run("doctor"), `(?s)\nSystem: .*\n---\nProject\n.*no-such-program \(Tiltfile:1\): LACKING`)
	if p.Exists("ran") {
		t.Error("doctor ran the Tiltfile")
	}
	p.matches(p.Run("completion", "bash"), `__start_joust`)
	p.Run("verify-install")
	p.Run("analytics", "opt", "out")
	p.refuses("no language server", "lsp", "start")
}
