package box

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"log"
	"net/http"
	goruntime "runtime"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/internal/agent/binaries"
	"github.com/joust-dev/joust/internal/driver/node/registry"
)

// collectEvery is how often the registry drops old images, and how long it spares one that was used.
const collectEvery = 30 * time.Minute

// openRegistry returns the server of the hub's images, the sandbox image among them.
func openRegistry(a *api) (*http.Server, error) {
	images, err := registry.Open(Root + "/registry")
	if err == nil {
		err = addSandboxImage(images)
	}
	if err != nil {
		return nil, err
	}
	go func() {
		for now := range time.Tick(collectEvery) {
			inUse, err := a.podImages()
			if err == nil {
				err = images.Collect(inUse, now.Add(-collectEvery))
			}
			if err != nil {
				log.Printf("removing old images: %v", err)
			}
		}
	}()
	return &http.Server{Handler: images, ReadHeaderTimeout: dialTimeout}, nil
}

func addSandboxImage(images *registry.Registry) error {
	program, err := binaries.For(goruntime.GOARCH)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Name: "agent", Mode: 0o755, Size: int64(len(program))}); err != nil {
		return err
	}
	_, err = archive.Write(program)
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return images.Add(SandboxRepository, SandboxTag, v1.ConfigFile{OS: "linux", Architecture: goruntime.GOARCH,
		Config: v1.Config{Entrypoint: []string{"/agent", "pause"}, User: "65535:65535"}}, layer.Bytes())
}

// podImages names the images of all pods, which a new node would have to pull.
func (a *api) podImages() (images []string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	pods, err := a.core("pods").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range pods.Items {
		var pod corev1.Pod
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pod); err != nil {
			return nil, err
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			images = append(images, container.Image)
		}
	}
	return images, nil
}
