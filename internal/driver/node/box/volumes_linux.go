package box

import (
	"context"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	volumesDir = Root + "/volumes"
	// Kubernetes' annotations between the scheduler, the volume controller and a provisioner.
	annotationNode        = "volume.kubernetes.io/selected-node"
	annotationProvisioner = "volume.kubernetes.io/storage-provisioner"
	annotationProvisioned = "pv.kubernetes.io/provisioned-by"
)

// api is the box's access to the API server.
type api struct {
	*dynamic.DynamicClient
	// ready returns once the API server has been ready.
	ready func()
}

func newAPI() (*api, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(ConfigDir, Kubeconfig))
	if err != nil {
		return nil, err
	}
	web, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfigAndClient(config, web)
	return &api{client, sync.OnceFunc(func() {
		for ; ; time.Sleep(100 * time.Millisecond) {
			if reply, err := web.Get(config.Host + "/readyz"); err == nil {
				reply.Body.Close()
				if reply.StatusCode == http.StatusOK {
					return
				}
			}
		}
	})}, err
}

// provideVolumes makes a folder on this node for each claim that is scheduled here, and removes it with the claim.
func provideVolumes(a *api, node string) {
	a.ready()
	volumes := a.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumes"))
	go follow(a, "persistentvolumeclaims", func(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
		if claim.Spec.VolumeName != "" || claim.Annotations[annotationNode] != node || claim.Annotations[annotationProvisioner] != Provisioner {
			return nil
		}
		volume := volumeFor(claim, node)
		if err := os.MkdirAll(volume.Spec.Local.Path, 0o755); err != nil {
			return err
		}
		if err := os.Chmod(volume.Spec.Local.Path, 0o777); err != nil { // for pods that are not root
			return err
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(volume)
		if err == nil {
			_, err = volumes.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
		}
		return err
	})
	follow(a, "persistentvolumes", func(ctx context.Context, volume *corev1.PersistentVolume) error {
		if volume.Status.Phase != corev1.VolumeReleased || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete ||
			volume.Annotations[annotationProvisioned] != Provisioner || volume.Annotations[annotationNode] != node {
			return nil
		}
		if err := os.RemoveAll(filepath.Join(volumesDir, volume.Name)); err != nil {
			return err
		}
		return volumes.Delete(ctx, volume.Name, metav1.DeleteOptions{})
	})
}

func volumeFor(claim *corev1.PersistentVolumeClaim, node string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.PersistentVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{annotationProvisioned: Provisioner, annotationNode: node}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: filepath.Join(volumesDir, name)}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}}}},
		},
	}
}

// follow calls handle with every object of a core resource, and again on each change. After a failure it starts over.
func follow[T any](a *api, resource string, handle func(context.Context, *T) error) {
	once := func(ctx context.Context) error {
		events, err := a.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			fields, ok := event.Object.(*unstructured.Unstructured)
			if !ok || event.Type != watch.Added && event.Type != watch.Modified {
				continue
			}
			obj := new(T)
			if err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields.Object, obj); err == nil {
				err = handle(ctx, obj)
			}
			if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	}
	for ; ; time.Sleep(time.Second) {
		if err := once(context.Background()); err != nil {
			log.Printf("%s: %v", resource, err)
		}
	}
}
