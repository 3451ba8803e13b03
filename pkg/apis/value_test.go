package apis_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/joust-dev/joust/pkg/apis"
)

type sample struct {
	Names  []string
	Nested map[string]*sample
	Any    any
	Limits corev1.ResourceList
	At     time.Time
}

func fresh() *sample {
	return &sample{
		Names: []string{"a"}, Nested: map[string]*sample{"n": {Names: []string{"b"}}}, Any: map[string]any{"k": []any{"v"}},
		Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}, At: time.Unix(5, 0),
	}
}

func TestACloneSharesNothing(t *testing.T) {
	for i, edit := range []func(*sample){
		func(s *sample) { s.Names[0] = "x" },
		func(s *sample) { s.Nested["n"].Names[0] = "x" },
		func(s *sample) { s.Any.(map[string]any)["k"].([]any)[0] = "x" },
		func(s *sample) { s.Limits["cpu"] = resource.MustParse("2") },
		func(s *sample) { s.At = s.At.Add(time.Microsecond) },
	} {
		original := fresh()
		clone := apis.Clone(original)
		edit(clone)
		if !apis.Equal(original, fresh()) || apis.Equal(original, clone) {
			t.Errorf("edit %d reached the original, or was not seen as a difference", i)
		}
	}
}

func TestEqualIgnoresWhatJSONWouldLose(t *testing.T) {
	a := sample{Names: []string{}, At: time.Unix(5, 1).UTC(), Limits: corev1.ResourceList{"cpu": resource.MustParse("1000m")}}
	b := sample{At: time.Unix(5, 2), Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}
	if !apis.Equal(a, b) {
		t.Error("they differ")
	}
}
