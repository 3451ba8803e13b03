package node

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/joust-dev/joust/internal/agent/binaries"
	"github.com/joust-dev/joust/internal/driver/node/box"
)

const sandboxImage = "joust/pause:1"

// until tries something until it works, the box ends, or ctx does.
func (s *Site) until(ctx context.Context, box string, try func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if s.driver.wait(ctx, box) == nil {
			cancel(fmt.Errorf("%s has ended: %s", box, s.driver.log(ctx, box, "")))
		}
	}()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("%w (last try: %w)", context.Cause(ctx), err)
		}
	}
}

// pushSandboxImage gives the registry the image that holds each pod's namespaces, so that nothing is pulled from outside.
func (s *Site) pushSandboxImage(ctx context.Context) error {
	ref, err := name.ParseReference(fmt.Sprintf("127.0.0.1:%d/%s", s.current().Ports[box.RegistryPort], sandboxImage))
	if err != nil {
		return err
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1})}
	if _, err := remote.Head(ref, options...); err == nil {
		return nil
	}
	program, err := binaries.For(runtime.GOARCH)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := addFile(archive, "agent", 0o755, program); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/agent", "pause"}, User: "65535:65535"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	}
	if err != nil {
		return err
	}
	return remote.Write(ref, image, options...)
}

func addFile(archive *tar.Writer, name string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// Kubeconfig returns an administrator's kubeconfig, whose context and cluster have that name. It dials
// a port of 127.0.0.1, or the direct one if port is 0, and expects serverName there if one is given.
func (s *Site) Kubeconfig(name string, port int, serverName string) ([]byte, error) {
	if port == 0 {
		port = s.APIPort()
	}
	return s.current().Authority.kubeconfig(name, "https://127.0.0.1:"+strconv.Itoa(port), serverName, administrator)
}

// RESTConfig returns an administrator's access through the direct port.
func (s *Site) RESTConfig() (*rest.Config, error) {
	kubeconfig, err := s.Kubeconfig(s.Name, 0, "")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err == nil {
		config.QPS = -1
	}
	return config, err
}

// AwaitAPI returns once the API server is ready, or fails when the named control node ends.
func (s *Site) AwaitAPI(ctx context.Context, control string) error {
	config, err := s.RESTConfig()
	if err != nil {
		return err
	}
	config.Timeout = 5 * time.Second
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	return s.until(ctx, control, func(context.Context) error {
		reply, err := client.Get(config.Host + "/readyz")
		if err != nil {
			return err
		}
		reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("the API server answers %s", reply.Status)
		}
		return nil
	})
}

// Addons returns the YAML to apply once the API server is ready: the default
// storage class, and the ConfigMap by which builds find the registry.
func (s *Site) Addons() string {
	return fmt.Sprintf(`apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: %s
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-registry-hosting, namespace: kube-public}
data:
  localRegistryHosting.v1: 'host: "%s"'
`, box.Provisioner, s.Registry())
}
