package lang

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/joust-dev/joust/internal/usererr"
)

// Param describes one argument. It comes from the tags of a field of an argument struct:
//
//	arg:"NAME"            optional; None means omitted
//	arg:"NAME,required"
//	arg:"NAME,nullable"   optional; None is a value
//	arg:"NAME,keyword"    cannot be given by position; neither can those after it
//	arg:"NAME,joust"      Tilt lacks it (implies keyword)
//	arg:"*NAME"           the other positional arguments, in a slice
//	arg:"**NAME"          the other keyword arguments, in a []starlark.Tuple
//	default:"EXPR"        a Starlark literal
//	type:"TEXT"           what the reference calls the type, if the Go type does not say
//	doc:"TEXT"
//
// A field may be a string, bool, int, float64, Starlark value, Unpacker, or a
// pointer to one, which stays nil if the argument is omitted. Embedded structs are flattened.
type Param struct {
	Name, Type, Default, Doc     string
	Required, Keyword, JoustOnly bool

	field    []int
	fallback starlark.Value
	nullable bool
}

// Builtin is a predeclared name. S is the state of the evaluation that it works on.
type Builtin[S any] struct {
	// Name has dots if the builtin is in a module.
	Name, Doc string
	// Type is what the function returns ("" for None), or the type of the variable.
	Type      string
	JoustOnly bool
	// Params is nil for a variable.
	Params func() []Param

	bind func(*Interp, S) starlark.Value
}

// Func declares a function that returns None. Its arguments are the fields of A.
func Func[S, A any](name, doc string, fn func(S, *A) error) *Builtin[S] {
	return Returning("", name, doc, func(s S, a *A) (starlark.Value, error) { return starlark.None, fn(s, a) })
}

// Returning declares a function that returns a value of the named type.
func Returning[S, A any](result, name, doc string, fn func(S, *A) (starlark.Value, error)) *Builtin[S] {
	b := &Builtin[S]{Name: name, Doc: doc, Type: result}
	b.Params = sync.OnceValue(func() []Param { return paramsOf(reflect.TypeFor[A]()) })
	return b.calling(func(in *Interp, s S, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var a A
		if err := in.unpack(b.Params(), reflect.ValueOf(&a).Elem(), args, kwargs); err != nil {
			return nil, err
		}
		return fn(s, &a)
	})
}

// Keyed declares a function whose parameters are not known to the compiler.
// It gets the arguments that were given, by name.
func Keyed[S any](result, name, doc string, params func() []Param, fn func(S, *starlark.Dict) (starlark.Value, error)) *Builtin[S] {
	b := &Builtin[S]{Name: name, Doc: doc, Type: result, Params: sync.OnceValue(params)}
	return b.calling(func(_ *Interp, s S, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		given, err := match(b.Params(), reflect.Value{}, args, kwargs)
		if err != nil {
			return nil, err
		}
		dict := starlark.NewDict(len(given))
		for i, value := range given {
			if value != nil {
				_ = dict.SetKey(starlark.String(b.Params()[i].Name), value) // a new dict takes any string
			}
		}
		return fn(s, dict)
	})
}

func (b *Builtin[S]) calling(call func(*Interp, S, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)) *Builtin[S] {
	b.bind = func(in *Interp, s S) starlark.Value {
		return starlark.NewBuiltin(b.Name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			if in.Timed != nil {
				defer func(start time.Time) { in.Timed(in.Place().String()+": "+b.Name, time.Since(start)) }(time.Now())
			}
			result, err := call(in, s, args, kwargs)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.Name, err)
			}
			return result, nil
		})
	}
	return b
}

// Var declares a variable.
func Var[S any](typ, name, doc string, value func(S) starlark.Value) *Builtin[S] {
	return &Builtin[S]{Name: name, Doc: doc, Type: typ, bind: func(_ *Interp, s S) starlark.Value { return value(s) }}
}

// Extra marks a builtin that Tilt lacks.
func (b *Builtin[S]) Extra() *Builtin[S] {
	b.JoustOnly = true
	return b
}

// Bind returns the global names of builtins, with dotted ones gathered in modules.
func Bind[S any](in *Interp, state S, builtins []*Builtin[S]) starlark.StringDict {
	globals := starlark.StringDict{}
	for _, b := range builtins {
		scope, path := globals, strings.Split(b.Name, ".")
		for i, name := range path[:len(path)-1] {
			if !scope.Has(name) {
				scope[name] = &starlarkstruct.Module{Name: strings.Join(path[:i+1], "."), Members: starlark.StringDict{}}
			}
			scope = scope[name].(*starlarkstruct.Module).Members
		}
		scope[path[len(path)-1]] = b.bind(in, state)
	}
	return globals
}

func paramsOf(t reflect.Type) []Param {
	params := []Param{}
	keyword := false
	for _, f := range reflect.VisibleFields(t) {
		if f.Anonymous {
			continue
		}
		name, option, _ := strings.Cut(f.Tag.Get("arg"), ",")
		keyword = keyword || option == "keyword" || option == "joust"
		p := Param{
			Name: name, Type: f.Tag.Get("type"), Default: f.Tag.Get("default"), Doc: f.Tag.Get("doc"),
			Required: option == "required", Keyword: keyword, JoustOnly: option == "joust", field: f.Index, nullable: option == "nullable",
		}
		if p.Type == "" {
			p.Type = TypeName(f.Type)
		}
		if p.Default != "" {
			value, err := starlark.EvalOptions(&syntax.FileOptions{}, &starlark.Thread{}, name, p.Default, nil)
			if err != nil {
				panic(fmt.Sprintf("bad default of %v.%s: %v", t, f.Name, err))
			}
			p.fallback = value
		}
		params = append(params, p)
	}
	return params
}

func (in *Interp) unpack(params []Param, into reflect.Value, args starlark.Tuple, kwargs []starlark.Tuple) error {
	given, err := match(params, into, args, kwargs)
	if err != nil {
		return err
	}
	for i, p := range params {
		value := given[i]
		if !p.Required && (value == nil || value == starlark.None && !p.nullable) {
			value = p.fallback
		}
		if value == nil {
			continue
		}
		if err := in.Set(into.FieldByIndex(p.field), value); err != nil {
			return fmt.Errorf("argument %q: %w", strings.TrimLeft(p.Name, "*"), err)
		}
	}
	return nil
}

// match pairs each parameter with its value, or nil. It stores surplus keywords in the ** field.
func match(params []Param, into reflect.Value, args starlark.Tuple, kwargs []starlark.Tuple) ([]starlark.Value, error) {
	given := make([]starlark.Value, len(params))
	for i, arg := range args {
		if i == len(params) || params[i].Keyword || strings.HasPrefix(params[i].Name, "**") {
			return nil, fmt.Errorf("got %d positional arguments, want at most %d", len(args), i)
		}
		if strings.HasPrefix(params[i].Name, "*") {
			given[i] = args[i:]
			break
		}
		given[i] = arg
	}
	for _, pair := range kwargs {
		name := string(pair[0].(starlark.String))
		i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name })
		switch {
		case i >= 0 && given[i] != nil:
			return nil, fmt.Errorf("argument %q is given twice", name)
		case i >= 0:
			given[i] = pair[1]
		case len(params) > 0 && strings.HasPrefix(params[len(params)-1].Name, "**"):
			rest := into.FieldByIndex(params[len(params)-1].field)
			rest.Set(reflect.Append(rest, reflect.ValueOf(pair)))
		default:
			return nil, unknownArgument(name, params)
		}
	}
	for i, p := range params {
		if p.Required && given[i] == nil {
			return nil, fmt.Errorf("missing argument %q", p.Name)
		}
	}
	return given, nil
}

func unknownArgument(name string, params []Param) error {
	if len(params) == 0 {
		return errors.New("takes no arguments")
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	hint := usererr.DidYouMean(name, names)
	if hint == "" {
		hint = "; it takes " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unexpected keyword argument %q%s", name, hint)
}
