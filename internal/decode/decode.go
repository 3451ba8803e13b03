// Package decode turns the untyped data of YAML and Starlark into API types, and says where it is wrong.
package decode

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/internal/usererr"
)

// Data is a mapping from YAML or Starlark.
type Data = map[string]any

// FieldError is a mistake at one place in the data.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Into fills what into points at from data. Unlike encoding/json, it knows the whole path of
// each mistake, minds case, and never quotes a value, which may be secret.
func Into(data any, at *field.Path, into any) *FieldError {
	data, problem := Conform(data, reflect.TypeOf(into), at)
	if problem != nil {
		return problem
	}
	text, err := json.Marshal(data)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return &FieldError{at.String(), err.Error()}
	}
	return nil
}

// Conform checks data against a type. It returns a copy in which whole numbers given for text are text.
func Conform(data any, t reflect.Type, at *field.Path) (any, *FieldError) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	want := func(what string) (any, *FieldError) { return nil, &FieldError{at.String(), "must be " + what} }
	if data == nil || t.Kind() == reflect.Interface {
		return data, nil
	}
	if custom, ok := reflect.New(t).Interface().(json.Unmarshaler); ok {
		if text, err := json.Marshal(data); err != nil || custom.UnmarshalJSON(text) != nil {
			return want(map[string]string{
				"Time": "a time such as 2006-01-02T15:04:05Z", "Quantity": "an amount such as 250m or 512Mi", "IntOrString": "a count or a percentage", "CommaList": "a list of strings, or one with commas",
			}[t.Name()])
		}
		return data, nil
	}
	number, isNumber := data.(int64)
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		mapping, ok := data.(Data)
		if !ok {
			return want("a mapping")
		}
		return conformMapping(mapping, t, at)
	case reflect.Slice:
		items, ok := data.([]any)
		if !ok {
			return want("a list")
		}
		items = slices.Clone(items)
		for i := range items {
			var problem *FieldError
			if items[i], problem = Conform(items[i], t.Elem(), at.Index(i)); problem != nil {
				return nil, problem
			}
		}
		return items, nil
	case reflect.String:
		if isNumber {
			return strconv.FormatInt(number, 10), nil
		} else if _, ok := data.(string); !ok {
			return want("a string; put it in quotes")
		}
	case reflect.Bool:
		if _, ok := data.(bool); !ok {
			return want("true or false")
		}
	default:
		if !isNumber || t.OverflowInt(number) {
			return want("a whole number")
		}
	}
	return data, nil
}

func conformMapping(mapping Data, t reflect.Type, at *field.Path) (any, *FieldError) {
	known := jsonFields(t)
	checked := Data{}
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		inner := known[key]
		if t.Kind() == reflect.Map {
			inner = t.Elem()
		}
		if inner == nil {
			names := slices.Sorted(maps.Keys(known))
			hint := usererr.DidYouMean(key, names)
			if hint == "" {
				hint = "; the fields here are " + strings.Join(names, ", ")
			}
			return nil, &FieldError{at.Child(key).String(), "unknown field" + hint}
		}
		var problem *FieldError
		if checked[key], problem = Conform(mapping[key], inner, at.Child(key)); problem != nil {
			return nil, problem
		}
	}
	return checked, nil
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for _, f := range apischema.Fields(t) {
			fields[f.Name] = f.Type
		}
	}
	return fields
}

// Merge lays patch over base, mappings key by key. It may modify base.
func Merge(base, patch any) any {
	into, isMapping := base.(Data)
	changes, ok := patch.(Data)
	if !isMapping || !ok {
		return patch
	}
	for key, value := range changes {
		into[key] = Merge(into[key], value)
	}
	return into
}
