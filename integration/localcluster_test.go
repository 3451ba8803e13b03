package integration

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// everyNode has a pod on each node, control nodes too, that alone answers that node's ports.
const everyNode = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: every}
spec:
  selector: {matchLabels: {app: every}}
  template:
    metadata: {labels: {app: every}}
    spec:
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers: [{name: c, image: whichnode, env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: every}
spec:
  type: NodePort
  externalTrafficPolicy: Local
  selector: {app: every}
  ports: [{name: http, port: 80, nodePort: 30080}, {name: lines, port: 81, nodePort: 30081}, {name: udp, port: 82, nodePort: 30082, protocol: UDP}]
`

const onePod = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: one}
spec:
  selector: {matchLabels: {app: one}}
  template:
    metadata: {labels: {app: one}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: c, image: whichnode, env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]
---
{apiVersion: v1, kind: Service, metadata: {name: one}, spec: {selector: {app: one}, ports: [{port: 80}]}}
`

const whichNodeImage = "docker_build('whichnode', 'image', dockerfile_contents='FROM scratch\\nCOPY whichnode /\\nENTRYPOINT [\"/whichnode\"]')\n"

// devCluster is the cluster that TestNodesChangeInPlace edits.
type devCluster struct {
	*harness.Project
	count                          int
	labels, balancers, more        string
	http, sticky, lines, udp, kube int
}

func (c *devCluster) describe() {
	c.Write("Tiltfile", fmt.Sprintf(`
cluster('dev', control=[node_pool('ctl', count=1)], compute=[node_pool('work', count=%d, %s)], driver='namespace', default=True)
load_balancer('edge', 'dev', [
    lb_role('http', %d, 30080, ['work']),
    lb_role('sticky', %d, 30080, ['work'], sticky_sessions=True),
    lb_role('lines', %d, 30081, ['work'], proxy_protocol=True),
    lb_role('udp', %d, 30082, ['work'], protocol='udp'),
])
k8s_yaml('every.yaml')
`, c.count, c.labels, c.http, c.sticky, c.lines, c.udp)+whichNodeImage+c.balancers+c.more)
}

// edit saves the Tiltfile and returns the types of the tasks that the cluster has run for it.
func (c *devCluster) edit() string {
	c.T.Helper()
	before := c.AwaitCluster("dev", "to be there", func(*joustv1.LocalClusterStatus) bool { return true })
	c.describe()
	after := c.AwaitCluster("dev", "to take up the edit", func(s *joustv1.LocalClusterStatus) bool {
		return s.Checksum != before.Checksum && s.Phase == joustv1.ClusterDone
	})
	var tasks []string
	for _, task := range after.Workflow.Previous {
		if task.StartedAt.Equal(&before.Workflow.Previous[0].StartedAt) {
			break
		}
		tasks = slices.Insert(tasks, 0, string(task.Type))
	}
	return strings.Join(tasks, " ")
}

func (c *devCluster) kubectl(args ...string) string {
	c.T.Helper()
	return c.In("dev").Kubectl(args...)
}

// awaitAnswers waits until a round of questions is answered by exactly these nodes.
func awaitAnswers(t testing.TB, ask func() string, nodes ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("answers from ", nodes, " alone"), func() bool {
		answers := map[string]bool{}
		for range 8 {
			answers[ask()] = true
		}
		return slices.Equal(slices.Sorted(maps.Keys(answers)), nodes)
	})
}

func askUDP(port int) string {
	conn, err := net.Dial("udp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	fmt.Fprint(conn, "who?")
	answer := make([]byte, 100)
	n, _ := conn.Read(answer)
	return string(answer[:n])
}

// boxProcess returns any process that names the folder of a node or of the hub, or 0.
func boxProcess(p *harness.Project, cluster, box string) int {
	found, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range found {
		if args, _ := os.ReadFile(path); strings.Contains(string(args), p.Home) && strings.Contains(string(args), "/clusters/"+cluster+"/boxes/"+box) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	return 0
}

// firstProcess returns that of a node or of the hub. Its command line would not do, since a child that it has just forked has the same.
func firstProcess(p *harness.Project, cluster, box string) (pid int) {
	p.T.Helper()
	record, _ := os.ReadFile(filepath.Join(p.ClusterDir(cluster), "boxes", box, "process"))
	if _, err := fmt.Sscan(string(record), &pid); err != nil || pid <= 0 || boxProcess(p, cluster, box+"/") == 0 {
		p.T.Fatalf("%s does not run, and its record is %q", box, record)
	}
	return pid
}

func killBox(p *harness.Project, cluster, box string) {
	p.T.Helper()
	if process, err := os.FindProcess(firstProcess(p, cluster, box)); err != nil || process.Kill() != nil {
		p.T.Fatalf("%s has no process to kill", box)
	}
}

func TestNodesChangeInPlace(t *testing.T) {
	p := harness.NewWithNodes(t, harness.Files{"every.yaml": everyNode, "kubeconfig": "# the user's own\n"}, "dev")
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kubeconfig"))
	harness.BuildStatic(t, "./integration/testdata/whichnode", p.Path("image/whichnode"))
	c := &devCluster{Project: p, count: 2, labels: "labels={'tier': 'a', 'old': 'yes'}",
		http: harness.FreePort(t), sticky: harness.FreePort(t), lines: harness.FreePort(t), udp: harness.FreePort(t), kube: harness.FreePort(t)}
	c.describe()
	if plan := p.Run("cluster", "plan"); !strings.Contains(plan, "Create dev with 3 nodes") || !strings.Contains(plan, "join") || boxProcess(p, "dev", "") != 0 {
		t.Fatalf("the first plan has started something, or is:\n%s", plan)
	}
	p.Up()
	c.AwaitNodes("dev", "dev-ctl-1", "dev-work-1", "dev-work-2")
	awaitAnswers(t, c.askHTTP, "dev-work-1", "dev-work-2")
	p.Live()
	if plan := p.Run("cluster", "plan", "-o", "json"); strings.Contains(plan, `"stages"`) {
		t.Errorf("the plan is not empty:\n%s", plan)
	}
	for _, step := range []func(){c.servesRoles, c.keepsPodsThroughEdits, c.growsAndShrinks, c.replacesADeadNode, c.outlivesTheDaemon} {
		if step(); t.Failed() {
			return
		}
	}
}

func (c *devCluster) askHTTP() string { return harness.Fetch(c.http, "/") }

func (c *devCluster) servesRoles() {
	t := c.T
	awaitAnswers(t, func() string { return askUDP(c.udp) }, "dev-work-1", "dev-work-2")
	harness.Eventually(t, "a sticky client to stay on one node", func() bool {
		first := harness.Fetch(c.sticky, "/")
		lb := harness.Get[joustv1.ClusterLoadBalancer](c.Project, "loadbalancer", "edge")
		if lb == nil {
			return false
		}
		for range 6 {
			if harness.Fetch(c.sticky, "/") != first {
				return false
			}
		}
		backends := lb.Status.Roles[1].Backends
		return first != "" && len(backends) == 2 && backends[0].Healthy && backends[1].Healthy
	})
	var control string
	harness.Eventually(t, "the control node's pod to have an address", func() bool {
		control = c.kubectl("get", "pods", "--field-selector", "spec.nodeName=dev-ctl-1", "-o", "jsonpath={.items[*].status.podIP}")
		return control != ""
	})
	awaitAnswers(t, func() string { return harness.Fetch(c.http, "/call?url=http://"+control) }, "dev-work-1 called dev-ctl-1", "dev-work-2 called dev-ctl-1")
	harness.Eventually(t, "a pod to reach a Service by name", func() bool { return strings.Contains(harness.Fetch(c.http, "/call?url=http://every"), " called dev-") })
	for _, node := range []string{"dev-ctl-1", "dev-work-1", "dev-work-2"} {
		c.Daemon().AwaitOutput("serving on " + node)
	}
}

func (c *devCluster) keepsPodsThroughEdits() {
	t := c.T
	var conn net.Conn
	var lines *bufio.Reader
	var header string
	// The load balancer gives a node one second to take a connection, which a busy machine can miss.
	harness.Eventually(t, "a node to take a connection", func() bool {
		var err error
		if conn, err = net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(c.lines)); err != nil {
			t.Fatal(err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(20 * time.Second))
		lines = bufio.NewReader(conn)
		if header, err = lines.ReadString('\n'); err != nil {
			conn.Close()
		}
		return err == nil
	})
	defer conn.Close()
	if client := conn.LocalAddr().(*net.TCPAddr); header != fmt.Sprintf("PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\n", client.Port, c.lines) {
		t.Errorf("the backend first read %q", header)
	}
	pods := func() string {
		return c.kubectl("get", "pods", "-o", "jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	var before string
	harness.Eventually(t, "three containers", func() bool { before = pods(); return len(strings.Fields(before)) == 3 })

	c.kubectl("label", "node", "dev-work-1", "theirs=yes")
	c.labels = "labels={'tier': 'b'}, annotations={'note': 'hi'}, taints=['only=us:PreferNoSchedule']"
	if tasks := c.edit(); tasks != "PatchNodes" {
		t.Errorf("a label edit ran %q", tasks)
	}
	got := c.kubectl("get", "node", "dev-work-1", "-o", "jsonpath={.metadata.labels['tier','old','theirs']} {.metadata.annotations.note} {.spec.taints[*].key}")
	if got != "b yes hi only" {
		t.Errorf("the node has %q", got)
	}

	api := fmt.Sprintf("[lb_role('api', %d, 6443, ['ctl'])]", c.kube)
	for _, move := range []struct{ balancers, tasks, name string }{
		{"load_balancer('front', 'dev', " + api + ")\n", "AddLoadBalancer MoveAPIEndpoint", "front.dev.localhost"},
		{"load_balancer('front', 'dev', " + api + ", hostname='k8s')\n", "ReplaceDNS MoveAPIEndpoint", "k8s.dev.localhost"},
		{"load_balancer('back', 'dev', " + api + ")\n", "AddLoadBalancer MoveAPIEndpoint DeleteLoadBalancer", "back.dev.localhost"},
		{"", "MoveAPIEndpoint DeleteLoadBalancer", ""},
	} {
		c.balancers = move.balancers
		if tasks := c.edit(); tasks != move.tasks {
			t.Errorf("moving the API endpoint to %q ran %q", move.name, tasks)
		}
		server := c.kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server} {.clusters[0].cluster.tls-server-name}")
		if through := fmt.Sprintf("https://127.0.0.1:%d %s", c.kube, move.name); (server == through) != (move.name != "") || harness.Listening(c.kube) != (move.name != "") {
			t.Errorf("with the API endpoint at %q the kubeconfig has %q", move.name, server)
		}
		harness.Eventually(t, "kubectl to reach the API server", func() bool { return c.In("dev").TryKubectl("get", "nodes").Code == 0 })
	}

	c.count = 300
	c.describe()
	c.AwaitResource("(Tiltfile)", "refused", func(s *joustv1.ResourceStatus) bool { return s.Failure != nil })
	c.count = 2
	c.describe()
	c.Live()

	_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
	fmt.Fprintln(conn, "still there")
	if line, _ := lines.ReadString('\n'); line != "still there\n" || pods() != before {
		t.Errorf("the edits have restarted a pod, or cut a connection, which answers %q", line)
	}
}

func (c *devCluster) growsAndShrinks() {
	t := c.T
	c.count = 3
	if tasks := c.edit(); tasks != "AddNodes" {
		t.Errorf("a third node ran %q", tasks)
	}
	awaitAnswers(t, c.askHTTP, "dev-work-1", "dev-work-2", "dev-work-3")
	forward := harness.FreePort(t)
	c.kubectl("cordon", "dev-work-1", "dev-work-2")
	c.Write("one.yaml", onePod)
	c.more = fmt.Sprintf("k8s_yaml('one.yaml')\nk8s_resource('one', port_forwards='%d:80')\n", forward)
	c.describe()
	harness.AwaitPage(t, forward, "/", "dev-work-3")
	c.kubectl("uncordon", "dev-work-1", "dev-work-2")

	c.count = 1
	if tasks := c.edit(); tasks != "DeleteNodes" {
		t.Errorf("going down to one node ran %q", tasks)
	}
	c.Daemon().AwaitOutput("Evicted default/one-")
	harness.AwaitPage(t, forward, "/", "dev-work-1")
	if nodes := strings.Fields(c.kubectl("get", "nodes", "-o", "name")); !slices.Equal(nodes, []string{"node/dev-ctl-1", "node/dev-work-1"}) {
		t.Errorf("the Nodes are %q", nodes)
	}
	if boxProcess(c.Project, "dev", "dev-work-2") != 0 || boxProcess(c.Project, "dev", "dev-work-3") != 0 {
		t.Error("a removed node still runs")
	}
	harness.Eventually(t, "the hub to have only two nodes' interfaces", func() bool {
		links := c.Output(c.Command("nsenter", "--net", "--target", strconv.Itoa(firstProcess(c.Project, "dev", "hub")), "ip", "-oneline", "link", "show", "type", "veth"))
		return strings.Count(links, "\n") == 2
	})
}

func (c *devCluster) replacesADeadNode() {
	killBox(c.Project, "dev", "dev-work-1")
	c.AwaitNodes("dev", "dev-ctl-1", "dev-work-4")
	awaitAnswers(c.T, c.askHTTP, "dev-work-4")
	harness.AwaitPage(c.T, c.http, "/call?url=http://one", "dev-work-4 called dev-work-4")
}

func (c *devCluster) outlivesTheDaemon() {
	t := c.T
	c.Daemon().Stop(os.Interrupt)
	direct := strings.TrimSpace(c.Run("cluster", "kubeconfig", "--direct"))
	c.Kubectl("--kubeconfig", direct, "get", "deployment", "one")
	c.Run("down")
	if left := c.Kubectl("--kubeconfig", direct, "get", "deployments,daemonsets", "-o", "name"); left != "" {
		t.Errorf("down has left %s", left)
	}
	dir := c.ClusterDir("dev")
	c.Run("cluster", "delete", "dev")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	if left, _ := filepath.Glob(dir + "*"); len(left) > 0 || boxProcess(c.Project, "dev", "") != 0 || strings.Contains(string(mounts), dir) {
		t.Errorf("the cluster has left a process, a mount or %q", left)
	}
	if c.Read("kubeconfig") != "# the user's own\n" {
		t.Error("the user's kubeconfig was changed")
	}
}
