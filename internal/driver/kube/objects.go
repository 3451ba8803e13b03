package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/panics"
)

// parallelism is how many objects of one rank are written at once.
const parallelism = 10

// Ref names an object. An empty Namespace means the context's, or none.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// RefOf names o.
func RefOf(o *manifest.Object) Ref {
	return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Durable reports whether deleting the object would take data or other objects with it.
func (r Ref) Durable() bool {
	switch r.Kind {
	case "Namespace", "PersistentVolumeClaim", "PersistentVolume":
		return r.APIVersion == "v1"
	case "CustomResourceDefinition":
		return true
	}
	return false
}

// check keeps a name from reaching some other path of the API.
func (r Ref) check() error {
	for _, name := range []string{r.Name, r.Namespace} {
		if name == "." || name == ".." || strings.ContainsAny(name, "/%") {
			return fmt.Errorf("%q cannot be a name in Kubernetes", name)
		}
	}
	return nil
}

func (c *Client) locateRef(ctx context.Context, r Ref) (collection, error) {
	if err := r.check(); err != nil {
		return collection{}, err
	}
	return c.locate(ctx, r.APIVersion, r.Kind, r.Namespace)
}

func (c *Client) callObject(ctx context.Context, r request) (*manifest.Object, error) {
	content, err := call[map[string]any](ctx, c, r)
	if err != nil {
		return nil, err
	}
	o := &manifest.Object{Unstructured: unstructured.Unstructured{Object: *content}}
	unstructured.RemoveNestedField(o.Object, "metadata", "managedFields")
	return o, nil
}

func isMissing(err error) bool {
	_, unknown := errors.AsType[*unknownKindError](err)
	return unknown || apierrors.IsNotFound(err)
}

// Get reads an object. It returns nil, nil if the object or its kind does not exist.
func (c *Client) Get(ctx context.Context, r Ref) (*manifest.Object, error) {
	if r.Name == "" {
		return nil, nil
	}
	in, err := c.locateRef(ctx, r)
	var o *manifest.Object
	if err == nil {
		o, err = c.callObject(ctx, request{path: in.path(r.Name)})
	}
	if isMissing(err) {
		return nil, nil
	}
	return o, err
}

// Delete asks for objects to be deleted, in the reverse order of applying, and
// does not wait. It goes on after a failure. It returns those that existed.
func (c *Client) Delete(ctx context.Context, refs []Ref) ([]Ref, error) {
	ranks := map[int][]Ref{}
	for _, r := range refs {
		if r.Name != "" { // without a name the request would be for the whole collection
			ranks[manifest.Rank(r.Kind)] = append(ranks[manifest.Rank(r.Kind)], r)
		}
	}
	var mu sync.Mutex
	var deleted []Ref
	var failures []error
	for _, rank := range slices.Backward(slices.Sorted(maps.Keys(ranks))) {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for _, r := range ranks[rank] {
			group.Go(func() error {
				err := panics.Catch(func() error {
					in, err := c.locateRef(ctx, r)
					if err != nil {
						return err
					}
					return c.delete(ctx, in.path(r.Name), nil, metav1.DeleteOptions{})
				})
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					deleted = append(deleted, r)
				} else if !isMissing(err) {
					failures = append(failures, fmt.Errorf("cannot delete %s: %w", r, err))
				}
				return nil
			})
		}
		_ = group.Wait()
		if i := slices.IndexFunc(failures, IsUnreachable); i >= 0 {
			return deleted, failures[i]
		}
	}
	return deleted, errors.Join(failures...)
}

func (c *Client) delete(ctx context.Context, path string, query url.Values, options metav1.DeleteOptions) error {
	// Jobs leave their pods behind unless told otherwise.
	options.PropagationPolicy = cmp.Or(options.PropagationPolicy, new(metav1.DeletePropagationBackground))
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	_, err = call[struct{}](ctx, c, request{method: http.MethodDelete, path: path, query: query, body: body})
	return err
}

// OwnsClaims reports whether o is a StatefulSet whose plain deletion would take its volume claims too.
func OwnsClaims(o *manifest.Object) bool {
	policy, _, _ := unstructured.NestedString(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return o.Is("apps", "StatefulSet") && policy == "Delete"
}

// Remove deletes an object that will be made again, and waits until it
// has gone. A StatefulSet's volume claims stay, whatever its retention policy.
func (c *Client) Remove(ctx context.Context, r Ref) error {
	live, err := c.Get(ctx, r)
	if live == nil {
		return err
	}
	in, err := c.locateRef(ctx, r)
	if err != nil {
		return err
	}
	options := *metav1.NewPreconditionDeleteOptions(string(live.GetUID()))
	ownsClaims := OwnsClaims(live)
	if ownsClaims {
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	if err := c.delete(ctx, in.path(r.Name), nil, options); err != nil && !isMissing(err) {
		return err
	}
	if err := c.awaitGone(ctx, live); err != nil || !ownsClaims {
		return err
	}
	podLabels := live.PodLabels()
	delete(podLabels, manifest.LabelPodTemplateHash)
	query := url.Values{"labelSelector": {labels.Set(podLabels).String() + ",statefulset.kubernetes.io/pod-name"}}
	return c.delete(ctx, podsIn(in.namespace).path(), query, metav1.DeleteOptions{})
}

func (c *Client) awaitGone(ctx context.Context, o *manifest.Object) error {
	for retry := c.NewBackoff(250 * time.Millisecond); ; {
		live, err := c.Get(ctx, RefOf(o))
		if err == nil && (live == nil || live.GetUID() != o.GetUID()) {
			return nil
		}
		if !retry.Wait(ctx, nil) {
			return fmt.Errorf("the old one is still being deleted (finalizers: %v): %w", o.GetFinalizers(), ctx.Err())
		}
	}
}
