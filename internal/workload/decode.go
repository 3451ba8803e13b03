package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Data is a mapping from YAML or Starlark.
type Data = map[string]any

// FieldError is a mistake at one place in a workload.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Decode fills what into points at from data. Unlike encoding/json, it knows the whole path of
// each mistake, minds case, and never quotes a value, which may be secret.
func Decode(data any, at *field.Path, into any) *FieldError {
	data, problem := conform(data, reflect.TypeOf(into), at)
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

// conform checks data against a type. It returns a copy in which whole numbers given for text are text.
func conform(data any, t reflect.Type, at *field.Path) (any, *FieldError) {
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
			if items[i], problem = conform(items[i], t.Elem(), at.Index(i)); problem != nil {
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
		if checked[key], problem = conform(mapping[key], inner, at.Child(key)); problem != nil {
			return nil, problem
		}
	}
	return checked, nil
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
				fields[name] = f.Type
			} else if f.Anonymous {
				maps.Copy(fields, jsonFields(f.Type))
			}
		}
	}
	return fields
}

// Patch merges data into a spec: mappings key by key, containers by name, and None removes.
func Patch(spec *joustv1.WorkloadSpec, patch any) error {
	at := field.NewPath("spec")
	patch, problem := conform(patch, reflect.TypeFor[joustv1.WorkloadSpec](), at)
	if problem != nil {
		return problem
	}
	var merged Data
	text, err := json.Marshal(spec)
	if err == nil {
		err = json.Unmarshal(text, &merged)
	}
	if err != nil {
		return err
	}
	changes, _ := patch.(Data)
	if containers, ok := changes["containers"].([]any); ok {
		before, _ := merged["containers"].([]any)
		changes["containers"] = mergeContainers(before, containers)
	}
	if text, err = json.Marshal(Merge(merged, changes)); err != nil {
		return err
	}
	*spec = joustv1.WorkloadSpec{}
	return json.Unmarshal(text, spec)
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

// mergeContainers takes an entry with no name to mean the first container.
func mergeContainers(containers, patches []any) []any {
	nameOf := func(container any) any {
		fields, _ := container.(Data)
		return fields["name"]
	}
	for _, patch := range patches {
		i := slices.IndexFunc(containers, func(c any) bool { return nameOf(patch) == nil || nameOf(c) == nameOf(patch) })
		if i < 0 {
			containers = append(containers, patch)
		} else {
			containers[i] = Merge(containers[i], patch)
		}
	}
	return containers
}

// Check fills in a workload's defaults, and returns its first mistake.
func Check(w *joustv1.Workload) *FieldError {
	w.Default()
	errs := w.Validate()
	if len(errs) == 0 {
		return nil
	}
	problem := &FieldError{strings.TrimPrefix(errs[0].Field, "metadata."), errs[0].ErrorBody()}
	for _, other := range errs[1:] {
		problem.Problem += fmt.Sprintf("\n%s", other)
	}
	return problem
}
