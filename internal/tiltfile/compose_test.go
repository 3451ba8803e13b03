package tiltfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// loadCompose evaluates the Tiltfile among these files, after adding them to dir.
func loadCompose(t *testing.T, dir string, files map[string]string) (*tiltfile.Result, error) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	runner := process.NewRunner(process.Options{})
	defer runner.Close()
	for _, name := range []string{"COMPOSE_PROJECT_NAME", "COMPOSE_PROFILES"} {
		runner.Unsetenv(name)
	}
	return tiltfile.Evaluate(t.Context(), tiltfile.Options{Input: tiltfile.Input{
		Path: filepath.Join(dir, "Tiltfile"), Runner: runner, Log: logs.New().Span(logs.SpanInfo{ID: "test"}),
	}})
}

func composeSpecs(t *testing.T, dir string, files map[string]string) (map[string]tiltv1.DockerComposeServiceSpec, *tiltfile.Result) {
	t.Helper()
	result, err := loadCompose(t, dir, files)
	if err != nil {
		t.Fatal(err)
	}
	specs := map[string]tiltv1.DockerComposeServiceSpec{}
	for _, r := range result.Resources {
		specs[r.Name] = tiltfile.Find[tiltv1.DockerComposeService](result.Index(), r.Name).Spec
	}
	return specs, result
}

func TestComposeAssembly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "My Shöp")
	specs, result := composeSpecs(t, dir, map[string]string{
		"Tiltfile": `
docker_compose('compose.yaml')
dc_resource('db', new_name='store', infer_links=False)
docker_compose('more.yaml')
dc_resource('worker', image='mine')
docker_build('myshp_api', 'app')
docker_build('mine', 'app')`,
		"compose.yaml": `
include: [parts/db.yaml]
services:
  api: {build: app, depends_on: {db: {condition: service_healthy}}}
  web: {build: app, volumes: ["./app/src:/src"], extends: {file: base.yaml, service: base}}`,
		"more.yaml":      "services: {worker: {image: busybox, depends_on: [api]}}",
		"base.yaml":      "services: {base: {env_file: web.env}}",
		"parts/db.yaml":  "services: {db: {image: busybox}}",
		"web.env":        "A=1",
		"app/Dockerfile": "FROM busybox",
	})
	var got []string
	for _, r := range result.Resources {
		spec := specs[r.Name]
		words := slices.Concat([]string{r.Name, spec.Project.Name, spec.Service, "image=" + spec.Image}, spec.ImageMaps, r.Spec.FileWatches, r.Spec.DependsOn)
		got = append(got, strings.Join(words, " "))
	}
	if diff := cmp.Diff([]string{
		"store myshp db image=busybox", // before what depends on it
		"api myshp api image=myshp-api myshp_api store",
		"web myshp web image=myshp-web compose:web",
		"worker myshp worker image= mine api", // busybox must keep its name
	}, got); diff != "" {
		t.Error(diff)
	}
	if specs["api"].Build != nil || len(specs["api"].WaitFor) != 1 || !tiltfile.Find[joustv1.Resource](result.Index(), "store").Spec.NoInferredLinks {
		t.Errorf("api: %+v", specs["api"])
	}
	isMount := func(def tiltv1.IgnoreDef) bool { return def.BasePath == filepath.Join(dir, "app/src") }
	if watch := tiltfile.Find[tiltv1.FileWatch](result.Index(), "compose:web"); !slices.ContainsFunc(watch.Spec.Ignores, isMount) || slices.ContainsFunc(specs["web"].Build.Ignores, isMount) {
		t.Error("a mounted folder must be an input of the build and not be watched")
	}
	for _, name := range []string{"compose.yaml", "more.yaml", "base.yaml", "parts/db.yaml", "web.env", ".env", "app/Dockerfile"} {
		if !slices.Contains(result.Files.Paths(), filepath.Join(dir, name)) {
			t.Errorf("%s is not watched", name)
		}
	}

	edited, _ := composeSpecs(t, dir, map[string]string{"web.env": "A=2"})
	for name, spec := range specs {
		if changed := !cmp.Equal(spec, edited[name]); changed != (name == "web") {
			t.Errorf("after an edit of web's env file, %s changed: %v", name, changed)
		}
	}
}

func TestComposeMistakes(t *testing.T) {
	const load = "docker_compose('compose.yaml')\n"
	for want, files := range map[string]map[string]string{
		"gone.yaml":                 {"Tiltfile": "docker_compose('gone.yaml')"},
		"gone.env":                  {"Tiltfile": "docker_compose('compose.yaml', env_file='gone.env')"},
		".env: it is encoded as":    {".env": forms["UTF-16"]("A=1")},
		"compose.yaml: services.db": {"compose.yaml": "services: {db: {imgae: busybox}}"},
		"compose.yaml:2: invalid YAML: found character that cannot start any token (YAML is indented": {"compose.yaml": "services:\n\tdb: {}"},
		"a lone CR":                 {".env": "A=1\rB=2\r"},
		"an empty document":         {"compose.yaml": "services: {db: {image: busybox}}\n---\n"},
		"set PASSWORD":              {"compose.yaml": `services: {db: {image: "${NO_SUCH_VARIABLE:?set PASSWORD}"}}`},
		"cycle":                     {"compose.yaml": "services: {a: {image: x, depends_on: [b]}, b: {image: x, depends_on: [a]}}"},
		`"database"`:                {"Tiltfile": load + "dc_resource('databse')"},
		"Call docker_compose first": {"Tiltfile": "dc_resource('database')\n" + load},
		"already exists":            {"Tiltfile": load + "local_resource('database', 'true')"},
		"project_name":              {"Tiltfile": load + "docker_compose('compose.yaml', project_name='b')\ndc_resource('database')"},
		"default_registry":          {"Tiltfile": load + "default_registry('a.test')"},
		"entrypoint":                {"Tiltfile": load + "docker_build('busybox', '.', dockerfile_contents='FROM scratch', entrypoint='x')"},
	} {
		dir := t.TempDir()
		composeSpecs(t, dir, map[string]string{"Tiltfile": load, "compose.yaml": "services: {database: {image: busybox}}"})
		if _, err := loadCompose(t, dir, files); err == nil || !strings.Contains(strings.SplitN(err.Error(), "\n", 2)[0], want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
