package workload

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/internal/decode"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Patch merges data into a spec: mappings key by key, containers by name, and None removes.
func Patch(spec *joustv1.WorkloadSpec, patch any) error {
	at := field.NewPath("spec")
	patch, problem := decode.Conform(patch, reflect.TypeFor[joustv1.WorkloadSpec](), at)
	if problem != nil {
		return problem
	}
	var merged decode.Data
	text, err := json.Marshal(spec)
	if err == nil {
		err = json.Unmarshal(text, &merged)
	}
	if err != nil {
		return err
	}
	changes, _ := patch.(decode.Data)
	if containers, ok := changes["containers"].([]any); ok {
		before, _ := merged["containers"].([]any)
		changes["containers"] = mergeContainers(before, containers)
	}
	if text, err = json.Marshal(decode.Merge(merged, changes)); err != nil {
		return err
	}
	*spec = joustv1.WorkloadSpec{}
	return json.Unmarshal(text, spec)
}

// mergeContainers takes an entry with no name to mean the first container.
func mergeContainers(containers, patches []any) []any {
	nameOf := func(container any) any {
		fields, _ := container.(decode.Data)
		return fields["name"]
	}
	for _, patch := range patches {
		i := slices.IndexFunc(containers, func(c any) bool { return nameOf(patch) == nil || nameOf(c) == nameOf(patch) })
		if i < 0 {
			containers = append(containers, patch)
		} else {
			containers[i] = decode.Merge(containers[i], patch)
		}
	}
	return containers
}

// Check fills in a workload's defaults, and returns its first mistake.
func Check(w *joustv1.Workload) *decode.FieldError {
	w.Default()
	errs := w.Validate()
	if len(errs) == 0 {
		return nil
	}
	problem := &decode.FieldError{Field: strings.TrimPrefix(errs[0].Field, "metadata."), Problem: errs[0].ErrorBody()}
	for _, other := range errs[1:] {
		problem.Problem += fmt.Sprintf("\n%s", other)
	}
	return problem
}
