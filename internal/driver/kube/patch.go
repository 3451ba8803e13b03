package kube

import (
	"cmp"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/joust-dev/joust/internal/manifest"
)

// withLastApplied returns a copy of o that records itself in kubectl's annotation.
func withLastApplied(o *manifest.Object) (*manifest.Object, error) {
	o = o.Clone()
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	// YAML exported from a cluster carries fields that only the server may set.
	for _, field := range []string{"creationTimestamp", "resourceVersion", "uid", "generation", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	metadata, _ := o.Object["metadata"].(map[string]any)
	annotations, ok := metadata["annotations"].(map[string]any)
	if !ok {
		annotations = map[string]any{}
		metadata["annotations"] = annotations
	}
	text, err := json.Marshal(o.Object)
	annotations[corev1.LastAppliedConfigAnnotation] = string(text) + "\n"
	return o, err
}

// threeWayPatch sets what want has, removes what only the last apply had, and leaves the rest of live alone.
func threeWayPatch(want, live *manifest.Object) ([]byte, types.PatchType, error) {
	original := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	modified, err1 := json.Marshal(want.Object)
	current, err2 := json.Marshal(live.Object)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, "", err
	}
	typed := typeWithMergedLists(want)
	if typed == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return patch, types.MergePatchType, err
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, "", err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, lenientMeta{meta}, true)
	if err != nil {
		return nil, "", fmt.Errorf("comparing it with the cluster's: %w", err)
	}
	return patch, types.StrategicMergePatchType, nil
}

// typeWithMergedLists gives the Go type of the built-in kinds whose lists are
// merged by key. For every other kind a JSON merge patch does the same.
func typeWithMergedLists(o *manifest.Object) any {
	switch o.GetAPIVersion() + " " + o.GetKind() {
	case "v1 Pod":
		return corev1.Pod{}
	case "v1 PodTemplate":
		return corev1.PodTemplate{}
	case "v1 ReplicationController":
		return corev1.ReplicationController{}
	case "v1 Service":
		return corev1.Service{}
	case "v1 ServiceAccount":
		return corev1.ServiceAccount{}
	case "v1 PersistentVolumeClaim":
		return corev1.PersistentVolumeClaim{}
	case "apps/v1 Deployment":
		return appsv1.Deployment{}
	case "apps/v1 ReplicaSet":
		return appsv1.ReplicaSet{}
	case "apps/v1 StatefulSet":
		return appsv1.StatefulSet{}
	case "apps/v1 DaemonSet":
		return appsv1.DaemonSet{}
	case "batch/v1 Job":
		return batchv1.Job{}
	case "batch/v1 CronJob":
		return batchv1.CronJob{}
	case "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration":
		return admissionv1.MutatingWebhookConfiguration{}
	case "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration":
		return admissionv1.ValidatingWebhookConfiguration{}
	}
	return nil
}

// lenientMeta treats a field that this build does not know as plain JSON, where the library would fail.
type lenientMeta struct {
	known strategicpatch.LookupPatchMeta // nil under an unknown field
}

func (m lenientMeta) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if m.known == nil {
		return m, strategicpatch.PatchMeta{}, nil
	}
	return lenient(m.known.LookupPatchMetadataForStruct(key))
}

func (m lenientMeta) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if m.known == nil {
		return m, strategicpatch.PatchMeta{}, nil
	}
	return lenient(m.known.LookupPatchMetadataForSlice(key))
}

func (m lenientMeta) Name() string { return "object" }

func lenient(next strategicpatch.LookupPatchMeta, meta strategicpatch.PatchMeta, err error) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if err != nil {
		return lenientMeta{}, strategicpatch.PatchMeta{}, nil
	}
	return lenientMeta{next}, meta, nil
}
