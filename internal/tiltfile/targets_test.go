package tiltfile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/tiltfile"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// withContexts has two development contexts, of which eu is current, and one that might be production.
func withContexts(t *testing.T, text string) *project {
	p := newProject(t, script(text).with(files{"kubeconfig": `{"apiVersion": "v1", "kind": "Config", "current-context": "eu",
"contexts": [{"name": "eu", "context": {"cluster": "kind-a"}}, {"name": "us", "context": {"cluster": "kind-a"}}, {"name": "arn/live", "context": {"cluster": "big"}}],
"clusters": [{"name": "kind-a", "cluster": {"server": "https://a.invalid"}}, {"name": "big", "cluster": {"server": "https://b.invalid"}}]}`}))
	t.Setenv("KUBECONFIG", p.path("kubeconfig"))
	return p
}

func TestResourcesNameTheirCluster(t *testing.T) {
	result := withContexts(t, `
build('base')
build('img', 'base')
for c in ['', 'us']:
    k8s_yaml(encode_yaml_stream([app('web', 'img'), service('web', 'web'), obj('ConfigMap', 'a'), obj('ConfigMap', 'b'), obj('ConfigMap', 'c')]), cluster=c)
k8s_yaml(encode_yaml(app('only')), cluster='us')
k8s_custom_deploy('script', 'true', 'true', [], cluster='us')
k8s_resource('web@us', objects=['a'])
k8s_resource(new_name='b', objects=['b@us'])
`).load()
	index := result.Index()
	var got []string
	for _, r := range result.Resources {
		spec := tiltfile.Find[tiltv1.KubernetesApply](index, r.Name).Spec
		row := []string{r.Name, spec.Cluster, strings.Repeat("o", strings.Count(spec.YAML, "apiVersion:"))}
		for _, image := range r.Spec.Images {
			build := tiltfile.Find[tiltv1.DockerImage](index, image.Build.Name).Spec
			if build.Cluster != spec.Cluster || tiltfile.Find[tiltv1.ImageMap](index, image.ImageMap) == nil {
				t.Errorf("%s builds %s for the cluster %s, or lacks that ImageMap", r.Name, image.ImageMap, build.Cluster)
			}
			row = append(row, build.ImageMaps...)
		}
		got = append(got, strings.Join(append(row, spec.ImageMaps...), " "))
	}
	want := []string{
		"script context:us ", "web@default default oo base img", "web@us context:us ooo base@context:us img@context:us", "only context:us o",
		"b context:us o", "uncategorized@default default ooo", "uncategorized@us context:us o",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestClusterArgumentIsChecked(t *testing.T) {
	const deploy = "k8s_yaml(encode_yaml(app('web')), cluster='arn/live')\n"
	withContexts(t, deploy).refused("Tiltfile:2", "arn/live might be production")
	withContexts(t, "k8s_custom_deploy('x', 'true', 'true', [], cluster='arn/live')").refused("might be production")
	withContexts(t, deploy+"allow_k8s_contexts('arn/live')\nobjects(app('web'))").load()
	withContexts(t, "k8s_yaml(encode_yaml(app('web')), cluster='nope')").refused("Tiltfile:2", `cannot use cluster="nope"`)
	isolated := withContexts(t, "k8s_yaml(encode_yaml(app('web')), cluster='us')")
	isolated.Isolation = &tiltfile.Isolation{}
	isolated.refused("Tiltfile:2", "--isolate covers only the current context")
	withContexts(t, "[k8s_yaml(encode_yaml(obj('Secret', 's')), cluster=c) for c in ['eu', 'us']]\nk8s_resource(new_name='s', objects=['s'])").
		refused("several clusters", "s@eu")
}
