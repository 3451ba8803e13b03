//go:build unix

package integration

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
	"github.com/joust-dev/joust/pkg/client"
)

// runElsewhere names the tests of the commands that need a cluster, an engine or a terminal.
var runElsewhere = map[string]string{
	"joust alpha shell":                 "TestTerminalPods",
	"joust cluster":                     "TestClusterCommandsWithNoCluster",
	"joust docker":                      "TestImageBuildOptions",
	"docker tag":                        "TestImageBuildOptions",
	"joust init &&":                     "TestInitWritesATiltfileThatRunsAGoProgram",
	"joust up --detach && joust attach": "TestAttachReconnectsAndLeavesTheDaemonRunning",
}

// preparations make what a command's example takes for granted.
var preparations = map[string]string{
	"joust delete cmd my-server":  "joust create cmd my-server sleep 600",
	"joust edit cmd my-server":    "joust create cmd my-server sleep 600",
	"joust snapshot view ci.json": "test -f ci.json || joust snapshot create ci.json",
	"joust completion fish":       "mkdir -p ~/.config/fish/completions",
}

var (
	startsADaemon = regexp.MustCompile(`^joust (up|ci|alpha updog)\b`)
	neverEnds     = regexp.MustCompile(`^joust (up|alpha updog|logs.* -f|get.* --watch)\b|joust snapshot view`)
)

func TestManual(t *testing.T) {
	t.Parallel()
	snippets, tests := harness.Snippets(t), testSources(t)
	for _, s := range snippets {
		t.Run(s.Place, func(t *testing.T) {
			switch {
			case s.RunBy != "":
				requireTest(t, tests, s.RunBy)
			case s.Language == "python":
				evaluateSnippet(t, pageProject(t, snippets, s.Page), s.Text)
			case s.Language == "sh":
				runSnippet(t, pageProject(t, snippets, s.Page), tests, s.Text)
			case s.Language == "go":
				if !slices.ContainsFunc(tests, func(source string) bool { return holdsLines(source, s.Text) }) {
					t.Error("no test has these lines in this order")
				}
			case s.Language == "json":
				if !json.Valid([]byte(s.Text)) {
					t.Error("this is not JSON")
				}
			case s.Language != "text" && fileOf(s) == "":
				t.Error("a block is python, sh, go, json, text, or yaml whose first line is `# NAME.yaml`")
			}
		})
	}
	examples, err := os.ReadDir(filepath.Join(harness.Root, "examples"))
	if err != nil || len(examples) == 0 || len(snippets) == 0 {
		t.Fatalf("found %d examples and %d snippets: %v", len(examples), len(snippets), err)
	}
	for _, example := range examples {
		if !anyHolds(tests, "harness.Example(t, "+strconv.Quote(example.Name())+")") {
			t.Errorf("no test runs examples/%s", example.Name())
		}
	}
}

// fileOf returns the name that a block of YAML gives itself, or "".
func fileOf(s harness.Snippet) string {
	if named := regexp.MustCompile(`^# (\S+\.ya?ml)\n`).FindStringSubmatch(s.Text); named != nil && s.Language == "yaml" {
		return named[1]
	}
	return ""
}

// pageProject holds what a page's snippets name: its folder of testdata/manual, and its own blocks of YAML.
func pageProject(t *testing.T, snippets []harness.Snippet, page string) *harness.Project {
	p := harness.New(t, nil)
	files := os.DirFS(filepath.Join("testdata", "manual", page))
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error { // a page need not have a folder
		if text, err := fs.ReadFile(files, name); err == nil {
			p.Write(name, string(text))
		}
		return nil
	})
	for _, s := range snippets {
		if name := fileOf(s); name != "" && s.Page == page {
			p.Write(name, s.Text)
		}
	}
	// git may reach no server, and stand-ins/ replaces the programs that would take a fixed port.
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kubeconfig"), "EDITOR=true", "BROWSER=true", "GIT_ALLOW_PROTOCOL=file",
		"PATH="+strings.Join([]string{p.Path("stand-ins"), filepath.Dir(harness.Binary), os.Getenv("PATH")}, ":"))
	return p
}

func evaluateSnippet(t *testing.T, p *harness.Project, text string) {
	p.Write("Tiltfile", text)
	r := p.Try("alpha", "tiltfile-result", "-v")
	var result struct{ Manifests []struct{ Name string } }
	if err := json.Unmarshal([]byte(r.Stdout), &result); err != nil || len(result.Manifests) == 0 || r.Stderr != "" {
		t.Errorf("it must declare something and print nothing. It declared %v, and printed:\n%s", result.Manifests, r.Stderr)
	}
}

// runSnippet runs each command, beside a daemon if the page has a Tiltfile and the command starts none.
func runSnippet(t *testing.T, p *harness.Project, tests []string, text string) {
	port, hasTiltfile, running := strconv.Itoa(p.Port), p.Exists("Tiltfile"), false
	shell := func(line string) *harness.Process {
		cmd := p.Command("bash", "-e", "-o", "pipefail", "-c", strings.NewReplacer("10350", port, "tilt-default", "tilt-"+port).Replace(line))
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return p.StartCommand(cmd)
	}
	succeed := func(line string) {
		if r := shell(line).Wait(); r.Code != 0 {
			t.Fatalf("%s: exit code %d\n%s%s", line, r.Code, r.Stdout, r.Stderr)
		}
	}
	defer p.Try("stop")
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if test := forPrefix(runElsewhere, line); test != "" {
			requireTest(t, tests, test)
			continue
		}
		for _, program := range regexp.MustCompile(`\b(kubectl|jq|curl)\b`).FindAllString(line, -1) {
			harness.NeedProgram(t, program)
		}
		switch starts := startsADaemon.MatchString(line); {
		case starts && running:
			p.Run("stop")
		case !starts && !running && hasTiltfile:
			p.Run("up", "--detach")
			p.Live()
			count := func(kind string) int { return strings.Count(p.Run("get", kind, "-o", "name"), "\n") }
			resources := count("resources")
			harness.Eventually(t, "a UIResource for each Resource", func() bool { return count("uiresources") == resources })
		}
		if preparation := forPrefix(preparations, line); preparation != "" {
			succeed(preparation)
		}
		if neverEnds.MatchString(line) && !strings.Contains(line, "--detach") {
			proc := shell(line)
			proc.AwaitOutput("\n")
			if strings.HasPrefix(line, "joust up") {
				p.Live()
			}
			_ = syscall.Kill(-proc.PID(), syscall.SIGINT)
			if r := proc.Wait(); r.Stdout == "" || strings.Contains(r.Stderr, "Error") {
				t.Fatalf("%s: %+v", line, r)
			}
		} else {
			succeed(line)
		}
		running = strings.Contains(line, "--detach") || hasTiltfile && !startsADaemon.MatchString(line) && !strings.HasPrefix(line, "joust stop")
	}
}

func forPrefix(table map[string]string, line string) string {
	for prefix, value := range table {
		if strings.HasPrefix(line, prefix) {
			return value
		}
	}
	return ""
}

// testSources returns the text of every Go test.
func testSources(t *testing.T) (sources []string) {
	for _, folder := range []string{"integration", "internal", "pkg"} {
		err := filepath.WalkDir(filepath.Join(harness.Root, folder), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, "_test.go") {
				var text []byte
				text, err = os.ReadFile(path)
				sources = append(sources, string(text))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return sources
}

func anyHolds(sources []string, text string) bool {
	return slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, text) })
}

func requireTest(t *testing.T, sources []string, name string) {
	if !anyHolds(sources, "func "+name+"(") {
		t.Errorf("there is no %s", name)
	}
}

// holdsLines reports whether source has the snippet's lines in their order, with any others between.
func holdsLines(source, snippet string) (found bool) {
	for line := range strings.Lines(snippet) {
		if _, source, found = strings.Cut(source, strings.TrimSpace(line)); !found {
			break
		}
	}
	return found
}

func TestManualGoClient(t *testing.T) {
	p := harness.New(t, harness.Files{"Tiltfile": "local_resource('web', 'true')"})
	p.Up()
	p.Live()
	t.Setenv("TILT_CONFIG", filepath.Join(p.Home, ".tilt-dev", "config"))
	ctx, port := t.Context(), p.Port
	c, err := client.Find(port)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	harness.Eventually(t, "the UIResource", func() bool {
		web, err := client.Get[tiltv1.UIResource](ctx, c, "web")
		return err == nil && web.Name == "web"
	})
	for event, err := range client.Watch[tiltv1.Cmd](ctx, c, client.Request{Kind: apis.KindFor[tiltv1.Cmd]()}) {
		if err != nil || event.Object.Name != "web:update" {
			t.Errorf("the watch began with %+v, %v", event, err)
		}
		break
	}
}
