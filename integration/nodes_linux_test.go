package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/driver/node"
)

const nodeClaim = `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: www}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`

// The keeper serves a file that it writes only once, so its text tells the first node that had the volume.
const nodeWorkload = `---
{apiVersion: v1, kind: Service, metadata: {name: keeper}, spec: {selector: {app: keeper}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: keeper-%[2]s, labels: {app: keeper}}, spec: {nodeName: %[2]s,
  volumes: [{name: www, persistentVolumeClaim: {claimName: www}}],
  containers: [{name: c, image: "%[1]s", volumeMounts: [{name: www, mountPath: /www}],
    command: [sh, -c, "[ -s /www/index.html ] || echo made on %[2]s > /www/index.html; httpd -f -p 80 -h /www"]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: caller}, spec: {nodeName: control, containers: [{name: c, image: "%[1]s", command: [sleep, "9999"]}]}}
`

// testbedAddress is the one address of the testbed's network that is not loopback.
const testbedAddress = "10.99.0.1"

var (
	controlNode = node.Node{Name: "control", Slot: node.FirstSlot, Control: true}
	workNode    = node.Node{Name: "work", Slot: node.LastSlot, MilliCPU: 500, Memory: 1 << 30, Labels: map[string]string{"pool": "work"}}
)

// trialCluster is a cluster that a test drives through the node driver, with no daemon.
type trialCluster struct {
	*harness.Project
	*node.Site
	t   *testing.T
	ctx context.Context
}

func newTrialCluster(t *testing.T, p *harness.Project, cluster node.Cluster) *trialCluster {
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	t.Cleanup(cancel)
	c := &trialCluster{Project: p, t: t, ctx: ctx}
	cluster.Name, cluster.Dir, cluster.Network = harness.UniqueName("nodes"), p.Path("cluster"), netip.MustParsePrefix("10.98.0.0/24")
	_, err := node.Check(ctx, cluster, "")
	c.must(err)
	c.Site, err = node.Open(cluster)
	c.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.TryKubectl("describe", "pods").Stdout)
			for _, name := range []string{"hub", "control", "work"} {
				t.Logf("%s: %s\n%s", name, c.NodeLog(context.Background(), name, ""), c.NodeLog(context.Background(), name, "kubelet"))
			}
		}
		c.must(c.Destroy(context.Background()))
	})
	p.Env = append(p.Env, "KUBECONFIG="+p.Path("kubeconfig"))
	return c
}

func (c *trialCluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *trialCluster) start(nodes ...node.Node) {
	c.t.Helper()
	c.must(c.StartHub(c.ctx))
	for _, n := range nodes {
		c.must(c.StartNode(c.ctx, n))
	}
	c.must(c.AwaitAPI(c.ctx, controlNode.Name))
	kubeconfig, err := c.Kubeconfig("nodes", 0, "")
	c.must(err)
	c.Write("kubeconfig", string(kubeconfig))
}

// kubectl repeats a command until it works and prints something.
func (c *trialCluster) kubectl(args ...string) (out string) {
	c.t.Helper()
	harness.Eventually(c.t, "kubectl "+strings.Join(args, " "), func() bool {
		r := c.TryKubectl(args...)
		out = r.Stdout
		return r.Code == 0 && out != ""
	})
	return out
}

func (c *trialCluster) apply(objects string) {
	c.t.Helper()
	c.Write("objects.yaml", objects)
	c.kubectl("apply", "--validate=false", "-f", "objects.yaml")
}

// claimVolume waits for the volume, since a kubelet that finds a claim unbound backs off.
func (c *trialCluster) claimVolume() {
	c.t.Helper()
	c.apply(c.Addons() + nodeClaim)
	c.kubectl("get", "pvc/www", "-o", "jsonpath={.spec.volumeName}")
	c.kubectl("get", "serviceaccount/default", "configmap/kube-root-ca.crt")
}

// pushBusybox returns the image's name in the cluster's registry.
func (c *trialCluster) pushBusybox() string {
	image := c.Registry() + "/busybox"
	c.Docker("tag", "busybox", image)
	c.Docker("push", image)
	c.Docker("rmi", image)
	return image
}

func (c *trialCluster) expectPage(url, want string) {
	c.t.Helper()
	if got := c.kubectl("exec", "caller", "--", "timeout", "5", "wget", "-qO-", url); got != want {
		c.t.Errorf("a pod got %q from %s, want %q", got, url, want)
	}
}

func (c *trialCluster) expectTemplate(n node.Node) {
	c.t.Helper()
	facts := func(n *corev1.Node) []any { return []any{n.Labels, n.Status.Capacity, n.Status.Allocatable} }
	harness.Eventually(c.t, fmt.Sprintf("%s to be like its template, %v", n.Name, facts(c.Template(n))), func() bool {
		var got corev1.Node
		c.must(yaml.Unmarshal([]byte(c.kubectl("get", "node", n.Name, "-o", "yaml")), &got))
		return equality.Semantic.DeepEqual(facts(&got), facts(c.Template(n)))
	})
}

// expectOnlyOwnUserAt asks for a page of the registry as this user and as another.
func (c *trialCluster) expectOnlyOwnUserAt(registry string) {
	c.t.Helper()
	for user, admitted := range map[uint32]bool{uint32(os.Geteuid()): true, 65534: false} {
		curl := c.Command("curl", "-qsf", "--noproxy", "*", "http://"+registry+"/v2/busybox/tags/list")
		curl.Dir, curl.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		if out, err := curl.Output(); strings.Contains(string(out), "latest") != admitted {
			c.t.Errorf("user %d got %q from the registry (%v)", user, out, err)
		}
	}
}

func (c *trialCluster) expectRenewedCertificate() {
	c.t.Helper()
	for _, name := range []string{"first.localhost", "second.localhost"} {
		renamed := controlNode
		renamed.APINames = []string{name}
		c.must(c.RenewAPICertificate(c.ctx, renamed))
		harness.Eventually(c.t, "a certificate for "+name, func() bool {
			conn, err := tls.Dial("tcp", "127.0.0.1:"+strconv.Itoa(c.APIPort()), &tls.Config{InsecureSkipVerify: true})
			if err != nil {
				return false
			}
			defer func() { _ = conn.Close() }()
			return conn.ConnectionState().PeerCertificates[0].VerifyHostname(name) == nil
		})
	}
}

// expectDataToOutliveNodes replaces the work node, and stops the whole cluster as a reboot would.
// Meanwhile another program takes the registry's port, by which the image is named.
func (c *trialCluster) expectDataToOutliveNodes(image string) {
	c.t.Helper()
	c.must(c.RemoveNode(c.ctx, workNode.Name))
	c.kubectl("delete", "--force", "--ignore-not-found", "pod/keeper-work", "node/work")
	registry, apiPort := c.Registry(), c.APIPort()
	for _, name := range []string{"hub", controlNode.Name} {
		c.must(c.StopNode(c.ctx, name))
	}
	c.must(c.AwaitHubEnd(c.ctx))
	squatter, err := net.Listen("tcp4", registry)
	c.must(err)
	defer squatter.Close()
	heir := node.Node{Name: "heir", Slot: node.LastSlot - 1}
	c.start(controlNode, heir)
	if c.Registry() == registry || c.APIPort() != apiPort {
		c.t.Errorf("%s and port %d have become %s and %d", registry, apiPort, c.Registry(), c.APIPort())
	}
	c.kubectl("get", "node", heir.Name)
	c.apply(fmt.Sprintf(nodeWorkload, image, heir.Name))
	c.expectPage("http://keeper", "made on work\n")
}

// serveOutside starts a web server outside the cluster. It also counts, and refuses, the requests for a proxy.
func serveOutside(t *testing.T) (port string, proxied *atomic.Int32) {
	proxied = new(atomic.Int32)
	port = strconv.Itoa(harness.FreePort(t))
	ln, err := net.Listen("tcp", testbedAddress+":"+port)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect && r.Host == "images.test:443" {
			proxied.Add(1)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprint(w, "outside")
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return port, proxied
}

// serveNames starts a resolver that gives the testbed's address for outside.test, and returns its own.
func serveNames(t *testing.T) string {
	unique := harness.FreePort(t)
	address := fmt.Sprintf("127.53.%d.%d", unique>>8, unique&0xff)
	conn, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, asker, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if q := m.Questions[0]; q.Name.String() != "outside.test." {
				m.RCode = dnsmessage.RCodeNameError
			} else if q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body: &dnsmessage.AResource{A: netip.MustParseAddr(testbedAddress).As4()}}}
			}
			answer, _ := m.Pack()
			_, _ = conn.WriteTo(answer, asker)
		}
	}()
	return address
}

// TestNodesInNamespaces covers the ways out of a cluster, who may come in, and what outlives nodes.
func TestNodesInNamespaces(t *testing.T) {
	harness.NeedTestbed(t)
	port, proxied := serveOutside(t)
	// Each box starts in a mount namespace of its own, where this makes the test's resolver the machine's.
	p := harness.New(t, harness.Files{"resolv.conf": "nameserver " + serveNames(t) + "\n"})
	p.Write("joust", fmt.Sprintf("#!/bin/sh -e\nmount --make-rprivate /\nmount --bind '%s' /etc/resolv.conf\nexec '%s' \"$@\"\n", p.Path("resolv.conf"), harness.Binary))
	if err := os.Chmod(p.Path("joust"), 0o755); err != nil {
		t.Fatal(err)
	}
	c := newTrialCluster(t, p, node.Cluster{Driver: node.DriverNamespace, Env: os.Environ(), Joust: p.Path("joust")})
	behindProxy := workNode
	behindProxy.ProxyEnv = []string{"HTTPS_PROXY=http://outside.test:" + port, "HTTP_PROXY=http://outside.test:" + port}
	c.start(controlNode, behindProxy)
	image := c.pushBusybox()
	c.expectOnlyOwnUserAt(c.Registry())
	c.expectTemplate(controlNode)
	c.expectTemplate(workNode)
	c.claimVolume()
	c.apply(fmt.Sprintf(nodeWorkload, image, workNode.Name) +
		"---\n{apiVersion: v1, kind: Pod, metadata: {name: far}, spec: {nodeName: work, containers: [{name: c, image: images.test/far}]}}")
	c.expectPage("http://keeper", "made on work\n")
	c.apply(strings.NewReplacer("www", "raw", "spec: {", "spec: {volumeMode: Block, ").Replace(nodeClaim))
	harness.Eventually(t, "a claim for a block device to be told why it waits", func() bool {
		return strings.Contains(c.kubectl("describe", "pvc/raw"), "makes only empty folders")
	})
	c.expectPage("http://outside.test:"+port, "outside")
	harness.Eventually(t, "a pull through the proxy", func() bool { return proxied.Load() > 0 })

	c.expectDataToOutliveNodes(image)
	volumes := filepath.Join(c.Site.Dir, "volumes", "*")
	if found, _ := filepath.Glob(volumes); len(found) != 1 {
		t.Errorf("the volumes are %v", found)
	}
	c.kubectl("delete", "--force", "--ignore-not-found", "--wait=false", "pod/keeper-heir", "pvc/www")
	harness.Eventually(t, "the volume to be reclaimed", func() bool { found, _ := filepath.Glob(volumes); return len(found) == 0 })

	if info, err := os.Stat(c.Site.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the cluster's folder is not private: %v, %v", info, err)
	}
	if len(c.traces()) == 0 {
		t.Error("a running cluster has no traces")
	}
	c.must(c.Destroy(c.ctx))
	if left := c.traces(); len(left) > 0 {
		t.Errorf("the cluster has left %v", left)
	}
}

// traces lists the cluster's files and cgroups, and the mount table of each process that has its storage mounted.
// Its interfaces and rules are in namespaces that only such processes hold.
func (c *trialCluster) traces() (found []string) {
	for _, pattern := range []string{c.Site.Dir + "/*", "/sys/fs/cgroup/*" + c.Name + "*", "/sys/fs/cgroup/unified/*" + c.Name + "*"} {
		matches, _ := filepath.Glob(pattern)
		found = append(found, matches...)
	}
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	for _, table := range tables {
		if mounts, _ := os.ReadFile(table); strings.Contains(string(mounts), filepath.Base(filepath.Dir(c.Dir))+"/project/cluster/") {
			found = append(found, table)
		}
	}
	return found
}

// TestNodesInContainers makes a node image, and then a cluster of it for a user who has no program installed.
func TestNodesInContainers(t *testing.T) {
	harness.NeedTestbed(t)
	port, _ := serveOutside(t)
	p := harness.New(t, nil)
	if r := p.Try("cluster", "image", "--tag", "Not a name"); r.Code == 0 || !strings.Contains(r.Stderr, "is not an image's name") {
		t.Errorf("a bad tag gives %+v", r)
	}
	nodeImage := strings.TrimSpace(p.Run("cluster", "image", "--tag", harness.UniqueName("node")+":1"))
	t.Cleanup(func() { p.Docker("rmi", nodeImage) })
	env := []string{"DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "PATH=" + p.Dir}
	for image, want := range map[string]string{"kindest/node:v1.34.0": "kind's image", "busybox": "not a node image", "absent": "has no image absent"} {
		if _, err := node.Check(t.Context(), node.Cluster{Driver: node.DriverDocker, Env: env, Image: image}, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the image %s gives %v, want %q", image, err, want)
		}
	}
	c := newTrialCluster(t, p, node.Cluster{Driver: node.DriverDocker, Env: env, Image: nodeImage})
	c.start(controlNode, workNode)
	image := c.pushBusybox()
	c.expectOnlyOwnUserAt(c.Registry())
	if r := p.Exec(p.Command("curl", "-qsf", "--noproxy", "*", "http://"+c.Address(0).String()+":5000/v2/")); r.Code == 0 {
		t.Error("the registry answers the host at the hub's own address")
	}
	c.expectTemplate(workNode)
	c.kubectl("get", "node", controlNode.Name)
	c.claimVolume()
	c.apply(fmt.Sprintf(nodeWorkload, image, workNode.Name))
	c.expectPage("http://keeper", "made on work\n")
	c.expectPage("http://"+testbedAddress+":"+port, "outside")
	// The engine's resolver knows the containers' names.
	c.kubectl("exec", "caller", "--", "nslookup", "-type=a", "joust-"+c.Name+"-hub.")
	c.expectRenewedCertificate()
	c.must(c.Trouble(c.ctx, workNode.Name))
	c.expectDataToOutliveNodes(image)

	held := func() string {
		return p.Docker("ps", "-aqf", "name="+c.Name) + p.Docker("volume", "ls", "-qf", "name="+c.Name) + p.Docker("network", "ls", "-qf", "name="+c.Name)
	}
	if held() == "" {
		t.Error("the engine holds nothing of a running cluster")
	}
	c.must(c.Destroy(c.ctx))
	if left := held() + strings.Join(c.traces(), " "); left != "" {
		t.Errorf("the cluster has left %s", left)
	}
}
