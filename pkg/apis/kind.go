// Package apis holds what all of joust's API kinds share: the table of kinds,
// a list type and deep copies. The kinds themselves are in its subpackages.
package apis

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Object is a pointer to a struct that embeds TypeMeta and ObjectMeta.
type Object interface {
	metav1.Object
	runtime.Object
}

// Defaulter is an object that fills in its omitted fields before it is stored.
type Defaulter interface{ Default() }

// Validator is an object that can refuse to be stored.
type Validator interface{ Validate() field.ErrorList }

// Scalable is an object with a scale subresource.
type Scalable interface {
	// Scale returns the field that asks for replicas, which defaults have filled in, and what there is.
	Scale() (wanted *int32, actual int32, selector string)
}

// Kind describes one kind of object.
type Kind struct {
	GroupVersion schema.GroupVersion
	// Name defaults to the Go type's name.
	Name string
	// Plural defaults to the lower-case name followed by "s".
	Plural     string
	ShortNames []string
	Namespaced bool
	// ReadOnly means that only the daemon writes the objects.
	ReadOnly bool
	// Doc is what `explain` says of the kind.
	Doc string

	// Type is the object's struct type. Define sets it.
	Type    reflect.Type
	status  int // index of the Status field, or -1
	newList func() runtime.Object
}

var (
	kinds       = map[reflect.Type]*Kind{}
	kindsByName = map[string]*Kind{}
)

// Define adds the kind whose objects are *T to the table of kinds.
// It is for package-level declarations only.
func Define[T any, P interface {
	*T
	Object
}](k Kind) *Kind {
	k.Type = reflect.TypeFor[T]()
	k.Name = cmp.Or(k.Name, k.Type.Name())
	k.Plural = cmp.Or(k.Plural, k.Singular()+"s")
	k.newList = func() runtime.Object { return &List[T]{} }
	k.status = -1
	if f, ok := k.Type.FieldByName("Status"); ok {
		k.status = f.Index[0]
	}
	kinds[k.Type], kindsByName[k.Name] = &k, &k
	return &k
}

// Kinds returns the kinds of every imported API package, by group and name.
func Kinds() []*Kind {
	all := make([]*Kind, 0, len(kinds))
	for _, k := range kinds {
		all = append(all, k)
	}
	slices.SortFunc(all, func(a, b *Kind) int {
		return cmp.Or(cmp.Compare(a.GroupVersion.Group, b.GroupVersion.Group), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// KindFor returns the kind whose objects are *T.
func KindFor[T any]() *Kind { return kindOfType(reflect.TypeFor[T]()) }

// KindOf returns the kind of obj.
func KindOf(obj Object) *Kind { return kindOfType(reflect.TypeOf(obj).Elem()) }

func kindOfType(t reflect.Type) *Kind {
	k := kinds[t]
	if k == nil {
		panic(fmt.Sprintf("%v is not a defined kind", t))
	}
	return k
}

// KindNamed returns the kind with exactly that name, or nil.
func KindNamed(name string) *Kind { return kindsByName[name] }

// Lookup finds a kind by any name that a user may type for it: singular, plural
// or short, in any case, with or without ".GROUP". It returns nil if there is none.
func Lookup(name string) *Kind {
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	for _, k := range Kinds() {
		gv := k.GroupVersion
		inGroup := group == "" || group == gv.Group || group == gv.Version+"."+gv.Group
		if inGroup && (name == k.Singular() || name == k.Plural || slices.Contains(k.ShortNames, name)) {
			return k
		}
	}
	return nil
}

// Singular is the kind's name in lower case.
func (k *Kind) Singular() string { return strings.ToLower(k.Name) }

// GVK is the kind's group, version and name.
func (k *Kind) GVK() schema.GroupVersionKind { return k.GroupVersion.WithKind(k.Name) }

// GVR is the kind's group, version and plural.
func (k *Kind) GVR() schema.GroupVersionResource { return k.GroupVersion.WithResource(k.Plural) }

// Path is the unescaped URL path of an object, or of the collection if name is empty.
// The namespace counts only for a namespaced kind, where an empty one means all.
func (k *Kind) Path(namespace, name string) string {
	path := "/apis/" + k.GroupVersion.String()
	if k.Namespaced && namespace != "" {
		path += "/namespaces/" + namespace
	}
	path += "/" + k.Plural
	if name != "" {
		path += "/" + name
	}
	return path
}

// New returns an empty object of the kind.
func (k *Kind) New() Object { return reflect.New(k.Type).Interface().(Object) }

// NewList returns an empty *List of the kind.
func (k *Kind) NewList() runtime.Object { return k.newList() }

// HasStatus reports whether the kind has a status.
func (k *Kind) HasStatus() bool { return k.status >= 0 }

// CopyStatus makes dst share the status of src.
func (k *Kind) CopyStatus(dst, src Object) {
	if k.HasStatus() {
		reflect.ValueOf(dst).Elem().Field(k.status).Set(reflect.ValueOf(src).Elem().Field(k.status))
	}
}

// SameSpec reports whether a and b agree in everything but metadata and status.
func (k *Kind) SameSpec(a, b Object) bool {
	va, vb := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for i := range va.NumField() {
		if i != k.status && !k.Type.Field(i).Anonymous && !equalValues(va.Field(i), vb.Field(i)) {
			return false
		}
	}
	return true
}

// Key identifies obj within its kind: its name, or NAMESPACE/NAME.
func Key(obj metav1.Object) string {
	if ns := obj.GetNamespace(); ns != "" {
		return ns + "/" + obj.GetName()
	}
	return obj.GetName()
}

// List is a list of objects of one kind.
type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object { return Clone(l) }
