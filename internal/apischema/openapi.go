package apischema

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/joust-dev/joust/pkg/apis"
)

// Verbs lists what can be done with every kind.
var Verbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}

// PatchTypes lists the media types that a PATCH may have.
var PatchTypes = []string{
	string(types.JSONPatchType), string(types.MergePatchType),
	string(types.StrategicMergePatchType), string(types.ApplyYAMLPatchType),
}

// document is an OpenAPI document of either version.
type document struct {
	Swagger     string                          `json:"swagger,omitempty"`
	OpenAPI     string                          `json:"openapi,omitempty"`
	Info        map[string]string               `json:"info"`
	Paths       map[string]map[string]operation `json:"paths"`
	Definitions map[string]*spec.Schema         `json:"definitions,omitempty"`
	Components  *components                     `json:"components,omitempty"`
}

type components struct {
	Schemas map[string]*spec.Schema `json:"schemas"`
}

type operation struct {
	GVK         map[string]any  `json:"x-kubernetes-group-version-kind"`
	Consumes    []string        `json:"consumes,omitempty"`
	Parameters  []parameter     `json:"parameters,omitempty"`
	RequestBody *body           `json:"requestBody,omitempty"`
	Responses   map[string]body `json:"responses"`
}

type parameter struct {
	Name     string       `json:"name"`
	In       string       `json:"in"`
	Required bool         `json:"required,omitempty"`
	Type     string       `json:"type,omitempty"`
	Schema   *spec.Schema `json:"schema,omitempty"`
}

type body struct {
	Description string          `json:"description,omitempty"`
	Schema      *spec.Schema    `json:"schema,omitempty"`
	Content     map[string]body `json:"content,omitempty"`
}

// OpenAPIV2 returns a Swagger 2.0 document of the kinds, as JSON.
func OpenAPIV2(kinds []*apis.Kind) ([]byte, error) {
	b := newBuilder(v2Refs, true)
	doc := b.document(kinds)
	doc.Swagger, doc.Definitions = "2.0", b.definitions
	return json.Marshal(doc)
}

// OpenAPIV3 returns an OpenAPI 3.0 document of the kinds, as JSON.
func OpenAPIV3(kinds []*apis.Kind) ([]byte, error) {
	b := newBuilder(v3Refs, true)
	doc := b.document(kinds)
	doc.OpenAPI, doc.Components = "3.0.0", &components{Schemas: b.definitions}
	return json.Marshal(doc)
}

func (b *builder) document(kinds []*apis.Kind) document {
	doc := document{Info: map[string]string{"title": "joust", "version": "v1alpha1"}, Paths: map[string]map[string]operation{}}
	for _, k := range kinds {
		object, list := b.addKind(k)
		collection := k.Path("{namespace}", "")
		add := func(path, method string, request, response *spec.Schema, query ...string) {
			if doc.Paths[path] == nil {
				doc.Paths[path] = map[string]operation{}
			}
			op := b.operation(path, method, request, response, query)
			op.GVK = gvkValue(k.GVK())
			doc.Paths[path][method] = op
		}
		add(collection, "get", nil, list, "labelSelector", "fieldSelector", "watch", "resourceVersion")
		add(collection, "post", object, object, "dryRun", "fieldManager", "fieldValidation")
		add(collection, "delete", nil, list, "dryRun", "labelSelector", "fieldSelector")
		add(collection+"/{name}", "delete", nil, object, "dryRun", "propagationPolicy")
		paths := []string{collection + "/{name}"}
		if k.HasStatus() {
			paths = append(paths, collection+"/{name}/status")
		}
		for _, path := range paths {
			add(path, "get", nil, object)
			add(path, "put", object, object, "dryRun", "fieldManager", "fieldValidation")
			add(path, "patch", new(spec.Schema).Typed("object", ""), object, "dryRun", "fieldManager", "fieldValidation", "force")
		}
	}
	return doc
}

func (b *builder) operation(path, method string, request, response *spec.Schema, query []string) operation {
	var op operation
	for _, name := range []string{"namespace", "name"} {
		if strings.Contains(path, "{"+name+"}") {
			op.Parameters = append(op.Parameters, b.parameter(name, "path"))
		}
	}
	for _, name := range query {
		op.Parameters = append(op.Parameters, b.parameter(name, "query"))
	}
	mediaTypes := []string{"application/json", "application/yaml"}
	answer := b.body(response, mediaTypes)
	answer.Description = "OK"
	op.Responses = map[string]body{"200": answer}
	if method == "patch" {
		mediaTypes = PatchTypes
	}
	switch {
	case request == nil:
	case b.refs == v2Refs:
		op.Consumes = mediaTypes
		op.Parameters = append(op.Parameters, parameter{Name: "body", In: "body", Required: true, Schema: request})
	default:
		op.RequestBody = new(b.body(request, mediaTypes))
	}
	return op
}

func (b *builder) parameter(name, in string) parameter {
	p := parameter{Name: name, In: in, Required: in == "path"}
	if b.refs == v2Refs {
		p.Type = "string"
	} else {
		p.Schema = spec.StringProperty()
	}
	return p
}

func (b *builder) body(s *spec.Schema, mediaTypes []string) body {
	if b.refs == v2Refs {
		return body{Schema: s}
	}
	content := map[string]body{}
	for _, mediaType := range mediaTypes {
		content[mediaType] = body{Schema: s}
	}
	return body{Content: content}
}
