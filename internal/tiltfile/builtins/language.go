package builtins

import (
	"errors"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

func languageBuiltins() []*Builtin {
	return []*Builtin{
		lang.Func("include", "Runs another Tiltfile, unless it has run already.", (*evaluation).include),
		lang.Returning("dict[str, Any]", "load_dynamic", "Like `load`, for a path that is computed. Returns all of the file's globals.", (*evaluation).loadDynamic),
		lang.Func("fail", "Fails the load.", func(_ *evaluation, a *messageArgs) error { return errors.New(string(a.Msg)) }),
		lang.Func("warn", "Logs a warning.", (*evaluation).warn),
		lang.Func("exit", "Ends the evaluation successfully, keeping what was declared so far.", (*evaluation).exit),
		lang.Returning("struct", "struct", "Makes a value with fixed fields.", (*evaluation).makeStruct),
		lang.Returning("module", "module", "Makes a named value with fixed fields.", (*evaluation).makeModule),
	}
}

type includeArgs struct {
	Path string `arg:"path,required" doc:"A file, or ext://NAME."`
}

func (e *evaluation) include(a *includeArgs) error {
	_, err := e.in.Load(a.Path)
	return err
}

func (e *evaluation) loadDynamic(a *includeArgs) (starlark.Value, error) {
	globals, err := e.in.Load(a.Path)
	if err != nil {
		return nil, err
	}
	dict := starlark.NewDict(len(globals))
	for _, name := range slices.Sorted(maps.Keys(globals)) {
		_ = dict.SetKey(starlark.String(name), globals[name]) // a new dict takes any string
	}
	lang.Freeze(dict)
	return dict, nil
}

type messageArgs struct {
	Msg lang.Text `arg:"msg,required" doc:"The message."`
}

func (e *evaluation) warn(a *messageArgs) error {
	e.Log.Warnf("%s", a.Msg)
	return nil
}

type exitArgs struct {
	Code starlark.Value `arg:"code" doc:"Something to log. It is not an exit status."`
}

func (e *evaluation) exit(a *exitArgs) error {
	if err := lang.CheckPrintable(a.Code); err != nil {
		return err
	}
	if text, ok := starlark.AsString(a.Code); ok {
		e.Log.Infof("%s", text)
	} else if a.Code != nil {
		e.Log.Infof("%s", a.Code)
	}
	return lang.ErrExit
}

type structArgs struct {
	Fields []starlark.Tuple `arg:"**fields" type:"Any" doc:"The fields."`
}

func (e *evaluation) makeStruct(a *structArgs) (starlark.Value, error) {
	return starlarkstruct.FromKeywords(starlarkstruct.Default, a.Fields), nil
}

type moduleArgs struct {
	Name string `arg:"name,required" doc:"What messages call it."`
	structArgs
}

func (e *evaluation) makeModule(a *moduleArgs) (starlark.Value, error) {
	return starlarkstruct.MakeModule(nil, starlark.NewBuiltin("module", nil), starlark.Tuple{starlark.String(a.Name)}, a.Fields)
}
