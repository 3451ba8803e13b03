package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/isolate"
)

const isolatedYAML = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: %[1]s
        readinessProbe: {tcpSocket: {port: %[2]d}, periodSeconds: 1}
`

// twoCheckouts starts two copies of a project, which differ in the text of www/index.html.
func twoCheckouts(t *testing.T, files harness.Files) map[string]*harness.Project {
	harness.NeedTestbed(t)
	state := t.TempDir()
	checkouts := map[string]*harness.Project{}
	for _, page := range []string{"left", "right"} {
		p := harness.New(t, files)
		p.Write("www/index.html", page)
		p.Env = append(p.Env, "XDG_STATE_HOME="+state, "KUBECONFIG="+os.Getenv("KUBECONFIG"))
		t.Cleanup(func() { p.Try("down") })
		upDetached(p, "--isolate")
		checkouts[page] = p
	}
	return checkouts
}

// awaitOwnPage returns the port at which `joust env` says that a resource serves.
func awaitOwnPage(t *testing.T, p *harness.Project, variable, page string) int {
	t.Helper()
	var port int
	harness.Eventually(t, variable+" to serve "+page, func() bool {
		port, _ = strconv.Atoi(printedJSON[map[string]string](t, p.Run("env", "--json"))[variable])
		return port != 0 && harness.Fetch(port, "/") == page
	})
	return port
}

func TestIsolatedCheckoutsShareACluster(t *testing.T) {
	t.Parallel()
	name, forwarded, local := harness.UniqueName("shop"), harness.FreePort(t), harness.FreePort(t)
	harness.NeedProgram(t, "busybox")
	checkouts := twoCheckouts(t, harness.Files{
		"Dockerfile": fmt.Sprintf("FROM busybox\nCOPY www /www\nCMD [\"httpd\", \"-f\", \"-p\", \"%d\", \"-h\", \"/www\"]\n", forwarded),
		"web.yaml":   fmt.Sprintf(isolatedYAML, name, forwarded),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', '.', only=['www'])
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=%d)
local_resource('docs', serve_cmd='busybox httpd -f -p 127.0.0.1:$PORT -h www', serve_env={'PORT': '%[3]d'},
    readiness_probe=probe(tcp_socket=tcp_socket_action(%[3]d, host='127.0.0.1')), links=['http://localhost:%[3]d/'])
local_resource('smoke', 'busybox wget -qO seen http://127.0.0.1:%[2]d/', resource_deps=['web'])
`, name, forwarded, local),
	})
	for page, p := range checkouts {
		p.Live()
		awaitOwnPage(t, p, "JOUST_WEB_PORT", page)
		awaitOwnPage(t, p, "JOUST_DOCS_PORT", page)
		if r := p.Try("exec", "web", "--", "sh", "-c", "cat /www/index.html; exit 7"); r.Stdout != page || r.Code != 7 || p.Read("seen") != page {
			t.Errorf("%s: exec gives %+v, and a local command saw %q", page, r, p.Read("seen"))
		}
	}
	left, right := checkouts["left"], checkouts["right"]
	phase := func(p *harness.Project) string {
		return p.Kubectl("get", "namespace", isolate.Namespace(p.Path("Tiltfile")), "--ignore-not-found", "-o", "jsonpath={.status.phase}")
	}
	right.Run("stop", "--down")
	if phase(left) != "Active" || phase(right) == "Active" {
		t.Errorf("namespaces after the right one's down: left %q, right %q", phase(left), phase(right))
	}
	awaitOwnPage(t, left, "JOUST_WEB_PORT", "left")
	left.Run("stop")
	if left.Run("down"); phase(left) == "Active" {
		t.Error("a plain down did not remember that the checkout was isolated")
	}
}

func TestIsolatedCheckoutsShareAComposeEngine(t *testing.T) {
	t.Parallel()
	name := harness.UniqueName("shop")
	checkouts := twoCheckouts(t, harness.Files{
		"Tiltfile":   "docker_compose('compose.yaml')",
		"Dockerfile": "FROM busybox\nCOPY www /www\n",
		"compose.yaml": fmt.Sprintf(`
name: %[1]s
services:
  web:
    build: .
    image: %[1]s
    container_name: %[1]s
    command: httpd -f -p 8000 -h /www
    stop_signal: SIGKILL
    ports: ["127.0.0.1:%[2]d:8000"]
`, name, harness.FreePort(t)),
	})
	for page, p := range checkouts {
		p.Live()
		awaitOwnPage(t, p, "JOUST_WEB_PORT", page)
	}
	left := checkouts["left"]
	checkouts["right"].Run("stop", "--down")
	want := name + "-" + isolate.Suffix(left.Path("Tiltfile"))
	if got := strings.TrimSpace(left.Docker("ps", "--all", "--filter", "name="+name, "--format", "{{.Names}}")); got != want {
		t.Errorf("containers after the right one's down: %q, want %q", got, want)
	}
	awaitOwnPage(t, left, "JOUST_WEB_PORT", "left")
}
