package tiltfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// inProduction has a current context that nothing may touch.
func inProduction(t *testing.T, text string) *project {
	p := withContexts(t, text)
	p.KubeContext = "arn/live"
	p.LocalKubeconfig = func(cluster string) string { return "/state/" + cluster }
	return p
}

func TestClusterBuiltinsMakeObjects(t *testing.T) {
	result := newProject(t, script(`
trigger_mode(TRIGGER_MODE_MANUAL)
eq(load_balancer('edge', 'dev', [lb_role('http', 8080, 30080, ['work'], sticky_sessions=True)], alternative_names=['www']), 'edge')
work = node_pool('work', min=0, max=3, cpu=0.5, memory='512Mi', taints=['a=b:NoSchedule', {'key': 'c', 'effect': 'NoExecute'}], scale_down_after='5s', scale_down_utilization=0.25)
eq(cluster('dev', compute=[work], proxy={'endpoint': 'http://proxy.test:3128'}), 'dev')
`)).load()
	index := result.Index()
	r, c := tiltfile.Find[joustv1.Resource](index, "dev"), tiltfile.Find[joustv1.LocalCluster](index, "dev")
	if r.Spec.Type != joustv1.ResourceCluster || *r.Spec.Deploy != (joustv1.ObjectRef{Kind: "LocalCluster", Name: "dev"}) || r.Spec.TriggerMode != tiltv1.TriggerModeAuto {
		t.Errorf("the resource is %+v", r.Spec)
	}
	if c.Spec.DisableSource == nil || c.Annotations[tiltv1.AnnotationManagedBy] == "" || c.Annotations[tiltv1.AnnotationResource] != "dev" || c.Spec.Proxy.Mode != joustv1.ProxyOn {
		t.Errorf("the cluster is %+v", c)
	}
	pool := tiltfile.Find[joustv1.NodePool](index, "work").Spec
	got := fmt.Sprintln(*pool.Min, *pool.Max, &pool.CPU, &pool.Memory, pool.Taints[0].ToString(), pool.Taints[1].ToString(), pool.ScaleDownAfter.Duration, *pool.ScaleDownUtilization)
	if want := "0 3 500m 512Mi a=b:NoSchedule c:NoExecute 5s 0.25\n"; got != want {
		t.Errorf("the pool is %q, want %q", got, want)
	}
	if hosts := tiltfile.Find[joustv1.ClusterLoadBalancer](index, "edge").Hosts(); !slices.Equal(hosts, []string{"edge.dev.localhost", "www.dev.localhost"}) {
		t.Errorf("the hosts are %q", hosts)
	}
	if len(result.Clusters) > 0 {
		t.Errorf("it asks for the Cluster %s, though nothing uses a context", result.Clusters[0].Name)
	}
}

func TestNothingNamesTheUsersContextUnderADefaultCluster(t *testing.T) {
	p := inProduction(t, `
eq(k8s_context(), 'joust-dev')
eq(str(local('echo $KUBECONFIG', command_bat='echo %KUBECONFIG%')).strip(), '/state/dev')
build('img')
objects(app('web', 'img'), obj('ConfigMap', 'a'))
k8s_yaml(encode_yaml(service('web', 'web')), cluster='dev')
k8s_yaml(encode_yaml(app('web', 'img')), cluster='us')
k8s_custom_deploy('script', 'true', 'true', [])
workload('api', image='img', port=80)
workload('host', cmd='true')
open_model('chat', uri='ollama://tiny')
playground('chat', backend='kubernetes')
v1alpha1.kubernetes_apply('raw', yaml=str(encode_yaml(obj('ConfigMap', 'raw'))))
cluster('dev', default=True)
cluster('us')
config.set_enabled_resources(['web@us'])
`)
	result := p.load()
	index := result.Index()
	var got []string
	for _, r := range result.Resources {
		row := append([]string{r.Name + ":"}, r.Spec.DependsOn...)
		switch deploy := index[joustv1.ObjectRef{Kind: r.Spec.Deploy.Kind, Name: r.Name}].(type) {
		case *tiltv1.KubernetesApply:
			row = append(row, deploy.Spec.Cluster, fmt.Sprint(strings.Count(deploy.Spec.YAML, "apiVersion:")))
		case *joustv1.Workload:
			row = append(row, deploy.Spec.Cluster, deploy.Spec.Containers[0].ImageMap)
		case llmazv1.Server:
			row = append(row, deploy.GetAnnotations()[llmazv1.AnnotationCluster])
		}
		for _, image := range r.Spec.Images {
			row = append(row, image.ImageMap, tiltfile.Find[tiltv1.DockerImage](index, image.Build.Name).Spec.Cluster)
		}
		got = append(got, strings.TrimSpace(strings.Join(row, " ")))
	}
	want := []string{
		"dev:", "us:", "script: dev dev 0", "web@dev: dev dev 2 img@dev dev", "web@us: us us 1 img@us us",
		"chat: dev dev", "api: dev dev img@dev img@dev dev", "host:", "uncategorized: dev dev 1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if raw := tiltfile.Find[tiltv1.KubernetesApply](index, "raw"); raw.Spec.Cluster != "dev" {
		t.Errorf("a declared object goes to %q", raw.Spec.Cluster)
	}
	if len(result.Clusters) != 1 || result.Clusters[0].Name != "default" || result.Clusters[0].Spec.Connection.Kubernetes.LocalCluster != "dev" {
		t.Errorf("the Clusters are %+v", result.Clusters)
	}
	if !result.Enabled["us"] || result.Enabled["api"] {
		t.Errorf("enabled: %v", result.Enabled)
	}
	if !slices.Contains(p.Runner.CommandEnv(nil), "KUBECONFIG=/state/dev") {
		t.Error("commands do not get the cluster's kubeconfig")
	}
	p.logged("Ignoring --context=arn/live")
}

func TestOnlyADefaultClusterLiftsTheGuard(t *testing.T) {
	inProduction(t, "cluster('dev')\nobjects(app('web'))").refused("might be production")
	inProduction(t, "local('true')\ncluster('dev')").refused("Refusing to run 'local'")
	inProduction(t, "def cluster(name, default): pass\nlocal('true')\ncluster('dev', default=True)").refused("Refusing to run 'local'")
	inProduction(t, "objects(app('web'))\nexit()\ncluster('dev', default=True)").refused("might be production")
	inProduction(t, "objects(app('web'))\nif k8s_context() == 'arn/live':\n  cluster('d' + 'ev', default=True)\neq(k8s_context(), 'joust-dev')").load()

	extension := inProduction(t, "objects(app('web'))")
	extension.MainPath, extension.DefaultCluster = extension.path("main"), "dev"
	if r := extension.load().Resources[0]; r.Spec.Cluster != "dev" {
		t.Errorf("another Tiltfile deploys to %q", r.Spec.Cluster)
	}
}

func TestAFailedLoadLeavesCommandsOnTheDefaultCluster(t *testing.T) {
	p := withContexts(t, "cluster('dev', default=True")
	p.DefaultCluster, p.KubeconfigDir = "dev", t.TempDir()
	p.Runner.SetKubeconfig("/state/dev")
	p.refused("syntax error")
	if !slices.Contains(p.Runner.CommandEnv(nil), "KUBECONFIG=/state/dev") {
		t.Error("commands were sent to the user's context")
	}
}

func TestATiltfileMayUseTheNameCluster(t *testing.T) {
	newProject(t, script("cluster = 'mine'\ndef f(): return cluster\neq(f(), 'mine')")).load()
	newProject(t, script("def cluster(a): return a + 1\neq(cluster(1), 2)")).load()
	newProject(t, script("for cluster in ['a']: eq(cluster, 'a')")).load()
}

func TestClusterFaultsComeTogetherWithTheirPlaces(t *testing.T) {
	newProject(t, script(`node_pool('work', count=300)
node_pool('work', count=1)
cluster('default', compute=['workk'])
load_balancer('edge', 'prod', ['http'])
`)).refused(
		`Tiltfile:2:10: NodePool "work": count: Invalid value: 300`, `Tiltfile:2:10: NodePool "work": no cluster uses it`,
		`Tiltfile:3:10: NodePool "work": it already exists, from Tiltfile:2`,
		`Tiltfile:4:8: LocalCluster "default": name: Forbidden`, `no node pool named "workk" (did you mean "work"?)`,
		`Tiltfile:5:14: LoadBalancer "edge": there is no cluster named "prod"`, `no role named "http"`,
	)
	for text, want := range map[string]string{
		"node_pool('a', 1, cpu=0)":                             "0 is not an amount above 0",
		"node_pool('a', 1, memory='lots')":                     `"lots" is not an amount`,
		"node_pool('a', 1, taints=[{'kye': 'a'}])":             `got "kye"`,
		"cluster('a', proxy={'url': 'x'})":                     "want one of mode, endpoint, no_proxy",
		"cluster('web')\nobjects(app('web'))":                  `a cluster resource named "web" already exists`,
		"workload('w', image='i', spec={'cluster': 'nope'})":   `there is no cluster("nope")`,
		"cluster('dev')\nk8s_yaml('app.yaml', cluster='devv')": `did you mean "dev"`,
	} {
		newProject(t, script(text).with(files{"app.yaml": ""})).refused(want)
	}
	isolated := newProject(t, script("cluster('dev')"))
	isolated.Isolation = &tiltfile.Isolation{}
	isolated.refused("--isolate covers only the current context")

	idle := newProject(t, script("lb_role('api', 0, 6443, ['a'])"))
	idle.load()
	idle.logged("no load balancer has the role api")
}
