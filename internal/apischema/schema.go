package apischema

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/joust-dev/joust/pkg/apis"
)

const gvkExtension = "x-kubernetes-group-version-kind"

// Definitions returns the schemas of a kind and of the types that it uses, with no descriptions.
func Definitions(k *apis.Kind) map[string]*spec.Schema {
	b := newBuilder(v3Refs, false)
	b.addKind(k)
	return b.definitions
}

// IsObject reports whether JSON shows values of type t field by field.
func IsObject(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

// TypeName is what `explain` calls a type.
func TypeName(t reflect.Type) string {
	t = indirect(t)
	switch s := scalar(t); {
	case s != nil && len(s.Type) > 0:
		return s.Type[0]
	case t.Kind() == reflect.Slice:
		return "[]" + TypeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[string]" + TypeName(t.Elem())
	default:
		return t.Name()
	}
}

// Where each version of OpenAPI keeps its definitions.
const (
	v2Refs = "#/definitions/"
	v3Refs = "#/components/schemas/"
)

type builder struct {
	refs        string
	described   bool
	definitions map[string]*spec.Schema
}

func newBuilder(refs string, described bool) *builder {
	return &builder{refs: refs, described: described, definitions: map[string]*spec.Schema{}}
}

func definitionName(t reflect.Type) string {
	return util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name())
}

func gvkValue(gvk schema.GroupVersionKind) map[string]any {
	return map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}
}

// addKind defines a kind and its list, and returns references to both.
func (b *builder) addKind(k *apis.Kind) (object, list *spec.Schema) {
	object = b.schema(k.Type)
	name := definitionName(k.Type)
	b.definitions[name].AddExtension(gvkExtension, []any{gvkValue(k.GVK())})
	if b.described {
		b.definitions[name].Description = KindDoc(k)
	}
	definition := b.object(reflect.TypeFor[metav1.TypeMeta]()).
		SetProperty("metadata", *b.schema(reflect.TypeFor[metav1.ListMeta]())).
		SetProperty("items", *spec.ArrayProperty(object)).
		WithDescription("A list of " + k.Name + " objects.")
	definition.AddExtension(gvkExtension, []any{gvkValue(k.GroupVersion.WithKind(k.Name + "List"))})
	b.definitions[name+"List"] = definition
	return object, spec.RefSchema(b.refs + name + "List")
}

func (b *builder) schema(t reflect.Type) *spec.Schema {
	t = indirect(t)
	if s := scalar(t); s != nil {
		return s
	}
	switch t.Kind() {
	case reflect.Slice:
		return spec.ArrayProperty(b.schema(t.Elem()))
	case reflect.Map:
		return spec.MapProperty(b.schema(t.Elem()))
	}
	name := definitionName(t)
	if _, seen := b.definitions[name]; !seen {
		b.definitions[name] = nil // a type may contain itself
		b.definitions[name] = b.object(t)
	}
	return spec.RefSchema(b.refs + name)
}

func (b *builder) object(t reflect.Type) *spec.Schema {
	s := new(spec.Schema).Typed("object", "")
	if b.described {
		s.Description = TypeDoc(t)
	}
	for _, f := range Fields(t) {
		property := b.schema(f.Type)
		if property.Ref.String() != "" && b.refs == v3Refs {
			property = new(spec.Schema).WithAllOf(*property) // v3 ignores what stands beside a reference
		}
		if b.described {
			property.Description = f.Doc()
		}
		if strategy := f.field.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}
		if key := f.field.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}
		s.SetProperty(f.Name, *property)
		if f.Required {
			s.AddRequired(f.Name)
		}
	}
	return s
}

// scalar returns the schema of a type that has no parts to describe, or nil.
func scalar(t reflect.Type) *spec.Schema {
	switch t.Kind() {
	case reflect.String:
		return spec.StringProperty()
	case reflect.Bool:
		return spec.BooleanProperty()
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Uint8, reflect.Uint16:
		return spec.Int32Property()
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return spec.Int64Property()
	case reflect.Float32, reflect.Float64:
		return spec.Float64Property()
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}
		return nil
	case reflect.Map:
		return nil
	}
	if IsObject(t) {
		return nil
	}
	s := &spec.Schema{}
	switch v := reflect.New(t).Interface().(type) {
	case interface{ OpenAPIV3OneOfTypes() []string }:
		s.AddExtension("x-kubernetes-int-or-string", true)
	case interface {
		OpenAPISchemaType() []string
		OpenAPISchemaFormat() string
	}:
		s.Typed(v.OpenAPISchemaType()[0], v.OpenAPISchemaFormat())
	default:
		s.Typed("object", "").AddExtension("x-kubernetes-preserve-unknown-fields", true)
	}
	return s
}
