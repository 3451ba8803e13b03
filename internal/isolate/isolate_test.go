package isolate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// rewritten moves each port up by 20000, and returns the warnings.
func rewritten(checkout Checkout, objects ...apis.Object) (warnings string, err error) {
	checkout.Suffix, checkout.Namespace = "x1", "own"
	checkout.Port = func(declared int) (int, error) { return declared + 20000, nil }
	checkout.Warnf = func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) + "\n" }
	err = Rewrite(checkout, objects)
	return warnings, err
}

func applyOf(documents ...string) *tiltv1.KubernetesApply {
	return &tiltv1.KubernetesApply{Spec: tiltv1.KubernetesApplySpec{YAML: strings.Join(documents, "\n---\n")}}
}

func TestKubernetesObjects(t *testing.T) {
	apply := applyOf(
		`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: billing}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: dns, namespace: kube-system}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, subjects: [{namespace: shop}, {namespace: ops}]}`,
		`{apiVersion: example.com/v1, kind: Issuer, metadata: {name: i}}`,
	)
	warnings, err := rewritten(Checkout{Removing: true}, apply)
	if err != nil {
		t.Fatal(err)
	}
	objects, _ := manifest.Parse("", apply.Spec.YAML)
	var got []string
	for _, o := range objects {
		got = append(got, fmt.Sprint(o, "|", o.GetNamespace(), "|", o.GetAnnotations()[downPolicy], "|", o.Object["subjects"]))
	}
	want := []string{
		"Namespace own|||<nil>", "ConfigMap a|own||<nil>", "ConfigMap dns|kube-system|keep|<nil>", "ClusterRole reader||keep|<nil>",
		"ClusterRoleBinding b-x1|||[map[namespace:own] map[namespace:ops]]", "Issuer i||keep|<nil>",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(warnings, "ConfigMap dns, ClusterRole reader") || KeptByUser(apply) != "" {
		t.Errorf("warnings %q; kept by the user: %q", warnings, KeptByUser(apply))
	}
	if kept := KeptByUser(applyOf(`{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {tilt.dev/down-policy: keep}}}`)); kept != "Secret s" {
		t.Errorf("kept by the user: %q", kept)
	}
}

func TestNamesakesInTwoNamespacesAreRefused(t *testing.T) {
	in := func(namespace string) apis.Object {
		return applyOf(`{apiVersion: v1, kind: Service, metadata: {name: db, namespace: ` + namespace + `}}`)
	}
	if _, err := rewritten(Checkout{}, in("a"), in("b")); err == nil || !strings.Contains(err.Error(), `Service db is in the namespaces "a" and "b"`) {
		t.Errorf("got %v", err)
	}
}

func TestPortsAndWhatMentionsThem(t *testing.T) {
	apply := applyOf()
	apply.Spec.PortForwardTemplateSpec = &tiltv1.PortForwardTemplateSpec{Forwards: []tiltv1.Forward{{LocalPort: 80}, {ContainerPort: 9}}}
	probed := func(port int32, script string) *joustv1.Resource {
		return &joustv1.Resource{Spec: joustv1.ResourceSpec{Serve: &tiltv1.CmdSpec{
			Args: []string{script}, Env: []string{fmt.Sprint("PORT=", port)}, ReadinessProbe: &tiltv1.Probe{TCPSocket: &tiltv1.TCPSocketAction{Port: port}},
		}}}
	}
	movable, fixed := probed(3000, "serve $PORT"), probed(4000, "serve 4000")
	client := &tiltv1.Cmd{Spec: tiltv1.CmdSpec{
		Args: []string{"curl localhost:80/a localhost:8080 example.com:80"}, Env: []string{"API_PORT=3000", "DB_PORT=5432", "SUPPORT=80"},
	}}
	warnings, err := rewritten(Checkout{}, apply, movable, fixed, client)
	if err != nil {
		t.Fatal(err)
	}
	if want := []tiltv1.Forward{{LocalPort: 20080, DeclaredPort: 80}, {ContainerPort: 9}}; !slices.Equal(apply.Spec.PortForwardTemplateSpec.Forwards, want) {
		t.Errorf("forwards: %+v", apply.Spec.PortForwardTemplateSpec.Forwards)
	}
	if diff := cmp.Diff(probed(23000, "serve $PORT"), movable) + cmp.Diff(probed(4000, "serve 4000"), fixed); diff != "" {
		t.Error(diff)
	}
	if got := fmt.Sprint(client.Spec.Args, client.Spec.Env); got != "[curl localhost:20080/a localhost:8080 example.com:80] [API_PORT=23000 DB_PORT=5432 SUPPORT=80]" {
		t.Errorf("client: %s", got)
	}
	if !strings.Contains(warnings, "keeps the port 4000") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestCompose(t *testing.T) {
	service := &tiltv1.DockerComposeService{Spec: tiltv1.DockerComposeServiceSpec{Service: "web", Image: "web", Project: tiltv1.DockerComposeProject{Name: "shop"}}}
	load := func(project tiltv1.DockerComposeProject) (*types.Project, error) {
		web := types.ServiceConfig{ContainerName: "c"}
		web.Build, web.Ports = &types.BuildConfig{}, []types.ServicePortConfig{{Target: 1, Published: "80"}}
		return &types.Project{
			Services: types.Services{"web": web},
			Volumes:  types.Volumes{"derived": {Name: project.Name + "_derived"}, "fixed": {Name: "data"}, "theirs": {Name: "theirs", External: true}},
		}, nil
	}
	if _, err := rewritten(Checkout{LoadCompose: load}, service); err != nil {
		t.Fatal(err)
	}
	want := tiltv1.DockerComposeProject{Name: "shop-x1", YAML: `services:
  "web":
    container_name: "c-x1"
    image: "web:latest-x1"
    ports: !override [{"target":1,"published":"20080"}]
volumes:
  "fixed":
    name: "data-x1"
`}
	if diff := cmp.Diff(want, service.Spec.Project); diff != "" {
		t.Error(diff)
	}
}

func TestNamespaceIsValidForAnyFolder(t *testing.T) {
	seen := map[string]bool{}
	for _, folder := range []string{"a/shop", "b/shop", "日本", "Léa's project [v2]", strings.Repeat("long-", 40)} {
		name := Namespace(filepath.Join("/", folder, "Tiltfile"))
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || seen[name] {
			t.Errorf("%s: %q %v", folder, name, problems)
		}
		seen[name] = true
	}
}

func TestProcessWorkloadsFollowMovedPorts(t *testing.T) {
	caller := func(image string) *joustv1.Workload {
		return &joustv1.Workload{Spec: joustv1.WorkloadSpec{Containers: []joustv1.WorkloadContainer{{
			Image: image, Args: []string{"localhost:8000"}, Env: []joustv1.WorkloadEnvVar{{Name: "API", Value: "http://localhost:8000/v1"}},
		}}}}
	}
	process, pod := caller(""), caller("busybox")
	if _, err := rewritten(Checkout{}, process, pod, &joustv1.Workload{Spec: joustv1.WorkloadSpec{EndpointPort: 8000}}); err != nil {
		t.Fatal(err)
	}
	for workload, want := range map[*joustv1.Workload]string{process: "localhost:28000", pod: "localhost:8000"} {
		if c := workload.Spec.Containers[0]; c.Args[0] != want || c.Env[0].Value != "http://"+want+"/v1" {
			t.Errorf("got %v and %v, want %s", c.Args, c.Env, want)
		}
	}
}
