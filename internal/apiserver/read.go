package apiserver

import (
	"context"
	"reflect"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

// storage is what the handlers call for one kind. Its methods implement the interfaces
// of k8s.io/apiserver/pkg/registry/rest.
type storage struct {
	store *store.Store
	kind  *apis.Kind
	// status is set for the status subresource, whose writes change nothing else.
	status bool
}

func (s *storage) resource() schema.GroupResource { return s.kind.GVR().GroupResource() }

func key(ctx context.Context, name string) string {
	return apis.Key(&metav1.ObjectMeta{Namespace: request.NamespaceValue(ctx), Name: name})
}

// forEncoding returns a shallow copy, because encoders write to an object's TypeMeta.
func forEncoding(obj apis.Object) apis.Object {
	original := reflect.ValueOf(obj).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	return copied.Interface().(apis.Object)
}

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

func (s *storage) New() runtime.Object     { return s.kind.New() }
func (s *storage) NewList() runtime.Object { return s.kind.NewList() }

func (s *storage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	obj := s.store.Object(s.kind, key(ctx, name))
	if obj == nil {
		return nil, apierrors.NewNotFound(s.resource(), name)
	}
	return forEncoding(obj), nil
}

// List answers in one piece whatever the limit, as the API allows.
func (s *storage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	objs, version := s.snapshot(selectorOf(ctx, options))
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact && options.ResourceVersion != formatVersion(version) {
		return nil, apierrors.NewResourceExpired("only the current resource version can be listed")
	}
	return s.newList(objs, version)
}

func (s *storage) snapshot(selected selector) (objs []apis.Object, version uint64) {
	s.store.Snapshot(func(r store.Reader, at uint64) {
		version = at
		for _, obj := range r.Objects(s.kind) {
			if selected(obj) {
				objs = append(objs, obj)
			}
		}
	})
	return objs, version
}

func (s *storage) newList(objs []apis.Object, version uint64) (runtime.Object, error) {
	items := make([]runtime.Object, len(objs))
	for i, obj := range objs {
		items[i] = obj
	}
	list := s.kind.NewList()
	list.(metav1.ListInterface).SetResourceVersion(formatVersion(version))
	return list, meta.SetList(list, items)
}

// selector reports whether a request is about obj, which may be nil.
type selector func(obj apis.Object) bool

func selectorOf(ctx context.Context, options *internalversion.ListOptions) selector {
	namespace := request.NamespaceValue(ctx)
	byLabel, byField := options.LabelSelector, options.FieldSelector
	return func(obj apis.Object) bool {
		return obj != nil && (namespace == "" || namespace == obj.GetNamespace()) &&
			(byLabel == nil || byLabel.Matches(labels.Set(obj.GetLabels()))) &&
			(byField == nil || byField.Matches(fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}))
	}
}

func (s *storage) ConvertToTable(_ context.Context, value, options runtime.Object) (*metav1.Table, error) {
	var objs []apis.Object
	if obj, ok := value.(apis.Object); ok {
		objs = append(objs, obj)
	} else if err := meta.EachListItem(value, func(item runtime.Object) error {
		objs = append(objs, item.(apis.Object))
		return nil
	}); err != nil {
		return nil, err
	}
	table := s.kind.Table(objs...)
	table.ResourceVersion = value.(metav1.Common).GetResourceVersion()
	if options, ok := options.(*metav1.TableOptions); ok && options != nil && options.NoHeaders {
		table.ColumnDefinitions = nil
	}
	return table, nil
}
