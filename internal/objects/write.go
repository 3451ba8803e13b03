package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/joust-dev/joust/pkg/client"
)

// lastApplied is kubectl's annotation, so that either tool can follow the other.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Writer changes objects.
type Writer struct {
	Client *client.Client
	// DryRun has the server check each write and store nothing.
	DryRun bool
	// Validation says what an unknown field is: Strict (an error), Warn or Ignore.
	Validation   string
	FieldManager string
}

func (w *Writer) send(ctx context.Context, r client.Request) (*Object, error) {
	if w.DryRun {
		r.Query.Set("dryRun", metav1.DryRunAll)
	}
	if r.Method != http.MethodDelete {
		r.Query.Set("fieldValidation", w.Validation)
		r.Query.Set("fieldManager", w.FieldManager)
	}
	obj := &Object{}
	return obj, w.Client.Do(ctx, r, obj)
}

// Create stores the target's manifest as a new object.
func (w *Writer) Create(ctx context.Context, t Target) (_ *Object, err error) {
	r := t.Request(http.MethodPost)
	r.Name = ""
	if r.Body, err = json.Marshal(t.Manifest); err != nil {
		return nil, err
	}
	return w.send(ctx, r)
}

// Patch changes an object.
func (w *Writer) Patch(ctx context.Context, t Target, kind types.PatchType, patch []byte) (*Object, error) {
	r := t.Request(http.MethodPatch)
	r.ContentType, r.Body = string(kind), patch
	return w.send(ctx, r)
}

// Delete removes an object, and with it what it owns unless orphan is set.
func (w *Writer) Delete(ctx context.Context, t Target, orphan bool) (*Object, error) {
	r := t.Request(http.MethodDelete)
	if orphan {
		r.Query.Set("propagationPolicy", string(metav1.DeletePropagationOrphan))
	}
	return w.send(ctx, r)
}

// ApplyOnServer leaves the merge to the server. With force, it takes fields over from other managers.
func (w *Writer) ApplyOnServer(ctx context.Context, t Target, subresource string, force bool) (_ *Object, err error) {
	r := t.Request(http.MethodPatch)
	r.ContentType, r.Subresource = string(types.ApplyYAMLPatchType), subresource
	r.Query.Set("force", fmt.Sprint(force))
	if r.Body, err = json.Marshal(t.Manifest); err != nil {
		return nil, err
	}
	return w.send(ctx, r)
}

// Apply creates the object, or sets the manifest's fields and removes those that only the
// last manifest had. It says whether the object was created, configured or unchanged.
func (w *Writer) Apply(ctx context.Context, t Target) (obj *Object, outcome string, err error) {
	if err := RecordManifest(t.Manifest); err != nil {
		return nil, "", err
	}
	found, err := t.Fetch(ctx, w.Client)
	if apierrors.IsNotFound(err) {
		if obj, err = w.Create(ctx, t); !apierrors.IsAlreadyExists(err) {
			return obj, "created", err
		}
		found, err = t.Fetch(ctx, w.Client) // another client was quicker
	}
	if err != nil {
		return nil, "", err
	}
	live := found[0]
	patch, err := mergePatch([]byte(live.GetAnnotations()[lastApplied]), t.Manifest, live)
	if err != nil {
		return nil, "", fmt.Errorf("compare with the last apply: %w", err)
	}
	if string(patch) == "{}" {
		return live, "unchanged", nil
	}
	if obj, err = w.Patch(ctx, t, types.MergePatchType, patch); err == nil && !w.DryRun && obj.GetResourceVersion() == live.GetResourceVersion() {
		return obj, "unchanged", nil
	}
	return obj, "configured", err
}

// RecordManifest annotates a manifest with itself, for the next Apply to compare with.
func RecordManifest(obj *Object) error {
	annotations, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "annotations")
	if err != nil {
		return fmt.Errorf("%s %s: annotations must be text, so put numbers and booleans in quotes", obj.GetKind(), obj.GetName())
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	delete(annotations, lastApplied)
	obj.SetAnnotations(annotations)
	text, err := json.Marshal(obj)
	annotations[lastApplied] = string(text) + "\n"
	obj.SetAnnotations(annotations)
	return err
}

// Edit sends only what differs between the two forms of an object, so that other changes made meanwhile stay.
func (w *Writer) Edit(ctx context.Context, before, after *Object) (*Object, error) {
	original, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	patch, err := mergePatch(original, after, before)
	if err != nil {
		return nil, err
	}
	return w.Patch(ctx, TargetOf(before), types.MergePatchType, patch)
}

func mergePatch(original []byte, wanted, live *Object) ([]byte, error) {
	wantedJSON, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	liveJSON, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(original, wantedJSON, liveJSON)
}
