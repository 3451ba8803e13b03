package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// withoutNodePrograms leaves on the project's PATH only a shell, so that every cluster is refused.
func withoutNodePrograms(p *harness.Project) *harness.Project {
	p.T.Helper()
	bin := p.T.TempDir()
	if err := os.Symlink(harness.NeedProgram(p.T, "sh"), filepath.Join(bin, "sh")); err != nil {
		p.T.Fatal(err)
	}
	p.Env = append(p.Env, "PATH="+bin, "DOCKER_HOST=unix://"+filepath.Join(bin, "no-engine"))
	return p
}

type printedPlan struct {
	Name    string
	Refused bool
	Tasks   []joustv1.ClusterTaskSpec
	Notices []joustv1.ClusterNotice
}

func (p printedPlan) has(reason string) bool {
	return slices.ContainsFunc(p.Notices, func(n joustv1.ClusterNotice) bool { return n.Reason == reason })
}

// refusedPlans returns the plans of a project that cannot be made here.
func refusedPlans(p *harness.Project, args ...string) (plans []printedPlan) {
	p.T.Helper()
	r := p.Try(append([]string{"cluster", "plan", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(r.Stdout), &plans); err != nil || r.Code != 1 || len(plans) == 0 {
		p.T.Fatalf("exit code %d, %v:\n%s%s", r.Code, err, r.Stdout, r.Stderr)
	}
	return plans
}

// failsSaying checks that a command exits with 1, and prints each of parts.
func failsSaying(p *harness.Project, command string, parts ...string) {
	p.T.Helper()
	r := p.Try(strings.Fields(command)...)
	for _, part := range parts {
		if r.Code != 1 || !strings.Contains(r.Stdout+r.Stderr, part) {
			p.T.Errorf("joust %s: want exit code 1 and %q, got %d:\n%s%s", command, part, r.Code, r.Stdout, r.Stderr)
		}
	}
}

func TestClusterCommandsWithNoCluster(t *testing.T) {
	t.Parallel()
	p := withoutNodePrograms(harness.Example(t, "cluster"))
	p.Write("Tiltfile", "print('said by the Tiltfile')\n"+p.Read("Tiltfile"))

	plan := refusedPlans(p)[0]
	var stages []string
	for _, stage := range plan.Tasks[0].Stages {
		stages = append(stages, stage.Name)
	}
	if create := plan.Tasks[0]; plan.Name != "demo" || create.Type != joustv1.TaskCreate || len(create.Nodes) != 3 || strings.Join(stages, " ") != "infra setup join kube" {
		t.Errorf("the plan is %+v", plan)
	}
	if !plan.Refused || !plan.has("MissingBinary") && !plan.has("NeedsRoot") {
		t.Errorf("the notices are %v", plan.Notices)
	}
	failsSaying(p, "cluster plan", "said by the Tiltfile", "demo: refused", "1. Create", "demo-work-", "Refusal ")
	failsSaying(p, "cluster plan -o yaml", `"yaml" is unknown`)
	if text := p.Run("cluster", "plan", "compile"); text != "The Tiltfile enables no cluster.\n" {
		t.Errorf("got %q", text)
	}
	if text := p.Run("cluster", "list") + p.Run("cluster", "list", "--json") + p.Run("cluster", "status", "--json"); text != "There is no cluster on this machine.\n[]\n[]\n" {
		t.Errorf("planning made something: %q", text)
	}

	failsSaying(p, "cluster status", "has no cluster", "joust up")
	failsSaying(p, "cluster kubeconfig demo", `no cluster named "demo"`)
	failsSaying(p, "cluster retry", "no joust is running")
	failsSaying(p, "cluster delete", "name the one cluster")
	failsSaying(p, "cluster delete demo", `no cluster named "demo"`, "joust cluster list")
	failsSaying(p, "cluster delete .. --file /gone/Tiltfile", `/gone/Tiltfile has no cluster named ".."`)
	failsSaying(p, "cluster destroy", `unknown command "destroy"`)

	// There is no context either, so this would fail if it looked for one.
	if text := p.Run("down"); strings.Contains(text, "deleted") {
		t.Errorf("down said %q", text)
	}

	p.Write("Tiltfile", "node_pool('idle', count=1)\ncluster('dev', network='10.96.0.0/24')\n")
	failsSaying(p, "cluster plan", `Tiltfile:1:10: NodePool "idle": no cluster uses it`, `Tiltfile:2:8: LocalCluster "dev": network`)
}

func TestARefusedImportInTheDaemon(t *testing.T) {
	t.Parallel()
	manifest, err := os.ReadFile(filepath.Join(harness.Root, "internal", "claudie", "testdata", "shop.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Replace(string(manifest), "providerType: gcp", "providerType: gcp\n      token: hunter2", 1)
	p := withoutNodePrograms(harness.New(t, harness.Files{"Tiltfile": "claudie_manifest('shop.yaml', driver='namespace')\n", "shop.yaml": text}))

	plans := refusedPlans(p)
	if eu, lab := plans[0], plans[1]; len(eu.Tasks) == 0 || eu.has("StaticPool") || !eu.has("DNSLocal") || len(lab.Tasks) > 0 || !lab.has("StaticPool") {
		t.Errorf("the plans are %+v", plans)
	}
	if only := refusedPlans(p, "lab"); len(only) != 1 || only[0].Name != "lab" {
		t.Errorf("asked for lab, and got %+v", only)
	}

	p.Up()
	failed := func(updates int) func(*joustv1.ResourceStatus) bool {
		return func(s *joustv1.ResourceStatus) bool { return len(s.History) >= updates && s.History[0].Error != "" }
	}
	p.AwaitResource("eu", "refused", failed(1))
	p.AwaitResource("lab", "refused", failed(1))
	var statuses []struct {
		FromDaemon, Running bool
		Status              joustv1.LocalClusterStatus
	}
	harness.Eventually(t, "the refusal in the status", func() bool {
		return json.Unmarshal([]byte(p.Run("cluster", "status", "lab", "--json")), &statuses) == nil && statuses[0].Status.Phase == joustv1.ClusterError
	})
	if lab := statuses[0]; !lab.FromDaemon || lab.Running || !strings.Contains(p.Run("cluster", "status"), "StaticPool") {
		t.Errorf("the status is %+v", lab)
	}
	failsSaying(p, "cluster retry", "the clusters eu, lab")
	failsSaying(p, "cluster retry labs", `did you mean "lab"`)
	p.Run("cluster", "retry", "lab")
	p.AwaitResource("lab", "refused again", failed(2))

	// A bad edit names its line, and the last good description stays.
	p.Write("shop.yaml", strings.Replace(text, "max: 3", "max: 300", 1))
	load := p.AwaitResource("(Tiltfile)", "a failed load", failed(2))
	if !strings.Contains(load.History[0].Error, `shop.yaml:25: NodePool "hands": max`) {
		t.Errorf("the load failed with %q", load.History[0].Error)
	}
	tables := p.Run("get", "localcluster,nodepool,loadbalancer,loadbalancerrole")
	for _, cell := range []string{"Error", "1-3", "www.shop.example.localhost", "30053"} {
		if !strings.Contains(tables, cell) {
			t.Errorf("%q is not in:\n%s", cell, tables)
		}
	}
	if r := p.Try("patch", "nodepool", "hands", "--type=merge", "-p", `{"spec":{"count":1}}`); r.Code == 0 || !strings.Contains(r.Stderr, "either count") {
		t.Errorf("the API took a pool with both count and max: %s%s", r.Stdout, r.Stderr)
	}

	seen := p.Run("logs") + p.Run("get", "localcluster,nodepool,loadbalancer,loadbalancerrole,resource", "-o", "yaml") + p.Daemon().Output()
	if !strings.Contains(seen, `unknown field "providers[0].token"`) || strings.Contains(seen, "hunter2") {
		t.Errorf("want the field's name and not its value:\n%s", seen)
	}
}

func TestNodesRunTheExample(t *testing.T) {
	p := harness.NewWithNodes(t, harness.Files{"kubeconfig": "# the user's own, which has no context\n"}, "demo")
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(harness.Root, "examples", "cluster"))); err != nil {
		t.Fatal(err)
	}
	web, api := harness.FreePort(t), harness.FreePort(t)
	p.Env = append(p.Env, fmt.Sprint("WEB_PORT=", web), "DRIVER=namespace", "KUBECONFIG="+p.Path("kubeconfig"))
	tiltfile := p.Read("Tiltfile") + fmt.Sprintf(`
workload('api', image='whereami', port=8000, endpoint_port=%d, resource_deps=['compile'])
local_resource('context', 'kubectl config current-context > context', resource_deps=['demo'])
`, api)
	p.Write("Tiltfile", tiltfile)
	deployments := func() string { return p.In("demo").Kubectl("get", "deployments", "-o", "name") }

	p.Run("ci")
	if found := deployments(); !strings.Contains(found, "/whereami") || !strings.Contains(found, "/api") || p.Read("context") != "joust-demo\n" {
		t.Errorf("commands have the context %q, and the cluster has:\n%s", p.Read("context"), found)
	}

	p.Remove("Tiltfile")
	if list := strings.Join(strings.Fields(p.Run("cluster", "list")), " "); !strings.Contains(list, "demo running 3/3 namespace") || !strings.HasSuffix(list, "Tiltfile (gone)") {
		t.Errorf("the list is %q", list)
	}
	failsSaying(p, "cluster delete demo --file other/Tiltfile", "--file "+p.Path("Tiltfile"))
	if status := p.Run("cluster", "status", "--file", p.Path("Tiltfile")); !strings.Contains(status, "demo-work-2") || !strings.Contains(status, "No daemon") {
		t.Errorf("the status is:\n%s", status)
	}
	p.Write("Tiltfile", tiltfile)

	if said := p.Run("down"); !strings.Contains(said, "joust cluster delete demo") || !strings.Contains(said, "Deployment api deleted") {
		t.Errorf("down said:\n%s", said)
	}
	harness.Eventually(t, "the Deployments to go", func() bool { return deployments() == "" })

	p.Up()
	for _, port := range []int{web, api} {
		harness.Eventually(t, "a page from a pod", func() bool { return strings.HasPrefix(harness.Fetch(port, "/"), "Hello from ") })
	}
	p.Live()
	if said := p.Run("cluster", "delete", "demo"); !strings.Contains(said, "joust enable demo whereami api") {
		t.Errorf("delete said:\n%s", said)
	}
	p.AwaitResource("demo", "disabled", func(s *joustv1.ResourceStatus) bool { return s.Disabled })
	if list := p.Run("cluster", "list", "--json"); list != "[]\n" {
		t.Errorf("a cluster is left: %s", list)
	}
	harness.Eventually(t, "the load balancer to close", func() bool { return !harness.Listening(web) })
}
