package lang

import (
	"fmt"
	"reflect"
	"slices"

	"go.starlark.net/starlark"
)

// Unpacker is an argument type that converts Starlark values itself.
type Unpacker interface {
	Unpack(in *Interp, v starlark.Value) error
	// TypeName is the accepted types, written as a Python annotation.
	TypeName() string
}

var valueType = reflect.TypeFor[starlark.Value]()

// Mismatch is the error for a value of the wrong type.
func Mismatch(v starlark.Value, want string) error {
	return fmt.Errorf("got %s, want %s", v.Type(), want)
}

// Convert stores v in *into, as for an argument of type T.
func Convert[T any](in *Interp, v starlark.Value, into *T) error {
	return in.Set(reflect.ValueOf(into).Elem(), v)
}

// Set is Convert for a field found by reflection.
func (in *Interp) Set(field reflect.Value, v starlark.Value) error {
	if u, ok := reflect.TypeAssert[Unpacker](field.Addr()); ok {
		return u.Unpack(in, v)
	}
	t := field.Type()
	if t.Implements(valueType) {
		if !reflect.TypeOf(v).AssignableTo(t) {
			return Mismatch(v, TypeName(t))
		}
		field.Set(reflect.ValueOf(v))
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(t.Elem()))
		return in.Set(field.Elem(), v)
	case reflect.Slice:
		if items, ok := Sequence(v); ok {
			return in.convertAll(items, field)
		}
	case reflect.String:
		if s, ok := v.(starlark.String); ok {
			field.SetString(string(s))
			return nil
		}
	case reflect.Bool:
		if b, ok := v.(starlark.Bool); ok {
			field.SetBool(bool(b))
			return nil
		}
	case reflect.Int, reflect.Int16, reflect.Int32, reflect.Int64:
		if _, ok := v.(starlark.Int); ok {
			return starlark.AsInt(v, field.Addr().Interface())
		}
	case reflect.Float64:
		if f, ok := starlark.AsFloat(v); ok {
			field.SetFloat(f)
			return nil
		}
	}
	return Mismatch(v, TypeName(t))
}

// convertAll never leaves the slice nil, so that an empty list differs from an omitted one.
func (in *Interp) convertAll(items []starlark.Value, slice reflect.Value) error {
	slice.Set(reflect.MakeSlice(slice.Type(), len(items), len(items)))
	for i, item := range items {
		if err := in.Set(slice.Index(i), item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

// Sequence returns the items of a list, tuple, set or range, or the keys of a dict.
func Sequence(v starlark.Value) ([]starlark.Value, bool) {
	seq, ok := v.(starlark.Sequence)
	if !ok {
		return nil, false
	}
	return slices.Collect(starlark.Elements(seq)), true
}

// TypeName is what the reference calls an argument of type t.
func TypeName(t reflect.Type) string {
	if u, ok := reflect.TypeAssert[Unpacker](reflect.New(t)); ok {
		return u.TypeName()
	}
	switch {
	case t == reflect.TypeFor[starlark.Callable]():
		return "Callable"
	case t.Kind() == reflect.Interface:
		return "Any"
	case t.Implements(valueType) && t.Kind() == reflect.Pointer:
		return reflect.New(t.Elem()).Interface().(starlark.Value).Type()
	case t.Implements(valueType):
		return reflect.Zero(t).Interface().(starlark.Value).Type()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return TypeName(t.Elem())
	case reflect.Slice:
		return "list[" + TypeName(t.Elem()) + "]"
	case reflect.String:
		return "str"
	case reflect.Bool:
		return "bool"
	case reflect.Float64:
		return "float"
	default:
		return "int"
	}
}
