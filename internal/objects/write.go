package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/joust-dev/joust/internal/usererr"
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
// Without overwrite, it refuses to undo what others have changed since.
func (w *Writer) Apply(ctx context.Context, t Target, overwrite bool) (obj *Object, outcome string, err error) {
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
	if !overwrite && undoesOthers(patch, live) {
		return nil, "", &usererr.Error{What: live.GetKind() + " " + live.GetName() + " has been changed since the last apply, in a field that this one sets",
			Next: "Put that change in the file, or drop --overwrite=false."}
	}
	if obj, err = w.Patch(ctx, t, types.MergePatchType, patch); err == nil && !w.DryRun && obj.GetResourceVersion() == live.GetResourceVersion() {
		return obj, "unchanged", nil
	}
	return obj, "configured", err
}

// undoesOthers reports whether a patch contradicts what has happened to live since its last apply.
func undoesOthers(patch []byte, live *Object) bool {
	live = live.DeepCopy()
	last := cmp.Or(live.GetAnnotations()[lastApplied], "{}")
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", lastApplied)
	now, _ := json.Marshal(live) // it came as JSON
	drift, err := jsonpatch.CreateMergePatch([]byte(last), now)
	var ours, theirs map[string]any
	if errors.Join(err, json.Unmarshal(patch, &ours), json.Unmarshal(drift, &theirs)) != nil {
		return true
	}
	conflict, err := mergepatch.HasConflicts(ours, theirs)
	return conflict || err != nil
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

// RecordEdited is RecordManifest for an object from the server, whose own fields a later Apply must leave alone.
func RecordEdited(obj *Object) error {
	manifest := obj.DeepCopy()
	delete(manifest.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences"} {
		unstructured.RemoveNestedField(manifest.Object, "metadata", field)
	}
	err := RecordManifest(manifest)
	obj.SetAnnotations(manifest.GetAnnotations())
	return err
}

// Edit sends only what differs between the two forms of an object, so that other changes made meanwhile stay.
func (w *Writer) Edit(ctx context.Context, before, after *Object) (saved *Object, patch []byte, err error) {
	original, err := json.Marshal(before)
	if err != nil {
		return nil, nil, err
	}
	if patch, err = mergePatch(original, after, before); err != nil {
		return nil, nil, err
	}
	saved, err = w.Patch(ctx, TargetOf(before), types.MergePatchType, patch)
	return saved, patch, err
}

// PatchManifest returns the target's manifest as a patch would leave it, with no daemon.
func PatchManifest(t Target, kind types.PatchType, patch []byte) (*Object, error) {
	text, err := json.Marshal(t.Manifest)
	if err != nil {
		return nil, err
	}
	switch kind {
	case types.JSONPatchType:
		var steps jsonpatch.Patch
		if steps, err = jsonpatch.DecodePatch(patch); err == nil {
			text, err = steps.Apply(text)
		}
	case types.MergePatchType:
		text, err = jsonpatch.MergePatch(text, patch)
	default:
		text, err = strategicpatch.StrategicMergePatch(text, patch, t.Kind.New())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Place, err)
	}
	patched := &Object{}
	return patched, patched.UnmarshalJSON(text)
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
