package builtins

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// fieldNamed finds the field of an API struct by its name in snake case.
func fieldNamed(t reflect.Type, name string) (reflect.StructField, bool) {
	plain := strings.ReplaceAll(name, "_", "")
	return t.FieldByNameFunc(func(field string) bool { return strings.ToLower(field) == plain })
}

// fill sets the fields of an API struct from a dict. None leaves a field as it is.
func (e *evaluation) fill(into reflect.Value, v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return lang.Mismatch(v, "dict")
	}
	for key, value := range dict.Entries() {
		name, _ := starlark.AsString(key)
		f, known := fieldNamed(into.Type(), name)
		isHandler := name == "handler" && into.Type() == reflect.TypeFor[tiltv1.Probe]()
		var err error
		switch {
		case !known && !isHandler:
			return fmt.Errorf("%s has no field %s", into.Type().Name(), key)
		case value == nil || value == starlark.None:
		case isHandler:
			var h handler
			err = e.fill(reflect.ValueOf(&h).Elem(), value)
			probe := into.Addr().Interface().(*tiltv1.Probe)
			probe.Exec, probe.HTTPGet, probe.TCPSocket = h.Exec, h.HTTPGet, h.TCPSocket
		case name == "dir" || name == "base_path":
			err = lang.Convert(e.in, value, (*lang.Path)(into.FieldByIndex(f.Index).Addr().Interface().(*string)))
		case name == "watched_paths":
			err = lang.Convert(e.in, value, (*lang.Paths)(into.FieldByIndex(f.Index).Addr().Interface().(*[]string)))
		default:
			err = e.set(into.FieldByIndex(f.Index), value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (e *evaluation) set(field reflect.Value, v starlark.Value) (err error) {
	switch p := field.Addr().Interface().(type) {
	case *metav1.Duration:
		return lang.Convert(e.in, v, (*lang.Duration)(&p.Duration))
	case *metav1.Time:
		text, _ := starlark.AsString(v)
		if p.Time, err = time.Parse(time.RFC3339, text); err != nil {
			return lang.Mismatch(v, `a time such as "2024-01-31T09:00:00Z"`)
		}
		return nil
	case *string:
		return lang.Convert(e.in, v, (*lang.Text)(p))
	case *[]string:
		return lang.Convert(e.in, v, (*lang.Strings)(p))
	case *map[string]string:
		return lang.Convert(e.in, v, (*lang.StringMap)(p))
	}
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return e.set(field.Elem(), v)
	case reflect.Struct:
		return e.fill(field, v)
	case reflect.Slice:
		var items []starlark.Value
		if err := lang.Convert(e.in, v, &items); err != nil {
			return err
		}
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i, item := range items {
			if err := e.set(field.Index(i), item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	default:
		return e.in.Set(field, v)
	}
}

func apiTypeName(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return apiTypeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "list[" + apiTypeName(t.Elem()) + "]"
	case t == reflect.TypeFor[metav1.Duration](), t == reflect.TypeFor[metav1.Time]():
		return "str"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "dict"
	}
	return lang.TypeName(t)
}
