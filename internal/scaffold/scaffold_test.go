package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/joust-dev/joust/internal/driver/kube"
)

func project(t *testing.T, files map[string]string) string {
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

const api = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: api},
  spec: {template: {spec: {containers: [{name: c, image: "example.com/team/api:v1", ports: [{containerPort: 80}]}]}}}}`

func TestCompose(t *testing.T) {
	type files = map[string]string
	const server = "package main\nfunc main() { http.ListenAndServe(addr, nil) }"
	for name, c := range map[string]struct {
		files files
		// A text that starts with ! must be absent.
		want []string
	}{
		"kubernetes": {files{"k8s/api.yaml": api, "api/Dockerfile": "", "other/Dockerfile": "", "notes.yaml": "a: b", "compose.yaml": ""}, []string{
			"k8s_yaml(['k8s/api.yaml'])", "k8s_resource('api', port_forwards='8000:80')", "\ndocker_build('example.com/team/api', 'api')",
			"# docker_build('IMAGE', 'other')", "# docker_compose('compose.yaml')", "# cluster('dev', default=True)"}},
		"variants and tools' files": {files{"k8s/a-prod/api.yaml": api, "k8s/dev/api.yaml": api, "examples/x.yaml": api,
			"skaffold.yaml": "{apiVersion: skaffold/v4beta6, kind: Config, metadata: {name: shop}}"},
			[]string{"k8s_yaml(['k8s/dev/api.yaml'])", "same objects: 'k8s/a-prod/api.yaml'", "!skaffold", "!examples"}},
		"a context above the Dockerfile": {files{"api.yaml": api, "go.mod": "", "svc/api/Dockerfile.dev": "COPY go.mod .\n", "svc/api/Dockerfile": ""},
			[]string{"docker_build('example.com/team/api', '.', dockerfile='svc/api/Dockerfile.dev')", "!IMAGE"}},
		"chart": {files{"chart/Chart.yaml": "name: shop", "chart/values.yaml": "image:\n  repository: team/shop\n", "chart/values-dev.yaml": "",
			"chart/charts/db/Chart.yaml": "", "lib/Chart.yaml": "type: library", "Dockerfile": ""},
			[]string{"k8s_yaml(helm('chart', name='shop', values=['chart/values-dev.yaml']))\n\n# Rebuilds", "docker_build('team/shop', '.')", "!'lib'"}},
		"a chart of the same thing": {files{"chart/Chart.yaml": "name: api", "api.yaml": api}, []string{"# k8s_yaml(helm(", "\nk8s_yaml(['api.yaml'])"}},
		"kustomize": {files{"base/kustomization.yaml": "resources: [api.yaml]", "base/api.yaml": api, "db/kustomization.yaml": "", "Dockerfile": "",
			"overlays/beta/kustomization.yaml": "resources: [../../base]",
			"overlays/dev/kustomization.yaml":  "{resources: [../../base], images: [{name: example.com/team/api, newName: shop}]}"},
			[]string{"kustomize('overlays/dev')", "kustomize('db')", "docker_build('shop', '.')", "!beta", "!'base"}},
		"compose": {files{"docker-compose.yml": "services: {a: {build: .}}", "docker-compose.override.yml": "", "Procfile": "web: x"},
			[]string{"['docker-compose.yml', 'docker-compose.override.yml']", "!local_resource"}},
		"compose for the database": {files{"deploy/compose.yaml": "services: {db: {image: postgres}}", "package.json": `{"scripts": {"dev": "x"}}`},
			[]string{"docker_compose(['deploy/compose.yaml'])", "npm run dev"}},
		"procfile": {files{"Procfile": "\ufeff# a: b\r\nweb: ./run 'a b'\r\nrelease: migrate\r\n"},
			[]string{`local_resource('web', serve_cmd="./run 'a b'"`, "resource_deps=['release']"}},
		"node": {files{"ui/package.json": `{"scripts": {"start": "x"}}`, "ui/yarn.lock": ""}, []string{"serve_cmd='yarn run start', serve_dir='ui'"}},
		"workspace": {files{"package.json": "{}", "pnpm-workspace.yaml": "", "apps/a/package.json": `{"scripts": {"dev": "x"}}`},
			[]string{"cmd='pnpm install', dir='.'", "serve_dir='apps/a', resource_deps=['install']"}},
		"a workspace that starts its members": {files{"package.json": `{"workspaces": ["a"], "scripts": {"dev": "turbo"}}`, "a/package.json": `{"scripts": {"dev": "x"}}`},
			[]string{"serve_dir='.'", "!'a'"}},
		"go": {files{"api/go.mod": "", "api/cmd/serve/main.go": server, "api/cmd/wipe/main.go": "package main", "api/gen.go": "//go:build ignore\npackage main"},
			[]string{"['go', 'run', './cmd/serve'], serve_dir='api'", "'./cmd/wipe'], dir='api', auto_init=False", "!'.']"}},
		"dockerfiles": {files{"Dockerfile": "EXPOSE 80", "Admin UI/Containerfile": "EXPOSE 80/tcp\n"},
			[]string{"docker_build('shop', '.')", "docker_build('admin-ui', 'Admin UI', dockerfile=", "127.0.0.1:8000:80", "127.0.0.1:8001:80"}},
	} {
		draft, err := Compose(project(t, c.files), &kube.Config{})
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range c.want {
			if text, absent := strings.CutPrefix(want, "!"); strings.Contains(draft.Text, text) == absent {
				t.Errorf("%s: want %q in:\n%s", name, want, draft.Text)
			}
		}
	}
}

func TestCreateNeverOverwrites(t *testing.T) {
	dir := project(t, map[string]string{"Tiltfile": "mine"})
	_, err := Create(dir, &kube.Config{})
	if text, _ := os.ReadFile(filepath.Join(dir, "Tiltfile")); err == nil || string(text) != "mine" {
		t.Errorf("got %v, and the file reads %q", err, text)
	}
}
