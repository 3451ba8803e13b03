package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/panics"
)

// Registry is an image registry that a cluster announces.
type Registry struct {
	Host                     string `json:"host"`
	HostFromClusterNetwork   string `json:"hostFromClusterNetwork"`
	HostFromContainerRuntime string `json:"hostFromContainerRuntime"`
	Help                     string `json:"help"`
}

// Info is what a cluster tells about itself. What the user may not read is left empty.
type Info struct {
	// ID differs for a cluster that has been made anew.
	ID       string
	Version  string
	Arch     string
	Runtime  string // of a node, such as containerd://1.7.2
	Registry *Registry
	// Partial means that something was forbidden, as all is for a moment after an API server starts.
	Partial bool
}

// askAgainAfter is how long Version waits for an answer before it also asks on a new connection.
const askAgainAfter = 2 * time.Second

// Version asks the API server for its own. A connection that was begun during an outage may hang
// long after it, so the first answer to any of several attempts counts.
func (c *Client) Version(ctx context.Context) (string, error) {
	attempts, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		version *version.Info
		err     error
	}
	answers, returned := make(chan answer), make(chan struct{})
	defer close(returned)
	for {
		go func() {
			var a answer
			asked := time.Now()
			a.err = panics.Catch(func() (err error) {
				a.version, err = call[version.Info](attempts, c, request{path: "/version", dated: func(date time.Time) {
					c.clockLag.Store(int64(max(0, asked.Sub(date)-time.Second))) // a Date has no fractions
				}})
				return err
			})
			select {
			case answers <- a:
			case <-returned:
			}
		}()
		select {
		case a := <-answers:
			if a.err != nil {
				return "", a.err
			}
			return a.version.GitVersion, nil
		case <-time.After(askAgainAfter):
		}
	}
}

// Inspect checks that the cluster answers, and learns about it.
func (c *Client) Inspect(ctx context.Context) (Info, error) {
	server, err := c.Version(ctx)
	if err != nil {
		return Info{}, err
	}
	var (
		hosting  *corev1.ConfigMap
		microK8s *corev1.Service
		nodes    *list[corev1.Node]
		system   *corev1.Namespace
		errs     [4]error
		group    sync.WaitGroup
	)
	group.Go(func() {
		hosting, errs[0] = call[corev1.ConfigMap](ctx, c, request{path: "/api/v1/namespaces/kube-public/configmaps/local-registry-hosting"})
	})
	group.Go(func() {
		system, errs[3] = call[corev1.Namespace](ctx, c, request{path: "/api/v1/namespaces/kube-system"})
	})
	if config, _ := c.Config(); config != nil && config.Product == ProductMicroK8s {
		group.Go(func() {
			microK8s, errs[1] = call[corev1.Service](ctx, c, request{path: "/api/v1/namespaces/container-registry/services/registry"})
		})
	}
	nodes, errs[2] = call[list[corev1.Node]](ctx, c, request{path: "/api/v1/nodes", query: url.Values{"limit": {"1"}}})
	group.Wait()
	for _, err := range errs {
		// Taking a passing failure for "no registry" would send images to the wrong place.
		if err != nil && passing(err) {
			return Info{}, err
		}
	}
	node := &corev1.Node{}
	if nodes != nil && len(nodes.Items) > 0 {
		node = nodes.Items[0]
	}
	return Info{
		ID:       string(cmp.Or(system, &corev1.Namespace{}).UID),
		Version:  server,
		Arch:     cmp.Or(node.Labels[corev1.LabelArchStable], node.Status.NodeInfo.Architecture),
		Runtime:  node.Status.NodeInfo.ContainerRuntimeVersion,
		Registry: announcedRegistry(hosting, microK8s, node),
		Partial:  slices.ContainsFunc(errs[:], apierrors.IsForbidden),
	}, nil
}

func announcedRegistry(hosting *corev1.ConfigMap, microK8s *corev1.Service, node *corev1.Node) *Registry {
	if hosting != nil {
		var r Registry
		if yaml.Unmarshal([]byte(hosting.Data["localRegistryHosting.v1"]), &r) == nil && r.Host != "" {
			return &r
		}
	}
	if microK8s != nil && len(microK8s.Spec.Ports) > 0 && microK8s.Spec.Ports[0].NodePort != 0 {
		return &Registry{Host: fmt.Sprintf("localhost:%d", microK8s.Spec.Ports[0].NodePort)}
	}
	if host := node.Annotations["tilt.dev/registry"]; host != "" {
		return &Registry{Host: host, HostFromContainerRuntime: node.Annotations["tilt.dev/registry-from-cluster"]}
	}
	if host := node.Annotations["kind.x-k8s.io/registry"]; host != "" {
		return &Registry{Host: host}
	}
	return nil
}
