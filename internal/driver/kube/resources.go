package kube

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/joust-dev/joust/internal/panics"
)

// collection is where the objects of one kind live.
type collection struct {
	apiVersion string
	plural     string
	namespace  string // empty for a cluster-wide kind
}

func groupPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// path is that of the collection, or of something under it.
func (c collection) path(parts ...string) string {
	all := []string{groupPath(c.apiVersion)}
	if c.namespace != "" {
		all = append(all, "namespaces", c.namespace)
	}
	return strings.Join(append(append(all, c.plural), parts...), "/")
}

func podsIn(namespace string) collection { return collection{"v1", "pods", namespace} }

// resourceCache remembers the kinds of each API version. Only versions in use are asked for.
type resourceCache struct {
	lists   sync.Map // API version -> *metav1.APIResourceList
	flights singleflight.Group
}

type unknownKindError struct{ apiVersion, kind string }

func (e *unknownKindError) Error() string {
	return fmt.Sprintf("the cluster has no kind %s in %s; check the spelling, or deploy its CustomResourceDefinition first", e.kind, e.apiVersion)
}

// locate finds a kind's collection. An empty namespace means the context's.
func (c *Client) locate(ctx context.Context, apiVersion, kind, namespace string) (collection, error) {
	s, err := c.current()
	if err != nil {
		return collection{}, err
	}
	if gv, err := schema.ParseGroupVersion(apiVersion); err != nil || gv.Version == "" {
		return collection{}, &unknownKindError{apiVersion, kind}
	}
	cached, _ := s.resources.lists.Load(apiVersion)
	resource := findKind(cached, kind)
	if resource == nil {
		// The flight serves other callers too, so it must outlive this one.
		flight := s.resources.flights.DoChan(apiVersion, func() (_ any, err error) {
			defer panics.Report(func(failure error) { err = failure })
			ctx, cancel := context.WithTimeout(s.ctx, 30*time.Second)
			defer cancel()
			return call[metav1.APIResourceList](ctx, c, request{path: groupPath(apiVersion)})
		})
		select {
		case <-ctx.Done():
			return collection{}, ctx.Err()
		case result := <-flight:
			if result.Err != nil && !apierrors.IsNotFound(result.Err) {
				return collection{}, result.Err
			}
			if resource = findKind(result.Val, kind); resource == nil {
				return collection{}, &unknownKindError{apiVersion, kind}
			}
			s.resources.lists.Store(apiVersion, result.Val)
		}
	}
	switch {
	case !resource.Namespaced:
		namespace = ""
	case namespace == "":
		namespace = s.config.Namespace
	}
	return collection{apiVersion, resource.Name, namespace}, nil
}

func findKind(cached any, kind string) *metav1.APIResource {
	if list, _ := cached.(*metav1.APIResourceList); list != nil {
		for i, r := range list.APIResources {
			if r.Kind == kind && !strings.Contains(r.Name, "/") {
				return &list.APIResources[i]
			}
		}
	}
	return nil
}
