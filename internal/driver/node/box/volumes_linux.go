package box

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kubernetes' annotations between the volume controller and a provisioner.
const (
	annotationProvisioner = "volume.kubernetes.io/storage-provisioner"
	annotationProvisioned = "pv.kubernetes.io/provisioned-by"
)

// provideVolumes makes a folder that every node has for each claim, and removes it when the volume is reclaimed.
func provideVolumes(a *api) {
	a.ready()
	go follow(a, "persistentvolumeclaims", a.provide)
	follow(a, "persistentvolumes", a.reclaim)
}

func (a *api) provide(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" || claim.Annotations[annotationProvisioner] != Provisioner || claim.DeletionTimestamp != nil {
		return nil
	}
	if mode := claim.Spec.VolumeMode; mode != nil && *mode == corev1.PersistentVolumeBlock || claim.Spec.DataSourceRef != nil {
		return create(ctx, a, "events", claim.Namespace, &corev1.Event{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}, ObjectMeta: metav1.ObjectMeta{Name: string(claim.UID)},
			InvolvedObject: *referenceTo(claim), Type: corev1.EventTypeWarning, Reason: "ProvisioningFailed", LastTimestamp: metav1.Now(),
			Message: "this storage class makes only empty folders: remove the claim's volumeMode: Block or its data source",
		})
	}
	className := claim.Annotations[corev1.BetaStorageClassAnnotation]
	if className == "" && claim.Spec.StorageClassName != nil {
		className = *claim.Spec.StorageClassName
	}
	class, err := a.Resource(schema.GroupVersionResource{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"}).Get(ctx, className, metav1.GetOptions{})
	if err != nil {
		return err
	}
	policy, _, _ := unstructured.NestedString(class.Object, "reclaimPolicy")
	name := "pvc-" + string(claim.UID)
	folder := filepath.Join(VolumesDir, name)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := os.Chmod(folder, 0o777); err != nil { // for pods that are not root
		return err
	}
	return create(ctx, a, "persistentvolumes", "", &corev1.PersistentVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{annotationProvisioned: Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: className, ClaimRef: referenceTo(claim),
			PersistentVolumeReclaimPolicy: cmp.Or(corev1.PersistentVolumeReclaimPolicy(policy), corev1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder, Type: new(corev1.HostPathDirectory)}},
		},
	})
}

func referenceTo(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
}

func (a *api) reclaim(ctx context.Context, volume *corev1.PersistentVolume) error {
	if volume.Status.Phase != corev1.VolumeReleased || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete ||
		volume.Annotations[annotationProvisioned] != Provisioner {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(VolumesDir, volume.Name)); err != nil {
		return err
	}
	return a.core("persistentvolumes").Delete(ctx, volume.Name, metav1.DeleteOptions{})
}
