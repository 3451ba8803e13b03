package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// fixture is a Builder with a stand-in engine that has every image and accepts every push.
type fixture struct {
	*testing.T
	*Builder
	dir string
	// during runs in the middle of each build.
	during func()

	mu     sync.Mutex
	builds int
	pushes []string
}

func newFixture(t *testing.T, product, cluster, machine string, registry *tiltv1.RegistryHosting) *fixture {
	f := &fixture{T: t, dir: t.TempDir(), during: func() {}}
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, push := strings.CutSuffix(r.URL.Path, "/push"); push {
			f.mu.Lock()
			defer f.mu.Unlock()
			_, name, _ := strings.Cut(path, "/images/")
			f.pushes = append(f.pushes, name)
		}
		_, _ = fmt.Fprintf(w, `{"Name": %q}`, machine)
	}))
	t.Cleanup(engine.Close)
	env := controller.NewEnv(controller.Options{})
	t.Cleanup(env.Runner.Close)
	f.must(env.Store.Put(&tiltv1.ImageMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: tiltv1.ImageMapSpec{Selector: "web"}}))
	f.must(env.Store.Batch(func(tx *store.Tx) error {
		return tx.Replace(&tiltv1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: tiltv1.ClusterNameDefault},
			Spec:       tiltv1.ClusterSpec{Connection: &tiltv1.ClusterConnection{Kubernetes: &tiltv1.KubernetesClusterConnection{}}},
			Status: tiltv1.ClusterStatus{ConnectedAt: new(metav1.NowMicro()), Registry: registry, Connection: &tiltv1.ClusterConnectionStatus{
				Kubernetes: &tiltv1.KubernetesClusterConnectionStatus{Product: product, Cluster: cluster},
			}},
		})
	}))
	variables := map[string]string{"DOCKER_HOST": "tcp://" + engine.Listener.Addr().String(), "DOCKER_CONFIG": t.TempDir()}
	f.Builder = New(env, docker.New(func(name string) (string, bool) { return variables[name], variables[name] != "" }))
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, text string) {
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o755))
}

func (f *fixture) try(edit func(*controller.Step)) (Result, error) {
	step := controller.NewStep("web", f.env.Log())
	if edit != nil {
		edit(&step)
	}
	return f.Build(f.Context(), step, Subject{Ref: "web"}, func(context.Context, *Job) (Recipe, error) {
		return Recipe{Sources: Sources{Paths: []string{f.dir}}, Digest: "same", Make: func(context.Context, buildcontext.Files) (Product, error) {
			f.builds++
			f.during()
			return Product{ID: fmt.Sprintf("sha256:%016d", f.builds)}, nil
		}}, nil
	})
}

func (f *fixture) expectBuilds(why string, want int, edit func(*controller.Step)) Result {
	f.Helper()
	result, err := f.try(edit)
	f.must(err)
	if f.builds != want {
		f.Fatalf("%s: %d builds, want %d", why, f.builds, want)
	}
	return result
}

func TestWhenAnImageIsBuilt(t *testing.T) {
	f := newFixture(t, "unknown", "", "", &tiltv1.RegistryHosting{Host: "a.test"})
	f.write("code", "one")
	f.write("page", "one")
	var sharers sync.WaitGroup
	var errs [3]error
	for i := range errs {
		sharers.Go(func() { _, errs[i] = f.try(nil) })
	}
	sharers.Wait()
	f.must(errors.Join(errs[:]...))
	f.write(".code.swp", "an editor's")
	if f.expectBuilds("shared", 1, nil); len(f.pushes) != 1 {
		t.Errorf("pushes: %v", f.pushes)
	}
	f.expectBuilds("forced", 2, func(s *controller.Step) { s.Force = true })

	page := filepath.Join(f.dir, "page")
	syncing := func(s *controller.Step) {
		s.Syncable = func(files []string) bool { return cmp.Equal(files, []string{page}) }
	}
	f.write("page", "two")
	if result := f.expectBuilds("syncable", 2, syncing); !cmp.Equal(result.Behind, []string{page}) {
		t.Errorf("behind: %v", result.Behind)
	}
	f.write("code", "two")
	f.during = func() { f.write("code", "edited during the build") }
	f.expectBuilds("not syncable", 3, syncing)
	f.during = func() {}
	f.write("code", "two")
	f.expectBuilds("the last build may have read either text", 4, nil)
}

func TestHowAnImageReachesTheCluster(t *testing.T) {
	const tag = ":tilt-0000000000000001"
	registry := &tiltv1.RegistryHosting{Host: "a.test", HostFromContainerRuntime: "inner:5000"}
	for _, c := range []struct {
		product, cluster, machine string
		registry                  *tiltv1.RegistryHosting
		name, journey             string
	}{
		{"kind", "kind-dev", "", nil, "web", "kind load docker-image --name dev web" + tag},
		{"kind", "kind-dev", "", registry, "inner:5000/web", "a.test/web"},
		{"k3d", "k3d-dev", "", nil, "web", "k3d image import --cluster dev web" + tag},
		{"minikube", "minikube", "laptop", nil, "web", "minikube image load --profile minikube web" + tag},
		{"minikube", "minikube", "minikube", nil, "web", ""},
		{"docker-desktop", "docker-desktop", "docker-desktop", nil, "web", ""},
		{"docker-desktop", "docker-desktop", "colima", nil, "web", "docker.io/library/web"},
	} {
		f, tools := newFixture(t, c.product, c.cluster, c.machine, c.registry), t.TempDir()
		f.must(os.WriteFile(filepath.Join(tools, c.product), []byte("#!/bin/sh\nprintf %s \"${0##*/} $*\" > \"${0%/*}/called\""), 0o755))
		f.must(f.env.Runner.Setenv("PATH", tools))
		f.expectBuilds(c.product, 1, nil)
		called, _ := os.ReadFile(filepath.Join(tools, "called"))
		name := store.Get[tiltv1.ImageMap](f.env.Store, "web").Status.ImageFromCluster
		if journey := string(called) + strings.Join(f.pushes, ","); name != c.name+tag || journey != c.journey {
			t.Errorf("%+v: %s went by %q", c, name, journey)
		}
	}
}
