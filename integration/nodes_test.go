package integration

import (
	"bufio"
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/driver/node"
)

const nodePods = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: www}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {nodeSelector: {pool: work},
  volumes: [{name: www, persistentVolumeClaim: {claimName: www}}],
  containers: [{name: c, image: "%[1]s", volumeMounts: [{name: www, mountPath: /www}],
    command: [sh, -c, "echo hello > /www/index.html; httpd -f -p 80 -h /www"]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: caller}, spec: {nodeName: control, containers: [{name: c, image: "%[1]s", command: [sleep, "9999"]}]}}
`

// TestNodesInNamespaces makes a cluster of two real nodes, uses it, and removes it.
func TestNodesInNamespaces(t *testing.T) {
	harness.NeedTestbed(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	p := harness.New(t, nil)
	cluster := node.Cluster{Name: harness.UniqueName("nodes"), Dir: p.Path("cluster"), Driver: node.DriverNamespace,
		Network: netip.MustParsePrefix("10.98.0.0/24"), Env: os.Environ(), Joust: harness.Binary}
	_, err := node.Check(ctx, cluster, "")
	must(err)
	site, err := node.Open(cluster)
	must(err)
	t.Cleanup(func() { must(site.Destroy(context.Background())) })
	must(site.StartHub(ctx))
	must(site.StartNode(ctx, node.Node{Name: "control", Slot: node.FirstSlot, Control: true, MilliCPU: 1000, Memory: 1 << 30}))
	must(site.StartNode(ctx, node.Node{Name: "work", Slot: node.LastSlot, MilliCPU: 500, Memory: 1 << 30, Labels: map[string]string{"pool": "work"}}))
	must(site.AwaitAPI(ctx, "control"))

	kubeconfig, err := site.Kubeconfig("nodes", 0, "")
	must(err)
	p.Write("kubeconfig", string(kubeconfig))
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kubeconfig"))
	kubectl := func(what string, args ...string) (out string) {
		t.Helper()
		harness.Eventually(t, what, func() bool {
			r := p.TryKubectl(args...)
			out = r.Stdout
			return r.Code == 0 && out != ""
		})
		return out
	}
	image := site.Registry() + "/busybox"
	p.Docker("tag", "busybox", image)
	p.Docker("push", image)
	p.Docker("rmi", image)
	p.Write("addons.yaml", site.Addons())
	p.Write("pods.yaml", fmt.Sprintf(nodePods, image))
	kubectl("the add-ons", "apply", "-f", "addons.yaml")
	kubectl("both nodes", "wait", "--for=condition=Ready", "--timeout=0", "node/control", "node/work")
	kubectl("the pods to be admitted", "apply", "-f", "pods.yaml")
	if got := kubectl("the node", "get", "node", "work", "-o", "jsonpath={.status.allocatable.cpu} {.status.allocatable.memory}"); got != "500m 1Gi" {
		t.Errorf("pods may have %s", got)
	}
	if got := kubectl("a Service on the other node", "exec", "caller", "--", "timeout", "5", "wget", "-qO-", "http://web"); got != "hello\n" {
		t.Errorf("the Service said %q", got)
	}
	harness.Eventually(t, "the node port to answer through the hub", func() bool {
		conn, err := site.Dial(ctx, "tcp", netip.AddrPortFrom(site.Address(node.FirstSlot), 30080))
		if err != nil {
			return false
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		status, _ := bufio.NewReader(conn).ReadString('\n')
		return strings.Contains(status, "200 OK")
	})

	adopted, err := node.Open(cluster)
	must(err)
	must(adopted.StopNode(ctx, "work"))
	must(site.AwaitNodeEnd(ctx, "work"))
	if site.NodeRunning(ctx, "work") || !site.NodeRunning(ctx, "control") {
		t.Error("not just the stopped node has ended")
	}
	must(site.Destroy(ctx))
	if left, _ := os.ReadDir(cluster.Dir); len(left) > 0 || harness.Listening(adopted.APIPort()) {
		t.Errorf("the cluster has left %v, or its port", left)
	}
}
