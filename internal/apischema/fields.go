// Package apischema describes the API's types by reflection, for OpenAPI and `explain`.
// Descriptions are the comments in the types' source, parsed when first asked for.
package apischema

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/joust-dev/joust/pkg/apis"
)

// Field is a field of a struct as JSON shows it.
type Field struct {
	Name     string
	Type     reflect.Type // never a pointer
	Required bool

	owner reflect.Type
	field reflect.StructField
}

// Fields returns the fields of a struct type by name, those of inlined structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "-" || !f.IsExported():
		case name == "" && f.Anonymous:
			fields = append(fields, Fields(indirect(f.Type))...)
		default:
			// Clients may leave out a status, and anything whose zero value is null or false.
			optional := strings.Contains(options, "omit") || name == "status" || name == "spec" ||
				f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Bool
			fields = append(fields, Field{Name: name, Type: indirect(f.Type), Required: !optional, owner: t, field: f})
		}
	}
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// Element returns what a list or map holds, at any depth, or t itself.
func Element(t reflect.Type) reflect.Type {
	for t = indirect(t); t.Kind() == reflect.Slice || t.Kind() == reflect.Map; {
		t = indirect(t.Elem())
	}
	return t
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Doc describes the field, or failing that its type.
func (f Field) Doc() string {
	if doc := swaggerDoc(f.owner)[f.Name]; doc != "" {
		return doc
	}
	if doc := comments()[commentKey(f.owner)+"."+f.field.Name]; doc != "" {
		return doc
	}
	return comments()[commentKey(Element(f.Type))]
}

// TypeDoc describes a type.
func TypeDoc(t reflect.Type) string {
	if doc := comments()[commentKey(t)]; doc != "" {
		return doc
	}
	return swaggerDoc(t)[""]
}

// KindDoc describes a kind.
func KindDoc(k *apis.Kind) string {
	if k.Doc != "" {
		return k.Doc
	}
	return TypeDoc(k.Type)
}

// swaggerDoc returns the descriptions that Kubernetes' own types carry.
func swaggerDoc(t reflect.Type) map[string]string {
	if documented, ok := reflect.New(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok &&
		strings.HasPrefix(t.PkgPath(), "k8s.io/") { // ours inherit the method from what they embed
		return documented.SwaggerDoc()
	}
	return nil
}

func commentKey(t reflect.Type) string {
	return strings.TrimPrefix(t.PkgPath(), reflect.TypeFor[apis.Kind]().PkgPath()+"/") + "." + t.Name()
}

// comments maps GROUP/VERSION.Type and GROUP/VERSION.Type.Field to their comments.
var comments = sync.OnceValue(func() map[string]string {
	found := map[string]string{}
	names, _ := fs.Glob(apis.Sources, "*/*/*.go") // the pattern is valid
	for _, name := range names {
		source, _ := apis.Sources.ReadFile(name) // it was just listed
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				addComments(found, path.Dir(name), decl)
			}
		}
	}
	return found
})

func addComments(found map[string]string, pkg string, decl *ast.GenDecl) {
	oneLine := func(a, b *ast.CommentGroup) string { return strings.Join(strings.Fields(a.Text()+b.Text()), " ") }
	for _, spec := range decl.Specs {
		spec := spec.(*ast.TypeSpec)
		key := pkg + "." + spec.Name.Name
		found[key] = oneLine(decl.Doc, spec.Doc)
		if s, ok := spec.Type.(*ast.StructType); ok {
			for _, f := range s.Fields.List {
				for _, name := range f.Names {
					found[key+"."+name.Name] = oneLine(f.Doc, f.Comment)
				}
			}
		}
	}
}
