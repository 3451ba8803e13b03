package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// stack is a project whose Compose project has a name of its own, and is taken down when the test ends.
type stack struct {
	*harness.Project
	name string
}

func asStack(p *harness.Project) stack {
	harness.NeedTestbed(p.T)
	s := stack{p, harness.UniqueName("stack")}
	p.Env = append(p.Env, "COMPOSE_PROJECT_NAME="+s.name)
	down := p.Command("docker", "compose", "--project-name", s.name, "down", "--timeout=0")
	down.Dir = os.TempDir()
	p.T.Cleanup(func() { _ = down.Run() }) // registered before any daemon's, so it runs after they have stopped
	return s
}

// running returns the IDs of a service's running containers.
func (s stack) running(service string) string {
	const label = "--filter=label=com.docker.compose."
	return strings.TrimSpace(s.Docker("ps", "-q", label+"project="+s.name, label+"service="+service))
}

func (s stack) awaitLog(resource, text string) {
	s.T.Helper()
	harness.Eventually(s.T, fmt.Sprintf("%q in the log of %s", text, resource), func() bool { return strings.Contains(s.Run("logs", resource), text) })
}

func TestComposeExample(t *testing.T) {
	t.Parallel()
	s, port := asStack(harness.Example(t, "compose")), harness.FreePort(t)
	s.Env = append(s.Env, fmt.Sprintf("SITE_PORT=%d", port))
	daemon := s.Up()
	s.Live()
	harness.AwaitPage(t, port, "/quote", "Well begun is half done.\n")
	site, original := s.running("site"), s.Read("site/www/index.html")
	s.Write("site/www/index.html", "edited")
	harness.AwaitPage(t, port, "/", "edited")

	// An edit made while no daemon runs reaches the same container, and so does its undoing.
	for _, text := range []string{"while down", original} {
		daemon.Stop(os.Interrupt)
		s.Write("site/www/index.html", text)
		daemon = s.Up()
		s.Live()
		harness.AwaitPage(t, port, "/", text)
	}
	if now := s.running("site"); now != site || buildsOf(s.Project, "compose-site") != 0 {
		t.Errorf("the container was %s and is %s:\n%s", site, now, s.Run("logs"))
	}
}

func TestComposeLifeCycle(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	s := asStack(harness.New(t, harness.Files{
		"Tiltfile": `
docker_compose(['compose.yaml', blob('services: {db: {environment: {FROM_BLOB: b}}}')], profiles='wanted')
dc_resource('web', new_name='site')`,
		"compose.yaml": "\ufeff" + strings.ReplaceAll(fmt.Sprintf(`services:
  web: {build: app, ports: ["127.0.0.1:%d:8000"], depends_on: [db], profiles: [wanted]}
  db: {image: busybox, init: true, env_file: db.env, command: "sh -c 'echo says-${WORD}-$$FROM_FILE-$$FROM_BLOB; exec sleep inf'"}
  unwanted: {image: busybox, profiles: [other]}
`, port), "\n", "\r\n"),
		".env":           "WORD=hello",
		"db.env":         "FROM_FILE=f",
		"app/Dockerfile": "FROM busybox\nCOPY . /www\n" + serveWWW,
		"app/index.html": "one",
	}))
	daemon := s.Up()
	s.Live()
	harness.AwaitPage(t, port, "/", "one")
	s.awaitLog("db", "says-hello-f-b")
	if links := awaitReady(s.Project, "site").Links; len(links) != 1 || !strings.Contains(links[0].URL, fmt.Sprint(port)) {
		t.Errorf("links: %v", links)
	}
	if harness.Get[joustv1.Resource](s.Project, "resource", "unwanted") != nil {
		t.Error("a service of another profile has a resource")
	}

	db := s.running("db")
	s.Write("app/index.html", "two")
	s.Live()
	harness.AwaitPage(t, port, "/", "two")
	web := s.running("web")
	if s.running("db") != db {
		t.Error("an edit of web replaced db")
	}
	s.Write(".env", "WORD=again")
	s.awaitLog("db", "says-again-f-b")
	s.Write("db.env", "FROM_FILE=g")
	s.awaitLog("db", "says-again-g-b")
	s.Live()
	db = s.running("db")

	// A second start needs no Compose at all.
	daemon.Stop(os.Interrupt)
	env := s.Env
	s.Env = append(slices.Clone(env), "JOUST_DOCKER_COMPOSE_CMD=false")
	s.Up()
	s.Env = env
	s.Live()
	if s.running("web") != web || s.running("db") != db {
		t.Error("a container was replaced for no reason")
	}

	s.Run("disable", "site")
	harness.Eventually(t, "the disabled service's end", func() bool { return s.running("web") == "" })
	s.Daemon().Stop(os.Interrupt)
	if s.running("db") != db {
		t.Error("db ended with the daemon")
	}
	s.Run("down")
	if s.running("db") != "" {
		t.Error("db outlived down")
	}
}

func TestComposeConditions(t *testing.T) {
	t.Parallel()
	s := asStack(harness.New(t, harness.Files{
		"Tiltfile": "docker_compose('compose.yaml')",
		"compose.yaml": `
x-base: &base {image: busybox, init: true, network_mode: none, volumes: ["./gates:/gates"]}
services:
  db:
    <<: *base
    command: sleep inf
    healthcheck: {test: "cat /gates/health; grep -q good /gates/health", interval: 300ms, timeout: 5m, start_period: 10m, retries: 1}
  migrate:
    <<: *base
    command: sh -c 'until [ -s /gates/code ]; do sleep 0.1; done; exit $$(cat /gates/code)'
    depends_on: {db: {condition: service_healthy}}
  app:
    <<: *base
    command: sleep inf
    depends_on: {migrate: {condition: service_completed_successfully}}
`,
		"gates/health": "starting",
	}))
	s.Up()
	s.AwaitResource("db", "running", func(r *joustv1.ResourceStatus) bool { return r.Running })
	if s.running("migrate") != "" {
		t.Error("migrate started before db was healthy")
	}
	s.Write("gates/health", "good")
	s.awaitLog("app", "Waiting for migrate to finish")
	s.Write("gates/code", "3")
	awaitFailure(s.Project, "app", "migrate", "exited with code 3")
	awaitFailure(s.Project, "migrate", "code 3")

	s.Write("gates/code", "0")
	s.Run("trigger", "migrate")
	awaitReady(s.Project, "app")
	s.Write("gates/health", "disk full")
	awaitFailure(s.Project, "db", "health check fails: disk full")
}

func TestComposeOutlastsALostEngine(t *testing.T) {
	t.Parallel()
	image := harness.UniqueName("ticker")
	s := asStack(harness.New(t, harness.Files{
		"Tiltfile":       fmt.Sprintf("docker_compose('compose.yaml')\ndocker_build('%s', 'app', live_update=[sync('app/word', '/word')])", image),
		"app/word":       "",
		"compose.yaml":   fmt.Sprintf(`services: {app: {image: %s, init: true, network_mode: none, volumes: ["./gates:/gates"]}}`, image),
		"app/Dockerfile": "FROM busybox\nCOPY tick /\nCMD [\"sh\", \"/tick\"]\n",
		"app/tick": `i=0; until [ -e /gates/stop ]; do i=$((i+1)); echo out-$i-; echo err-$i- >&2; sleep 0.05; done
			echo out-last-$i-; echo err-last-$i- >&2; exec sleep inf`,
		"gates/keep": "",
	}))
	plug := harness.NewSocketCable(t, filepath.Join(s.Home, "docker.sock"), strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	s.Env = append(s.Env, "DOCKER_HOST=unix://"+plug.Address)
	if result := s.Try("ci"); result.Code != 1 || !strings.Contains(result.Stdout+result.Stderr, "Start Docker") {
		t.Fatalf("ci without an engine: %+v", result)
	}

	s.Up().AwaitOutput("Start Docker")
	plug.Plug()
	s.awaitLog("app", "out-3-")
	awaitReady(s.Project, "app")
	container := s.running("app")
	for _, fault := range []struct {
		name  string
		begin func()
	}{{"cut", plug.Cut}, {"hung", plug.Hang}} {
		fault.begin()
		awaitFailure(s.Project, "app", "cannot reach the Docker engine")
		s.Write("app/word", fault.name)
		plug.Plug()
		harness.Eventually(t, "the save to reach the same container", func() bool {
			return s.Exec(s.Command("docker", "exec", container, "cat", "/word")).Stdout == fault.name
		})
		awaitReady(s.Project, "app")
	}
	s.Write("gates/stop", "")
	s.awaitLog("app", "out-last-")
	s.awaitLog("app", "err-last-")

	log := s.Run("logs", "app")
	for _, stream := range []string{"out", "err"} {
		lines := regexp.MustCompile(stream+`-(\d+)-`).FindAllStringSubmatch(log, -1)
		for i, line := range lines {
			if line[1] != fmt.Sprint(i+1) {
				t.Fatalf("line %d is %s:\n%s", i+1, line[0], log)
			}
		}
		if strings.Count(log, fmt.Sprintf("%s-last-%d-", stream, len(lines))) != 1 {
			t.Fatalf("the end of %s is wrong:\n%s", stream, log)
		}
	}

	// An engine that restarts takes its containers with it.
	plug.Cut()
	awaitFailure(s.Project, "app", "cannot reach the Docker engine")
	s.Docker("--host", os.Getenv("DOCKER_HOST"), "stop", container)
	plug.Plug()
	s.awaitLog("app", "out-last-0-")
	if awaitReady(s.Project, "app"); s.running("app") != container {
		t.Error("another container took its place")
	}
}

func TestComposeWaitsForItsRegistry(t *testing.T) {
	t.Parallel()
	harness.NeedTestbed(t)
	registry := harness.NewCable(t, "127.0.0.1:5000")
	image := registry.Address + "/library/busybox"
	s := asStack(harness.New(t, harness.Files{
		"Tiltfile":       "docker_compose('compose.yaml')",
		"app/Dockerfile": "FROM " + registry.Address + "/pause\n",
		"compose.yaml":   fmt.Sprintf("services: {pulled: {image: %q, %s}, built: {build: app, %[2]s}}", image, "init: true, network_mode: none, command: sleep inf"),
	}))
	s.Up()
	for _, service := range []string{"pulled", "built"} {
		awaitFailure(s.Project, service, "connection refused")
	}
	registry.Plug()
	for _, service := range []string{"pulled", "built"} {
		awaitReady(s.Project, service)
	}
}
