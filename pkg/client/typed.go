package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/pkg/apis"
)

// Get returns the object of kind T with that name, or NAMESPACE/NAME for a namespaced kind.
func Get[T any](ctx context.Context, c *Client, key string) (*T, error) {
	r := Request{Kind: apis.KindFor[T](), Name: key}
	if namespace, name, found := strings.Cut(key, "/"); found && r.Kind.Namespaced {
		r.Namespace, r.Name = namespace, name
	}
	if r.Name == "" {
		return nil, apierrors.NewNotFound(r.Kind.GVR().GroupResource(), "")
	}
	obj := new(T)
	if err := c.Do(ctx, r, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

// List returns the objects of kind T that match a label selector, which may be empty.
func List[T any](ctx context.Context, c *Client, selector string) ([]T, error) {
	var list apis.List[T]
	err := c.Do(ctx, Request{Kind: apis.KindFor[T](), Query: url.Values{"labelSelector": {selector}}}, &list)
	return list.Items, err
}

// Create stores a new object, and fills obj in from the answer.
func (c *Client) Create(ctx context.Context, obj apis.Object) error {
	return c.send(ctx, Request{Method: http.MethodPost}, obj)
}

// Update replaces an object's metadata and spec. If obj has a resource version, it must be the current one.
func (c *Client) Update(ctx context.Context, obj apis.Object) error {
	return c.send(ctx, Request{Method: http.MethodPut, Name: obj.GetName()}, obj)
}

// UpdateStatus is Update for the status.
func (c *Client) UpdateStatus(ctx context.Context, obj apis.Object) error {
	return c.send(ctx, Request{Method: http.MethodPut, Name: obj.GetName(), Subresource: "status"}, obj)
}

// Delete removes an object and what it owns.
func (c *Client) Delete(ctx context.Context, obj apis.Object) error {
	kind := apis.KindOf(obj)
	if obj.GetName() == "" { // that would name the whole collection
		return apierrors.NewNotFound(kind.GVR().GroupResource(), "")
	}
	return c.Do(ctx, Request{Method: http.MethodDelete, Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, nil)
}

func (c *Client) send(ctx context.Context, r Request, obj apis.Object) (err error) {
	r.Kind, r.Namespace = apis.KindOf(obj), obj.GetNamespace()
	obj.GetObjectKind().SetGroupVersionKind(r.Kind.GVK())
	if r.Body, err = json.Marshal(obj); err != nil {
		return err
	}
	return c.Do(ctx, r, obj)
}
