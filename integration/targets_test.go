package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

// A second context, with a namespace of its own, stands for a second cluster.
func TestResourcesFollowTheirCluster(t *testing.T) {
	t.Parallel()
	image, here, there := harness.UniqueName("both"), harness.FreePort(t), harness.FreePort(t)
	other := harness.NewInCluster(t, nil)
	p := harness.NewInCluster(t, harness.Files{
		"app/www/index.html": "one",
		"app/Dockerfile":     "FROM busybox\nCOPY www /www\n" + `CMD ["sh", "-c", "trap exit TERM; echo I am $(hostname); httpd -f -p 8000 -h /www & wait"]`,
		"web.yaml":           kubeServer("web", image, 1, ""),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
docker_build('%s', 'app', live_update=[sync('app/www', '/www')])
k8s_yaml('web.yaml')
k8s_yaml('web.yaml', cluster='other')
k8s_custom_deploy('script', 'kubectl create configmap made -o yaml', 'kubectl delete configmap made --ignore-not-found', [], cluster='other')
k8s_resource('script', pod_readiness='ignore')
k8s_resource('web@default', port_forwards='%d:8000')
k8s_resource('web@other', port_forwards='%d:8000')
allow_k8s_contexts('other')
`, image, here, there),
	})
	current := func(field string) string {
		return p.Kubectl("config", "view", "--minify", "-o", "jsonpath={.contexts[0].context."+field+"}")
	}
	p.Kubectl("config", "set-context", "other", "--cluster", current("cluster"), "--user", current("user"), "--namespace", other.Namespace)
	p.Up()
	pods := map[string]string{}
	for name, owner := range map[string]*harness.Project{"web@default": p, "web@other": other} {
		pods[name] = kubeAwaitReady(p, name, 1)[0]
		owner.Kubectl("get", "pod", pods[name])
		kubeAwaitLog(p, name, "I am "+pods[name])
		if got := strings.TrimSpace(p.Run("exec", name, "--", "hostname")); got != pods[name] {
			t.Errorf("exec in %s reached %s, not %s", name, got, pods[name])
		}
	}
	p.Live()
	other.Kubectl("get", "configmap", "made")

	p.Write("app/www/index.html", "two")
	p.Live()
	harness.AwaitPage(t, here, "/", "two")
	harness.AwaitPage(t, there, "/", "two")
	if got := other.Kubectl("exec", pods["web@other"], "--", "cat", "/www/index.html"); got != "two" {
		t.Errorf("the first pod in the other cluster has %q, so it was not updated in place", got)
	}

	p.Run("stop", "--down")
	if left := kubeUID(p, "deployment/web") + kubeUID(other, "deployment/web") + kubeUID(other, "configmap/made"); left != "" {
		t.Errorf("down left the objects with the UIDs %s", left)
	}
}
