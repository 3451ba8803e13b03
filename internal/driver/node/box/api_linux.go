package box

import (
	"context"
	"log"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	config.QPS = -1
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

func (a *api) core(resource string) dynamic.NamespaceableResourceInterface {
	return a.Resource(corev1.SchemeGroupVersion.WithResource(resource))
}

// dropLeasesBefore spares a restarted control plane the wait for its predecessor's leases to run out. No node outlives its hub.
func (a *api) dropLeasesBefore(start time.Time) {
	a.ready()
	leases := a.Resource(schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}).Namespace(metav1.NamespaceSystem)
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		lease, err := leases.Get(context.Background(), name, metav1.GetOptions{})
		if err != nil {
			continue
		}
		text, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
		if renewed, err := time.Parse(time.RFC3339, text); err == nil && renewed.Before(start) {
			_ = leases.Delete(context.Background(), name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: new(lease.GetResourceVersion())}})
		}
	}
}

// create adds an object, which must carry its kind, to a core resource.
func create[T any](ctx context.Context, a *api, resource, namespace string, obj *T) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err == nil {
		_, err = a.core(resource).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	}
	return err
}

// follow calls handle with every object of a core resource, and again on each change. After a failure it starts over.
func follow[T any](a *api, resource string, handle func(context.Context, *T) error) {
	once := func(ctx context.Context) error {
		events, err := a.core(resource).Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				return apierrors.FromObject(event.Object)
			}
			fields, ok := event.Object.(*unstructured.Unstructured)
			if !ok || event.Type != watch.Added && event.Type != watch.Modified {
				continue
			}
			obj := new(T)
			if err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields.Object, obj); err == nil {
				err = handle(ctx, obj)
			}
			if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
				log.Printf("%s %s: %v", resource, fields.GetName(), err)
				time.AfterFunc(5*time.Second, events.Stop) // meanwhile the others have their turn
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
