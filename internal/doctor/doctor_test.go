package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func project(t *testing.T, files map[string]string) (tiltfile string) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "Tiltfile")
}

func TestNeedsFollowLoads(t *testing.T) {
	n := readNeeds(project(t, map[string]string{
		"Tiltfile": `load('ext://cancel', 'x')
include('lib.star')
local_resource('npm', 'cd web && make', serve_cmd=['node', 'server.js'], deps=['src'])
local('./script.sh')
workload('a', 'deno run a.ts')
workload('b', image='busybox')
local('A=1 exec ruby x | sed "s/a;b//" && never; optional || true')
while True:
    local('yq %s' % 'file')
`,
		"lib.star": "include('Tiltfile')\ndef deploy():\n    k8s_yaml(helm('chart'))\n",
	}))
	want := []string{"git", "jq", needCluster, "helm", "make", "node", "deno", needDocker, "ruby", "sed", "yq"}
	if !slices.Equal(n.names, want) || n.places["helm"] != "lib.star:3" || n.unreadable != nil {
		t.Errorf("got %v at %v, with errors %v; want %v", n.names, n.places, n.unreadable, want)
	}
}

func TestExamineNamesEachLack(t *testing.T) {
	tiltfile := project(t, map[string]string{"Tiltfile": "local('here')\nhelm('chart')\ninclude('broken')\n", "here": "", "broken": "x = = 1"})
	t.Setenv("PATH", filepath.Dir(tiltfile))
	var lines []string
	for _, section := range Examine(t.Context(), tiltfile, "", "") {
		lines = append(lines, section.Lines...)
	}
	report := strings.Join(lines, "\n")
	for _, want := range []string{"Skipped", "here (Tiltfile:1): ok", "helm (Tiltfile:2): LACKING", "helm.sh", "Unreadable: broken:1", "2 to mend"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in\n%s", want, report)
		}
	}
}

func TestExamineChecksALocalClusterInPlaceOfTheContext(t *testing.T) {
	tiltfile := project(t, map[string]string{"Tiltfile": "k8s_yaml('a.yaml')\ncluster('dev', driver='docker', default=True)\n"})
	t.Setenv("PATH", filepath.Dir(tiltfile))
	sections := Examine(t.Context(), tiltfile, "", "")
	report := strings.Join(sections[len(sections)-1].Lines, "\n")
	if !strings.Contains(report, "Nodes of dev (Tiltfile:2): LACKING") || strings.Contains(report, needCluster) {
		t.Errorf("the report is\n%s", report)
	}
}
