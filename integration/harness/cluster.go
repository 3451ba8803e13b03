package harness

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Allow is the Tiltfile line that admits the testbed's context.
const Allow = "allow_k8s_contexts('testbed')\n"

// NeedTestbed skips the test unless it runs beside the cluster, engine and registry of scripts/testbed.
func NeedTestbed(t testing.TB) {
	t.Helper()
	if os.Getenv("JOUST_TESTBED") != "1" {
		Skip(t, "it needs the testbed, which `make test` starts")
	}
}

// UniqueName returns a lower-case name that no other test has, for images and Compose projects.
func UniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// NewInCluster is New and UseCluster.
func NewInCluster(t testing.TB, files Files) *Project {
	t.Helper()
	return New(t, files).UseCluster()
}

// UseCluster gives the project a kubeconfig whose namespace is a new one, deleted when the test ends.
func (p *Project) UseCluster() *Project {
	p.T.Helper()
	NeedTestbed(p.T)
	config, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	p.must(err)
	p.Namespace = UniqueName("test")
	path := filepath.Join(p.scratch, "kubeconfig")
	p.must(os.WriteFile(path, []byte(strings.Replace(string(config), "namespace: default", "namespace: "+p.Namespace, 1)), 0o600))
	p.Env = append(p.Env, "KUBECONFIG="+path)
	p.Kubectl("create", "namespace", p.Namespace)
	p.T.Cleanup(func() {
		p.TryKubectl("delete", "deployments,statefulsets,jobs", "--all", "--wait=false")
		p.TryKubectl("delete", "namespace", p.Namespace, "--wait=false")
	})
	Eventually(p.T, "the namespace's service account", func() bool { return p.TryKubectl("get", "serviceaccount", "default").Code == 0 })
	return p
}

func (p *Project) kubectl(args []string) *exec.Cmd {
	// One cache of discovery for all tests saves each a slow first call.
	cache := filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "kubectl-cache")
	return p.Command("kubectl", append([]string{"--cache-dir", cache}, args...)...)
}

// Kubectl runs kubectl, which must succeed, and returns its standard output.
func (p *Project) Kubectl(args ...string) string { p.T.Helper(); return p.Output(p.kubectl(args)) }

// TryKubectl runs kubectl to its end, whatever that is.
func (p *Project) TryKubectl(args ...string) Result { p.T.Helper(); return p.Exec(p.kubectl(args)) }

// Docker runs docker, which must succeed, and returns its standard output.
func (p *Project) Docker(args ...string) string {
	p.T.Helper()
	return p.Output(p.Command("docker", args...))
}

// NeedOutage skips a test that restarts parts of the testbed, unless it has the testbed to itself.
// `make test` runs those, whose names start with TestOutage, after the others.
func NeedOutage(t testing.TB) {
	t.Helper()
	NeedTestbed(t)
	if os.Getenv("JOUST_OUTAGE") != "1" {
		Skip(t, "it restarts parts of the testbed: set JOUST_OUTAGE=1 and run it alone")
	}
}

// Restart kills a part of the testbed, such as kube-apiserver, kubelet, dockerd or registry. It comes back by itself.
func Restart(t testing.TB, part string) {
	t.Helper()
	if out, err := exec.Command(filepath.Join(Root, "scripts", "testbed"), "restart", part).CombinedOutput(); err != nil {
		t.Fatalf("restarting %s: %v\n%s", part, err, out)
	}
}
