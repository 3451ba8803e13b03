package inference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/internal/decode"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// Load reads the four kinds from one file, and warns of others. An error names the file, line and field.
// Relative host:// paths start from dir.
func Load(file, text, dir string) (objects []apis.Object, warned []string, err error) {
	documents, err := manifest.Documents(file, text)
	if err != nil {
		return nil, nil, err
	}
	for _, d := range documents {
		obj, skipped, problem := decodeDocument(d.Value)
		if obj != nil && problem == nil {
			problem = Admit(obj, dir)
		}
		switch {
		case problem != nil:
			return nil, nil, &manifest.Error{File: file, Line: decode.OutlineAt(text, d.Line).Line(problem.Field), Message: problem.Error()}
		case obj == nil:
			warned = append(warned, fmt.Sprintf("%s:%d: %s", file, d.Line, skipped))
		default:
			objects = append(objects, obj)
		}
	}
	return objects, warned, nil
}

func decodeDocument(value any) (_ apis.Object, skipped joustv1.Warning, _ *decode.FieldError) {
	data, _ := value.(decode.Data)
	name, _ := data["kind"].(string)
	version, _ := data["apiVersion"].(string)
	if name == "" || version == "" {
		return nil, skipped, &decode.FieldError{Field: "kind", Problem: "each document must be a mapping with an apiVersion and a kind"}
	}
	var known []string
	for _, kind := range llmazv1.Kinds {
		known = append(known, kind.Name)
		switch want := kind.GroupVersion.String(); {
		case kind.Name != name:
		case version == want:
			obj := kind.New()
			delete(data, "status")
			return obj, skipped, decode.Into(data, nil, obj)
		case strings.Contains(version, "llmaz"):
			return nil, skipped, &decode.FieldError{Field: "apiVersion", Problem: "must be " + want}
		}
	}
	skipped = joustv1.Warning{Code: WarnKindSkipped, Field: version + " " + name, Message: "is not a kind that serves models; k8s_yaml() would send it to the cluster"}
	if strings.Contains(version, "llmaz") {
		skipped.Message += usererr.DidYouMean(name, known)
	}
	return nil, skipped, nil
}

// Patch merges data into the spec that the pointer leads to: mappings key by key, and None removes.
func Patch[S any](spec *S, patch any) error {
	if problem := decode.Into(patch, field.NewPath("spec"), new(S)); problem != nil {
		return problem
	}
	text, _ := json.Marshal(spec)
	current, err := manifest.Documents("spec", string(text)) // unlike encoding/json, it keeps whole numbers whole
	if err != nil {
		return err
	}
	*spec = *new(S)
	if problem := decode.Into(decode.Merge(current[0].Value, patch), field.NewPath("spec"), spec); problem != nil {
		return problem
	}
	return nil
}

// Admit fills in the defaults of a declared object, and returns its first mistake.
func Admit(obj apis.Object, dir string) *decode.FieldError {
	if obj.SetManagedFields(nil); apis.KindOf(obj).Namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	} else {
		obj.SetNamespace("")
	}
	if model, ok := obj.(*llmazv1.OpenModel); ok {
		if place := HostPath(model); place != "" && !path.IsAbs(place) && !filepath.IsAbs(place) {
			model.Spec.Source.URI = "host://" + filepath.Join(dir, place)
		}
	}
	if defaulter, ok := obj.(apis.Defaulter); ok {
		defaulter.Default()
	}
	if problems := obj.(apis.Validator).Validate(); len(problems) > 0 {
		return &decode.FieldError{Field: problems[0].Field, Problem: problems[0].ErrorBody()}
	}
	return nil
}
