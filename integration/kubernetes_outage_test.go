package integration

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestOutageOfClusterLosesNothing(t *testing.T) {
	harness.NeedOutage(t)
	port, image := harness.FreePort(t), harness.UniqueName("outage")
	p := harness.NewInCluster(t, harness.Files{
		"www/index.html": "start",
		"Dockerfile": "FROM busybox\nCOPY www /www\n" +
			`CMD httpd -p 8000 -h /www; i=0; while :; do echo "tick-$i-"; i=$((i+1)); sleep 0.1; done`,
		"web.yaml": kubeServer("web", image, 1, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', '.', only=['www'], live_update=[sync('www', '/www')])
k8s_yaml('web.yaml')
k8s_resource('web', port_forwards=%d)`, image, port),
	})
	tick := regexp.MustCompile(`tick-(\d+)-`)
	p.Up()
	harness.AwaitPage(t, port, "/", "start")
	p.Live()

	for _, part := range []string{"kubelet", "kube-apiserver"} {
		harness.Restart(t, part)
		p.Write("www/index.html", "saved without "+part)
		harness.AwaitPage(t, port, "/", "saved without "+part)
		var latest string
		harness.Eventually(t, "the cluster to serve logs", func() bool {
			latest = tick.FindString(p.TryKubectl("logs", "deployment/web", "--tail=1").Stdout)
			return latest != ""
		})
		kubeAwaitLog(p, "web", latest)
	}
	for i, match := range tick.FindAllStringSubmatch(p.Run("logs", "web"), -1) {
		if match[1] != strconv.Itoa(i) {
			t.Fatalf("line %d of the pod's log is %s: one was lost or doubled", i, match[0])
		}
	}
	// The cluster's own parts would back off for up to a minute, at the expense of the next test.
	for _, part := range []string{"kube-controller-manager", "kube-scheduler", "kubelet"} {
		harness.Restart(t, part)
	}
}
