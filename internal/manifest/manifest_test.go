package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/imageref"
)

func parse(t *testing.T, text string) []*Object {
	t.Helper()
	objects, err := Parse("app.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func TestParseFindsEveryObjectAndItsLine(t *testing.T) {
	const asJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`
	for name, c := range map[string]struct{ text, want string }{
		"empty documents": {"---\n# nothing\n---\n" + configMap("a") + "--- # next\n" + configMap("b") + "...\n---\n \n", "a:4 b:9"},
		"joined files":    {strings.ReplaceAll("\ufeff"+configMap("a")+"---\n\ufeff"+configMap("b"), "\n", "\r\n"), "a:1 b:6"},
		"JSON values":     {fmt.Sprintf(asJSON+"\n"+asJSON, "a", "b"), "a:1 b:1"},
		"on the marker":   {"--- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", "a:1"},
		"marker in text":  {configMap("a") + "data:\n  x: |\n    ---\n    y\n", "a:1"},
		"list with merge": {"kind: List\nitems:\n- &a {apiVersion: v1, kind: Pod, metadata: {name: a}}\n- {<<: *a, metadata: {name: b}}\n", "a:1 b:1"},
		"typed list":      {"{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}", "a:1"},
		"kind ends List":  {"{apiVersion: x/v1, kind: AllowList, metadata: {name: a}, items: [1]}", "a:1"},
	} {
		var got []string
		for _, o := range parse(t, c.text) {
			got = append(got, fmt.Sprint(o.GetName(), ":", o.Line))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestParseNamesThePlaceOfAFault(t *testing.T) {
	aliases := "l0: &l0 word\n"
	for n := 1; n < 10; n++ {
		aliases += fmt.Sprintf("l%d: &l%d [%s]\n", n, n, strings.Repeat(fmt.Sprintf("*l%d,", n-1), 10))
	}
	for text, want := range map[string]string{
		configMap("a") + "---\n" + strings.Replace(configMap("b"), "  name", "\tname", 1): "app.yaml:9: invalid YAML: found character that cannot start any token (YAML is indented with spaces",
		configMap("a") + "---\napiVersion: v1\n":                                          "app.yaml:6: this Kubernetes object has no kind",
		configMap("a") + "  labels: {ready: yes}\n":                                       "metadata.labels.ready of this ConfigMap must be a string",
		configMap("{{ .Name }}"):                                                          "template that has not been rendered",
		"just words":                                                                      "not a Kubernetes object",
		strings.Repeat(" ", MaxBytes+1):                                                   "limit of 64 MiB",
		"a: b\nc: caf\xe9\n":                                                              "app.yaml:2: this line's encoding is not UTF-8",
		"x: .nan":                                                                         "not a number",
		"x: " + strings.Repeat("[", 300) + strings.Repeat("]", 300):                       "nested deeper",
		"x: " + strings.Repeat("[", 100_000):                                              "app.yaml:1",
		aliases:                                                                           "aliasing",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 70) + "]": "aliases expand",
	} {
		if _, err := Parse("app.yaml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %.200v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(workload)
	f.Add("--- {apiVersion: v1, kind: Pod, spec: {containers: [{image: 1, env: [[]]}]}}\n...\n")
	f.Add("kind: List\nitems: [&a {apiVersion: v1, kind: Secret, data: {1: ~}}, *a]")
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := Parse("fuzz.yaml", text)
		if err != nil {
			return
		}
		SecretValues(objects)
		for _, o := range objects {
			o.Clone().Stamp()
			o.ConfigRefs()
			if _, err := o.Images(nil, nil); err != nil {
				t.Fatal(err)
			}
		}
	})
}

const workload = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app.kubernetes.io/managed-by: Helm}}
  unknownField: {kept: 9007199254740993}
  template:
    spec:
      initContainers: [{name: setup, image: "docker.io/library/web:v1", args: [x]}]
      containers:
      - {name: main, image: web, env: [{name: SELF, value: web}], envFrom: [{configMapRef: {name: words}}]}
      - {name: cache, image: redis}
      volumes: [{name: a, secret: {secretName: login}}, {name: b, image: {reference: web}}]
---
apiVersion: example.test/v1
kind: Widget
metadata: {name: web}
spec: {name: web, parts: [{name: web, image: web}, {name: other, image: web}], split: {repo: web, tag: v1}}
`

func TestInjection(t *testing.T) {
	objects := parse(t, workload)
	selector, _ := imageref.NewSelector("web", false)
	widgets, _ := NewSelector("", "widget", "", "default")
	locators := []Locator{
		{Selector: widgets, Path: `{.spec.parts[?(@.name=="web")].image}`},
		{Selector: widgets, Path: "{.spec.split}", RepoField: "repo", TagField: "tag"},
	}
	image := Image{Selector: selector, Ref: "r:5000/web:t", Command: &[]string{"run"}, Args: new([]string), Wrapper: []string{"under"}}
	if err := InjectImages(objects, []Image{image}, locators); err != nil {
		t.Fatal(err)
	}
	for _, o := range objects {
		o.Stamp()
	}
	hash := objects[0].PodTemplateHash()
	want := parse(t, fmt.Sprintf(`apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web, labels: {app.kubernetes.io/managed-by: tilt}}
spec:
  podManagementPolicy: Parallel
  selector: {matchLabels: {app.kubernetes.io/managed-by: tilt}}
  unknownField: {kept: 9007199254740993}
  template:
    metadata: {labels: {app.kubernetes.io/managed-by: tilt, tilt.dev/pod-template-hash: %q}}
    spec:
      initContainers: [{name: setup, image: "r:5000/web:t", command: [under, run], imagePullPolicy: IfNotPresent}]
      containers:
      - {name: main, image: "r:5000/web:t", command: [under, run], imagePullPolicy: IfNotPresent,
         env: [{name: SELF, value: web}], envFrom: [{configMapRef: {name: words}}]}
      - {name: cache, image: redis, imagePullPolicy: IfNotPresent}
      volumes: [{name: a, secret: {secretName: login}}, {name: b, image: {reference: "r:5000/web:t"}}]
---
apiVersion: example.test/v1
kind: Widget
metadata: {name: web, labels: {app.kubernetes.io/managed-by: tilt}}
spec: {name: web, parts: [{name: web, image: "r:5000/web:t"}, {name: other, image: web}], split: {repo: "r:5000/web", tag: t}}
`, hash))
	encoded, err := Encode(objects)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range parse(t, encoded) {
		if diff := cmp.Diff(want[i].Object, got.Object); diff != "" {
			t.Error(diff)
		}
	}
	if objects[0].Stamp(); len(hash) != 20 || objects[0].PodTemplateHash() != hash {
		t.Errorf("the hash %q is not stable", hash)
	}
	objects[0].AnnotatePods("a", "b")
	if objects[0].Stamp(); objects[0].PodTemplateHash() == hash {
		t.Error("the hash does not cover the template")
	}
}

func TestEnvironmentValuesCountOnlyOnRequest(t *testing.T) {
	o := parse(t, workload)[0]
	selector, _ := imageref.NewSelector("web", false)
	without, _ := o.Images(nil, nil)
	with, _ := o.Images(nil, []imageref.Selector{selector})
	if len(without) != 4 || len(with) != 5 {
		t.Errorf("found %v, and with environment values %v", without, with)
	}
}

func TestConfigs(t *testing.T) {
	if got, want := parse(t, workload)[0].ConfigRefs(), []ConfigRef{{"ConfigMap", "words"}, {"Secret", "login"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	secret := func(body string) *Object { return parse(t, "{apiVersion: v1, kind: Secret, "+body+"}")[0] }
	declared := secret("stringData: {a: hello}")
	if secret("data: {a: aGVsbG8=, added: eA==}").ConfigDigest(declared) != declared.ConfigDigest(declared) {
		t.Error("a Secret as the cluster returns it has another digest than as written")
	}
	if secret("data: {a: eA==}").ConfigDigest(declared) == declared.ConfigDigest(declared) {
		t.Error("another value has the same digest")
	}
}

func TestUniqueNames(t *testing.T) {
	objects := parse(t, configMap("Alone")+"---\n"+workload+"---\n"+configMap("twin")+"---\n"+configMap("twin")+"  namespace: b\n")
	want := []string{"alone", "web:statefulset", "web:widget", "twin:configmap:default", "twin:configmap:b"}
	if got := UniqueNames(objects, 1); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
