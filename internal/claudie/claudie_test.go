package claudie_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/claudie"
	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

var usual = claudie.Options{MaxNodes: 16}

// shop returns the test manifest with each OLD, NEW pair of edits made.
func shop(t testing.TB, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for pair := range slices.Chunk(edits, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the manifest has no %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// load returns the objects, and all that would be said of them, a line each.
func load(text string, options claudie.Options) (objects clusterplan.Objects, said string) {
	imported, err := claudie.Load("shop.yaml", text, options)
	if err != nil {
		return objects, "error " + err.Error()
	}
	for _, obj := range imported.Objects {
		if defaulter, ok := obj.(apis.Defaulter); ok {
			defaulter.Default()
		}
		objects.Add(obj)
	}
	var lines []string
	for _, warning := range imported.Warnings {
		lines = append(lines, "warning "+warning)
	}
	for _, fault := range imported.Faults {
		lines = append(lines, "error "+fault.Error())
	}
	for _, problem := range clusterplan.Check(objects) {
		lines = append(lines, "error "+problem.String())
	}
	for _, c := range objects.Clusters {
		for _, notice := range c.Spec.Notices {
			lines = append(lines, fmt.Sprint(c.Name, " ", notice.Type, " ", notice))
		}
	}
	return objects, strings.Join(lines, "\n")
}

func TestAManifestBecomesObjects(t *testing.T) {
	objects, said := load(shop(t), usual)
	if strings.Contains(said, "error ") || strings.Contains(said, "warning ") {
		t.Fatal(said)
	}
	var got []string
	for _, p := range objects.Pools {
		got = append(got, strings.Join([]string{
			p.Name, p.Columns()[0].Value, p.Spec.CPU.String(), p.Spec.Memory.String(), p.Spec.Region, p.Spec.Zone, p.Annotations[joustv1.AnnotationLoadedFrom],
		}, " "))
	}
	for _, r := range objects.Roles {
		got = append(got, fmt.Sprint(r.Name, " ", r.Spec.MovablePort, r.Spec.ProxyProtocol))
	}
	for _, c := range objects.Clusters {
		row := []string{c.Name, c.Spec.Version, c.Spec.Network, c.Annotations["claudie.io/input-manifest"]}
		for _, notice := range c.Spec.Notices {
			row = append(row, notice.Type[:1]+notice.Reason)
		}
		got = append(got, strings.Join(row, " "))
	}
	got = append(got, objects.Balancers[0].Hosts()...)
	want := []string{
		"heads 1 1 1Gi eu-north ab-eu-north-1 shop.yaml:19",
		"hands 1-3 2 4Gi eu  shop.yaml:24",
		"metal 2 1 1Gi static-region static-zone shop.yaml:40",
		"api true false", "web true true", "dns true false",
		"eu 1.34.0 192.168.7.0/24 infra/shop WCloudSimulated WCredentialsIgnored WTemplatesIgnored WCloudSimulated WLoadBalancerInProcess WDNSLocal WAddonsOmitted",
		"lab v1.35 192.168.7.0/24 infra/shop WCloudSimulated WCredentialsIgnored WTemplatesIgnored RStaticPool WSSHIgnored WAddonsOmitted",
		"www.shop.example.localhost",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	hands := objects.Pools[1].Spec
	labels := map[string]string{
		"team": "blue-team", "claudie.io/nodepool": "hands", "claudie.io/provider": "gcp", "claudie.io/provider-instance": "north", "node.kubernetes.io/instance-type": "large",
	}
	if !maps.Equal(hands.Labels, labels) || hands.NodeTypeLabel != "claudie.io/node-type" || hands.Annotations["note"] != "Kept As Is" || hands.Taints[0].ToString() != "batch=yes:NoSchedule" {
		t.Errorf("the pool is %+v", hands)
	}
	if objects, _ := load(shop(t, "memory: 4}", "memory: 2048}"), usual); objects.Pools[1].Spec.Memory.String() != "2Gi" {
		t.Errorf("2048 MB became %s", &objects.Pools[1].Spec.Memory)
	}
}

func TestOptionsChangeTheNotices(t *testing.T) {
	objects, said := load(shop(t), claudie.Options{Version: "1.33", LocalStatic: true, MaxNodes: 4})
	for _, want := range []string{"eu Warning VersionSubstituted", "lab Warning StaticSimulated", "lab Refusal TooManyNodes: its manifest would start 5 nodes"} {
		if !strings.Contains(said, want) {
			t.Errorf("%q is not in:\n%s", want, said)
		}
	}
	if strings.Contains(said, "StaticPool") || objects.Clusters[0].Spec.Version != "1.33" {
		t.Errorf("version %s, and:\n%s", objects.Clusters[0].Spec.Version, said)
	}
}

func TestEachRuleOfAnImport(t *testing.T) {
	const rule = "Warning CloudRule: Claudie would reject this: "
	const proxy = "        version: v1.35\n"
	manyRoles := "    roles:\n"
	for i := range 1016 {
		manyRoles += fmt.Sprintf("      - {name: r%d, port: 1, targetPort: 1, targetPools: [hands]}\n", i)
	}
	for want, edits := range map[string][]string{
		rule + `the version "1.33.0" is not`:               {"1.34.0", "1.33.0"},
		rule + "the disk size of the pool hands":           {"storageDiskSize: 50", "storageDiskSize: 49"},
		rule + "the pool doors has no serverType":          {"serverType: tiny", ""},
		rule + "the pool heads has no image":               {"image: linux", ""},
		rule + "the pool hands has no region":              {", region: eu}", "}"},
		rule + "the name of the provider names-of-the-web": {"name: names", "name: names-of-the-web", "provider: names", "provider: names-of-the-web"},
		rule + "the API role api must have port 6443":      {"port: 6443", "port: 7443"},
		rule + "the port of the role web":                  {"port: 80", "port: 64512"},
		rule + "there are more than 1018 roles":            {"    roles:\n", manyRoles},
		rule + "the pool hands has GPUs on gcp":            {"cpuCount: 2", "nvidiaGpuCount: 1"},
		rule + "the pool hands is spot":                    {"gcp", "hetzner", "storageDiskSize: 50", "spot: true"},
		rule + "front has its DNS on verda":                {"cloudflare", "verda"},
		rule + "the static pool metal is used more":        {"compute: [hands]", "compute: [hands, metal]"},
		rule + "an endpoint of the pool metal is no IP":    {"192.0.2.1", "rack-1"},
		rule + "an endpoint of the pool metal is listed":   {"192.0.2.1", "192.0.2.2"},
		"eu Warning NoGPU":                                 {"cpuCount: 2", "nvidiaGpu: 1, nvidiaGpuType: t4"},
		"eu Warning NodeLimit":                             {"max: 3", "max: 250"},
		"eu Warning ProxyProtocolIgnored":                  {"protocol: udp", "protocol: udp, settings: {proxyProtocol: true}"},
		"lab Warning ProxyIgnored":                         {proxy, proxy + "        installationProxy: {mode: 'off', endpoint: 'http://p:1'}\n"},
		"eu Refusal UnknownProvider":                       {"cloudflare", "nimbus"},
		"eu Refusal TooManyNodes":                          {"count: 1", "count: 200"},

		`warning shop.yaml:9: ignoring the unknown field "nodePools.dynamic[1].diskSize"`: {"storageDiskSize", "diskSize"},

		`error shop.yaml:15: there are two providers named "north"`:                  {"name: names", "name: north"},
		`error shop.yaml:19: the node pool heads: there is no provider named "nort"`: {"{name: north, region: EU", "{name: nort, region: EU"},
		`error shop.yaml:60: the load balancer front: there is no provider`:          {"provider: names", "provider: none"},
		`error shop.yaml:40: there are two node pools named "doors"`:                 {"name: metal", "name: doors"},
		`error shop.yaml:60: the load balancer front: there is no node pool`:         {"pools: [doors]", "pools: [doors, gates]"},
		"error shop.yaml:60: the load balancer front lists the pool doors twice":     {"pools: [doors]", "pools: [doors, doors]"},
		"error shop.yaml:34: the node pool doors: spec.count":                        {"count: 2", "count: 256"},
		"error shop.yaml:46: the cluster eu needs a control pool":                    {"control: [heads], compute: [hands]", "compute: [hands, heads]"},
		"error NodePool doors: no cluster uses it":                                   {"pools: [doors]", "pools: []"},
		"error NodePool hands: count: Forbidden":                                     {"storageDiskSize: 50", "count: 1"},
		"error shop.yaml:45: spec.kubernetes.clusters.version must be text":          {`"1.34.0"`, "1.34"},
		"error shop.yaml:18: spec.nodePools.dynamic.count must be a whole number":    {"count: 1", "count: one"},
		"error shop.yaml:6: an InputManifest must have apiVersion":                   {"v1beta1", "v2"},
		"error shop.yaml has no document of kind InputManifest":                      {"kind: InputManifest", "kind: Other"},
	} {
		_, said := load(shop(t, edits...), usual)
		if !strings.Contains(said, want) || strings.Contains(said, "error ") != strings.HasPrefix(want, "error ") {
			t.Errorf("want %q, got:\n%.1500s", want, said)
		}
	}
}

func TestCredentialsGoNowhere(t *testing.T) {
	const version = "        version: v1.35\n"
	for _, edits := range [][]string{
		nil,
		{"providerType: gcp", "providerType: gcp\n      token: hunter2"},
		{"secretRef: {name: cloud, namespace: infra}", "secretRef: hunter2"},
		{"secretRef: {name: key}", "privateKey: hunter2, username: hunter2"},
		{"192.0.2.1", "'root:hunter2@rack'"},
		{"  providers:\n", "  providers: {gcp: hunter2}\n  former:\n"},
		{"token: hunter2-in-a-secret}", "token: \"hunter2}"},
		{version, version + "        installationProxy: {mode: 'on', endpoint: 'http://me:hunter2@p/@proxy.test:1'}\n"},
		{version, version + "        installationProxy: {mode: 'on', endpoint: 'me:hunter2@%zz'}\n"},
		{version, version + "        installationProxy: {mode: sometimes, endpoint: 'http://me:hunter2@proxy.test'}\n"},
	} {
		objects, said := load(shop(t, edits...), usual)
		served, err := json.Marshal(objects)
		if all := said + string(served); err != nil || strings.Contains(all, "hunter2") {
			t.Errorf("with %q: %v: %s", edits, err, all)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(shop(f))
	f.Add("kind: InputManifest\napiVersion: claudie.io/v1beta1\nspec: {kubernetes: {clusters: [{}, null]}, loadBalancers: {clusters: [{}]}, nodePools: {dynamic: [{autoscaler: {}}]}}")
	f.Fuzz(func(t *testing.T, text string) {
		_, first := load(text, usual)
		if _, second := load(text, usual); first != second && !strings.HasPrefix(first, "error shop.yaml") {
			t.Errorf("two loads differ:\n%s\n\n%s", first, second)
		}
	})
}
