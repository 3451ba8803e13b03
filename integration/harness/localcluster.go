package harness

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// NewWithNodes is New for a project that makes these clusters, which are deleted when the test ends.
// Such a test takes the whole machine: name it TestNodes..., and do not make it parallel.
func NewWithNodes(t testing.TB, files Files, clusters ...string) *Project {
	t.Helper()
	NeedTestbed(t)
	p := New(t, files)
	t.Cleanup(func() {
		for _, name := range clusters {
			if r := p.Try("cluster", "delete", name); strings.Contains(p.Run("cluster", "list"), name+" ") {
				t.Errorf("the cluster %s is left: %s", name, r.Stderr)
			}
		}
	})
	return p
}

// AwaitCluster waits until a LocalCluster's status passes done, and returns it.
func (p *Project) AwaitCluster(name, what string, done func(*joustv1.LocalClusterStatus) bool) (status *joustv1.LocalClusterStatus) {
	p.T.Helper()
	Eventually(p.T, "the cluster "+name+" "+what, func() bool {
		cluster := Get[joustv1.LocalCluster](p, "localcluster", name)
		if cluster == nil {
			return false
		}
		status = &cluster.Status
		return done(status)
	})
	return status
}

// AwaitNodes waits until a cluster has nothing left to do and exactly these nodes, all Ready.
func (p *Project) AwaitNodes(cluster string, nodes ...string) *joustv1.LocalClusterStatus {
	p.T.Helper()
	return p.AwaitCluster(cluster, "to have "+strings.Join(nodes, ", "), func(s *joustv1.LocalClusterStatus) bool {
		return s.Phase == joustv1.ClusterDone && len(s.Nodes) == len(nodes) &&
			!slices.ContainsFunc(s.Nodes, func(n joustv1.ClusterNode) bool { return !n.Ready || !slices.Contains(nodes, n.Name) })
	})
}

// ClusterDir returns the private folder of one of the project's clusters.
func (p *Project) ClusterDir(name string) string {
	p.T.Helper()
	found, _ := filepath.Glob(filepath.Join(p.Home, ".local/state/joust/projects/*/clusters", name))
	if len(found) != 1 {
		p.T.Fatalf("the cluster %s has the folders %q", name, found)
	}
	return found[0]
}

// In returns a view of the project whose Kubectl reaches one of its clusters, through the API role if there is one.
func (p *Project) In(cluster string) *Project {
	p.T.Helper()
	aimed := *p
	aimed.Env = append(slices.Clone(p.Env), "KUBECONFIG="+filepath.Join(p.ClusterDir(cluster), "kubeconfig"))
	return &aimed
}

// Gate puts a program of that name first on the project's PATH, in front of the real one.
// It waits while the file gates/NAME.hold exists, and fails while gates/NAME.fail does.
func (p *Project) Gate(program string) {
	p.T.Helper()
	genuine, err := exec.LookPath(program)
	p.must(err)
	flag := strconv.Quote(p.Path("gates/" + program))
	p.Write("gates/bin/"+program, `#!/bin/sh
if [ "$1" != --version ]; then
  while [ -e `+flag+`.hold ]; do touch `+flag+`.held; sleep 0.1; done
  if [ -e `+flag+`.fail ]; then echo "broken on purpose" >&2; exit 1; fi
fi
exec `+strconv.Quote(genuine)+` "$@"
`)
	for _, entry := range slices.Backward(p.Env) {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			p.Env = append(p.Env, "PATH="+p.Path("gates/bin")+":"+path)
			return
		}
	}
}
