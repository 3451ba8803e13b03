package tiltfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/tiltfile"
)

func TestMain(m *testing.M) {
	// The user's own cluster must not decide these tests.
	_ = os.Setenv("KUBECONFIG", os.DevNull)
	os.Exit(m.Run())
}

type files map[string]string

// helpers is loaded by Tiltfiles that need Kubernetes objects or assertions.
const helpers = `
def eq(got, want):
    if got != want:
        fail('got %r, want %r' % (got, want))
def obj(kind, name, ns=None, api='v1', **rest):
    return dict(apiVersion=api, kind=kind, metadata=dict(name=name, **({'namespace': ns} if ns else {})), **rest)
def app(name, image='busybox', ns=None, kind='Deployment', api='apps/v1'):
    pod = {'metadata': {'labels': {'app': name}}, 'spec': {'containers': [{'name': 'main', 'image': image}]}}
    return obj(kind, name, ns, api, spec={'template': pod})
def service(name, app, ns=None):
    return obj('Service', name, ns, spec={'selector': {'app': app}})
def objects(*all):
    k8s_yaml(encode_yaml_stream(all))
def build(ref, base='busybox', **rest):
    docker_build(ref, '.', dockerfile_contents='FROM ' + base, **rest)
`

// script returns a Tiltfile whose line 2 is the first of text.
func script(text string) files {
	return files{"helpers.star": helpers, "Tiltfile": "load('helpers.star', 'eq', 'obj', 'app', 'service', 'objects', 'build')\n" + text}
}

func (f files) with(more files) files {
	for name, text := range more {
		f[name] = text
	}
	return f
}

type recorder struct {
	mu   sync.Mutex
	text strings.Builder
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *recorder) Infof(format string, args ...any) { _, _ = fmt.Fprintf(r, format+"\n", args...) }
func (r *recorder) Warnf(format string, args ...any) { r.Infof("warning: "+format, args...) }

type project struct {
	t   *testing.T
	dir string
	log *recorder
	tiltfile.Options
}

func newProject(t *testing.T, f files) *project {
	t.Helper()
	p := &project{t: t, dir: t.TempDir(), log: &recorder{}}
	for name, text := range f {
		path := p.path(name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	p.Input = tiltfile.Input{Path: p.path("Tiltfile"), Subcommand: "up", Runner: process.NewRunner(process.Options{}), Log: p.log}
	t.Cleanup(p.Runner.Close)
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) load() *tiltfile.Result {
	p.t.Helper()
	result, err := tiltfile.Evaluate(p.t.Context(), p.Options)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// refused checks that the load fails with a message that has each of parts, and returns the message.
func (p *project) refused(parts ...string) string {
	p.t.Helper()
	_, err := tiltfile.Evaluate(p.t.Context(), p.Options)
	if err == nil {
		p.t.Fatalf("loaded, but wanted an error with %q", parts)
	}
	return p.has(err.Error(), parts...)
}

func (p *project) logged(parts ...string) string {
	p.t.Helper()
	return p.has(p.log.text.String(), parts...)
}

func (p *project) has(text string, parts ...string) string {
	p.t.Helper()
	text = strings.ReplaceAll(text, p.dir+string(filepath.Separator), "")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
	return text
}
