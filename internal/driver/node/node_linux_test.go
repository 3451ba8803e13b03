package node

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTemplateIsCutToTheMachine(t *testing.T) {
	s := &Site{record: &record{Machine: box.Machine{Architecture: "arm64", MilliCPU: 4000, Memory: 8 << 30, HugePages: map[int64]int64{2 << 20: 1 << 30}}}}
	for want, n := range map[string]Node{"500m 1Gi": {MilliCPU: 500, Memory: 1 << 30}, "4 7Gi": {}, "4 2Gi": {MilliCPU: 9000, Memory: 2 << 30}} {
		template := s.Template(n)
		has := template.Status.Allocatable
		if got := has.Cpu().String() + " " + has.Memory().String(); got != want {
			t.Errorf("%+v may use %s, want %s", n, got, want)
		}
		if pages := has["hugepages-2Mi"]; pages.String() != "1Gi" || template.Labels["kubernetes.io/arch"] != "arm64" {
			t.Errorf("the template is %v", template)
		}
	}
}

func TestTheKubeletIsAskedItsVersionOnce(t *testing.T) {
	bin := t.TempDir()
	env, dir := []string{"PATH=" + bin}, filepath.Join(bin, "cluster")
	install := func(name, version string) {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho >>"+bin+"/runs; echo Kubernetes v"+version), 0o700))
		_ = os.Remove(filepath.Join(bin, "kubelet"))
		must(t, os.Symlink(name, filepath.Join(bin, "kubelet")))
	}
	expect := func(version string, runs int) {
		t.Helper()
		got, err := installedVersion(t.Context(), env, dir)
		if log, _ := os.ReadFile(filepath.Join(bin, "runs")); got != version || len(log) != runs {
			t.Fatalf("got %q after %d runs (%v), want %q after %d", got, len(log), err, version, runs)
		}
	}
	install("old", "1.33.4")
	expect("1.33.4", 1)
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("asking has made the cluster's folder")
	}
	must(t, os.Mkdir(dir, 0o700))
	expect("1.33.4", 1)
	versions.Clear() // as in a new process
	expect("1.33.4", 1)
	install("new", "1.34.3")
	expect("1.34.3", 2)
}

func TestPortsStayUnlessTaken(t *testing.T) {
	var claims portClaims
	defer claims.release()
	first, err := claims.choose(nil)
	must(t, err)
	for _, port := range first {
		if new(portClaims).claim(port) {
			t.Errorf("another cluster could have port %d", port)
		}
	}
	squatter, err := net.Listen("tcp4", loopback(first[box.RelayPort]))
	must(t, err)
	defer squatter.Close()
	second, err := claims.choose(first)
	must(t, err)
	if second[box.APIPort] != first[box.APIPort] || second[box.RelayPort] == first[box.RelayPort] {
		t.Errorf("%v became %v", first, second)
	}
}

func TestRefusalsAreNamed(t *testing.T) {
	nowhere := []string{"PATH=" + t.TempDir(), "DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "none")}
	_, noEngine := Check(t.Context(), Cluster{Driver: DriverDocker, Env: nowhere}, "")
	_, kinds := CheckImage(t.Context(), nowhere, "docker.io/kindest/node:v1.34.0")
	for code, err := range map[string]error{"NeedsDocker": noEngine, "ForeignImage": kinds, "MissingBinary": checkPrograms(nowhere)} {
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
	for host, want := range map[string]bool{"unix:///run/docker.sock": true, "npipe:////./pipe/docker_engine": true, "tcp://127.0.0.1:2375": true, "tcp://builder.test:2376": false} {
		if isLocal(host) != want {
			t.Errorf("%s is local: %v", host, !want)
		}
	}
}

func TestTheClustersNetworkSkipsTheProxy(t *testing.T) {
	got := exempt([]string{"no_proxy=corp.test", "HTTP_PROXY=http://proxy.test"}, "10.99.0.0/24")
	if want := []string{"HTTP_PROXY=http://proxy.test", "NO_PROXY=corp.test,10.99.0.0/24"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnImageHasItsFiles(t *testing.T) {
	source := filepath.Join(t.TempDir(), "program")
	must(t, os.WriteFile(source, []byte("a program"), 0o600))
	long := "/" + strings.Repeat("long", 50)
	var saved bytes.Buffer
	must(t, writeImage(&saved, "node:1", v1.ConfigFile{OS: "linux"}, layer{"/bin/a": source}, layer{long: source}))
	image, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(saved.Bytes())), nil }, nil)
	must(t, err)
	flat := mutate.Extract(image)
	defer func() { _ = flat.Close() }()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		content, _ := io.ReadAll(archive)
		files["/"+header.Name] = string(content)
	}
	if files["/bin/a"] != "a program" || files[long] != "a program" {
		t.Errorf("the image has %v", slices.Sorted(maps.Keys(files)))
	}
}
