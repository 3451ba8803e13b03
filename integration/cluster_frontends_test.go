package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/report"
)

// A static pool is refused on any machine, so no node starts.
func TestFrontEndsShowARefusedCluster(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Files{
		"Tiltfile": `
claudie_manifest('infra.yaml', driver='namespace')
k8s_yaml(blob('{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: busybox}]}}'), cluster='lab')
`,
		"infra.yaml": `
apiVersion: claudie.io/v1beta1
kind: InputManifest
metadata: {name: lab}
spec:
  nodePools:
    static: [{name: metal, nodes: [{endpoint: 192.0.2.1}]}]
  kubernetes:
    clusters: [{name: lab, version: "1.34.0", network: 192.168.7.0/24, pools: {control: [metal]}}]
`})
	p.Up()
	mustMention(t, p.Try("wait", "--live", "app").Stderr, "lab failed", "app is waiting for lab")

	status := printedJSON[report.Status](t, p.Run("status", "--json", "lab"))
	if lab := status.Resources[len(status.Resources)-1]; lab.Type != "cluster" || lab.Health != "error" {
		t.Errorf("the cluster's row is %+v", lab)
	}
	mustMention(t, p.Run("why", "lab"), "Cluster: Error, no nodes", "StaticPool")
	mustMention(t, p.Try("exec", "lab", "--", "true").Stderr, "has no kubeconfig yet")

	// The server checks each answer against the schema that it has published.
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: p.Command(harness.Binary, "mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	answer, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "why", Arguments: map[string]string{"resource": "lab"}})
	if err != nil {
		t.Fatal(err)
	}
	why := printedJSON[report.Explanation](t, answer.Content[0].(*mcp.TextContent).Text)
	if !slices.ContainsFunc(why.LocalCluster.Refusals, func(refusal string) bool { return strings.HasPrefix(refusal, "StaticPool: ") }) {
		t.Errorf("the refusals are %q", why.LocalCluster.Refusals)
	}

	var tiltView string
	harness.Eventually(t, "the cluster's connection in Tilt's view", func() bool {
		tiltView = expectWebReply(p, 200, `"isComplete":true`, "GET", "/api/view", "")
		return strings.Contains(tiltView, `"context":"lab"`)
	})
	if strings.Contains(tiltView, `"localCluster"`) {
		t.Errorf("Tilt's clients would refuse this view: %s", tiltView)
	}
}
