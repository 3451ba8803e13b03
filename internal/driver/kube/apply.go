package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/panics"
)

// fieldManager is Tilt's, so that a team can move between the two tools without conflicts.
const fieldManager = "tilt"

// ApplyOptions shape one Apply.
type ApplyOptions struct {
	ServerSide bool
	Timeout    time.Duration // for each object
	// Warn receives the server's warnings, such as unknown fields. It may be called concurrently.
	Warn func(o *manifest.Object, text string)
}

// Action is what applying did to an object.
type Action string

// The actions, in kubectl's words.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Replaced   Action = "replaced"
)

// Applied is an object as the cluster returned it.
type Applied struct {
	*manifest.Object
	Action Action
}

// Apply makes the cluster hold objects, as `kubectl apply` does, kind by kind.
// After a failure it also returns those that were applied.
func (c *Client) Apply(ctx context.Context, objects []*manifest.Object, options ApplyOptions) ([]Applied, error) {
	objects = manifest.Sorted(objects)
	results := make([]Applied, len(objects))
	var err error
	for next := 0; next < len(objects) && err == nil; {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for rank := manifest.Rank(objects[next].GetKind()); next < len(objects) && manifest.Rank(objects[next].GetKind()) == rank; next++ {
			i := next
			group.Go(func() (err error) {
				defer panics.Report(func(failure error) { err = failure })
				if results[i], err = c.applyPatiently(ctx, objects[i], options); err != nil {
					return fmt.Errorf("cannot apply %s: %w", objects[i], err)
				}
				return nil
			})
		}
		err = group.Wait()
	}
	return slices.DeleteFunc(results, func(a Applied) bool { return a.Object == nil }), err
}

// unknownKindGrace is how long a CustomResourceDefinition has to appear, if someone else is applying it.
const unknownKindGrace = 2 * time.Second

// applyPatiently retries the failures that pass by themselves, until the timeout.
func (c *Client) applyPatiently(ctx context.Context, o *manifest.Object, options ApplyOptions) (Applied, error) {
	if o.GetName() == "" && o.GetGenerateName() == "" {
		return Applied{}, errors.New("it has no metadata.name")
	}
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	start := time.Now()
	var last error
	for retry := c.NewBackoff(500 * time.Millisecond); ; {
		result, err := c.applyOnce(ctx, o, options)
		if err == nil {
			return result, nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		_, unknown := errors.AsType[*unknownKindError](err)
		awaited := unknown && (time.Since(start) < unknownKindGrace || c.definesGroup(ctx, o.Group()))
		if ctx.Err() == nil && !awaited && !passing(err) {
			return Applied{}, err
		}
		if !retry.Wait(ctx, nil) {
			if errors.Is(ctx.Err(), context.Canceled) {
				return Applied{}, ctx.Err()
			}
			return Applied{}, fmt.Errorf("gave up after %s: %w", options.Timeout, last)
		}
	}
}

func passing(err error) bool {
	text := err.Error()
	return IsOutage(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsInternalError(err) && strings.Contains(text, "failed calling webhook") ||
		apierrors.IsForbidden(err) && strings.Contains(text, `serviceaccount "default" not found`) // in a new namespace
}

// definesGroup reports whether a CustomResourceDefinition of the API group exists.
func (c *Client) definesGroup(ctx context.Context, group string) bool {
	crds := collection{"apiextensions.k8s.io/v1", "customresourcedefinitions", ""}
	found, err := call[list[metav1.PartialObjectMetadata]](ctx, c, request{path: crds.path(), accept: acceptMetadataList})
	return err == nil && slices.ContainsFunc(found.Items, func(crd *metav1.PartialObjectMetadata) bool {
		_, itsGroup, _ := strings.Cut(crd.Name, ".")
		return itsGroup == group
	})
}

// write is the applying of one object.
type write struct {
	client  *Client
	in      collection
	want    *manifest.Object
	options ApplyOptions
}

func (c *Client) applyOnce(ctx context.Context, o *manifest.Object, options ApplyOptions) (Applied, error) {
	in, err := c.locateRef(ctx, RefOf(o))
	if err != nil {
		return Applied{}, err
	}
	w := write{c, in, o.Clone(), options}
	w.want.SetNamespace(in.namespace)
	live, err := c.Get(ctx, RefOf(w.want))
	if err != nil {
		return Applied{}, err
	}
	if live != nil && live.GetDeletionTimestamp() != nil {
		if err := c.awaitGone(ctx, live); err != nil {
			return Applied{}, err
		}
		live = nil
	}
	result, err := w.upsert(ctx, live)
	switch {
	case live != nil && isImmutable(err):
		result, err = w.replace(ctx, err)
		return Applied{result, Replaced}, err
	case err != nil:
		return Applied{}, err
	case live == nil:
		return Applied{result, Created}, nil
	case Revision(result) == Revision(live):
		return Applied{result, Unchanged}, nil
	}
	return Applied{result, Configured}, nil
}

// Revision changes when anyone edits or replaces o, but not when only its status changes.
func Revision(o *manifest.Object) string {
	if generation := o.GetGeneration(); generation > 0 {
		return fmt.Sprintf("%s/g%d", o.GetUID(), generation)
	}
	return fmt.Sprintf("%s/v%s", o.GetUID(), o.GetResourceVersion())
}

// upsert creates the object if live is nil, and otherwise patches it.
func (w write) upsert(ctx context.Context, live *manifest.Object) (*manifest.Object, error) {
	if w.options.ServerSide && w.want.GetName() != "" {
		return w.send(ctx, request{method: http.MethodPatch, contentType: string(types.ApplyPatchType), query: url.Values{"force": {"true"}}}, w.want)
	}
	recorded, err := withLastApplied(w.want)
	if err != nil {
		return nil, err
	}
	var result *manifest.Object
	if live == nil {
		result, err = w.send(ctx, request{method: http.MethodPost}, recorded)
	} else {
		result, err = w.patch(ctx, recorded, live)
	}
	if !isTooLarge(err) {
		return result, err
	}
	// There is no room for a second copy in the annotation, so the object is written whole.
	if live == nil {
		return w.send(ctx, request{method: http.MethodPost}, w.want)
	}
	whole := w.want.Clone()
	whole.SetResourceVersion(live.GetResourceVersion())
	return w.send(ctx, request{method: http.MethodPut}, whole)
}

func (w write) patch(ctx context.Context, recorded, live *manifest.Object) (*manifest.Object, error) {
	patch, patchType, err := threeWayPatch(recorded, live)
	if err != nil || string(patch) == "{}" {
		return live, err
	}
	return w.send(ctx, request{method: http.MethodPatch, contentType: string(patchType), body: patch}, nil)
}

// send completes r for this object, with body unless that is nil.
func (w write) send(ctx context.Context, r request, body *manifest.Object) (_ *manifest.Object, err error) {
	if body != nil {
		if r.body, err = json.Marshal(body.Object); err != nil {
			return nil, err
		}
	}
	r.path = w.in.path(w.want.GetName())
	if r.method == http.MethodPost {
		r.path = w.in.path()
	}
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set("fieldManager", fieldManager)
	if w.options.Warn != nil && !r.query.Has("dryRun") {
		r.warn = func(text string) { w.options.Warn(w.want, text) }
	}
	return w.client.callObject(ctx, r)
}

// replace deletes the object and makes it again, once the cluster has agreed that it could be made.
func (w write) replace(ctx context.Context, cause error) (*manifest.Object, error) {
	ref := RefOf(w.want)
	if ref.Durable() {
		return nil, fmt.Errorf("%w; replacing a %s would lose data, so delete it yourself if that is what you want", cause, ref.Kind)
	}
	// The name, the addresses and the quota that the old object holds will be free.
	_, err := w.send(ctx, request{method: http.MethodPost, query: url.Values{"dryRun": {"All"}}}, w.want)
	if err != nil && !apierrors.IsAlreadyExists(err) && !containsAny(err.Error(), "already allocated", "exceeded quota") {
		return nil, err
	}
	if err := w.client.Remove(ctx, ref); err != nil {
		return nil, fmt.Errorf("replacing it for a change to an immutable field: %w", err)
	}
	return w.upsert(ctx, nil)
}

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && containsAny(err.Error(),
		"is immutable",
		"updates to statefulset spec for fields other than",
		"pod updates may not",
		"may not change once set", // a Service's address
		"cannot change roleRef",
		"updates to parameters are forbidden", // a StorageClass
		"may not be changed in an update",     // a PriorityClass
	)
}

func isTooLarge(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.annotations: Too long") ||
		err != nil && containsAny(err.Error(), "etcdserver: request is too large", "message larger than max")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
