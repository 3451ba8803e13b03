package claudie

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"github.com/joust-dev/joust/internal/decode"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const apiVersion = "claudie.io/v1beta1"

// Options say what a manifest cannot.
type Options struct {
	Driver string
	// Version, if set, replaces the file's.
	Version string
	// LocalStatic gives each static node a local one. Without it, a cluster that has any is refused.
	LocalStatic bool
	// MaxNodes is the most that the clusters of one InputManifest may start with.
	MaxNodes int
}

// Import is what a file describes.
type Import struct {
	// Objects have no defaults filled in, and have not been checked. Each is annotated with its place.
	Objects []apis.Object
	// Faults are those that no check of Objects would find.
	Faults []error
	// Warnings are about the file. Those about a cluster are among its notices.
	Warnings []string
}

// Load reads the InputManifests of a YAML stream, and skips its other documents. file names it in messages.
func Load(file, text string, options Options) (*Import, error) {
	documents, err := manifest.Documents(file, text)
	if err != nil {
		return nil, err
	}
	result, found := &Import{}, false
	for _, document := range documents {
		fields, _ := document.Value.(map[string]any)
		object := unstructured.Unstructured{Object: fields}
		if object.GetKind() != "InputManifest" {
			continue
		}
		found = true
		r := &reader{Import: result, Options: options, file: file, outline: decode.OutlineAt(text, document.Line)}
		if err := r.decode(&object); err != nil {
			return nil, err
		}
		r.convert()
	}
	if !found {
		return nil, fmt.Errorf("%s has no document of kind InputManifest", file)
	}
	return result, nil
}

// reader converts one InputManifest.
type reader struct {
	*Import
	Options
	file    string
	outline decode.Outline

	// name is NAMESPACE/NAME, or NAME.
	name  string
	spec  manifestSpec
	pools map[string]*pool
}

func (r *reader) decode(object *unstructured.Unstructured) error {
	if object.GetAPIVersion() != apiVersion {
		return fmt.Errorf("%s: an InputManifest must have apiVersion %s", r.place("apiVersion", -1), apiVersion)
	}
	r.name = strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
	text, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return fmt.Errorf("%s: %w", r.place("spec", -1), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, new(manifestSpec))); ok {
		path := strings.TrimSuffix("spec."+strings.ReplaceAll(mismatch.Field, "nodeMetadata.", ""), ".")
		return fmt.Errorf("%s: %s must be %s", r.place(path, -1), path, describeType(mismatch.Type))
	}
	unknown, err := strictjson.UnmarshalStrict(text, &r.spec, strictjson.DisallowUnknownFields)
	if err != nil {
		return fmt.Errorf("%s: %w", r.place("spec", -1), err)
	}
	for _, problem := range unknown {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: ignoring the %v", r.place("spec", -1), problem))
	}
	if len(r.spec.Kubernetes.Clusters) == 0 {
		r.Warnings = append(r.Warnings, r.place("spec", -1)+": this InputManifest has no cluster")
	}
	return nil
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text; put it in quotes"
	case reflect.Int32:
		return "a whole number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	default:
		return "a mapping"
	}
}

// place is FILE:LINE of an item of the list at a dotted path, or of as much of that as there is.
func (r *reader) place(path string, index int) string {
	if index >= 0 {
		path = fmt.Sprintf("%s[%d]", path, index)
	}
	return fmt.Sprintf("%s:%d", r.file, r.outline.Line(path))
}

func (r *reader) fault(place, format string, args ...any) {
	r.Faults = append(r.Faults, fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...)))
}

// annotationManifest names the InputManifest that an object came from.
const annotationManifest = "claudie.io/input-manifest"

func (r *reader) meta(name, place string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{joustv1.AnnotationLoadedFrom: place, annotationManifest: r.name}}
}
