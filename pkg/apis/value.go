package apis

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	quantityType = reflect.TypeFor[resource.Quantity]()
)

// Clone returns a deep copy of an API value. Unexported fields are copied shallowly.
func Clone[T any](v T) T {
	unshare(reflect.ValueOf(&v).Elem())
	return v
}

// unshare replaces everything that the settable v points to with a copy.
func unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			copied := reflect.New(v.Type().Elem())
			copied.Elem().Set(v.Elem())
			unshare(copied.Elem())
			v.Set(copied)
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(unshared(v.Elem()))
		}
	case reflect.Slice:
		if !v.IsNil() {
			copied := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(copied, v)
			if kind := v.Type().Elem().Kind(); kind != reflect.String && kind != reflect.Uint8 {
				for i := range copied.Len() {
					unshare(copied.Index(i))
				}
			}
			v.Set(copied)
		}
	case reflect.Map:
		if !v.IsNil() {
			copied := reflect.MakeMapWithSize(v.Type(), v.Len())
			for it := v.MapRange(); it.Next(); {
				copied.SetMapIndex(it.Key(), unshared(it.Value()))
			}
			v.Set(copied)
		}
	case reflect.Struct:
		if v.Type() == quantityType {
			v.Set(reflect.ValueOf(v.Interface().(resource.Quantity).DeepCopy()))
			return
		}
		for i := range v.NumField() {
			if f := v.Field(i); f.CanSet() {
				unshare(f)
			}
		}
	}
}

func unshared(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	unshare(copied)
	return copied
}

// Equal reports whether two API values mean the same. An empty list or map equals
// a missing one, and times are compared to the microsecond, as JSON carries them.
func Equal[T any](a, b T) bool {
	return equalValues(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

func equalValues(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Elem().Type() == b.Elem().Type() && equalValues(a.Elem(), b.Elem())
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		if a.UnsafePointer() == b.UnsafePointer() {
			return true
		}
		for i := range a.Len() {
			if !equalValues(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		if a.Len() != b.Len() {
			return false
		}
		for it := a.MapRange(); it.Next(); {
			if other := b.MapIndex(it.Key()); !other.IsValid() || !equalValues(it.Value(), other) {
				return false
			}
		}
		return true
	case reflect.Struct:
		return equalStructs(a, b)
	default:
		return a.Equal(b)
	}
}

func equalStructs(a, b reflect.Value) bool {
	switch a.Type() {
	case timeType:
		ta, _ := reflect.TypeAssert[time.Time](a)
		tb, _ := reflect.TypeAssert[time.Time](b)
		return ta.UnixMicro() == tb.UnixMicro()
	case quantityType:
		return a.Interface().(resource.Quantity).Equal(b.Interface().(resource.Quantity))
	}
	for i := range a.NumField() {
		if !equalValues(a.Field(i), b.Field(i)) {
			return false
		}
	}
	return true
}
