package workload

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/internal/decode"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Loader reads Control Plane's YAML, file after file.
type Loader struct {
	// GVC is that of workloads which name none. A gvc document changes it.
	GVC      string
	Location string

	Workloads  []*joustv1.Workload
	Secrets    []*joustv1.Secret
	GVCEnv     map[string][]joustv1.WorkloadEnvVar
	VolumeSets []joustv1.VolumeSet
	// Warnings are those that belong to no workload. Each starts with its place.
	Warnings []string

	place string
}

// document is the top level of every kind.
type document struct {
	Kind        string      `json:"kind"`
	Name        string      `json:"name"`
	GVC         string      `json:"gvc"`
	Description string      `json:"description"`
	Tags        decode.Data `json:"tags"`
	Spec        decode.Data `json:"spec"`
	// Type and Data are a secret's.
	Type string `json:"type"`
	Data any    `json:"data"`
}

// exportLeftovers are the fields that Control Plane adds to what it exports.
var exportLeftovers = []string{"id", "version", "created", "lastModified", "links", "status", "alias"}

// Load adds the documents of one file. An error names the file, line and field.
func (l *Loader) Load(file, text string) error {
	documents, err := manifest.Documents(file, text)
	if err != nil {
		return err
	}
	for _, d := range documents {
		l.place = fmt.Sprintf("%s:%d", file, d.Line)
		if problem := l.add(d.Value); problem != nil {
			return &manifest.Error{File: file, Line: decode.OutlineAt(text, d.Line).Line(problem.Field), Message: problem.Error()}
		}
	}
	return nil
}

func (l *Loader) warn(warning joustv1.Warning) {
	l.Warnings = append(l.Warnings, l.place+": "+warning.String())
}

func (l *Loader) add(value any) *decode.FieldError {
	data, _ := value.(decode.Data)
	kind, _ := data["kind"].(string)
	kinds := []string{"workload", "gvc", "secret", "volumeset"}
	switch {
	case kind == "":
		return &decode.FieldError{Field: "kind", Problem: "each document must be a mapping with a kind, such as workload"}
	case data["apiVersion"] != nil:
		return &decode.FieldError{Field: "apiVersion", Problem: "this is a Kubernetes object; pass it to k8s_yaml()"}
	case !slices.Contains(kinds, kind):
		l.warn(joustv1.Warning{Code: WarnKindSkipped, Field: fmt.Sprint(kind, " ", data["name"]), Message: "this kind has no meaning here" + usererr.DidYouMean(kind, kinds)})
		return nil
	}
	var leftovers []joustv1.Warning
	for _, name := range exportLeftovers {
		if _, ok := data[name]; ok {
			leftovers = append(leftovers, joustv1.Warning{Code: WarnReadOnlyField, Field: name, Message: "Control Plane sets this, and it is not used"})
			delete(data, name)
		}
	}
	var d document
	if problem := decode.Into(data, nil, &d); problem != nil {
		return problem
	}
	d.Spec, _ = data["spec"].(decode.Data) // as read, with its whole numbers
	switch {
	case d.Name == "":
		return &decode.FieldError{Field: "name", Problem: "is required"}
	case kind != "secret" && (d.Type != "" || d.Data != nil):
		return &decode.FieldError{Field: map[bool]string{true: "type", false: "data"}[d.Type != ""], Problem: "unknown field; it belongs under spec, if anywhere"}
	case kind == "workload":
		return l.addWorkload(d, leftovers)
	}
	for _, warning := range leftovers {
		l.warn(warning)
	}
	switch kind {
	case "gvc":
		var env []joustv1.WorkloadEnvVar
		problem := readOneField(l, d, "env", &env)
		if l.GVC = d.Name; l.GVCEnv == nil {
			l.GVCEnv = map[string][]joustv1.WorkloadEnvVar{}
		}
		l.GVCEnv[d.Name] = env
		return problem
	case "volumeset":
		set := joustv1.VolumeSet{Name: d.Name}
		problem := readOneField(l, d, "initialCapacity", &set.InitialCapacity)
		l.VolumeSets = append(l.VolumeSets, set)
		return problem
	}
	return l.addSecret(d)
}

// readOneField reads the only field of a spec that matters here, and warns of the others.
func readOneField[T any](l *Loader, d document, name string, into *T) *decode.FieldError {
	if others := slices.DeleteFunc(slices.Sorted(maps.Keys(d.Spec)), func(key string) bool { return key == name }); len(others) > 0 {
		l.warn(joustv1.Warning{Code: WarnCloudOnly, Field: fmt.Sprintf("%s %s: spec.%s", d.Kind, d.Name, strings.Join(others, ", spec.")), Message: onlyInCloud})
	}
	return decode.Into(d.Spec[name], field.NewPath("spec", name), into)
}

func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func (l *Loader) addSecret(d document) *decode.FieldError {
	secret := &joustv1.Secret{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: joustv1.SecretSpec{Type: d.Type, Data: map[string]joustv1.SecretValue{}}}
	data, isMapping := d.Data.(decode.Data)
	switch {
	case d.Spec != nil:
		return &decode.FieldError{Field: "spec", Problem: "unknown field; a secret has type and data"}
	case d.Data == nil:
		return &decode.FieldError{Field: "data", Problem: "is required"}
	case !isMapping: // such as a Docker login, which is one string
		secret.Spec.Type, secret.Spec.Data[joustv1.SecretPayload] = joustv1.SecretOpaque, joustv1.SecretValue(asText(d.Data))
	case d.Type == joustv1.SecretOpaque:
		var opaque struct {
			Payload  any    `json:"payload"`
			Encoding string `json:"encoding"`
		}
		if problem := decode.Into(data, field.NewPath("data"), &opaque); problem != nil {
			return problem
		} else if opaque.Payload == nil {
			return &decode.FieldError{Field: "data.payload", Problem: "is required"}
		}
		payload := asText(opaque.Payload)
		if opaque.Encoding == "base64" {
			decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(payload))
			if payload = string(decoded); err != nil {
				return &decode.FieldError{Field: "data.payload", Problem: "is not base64"}
			}
		} else if opaque.Encoding != "" && opaque.Encoding != "plain" {
			return &decode.FieldError{Field: "data.encoding", Problem: "must be plain or base64"}
		}
		secret.Spec.Data[joustv1.SecretPayload] = joustv1.SecretValue(payload)
	default:
		for key, value := range data {
			secret.Spec.Data[key] = joustv1.SecretValue(asText(value))
		}
	}
	if errs := secret.Validate(); len(errs) > 0 {
		return &decode.FieldError{Field: strings.TrimPrefix(errs[0].Field, "spec."), Problem: errs[0].ErrorBody()}
	}
	l.Secrets = append(l.Secrets, secret)
	return nil
}

func (l *Loader) addWorkload(d document, warnings []joustv1.Warning) *decode.FieldError {
	w := &joustv1.Workload{ObjectMeta: metav1.ObjectMeta{Name: d.Name, Annotations: map[string]string{joustv1.AnnotationLoadedFrom: l.place}}}
	if problem := decode.Into(d.Spec, field.NewPath("spec"), &w.Spec); problem != nil {
		return problem
	}
	if d.Description != "" {
		w.Annotations[joustv1.AnnotationDescription] = d.Description
	}
	if len(d.Tags) > 0 {
		for key, value := range d.Tags {
			d.Tags[key] = asText(value)
		}
		w.Annotations[joustv1.AnnotationTags] = asText(d.Tags)
	}
	if len(warnings) > 0 {
		w.Annotations[joustv1.AnnotationLoadWarnings] = asText(warnings)
	}
	s := &w.Spec
	s.GVC, s.Location, s.Type = cmp.Or(d.GVC, s.GVC, l.GVC), cmp.Or(s.Location, l.Location), cmp.Or(s.Type, joustv1.WorkloadServerless)
	for i := range s.Containers {
		c := &s.Containers[i]
		c.CPU, c.Memory = cmp.Or(c.CPU, new(resource.MustParse("50m"))), cmp.Or(c.Memory, new(resource.MustParse("128Mi")))
		if p := c.ReadinessProbe; p != nil {
			p.InitialDelaySeconds = cmp.Or(p.InitialDelaySeconds, new(int32(10)))
		}
	}
	l.Workloads = append(l.Workloads, w)
	return Check(w)
}

// BuildName returns the image N:T of a link //image/N:T or /org/O/image/N:T.
func BuildName(image string) (name string, isLink bool) {
	if _, name, ok := strings.Cut(image, "/image/"); ok && strings.HasPrefix(image, "/") {
		return name, true
	}
	return image, false
}
