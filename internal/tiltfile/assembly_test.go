package tiltfile_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// outline lists each Kubernetes resource with its readiness, objects and images.
func outline(t *testing.T, result *tiltfile.Result) (lines []string) {
	for _, r := range result.Resources {
		spec := tiltfile.Find[tiltv1.KubernetesApply](result.Index(), r.Name).Spec
		objects, err := manifest.Parse(r.Name, spec.YAML)
		if err != nil {
			t.Fatal(err)
		}
		line := fmt.Sprint(r.Name, " ", r.Spec.PodReadiness, " ", objects)
		for _, image := range r.Spec.Images {
			line += " +" + image.ImageMap
		}
		lines = append(lines, line)
	}
	return lines
}

func TestGrouping(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"services join the first workload that they select": {
			`objects(app('a', ns='x'), service('near', 'a', 'x'), service('bare', 'a'), service('far', 'a', 'y'), obj('ConfigMap', 'a'))`,
			[]string{"a wait [Service near Service bare Deployment a]", "uncategorized ignore [ConfigMap a Service far]"},
		},
		"names grow until they differ": {
			`objects(app('a'), app('a', ns='n'), app('a', kind='Job', api='batch/v1'), obj('CronJob', 'b', api='batch/v1'))`,
			[]string{"a:deployment:default wait [Deployment a]", "a:deployment:n wait [Deployment a]", "a:job succeeded [Job a]", "b ignore [CronJob b]"},
		},
		"calls replay in order, even before the YAML": {`
k8s_resource('a', new_name='web')
k8s_resource('web', objects=['C:configmap'], pod_readiness='ignore')
k8s_resource(new_name='roles', objects=['system\\:x'])
objects(app('a'), obj('ConfigMap', 'c'), obj('Role', 'system:x'))`,
			[]string{"web ignore [ConfigMap c Deployment a]", "roles ignore [Role system:x]"},
		},
		"custom resources are searched only when asked": {`
build('i')
k8s_kind('Fn', image_json_path='{.image}', pod_readiness='succeeded')
workload_to_resource_function(lambda id: id.kind + '-' + id.name)
objects(obj('Fn', 'f', api='x.test/v1', image='i'), app('r', 'i', kind='Rollout', api='x.test/v1'))`,
			[]string{"Fn-f succeeded [Fn f] +i", "uncategorized ignore [Rollout r]"},
		},
		"images match by name, or exactly when that is shared": {`
build('base'); build('any', 'base'); build('two'); build('two:1')
objects(app('a', 'docker.io/library/any:v9'), app('b', 'two:1'), app('c', 'two:2'))`,
			[]string{"a wait [Deployment a] +base +any", "b wait [Deployment b] +two:1", "c wait [Deployment c]"},
		},
	} {
		t.Run(name, func(t *testing.T) { same(t, outline(t, newProject(t, script(c.text)).load()), c.want) })
	}
}

func TestObjectsHaveTiltsNamesAndAreValid(t *testing.T) {
	p := newProject(t, script(`
docker_build('reg.test/base', 'src', only=['a'], ignore=['*.log'])
build('web', 'reg.test/base', entrypoint='serve', container_args=[], live_update=[sync('src', '/src'), run('make', trigger='src/a'), restart_container()])
build('spare')
objects(app('one', 'web'), app('two', 'web'))
k8s_resource('one', port_forwards=['0.0.0.0:1:2', 3], labels='ui', resource_deps=['task', 'tsak'], auto_init=False)
k8s_custom_deploy('script', 'up', 'down', ['chart'], container_selector='main', live_update=[sync('www', '/www')])
local_resource('task', 'make', deps='src', serve_cmd='serve', restart='always', stop_grace_period='2s', teardown_cmd='clean')
v1alpha1.cmd('own', args=['a'], readiness_probe=v1alpha1.probe(handler={'exec': {'command': ['b']}}))
trigger_mode(TRIGGER_MODE_MANUAL)
watch_settings('*.tmp')
`).with(files{"src/Dockerfile": "FROM busybox", "src/.dockerignore": "wrong", "src/Dockerfile.dockerignore": "right"}))
	result := p.load()
	p.logged("Image not used in any Kubernetes config: spare", `unknown resource tsak (did you mean "task"?)`)

	names := map[string]string{}
	for _, obj := range result.Objects {
		if err := store.Admit(obj); err != nil {
			t.Error(err)
		}
		kind := apis.KindOf(obj).Name
		names[kind] = strings.TrimSpace(names[kind] + " " + obj.GetName())
	}
	same(t, names, map[string]string{
		"Resource": "script one two task", "KubernetesApply": "script one two", "Cmd": "task:update own",
		"DockerImage": "one:reg.test_base one:web two:reg.test_base two:web", "ImageMap": "reg.test_base web",
		"LiveUpdate": "script:k8s_custom_deploy:script one:web two:web",
		"FileWatch":  "script:apply local:task image:reg.test_base image:web",
	})

	index := result.Index()
	base := tiltfile.Find[tiltv1.DockerImage](index, "one:reg.test_base").Spec
	same(t, base.ClusterNeeds, tiltv1.ClusterImageNeedsBase)
	same(t, p.has(fmt.Sprint(base.ContextIgnores)), "[{src [right]} {src [*.log]} {src [** !a]} {Tiltfile []}]")
	watch := tiltfile.Find[tiltv1.FileWatch](index, "image:reg.test_base").Spec
	same(t, watch.Ignores[4:], []tiltv1.IgnoreDef{{BasePath: p.path("src/Dockerfile")}, {BasePath: p.dir, Patterns: []string{"*.tmp"}}})
	same(t, len(watch.DisableSource.EveryConfigMap), 2)
	same(t, tiltfile.Find[tiltv1.LiveUpdate](index, "one:web").Spec.Sources,
		[]tiltv1.LiveUpdateSource{{FileWatch: "image:reg.test_base", ImageMap: "reg.test_base"}, {FileWatch: "image:web", ImageMap: "web"}})
	same(t, tiltfile.Find[tiltv1.ImageMap](index, "web").Spec.OverrideArgs, &tiltv1.ImageMapOverrideArgs{Args: []string{}})
	same(t, tiltfile.Find[tiltv1.KubernetesApply](index, "one").Spec.PortForwardTemplateSpec.Forwards,
		[]tiltv1.Forward{{Host: "0.0.0.0", LocalPort: 1, ContainerPort: 2}, {Host: "localhost", LocalPort: 3}})
	same(t, tiltfile.Find[tiltv1.FileWatch](index, "script:apply").Spec.WatchedPaths, []string{p.path("chart"), p.path("www")})
	same(t, tiltfile.Find[tiltv1.Cmd](index, "own").Spec.ReadinessProbe.Exec.Command, []string{"b"})

	one, task := result.Resources[1].Spec, result.Resources[3].Spec
	same(t, fmt.Sprint(one.TriggerMode, one.DependsOn, task.TriggerMode, task.Exclusive), "2 [task] 1 true")
	same(t, fmt.Sprint(task.Serve.Restart, task.Serve.StopGracePeriod.Duration, task.Teardown.Args), "always2s [sh -c clean]")
}

func TestEnabledResources(t *testing.T) {
	const resources = "objects(obj('Secret', 's'))\n[local_resource(n, 'x', resource_deps=d) for n, d in [('a', ['b']), ('b', []), ('c', [])]]\n"
	for _, c := range []struct{ text, args, want string }{
		{"", "", "a b c uncategorized"},
		{"", "a", "a b uncategorized"},
		{"config.set_enabled_resources(['c'])", "a", "c uncategorized"},
		{"config.set_enabled_resources([])", "a", "a b c uncategorized"},
		{"config.clear_enabled_resources()", "", ""},
	} {
		p := newProject(t, script(resources+c.text))
		p.Args = strings.Fields(c.args)
		same(t, strings.Join(slices.Sorted(maps.Keys(p.load().Enabled)), " "), c.want)
	}
	p := newProject(t, script(resources))
	p.Args = []string{"uncategorised"}
	p.refused("could not be found", `did you mean "uncategorized"`)
}

func TestProductionGuard(t *testing.T) {
	const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "live",
"contexts": [{"name": "live", "context": {"cluster": "live"}}, {"name": "dev", "context": {"cluster": "kind-dev"}}],
"clusters": [{"name": "live", "cluster": {"server": "https://live.invalid"}}, {"name": "kind-dev", "cluster": {"server": "https://dev.invalid"}}]}`
	in := func(text string) *project {
		p := newProject(t, script(text).with(files{"kubeconfig": kubeconfig}))
		t.Setenv("KUBECONFIG", p.path("kubeconfig"))
		return p
	}
	in("objects(app('a'))").refused("Stop! live might be production.")
	in("local('true')\nallow_k8s_contexts('live')").refused("Refusing to run 'local'")
	in("local_resource('a', 'b')").load()
	in("objects(app('a'))\nallow_k8s_contexts(k8s_context())\nlocal('true')").load()

	p := in(`objects(app('a'))
eq([k8s_context(), k8s_namespace(), 'live' in str(local('cat "$KUBECONFIG"'))], ['dev', 'mine', False])`)
	p.KubeContext, p.KubeNamespace, p.KubeconfigDir = "dev", "mine", t.TempDir()
	p.load()
}

func TestHelmAndKustomize(t *testing.T) {
	p := newProject(t, script(`
os.putenv('PATH', os.path.abspath('bin') + ':' + os.getenv('PATH'))
eq([o['metadata'] for o in decode_yaml_stream(helm('chart', 'rel', 'ns', values='v.yaml', set=['a=b']))], [{'name': 'kept', 'namespace': 'ns'}])
eq(str(kustomize('overlay', flags=['-x'])), 'build -x ' + os.path.abspath('overlay') + '\n')
`).with(files{
		"bin/kustomize": "#!/bin/sh\necho \"$@\"\n",
		"bin/helm": `#!/bin/sh
for file in templates/kept templates/tests/dropped; do
  printf -- '---\n# Source: c/%s.yaml\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\n' $file ${file##*/}
done`,
		"chart/Chart.yaml": "dependencies: [{repository: 'file://../common'}]", "common/Chart.yaml": "",
		"overlay/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\nconfigMapGenerator: [{name: c, files: [k=data]}]",
		"base/kustomization.yml":     "resources: [app.yaml, ../overlay]",
	}))
	watched := p.load().Files.Paths()
	p.logged("helm template rel chart --include-crds --namespace ns --values v.yaml --set a=b")
	for _, name := range []string{"chart", "common", "v.yaml", "overlay/patch.yaml", "overlay/data", "base/kustomization.yml", "base/app.yaml"} {
		if !slices.Contains(watched, p.path(name)) {
			t.Errorf("%s is not watched", name)
		}
	}
}

func TestExtensionLookup(t *testing.T) {
	repos := files{"default/a/b/Tiltfile": "where = 'default'", "other/exts/c/Tiltfile": "where = 'other'"}
	const declare = `
v1alpha1.extension_repo('default', url='file://' + os.path.abspath('default'))
v1alpha1.extension_repo('other', url='file://' + os.path.abspath('other'), load_host='team', git_subpath='exts')
v1alpha1.extension('named', repo_name='other', repo_path='c')
`
	result := newProject(t, script(declare+
		"eq([load_dynamic('ext://' + name)['where'] for name in ['a/b', 'team/c', 'named']], ['default', 'other', 'other'])").with(repos)).load()
	same(t, tiltfile.Find[tiltv1.Extension](result.Index(), "a_b").Spec, tiltv1.ExtensionSpec{RepoName: "default", RepoPath: "a/b"})
	newProject(t, script(declare+"include('ext://a/bb')").with(repos)).refused(`no extension "a/bb" (did you mean "b"?)`)
	newProject(t, script(declare+"include('ext://../other/exts/c')").with(repos)).refused("repo")
}

func BenchmarkThreeThousandWorkloads(b *testing.B) {
	dir := b.TempDir()
	text := helpers + "[(build('i%d' % i), objects(app('a%d' % i, 'i%d' % i), service('s%d' % i, 'a%d' % i)), k8s_resource('a%d' % i)) for i in range(3000)]"
	if err := os.WriteFile(dir+"/Tiltfile", []byte(text), 0o644); err != nil {
		b.Fatal(err)
	}
	options := tiltfile.Options{Input: tiltfile.Input{Path: dir + "/Tiltfile", Runner: process.NewRunner(process.Options{}), Log: &recorder{}}}
	for b.Loop() {
		if _, err := tiltfile.Evaluate(b.Context(), options); err != nil {
			b.Fatal(err)
		}
	}
}
