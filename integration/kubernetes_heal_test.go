package integration

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// tickingProject serves a synced page on the returned port, and counts in its log.
func tickingProject(t *testing.T) (*harness.Project, int) {
	port, image := harness.FreePort(t), harness.UniqueName("ticks")
	return harness.NewInCluster(t, harness.Files{
		"www/index.html": "start",
		"Dockerfile": "FROM busybox\nCOPY www /www\n" +
			`CMD httpd -p 8000 -h /www; i=0; while :; do echo "tick-$i-"; i=$((i+1)); sleep 0.2; done`,
		"web.yaml": kubeServer("web", image, 1, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', '.', only=['www'], live_update=[sync('www', '/www')])
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=%d)`, image, port),
	}), port
}

// wantEveryTick waits for the log to reach the pod's present, and checks that it has each line once.
func wantEveryTick(p *harness.Project) {
	p.T.Helper()
	tick := regexp.MustCompile(`tick-(\d+)-`)
	var latest string
	harness.Eventually(p.T, "the cluster to serve logs", func() bool {
		latest = tick.FindString(p.TryKubectl("logs", "deployment/web", "--tail=1").Stdout)
		return latest != ""
	})
	kubeAwaitLog(p, "web", latest)
	for i, match := range tick.FindAllStringSubmatch(p.Run("logs", "web"), -1) {
		if match[1] != strconv.Itoa(i) {
			p.T.Fatalf("line %d of the pod's log is %s: one was lost or doubled", i, match[0])
		}
	}
}

// upWith starts a daemon with variables that the test's other commands do not get.
func upWith(p *harness.Project, variables ...string) {
	p.T.Helper()
	plain := p.Env
	p.Env = slices.Concat(plain, variables)
	p.Up()
	p.Env = plain
}

// upBehindCable starts a daemon whose only way to the cluster is cut.
func upBehindCable(p *harness.Project) *harness.Cable {
	p.T.Helper()
	server := strings.TrimPrefix(p.Kubectl("config", "view", "--minify", "-o", "jsonpath={..cluster.server}"), "https://")
	cable := harness.NewCable(p.T, server)
	p.Write("kubeconfig", strings.Replace(p.Kubectl("config", "view", "--raw", "--minify", "--flatten"), server, cable.Address, 1))
	upWith(p, "KUBECONFIG="+p.Path("kubeconfig"))
	return cable
}

func TestKubernetesHealsLostConnections(t *testing.T) {
	t.Parallel()
	p, port := tickingProject(t)
	settings := func(word string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {word: %s}}", word)
	}
	p.Write("custom.yaml", settings("start"))
	p.Write("Tiltfile", p.Read("Tiltfile")+`
k8s_custom_deploy('custom', deps=['custom.yaml'], delete_cmd='true',
    apply_cmd='while [ -e hold ]; do echo >held; sleep 0.05; done; kubectl apply --validate=false -o yaml -f custom.yaml')
k8s_resource('custom', pod_readiness='ignore')
update_settings(k8s_upsert_timeout_secs=600)
workload('managed', image='busybox', port=8000, cmd=['sh', '-c', 'trap exit TERM; printf managed >/index.html; httpd -f -p 8000 -h / & wait'],
    spec={'rolloutOptions': {'terminationGracePeriodSeconds': 2}})`)
	cable := upBehindCable(p)

	p.AwaitResource("web", "a wait for the cluster", func(s *joustv1.ResourceStatus) bool {
		return s.Waiting != nil && strings.Contains(s.Waiting.Message, "cannot reach the cluster")
	})
	cable.Plug()
	harness.AwaitPage(t, port, "/", "start")
	p.Write("www/index.html", "before")
	harness.AwaitPage(t, port, "/", "before")
	p.Live()
	wantEveryTick(p)
	name := kubeAwaitReady(p, "web", 1)[0]
	pod, managed := kubeUID(p, "pod/"+name), portOfURL(fleet{Project: p}.status("managed").Endpoint)
	wantHealing := func(fault string) {
		t.Helper()
		harness.Eventually(t, "the outage to show", func() bool { return strings.Contains(p.Try("why", "web").Stdout, "cannot reach the cluster") })
		p.Write("www/index.html", fault)
		cable.Plug()
		harness.AwaitPage(t, port, "/", fault)
		harness.AwaitPage(t, managed, "/", "managed")
		wantEveryTick(p)
	}

	// A command in a pod and a deploy command are under way when the cable is cut.
	command := p.Start("exec", "web", "--", "sh", "-c", "echo begun; sleep 1000")
	command.AwaitOutput("begun")
	p.Write("hold", "")
	p.Write("custom.yaml", settings("cut"))
	p.AwaitFile("held", "\n")
	cable.Cut()
	p.Remove("hold")
	kubeAwaitLog(p, "custom", "while the cluster was out of reach")
	if result := command.Wait(); result.Code == 0 {
		t.Errorf("a command whose connection was cut passed for a success: %+v", result)
	}
	wantHealing("cut")
	harness.Eventually(t, "the deploy command to be run again", func() bool { return kubeField(p, "configmap/settings", ".data.word") == "cut" })

	cable.Hang()
	wantHealing("hung")
	if kubeUID(p, "pod/"+kubeAwaitReady(p, "web", 1)[0]) != pod {
		t.Error("the outages cost the pod")
	}

	// Of a source folder that is deleted, only what came from it goes.
	p.Kubectl("exec", name, "--", "touch", "/www/made-inside")
	p.Remove("www")
	p.Live("web")
	if left := p.Kubectl("exec", name, "--", "ls", "/www"); left != "made-inside\n" {
		t.Errorf("the destination is left with %q", left)
	}
}

func TestForwardsHoldConnectionsAndSurviveRefusals(t *testing.T) {
	t.Parallel()
	direct, throughService := harness.FreePort(t), harness.FreePort(t)
	const gated = `command: [sh, -c, 'trap exit TERM; hostname >/index.html; until [ -e /go ]; do sleep 0.1; done; httpd -p 8000 -h /; sleep inf & wait'],` +
		` readinessProbe: {exec: {command: [test, -e, /ready]}, periodSeconds: 1, timeoutSeconds: 600}`
	closed := harness.FreePort(t)
	p := harness.NewInCluster(t, harness.Files{
		"web.yaml": kubeServer("web", "busybox", 1, gated) + `{apiVersion: v1, kind: Service, metadata: {name: web},
  spec: {selector: {app: web}, ports: [{name: u, port: 80, protocol: UDP, targetPort: 9}, {name: t, port: 80, targetPort: http}]}}`,
		"Tiltfile": harness.Allow + fmt.Sprintf(`
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=['%d:8000', port_forward(%d, 80, service='web'), '%d:8001'])`, direct, throughService, closed),
	})
	p.Up()
	var pod string
	for round := range 2 {
		if round > 0 {
			p.Kubectl("delete", "pod", pod)
		}
		old := pod
		p.AwaitResource("web", "a new pod", func(s *joustv1.ResourceStatus) bool {
			pod = strings.Join(s.CurrentPods, "")
			return pod != "" && pod != old && p.TryKubectl("exec", pod, "--", "true").Code == 0
		})
		// The pod runs and does not listen yet.
		harness.Eventually(t, "the ports to be open", func() bool { return harness.Listening(direct) && harness.Listening(throughService) })
		early := []net.Conn{dialAndSend(t, direct, "GET / HTTP/1.0\r\n"), dialAndSend(t, throughService, "GET / HTTP/1.0\r\n")}
		p.Kubectl("exec", pod, "--", "touch", "/go")
		for _, conn := range early {
			if reply := finishRequest(conn); !strings.HasSuffix(reply, pod+"\n") {
				t.Fatalf("a connection made before %s listened got %q", pod, reply)
			}
		}
	}

	p.Kubectl("exec", pod, "--", "touch", "/ready")
	kubeAwaitReady(p, "web", 1)
	if reply := finishRequest(dialAndSend(t, closed, "")); reply != "" {
		t.Errorf("a port on which nothing listens answered %q", reply)
	}
	kubeAwaitLog(p, "web", "nothing in the pod listens on its port 8001")
	if reply := finishRequest(dialAndSend(t, direct, "GET / HTTP/1.0\r\n")); !strings.HasSuffix(reply, pod+"\n") {
		t.Errorf("the first connection after a refusal got %q", reply)
	}
}

func TestOutageOfClusterLosesNothing(t *testing.T) {
	harness.NeedOutage(t)
	p, port := tickingProject(t)
	p.Up()
	harness.AwaitPage(t, port, "/", "start")
	p.Live()
	for _, part := range []string{"kubelet", "kube-apiserver"} {
		harness.Restart(t, part)
		p.Write("www/index.html", "saved without "+part)
		harness.AwaitPage(t, port, "/", "saved without "+part)
		wantEveryTick(p)
	}
	// The cluster's own parts would back off for up to a minute, at the expense of the next test.
	for _, part := range []string{"kube-controller-manager", "kube-scheduler", "kubelet"} {
		harness.Restart(t, part)
	}
}
