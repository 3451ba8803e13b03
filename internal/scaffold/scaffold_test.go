package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func folder(t *testing.T, files map[string]string) string {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := filepath.Join(t.TempDir(), "shop")
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: api},
  spec: {template: {spec: {containers: [{name: c, image: "example.com/team/api:v1", ports: [{containerPort: 80}]}]}}}}`

func TestCompose(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"kubernetes": {map[string]string{"k8s/api.yaml": deployment, "api/Dockerfile": "", "other/Dockerfile": "", "notes.yaml": "a: b", "compose.yaml": ""},
			[]string{"k8s_yaml(['k8s/api.yaml'])", "k8s_resource('api', port_forwards='8000:80')", "\ndocker_build('example.com/team/api', 'api')", "# docker_build('IMAGE', 'other')"}},
		"chart": {map[string]string{"chart/Chart.yaml": "", "chart/values.yaml": "image:\n  repository: team/shop\n", "chart/charts/db/Chart.yaml": "", "Dockerfile": ""},
			[]string{"k8s_yaml(helm('chart', name='chart'))\n\n# Rebuilds", "docker_build('team/shop', '.')"}},
		"kustomize": {map[string]string{"base/kustomization.yaml": "", "base/api.yaml": deployment, "overlays/dev/kustomization.yaml": ""},
			[]string{"k8s_yaml(kustomize('overlays/dev'))"}},
		"compose":    {map[string]string{"docker-compose.yml": "", "docker-compose.override.yml": ""}, []string{"['docker-compose.yml', 'docker-compose.override.yml']"}},
		"procfile":   {map[string]string{"Procfile": "\ufeff# a: b\r\nweb: ./run 'a b'\r\n"}, []string{`local_resource('web', serve_cmd="./run 'a b'"`}},
		"node":       {map[string]string{"ui/package.json": `{"scripts": {"start": "x"}}`, "ui/yarn.lock": ""}, []string{"serve_cmd='yarn run start', serve_dir='ui'"}},
		"go":         {map[string]string{"api/go.mod": "", "api/cmd/serve/main.go": "package main"}, []string{"['go', 'run', './cmd/serve'], serve_dir='api'"}},
		"dockerfile": {map[string]string{"Dockerfile": "EXPOSE 80"}, []string{"docker_build('shop', '.')", "127.0.0.1:80:80"}},
	} {
		draft, err := Compose(folder(t, c.files))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range c.want {
			if !strings.Contains(draft.Text, want) {
				t.Errorf("%s: no %q in:\n%s", name, want, draft.Text)
			}
		}
	}
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := folder(t, map[string]string{"Tiltfile": "mine"})
	_, err := Create(dir)
	if text, _ := os.ReadFile(filepath.Join(dir, "Tiltfile")); err == nil || string(text) != "mine" {
		t.Errorf("got %v, and the file reads %q", err, text)
	}
}
