package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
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

// cable carries connections to the test cluster's API server while it is plugged in.
type cable struct {
	mu      sync.Mutex
	plugged context.Context // nil or ended while it is not
}

func newCable(t *testing.T, server string) (c *cable, address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	c = &cable{}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(near, server)
		}
	}()
	return c, listener.Addr().String()
}

func (c *cable) plug(t *testing.T) (unplug context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plugged, unplug = context.WithCancel(t.Context())
	return unplug
}

func (c *cable) carry(near net.Conn, server string) {
	defer func() { _ = near.Close() }()
	c.mu.Lock()
	plugged := c.plugged
	c.mu.Unlock()
	if plugged == nil {
		return
	}
	far, err := new(net.Dialer).DialContext(plugged, "tcp", server)
	if err != nil {
		return
	}
	defer context.AfterFunc(plugged, func() { _ = far.Close() })()
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
	_, _ = io.Copy(near, far)
}

func TestKubernetesHealsLostConnections(t *testing.T) {
	t.Parallel()
	p, port := tickingProject(t)
	config := p.Kubectl("config", "view", "--raw", "--minify", "--flatten")
	server := strings.TrimPrefix(p.Kubectl("config", "view", "--minify", "-o", "jsonpath={..cluster.server}"), "https://")
	link, address := newCable(t, server)
	p.Write("kubeconfig", strings.Replace(config, server, address, 1))
	direct := p.Env
	p.Env = append(p.Env[:len(p.Env):len(p.Env)], "KUBECONFIG="+p.Path("kubeconfig"))
	p.Up()
	p.Env = direct

	p.AwaitResource("web", "a wait for the cluster", func(s *joustv1.ResourceStatus) bool {
		return s.Waiting != nil && strings.Contains(s.Waiting.Message, "cannot reach the cluster")
	})
	unplug := link.plug(t)
	harness.AwaitPage(t, port, "/", "start")
	p.Write("www/index.html", "before")
	harness.AwaitPage(t, port, "/", "before")
	p.Live()
	wantEveryTick(p)
	pod := kubeUID(p, "pod/"+kubeAwaitReady(p, "web", 1)[0])

	unplug()
	p.AwaitResource("web", "the outage to show", func(s *joustv1.ResourceStatus) bool { return !s.Ready })
	p.Write("www/index.html", "meanwhile")
	link.plug(t)
	harness.AwaitPage(t, port, "/", "meanwhile")
	wantEveryTick(p)
	if kubeUID(p, "pod/"+kubeAwaitReady(p, "web", 1)[0]) != pod {
		t.Error("the outage cost the pod")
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
