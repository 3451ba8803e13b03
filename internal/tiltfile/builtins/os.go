package builtins

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

func osBuiltins() []*Builtin {
	return []*Builtin{
		lang.Var("str", "os.name", "`'posix'`, or `'nt'` on Windows.", osName),
		lang.Var("dict[str, str]", "os.environ", "The environment, as a dict. Writes reach all later commands and outlast reloads.",
			func(e *evaluation) starlark.Value { return environ{runner: e.Runner} }),
		lang.Returning("str", "os.getenv", "Reads a variable.", (*evaluation).getenv),
		lang.Func("os.putenv", "Sets a variable for all later commands.", (*evaluation).putenv),
		lang.Func("os.unsetenv", "Removes a variable for all later commands.", (*evaluation).unsetenv),
		lang.Returning("str", "os.getcwd", "The folder of the file whose top level is running.",
			func(e *evaluation, _ *none) (starlark.Value, error) { return starlark.String(e.in.Dir()), nil }),
		pathFunc("abspath", "Makes a path absolute.", func(e *evaluation, path string) (string, error) { return e.in.Abs(path), nil }),
		pathFunc("basename", "The last element of a path.", func(_ *evaluation, path string) (string, error) { return filepath.Base(path), nil }),
		pathFunc("dirname", "A path without its last element. That of `'a'` is `'.'`.", func(_ *evaluation, path string) (string, error) { return filepath.Dir(path), nil }),
		pathFunc("realpath", "Makes a path absolute and resolves its links. It must exist.",
			func(e *evaluation, path string) (string, error) { return filepath.EvalSymlinks(e.in.Abs(path)) }),
		lang.Returning("bool", "os.path.exists", "Whether a path exists. It is not watched.", (*evaluation).exists),
		lang.Returning("str", "os.path.join", "Joins and cleans paths. Unlike Python's, an absolute part does not drop the earlier ones.", (*evaluation).join),
		lang.Returning("str", "os.path.relpath", "The way from one path to another.", (*evaluation).relpath),
		lang.Var("list[str]", "sys.argv", "The arguments of this process.", argv),
		lang.Var("str", "sys.executable", "The path of this binary.", executable),
	}
}

func osName(*evaluation) starlark.Value {
	if runtime.GOOS == "windows" {
		return starlark.String("nt")
	}
	return starlark.String("posix")
}

func argv(*evaluation) starlark.Value {
	list := lang.List(os.Args)
	list.Freeze()
	return list
}

func executable(*evaluation) starlark.Value {
	path, err := os.Executable()
	if err != nil {
		return starlark.None
	}
	return starlark.String(path)
}

type variableArgs struct {
	Key lang.Text `arg:"key,required" type:"str" doc:"The variable's name."`
}

type getenvArgs struct {
	variableArgs
	Default starlark.Value `arg:"default" default:"None" doc:"What to return if it is not set."`
}

func (e *evaluation) getenv(a *getenvArgs) (starlark.Value, error) {
	if value, ok := e.Runner.LookupEnv(string(a.Key)); ok {
		return starlark.String(value), nil
	}
	return a.Default, nil
}

type putenvArgs struct {
	variableArgs
	Value lang.Text `arg:"value,required" doc:"Its value."`
}

func (e *evaluation) putenv(a *putenvArgs) error {
	return e.Runner.Setenv(string(a.Key), string(a.Value))
}

func (e *evaluation) unsetenv(a *variableArgs) error {
	e.Runner.Unsetenv(string(a.Key))
	return nil
}

type pathArgs struct {
	Path lang.Text `arg:"path,required" type:"str" doc:"A path."`
}

func pathFunc(name, doc string, fn func(*evaluation, string) (string, error)) *Builtin {
	return lang.Returning("str", "os.path."+name, doc, func(e *evaluation, a *pathArgs) (starlark.Value, error) {
		result, err := fn(e, string(a.Path))
		return starlark.String(result), err
	})
}

func (e *evaluation) exists(a *pathArgs) (starlark.Value, error) {
	_, err := os.Stat(e.in.Abs(string(a.Path)))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return starlark.False, nil
	}
	return starlark.True, err
}

type joinArgs struct {
	Parts lang.Strings `arg:"*parts" type:"str" doc:"The paths."`
}

func (e *evaluation) join(a *joinArgs) (starlark.Value, error) {
	return starlark.String(filepath.Join(a.Parts...)), nil
}

type relpathArgs struct {
	Target lang.Path `arg:"targpath,required" doc:"Where to go."`
	Base   lang.Path `arg:"basepath" doc:"Where to start. The default is the working directory."`
}

func (e *evaluation) relpath(a *relpathArgs) (starlark.Value, error) {
	path, err := filepath.Rel(e.dirOr(a.Base), string(a.Target))
	return starlark.String(path), err
}
