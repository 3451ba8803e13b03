package v1alpha1

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/pkg/apis"
)

func TestValidate(t *testing.T) {
	const location = "location: {componentID: web, componentType: resource}"
	for _, c := range []struct{ kind, spec, want string }{
		{"cmd", "{args: [ls], readinessProbe: {httpGet: {port: 80, scheme: https}}}", ""},
		{"cmd", "{}", "spec.args: Required"},
		{"cmd", "{args: [ls], restart: sometimes}", "spec.restart: Unsupported"},
		{"cmd", "{args: [ls], readinessProbe: {}}", "exactly one of exec"},
		{"cmd", "{args: [ls], disableSource: {configMap: {name: x}}}", "spec.disableSource.configMap.key"},
		{"fw", "{watchedPaths: []}", "spec.watchedPaths: Required"},
		{"uibutton", "{text: Go, " + location + "}", ""},
		{"uibutton", "{" + location + "}", "spec.text: Required"},
		{"uibutton", "{text: Go, " + location + ", inputs: [{name: a, text: {}}, {name: a, bool: {}}]}", "spec.inputs[1].name: Duplicate"},
		{"togglebutton", "{stateSource: {configMap: {name: a, key: b}}}", "must differ from onValue"},
		{"pf", "{podName: p, forwards: [{containerPort: 70000}]}", "spec.forwards[0].containerPort"},
		{"pf", "{forwards: [{containerPort: 80, service: web}]}", ""},
		{"pf", "{podName: p, forwards: [{containerPort: 1, localPort: 9}, {containerPort: 2, localPort: 9}]}", "Duplicate"},
		{"kd", "{watches: [{uid: x}]}", "spec.watches[0].namespace"},
		{"kd", "{extraSelectors: [{matchExpressions: [{key: a, operator: In}]}]}", "values: Required"},
		{"ka", "{yaml: x, applyCmd: {args: [ls]}}", "exactly one of yaml and applyCmd"},
		{"repo", "{url: 'file://relative'}", "absolute path"},
		{"liveupdate", "{selector: {dockerCompose: {service: a}}, syncs: [{containerPath: app}]}", "spec.syncs[0].containerPath"},
	} {
		obj := apis.Lookup(c.kind).New()
		if err := yaml.UnmarshalStrict([]byte("spec: "+c.spec), obj); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := obj.(apis.Validator).Validate().ToAggregate(); err != nil {
			got = err.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.kind, c.spec, got, c.want)
		}
	}
}
