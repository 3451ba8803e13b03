// Package lang is the Starlark dialect of Tiltfiles: loading, argument unpacking,
// limits and error messages. It knows no builtin and no API kind.
//
// Relative paths resolve against the file whose top level is running, not the file
// that defined the running function. The process's own directory never changes.
package lang

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	"github.com/joust-dev/joust/internal/usererr"
)

// ErrExit, returned by a builtin, ends the evaluation successfully.
var ErrExit = errors.New("exit() was called")

// Interp evaluates one Tiltfile and the files that it loads.
type Interp struct {
	Predeclared starlark.StringDict
	// Resolve turns the argument of load() into an absolute path.
	Resolve func(module string) (string, error)
	// Read returns a file's text.
	Read  func(path string) ([]byte, error)
	Print func(line string)
	// Timed, if set, hears of each call of a builtin.
	Timed func(call string, took time.Duration)
	// Limits defaults to DefaultLimits.
	Limits Limits

	thread   *starlark.Thread
	watchdog watchdog
	main     string
	running  []string // files whose top level is running, outermost first
	loaded   map[string]starlark.StringDict
}

// Run executes the file at path and then finish, which may still call Starlark functions.
func (in *Interp) Run(ctx context.Context, path string, finish func() error) error {
	in.main, in.loaded = path, map[string]starlark.StringDict{}
	in.thread = &starlark.Thread{
		Load:  func(_ *starlark.Thread, module string) (starlark.StringDict, error) { return in.Load(module) },
		Print: func(_ *starlark.Thread, line string) { in.Print(line) },
	}
	in.Predeclared = withGuards(in.Predeclared)
	return in.limited(ctx, func() error {
		if _, err := in.exec(path); err != nil && !errors.Is(err, ErrExit) {
			return err
		}
		return finish()
	})
}

// Load runs a module, unless it has run already, and returns its frozen globals.
func (in *Interp) Load(module string) (starlark.StringDict, error) {
	path, err := in.Resolve(module)
	if err != nil {
		return nil, err
	}
	if globals, ok := in.loaded[path]; ok {
		return globals, nil
	}
	if i := slices.Index(in.running, path); i >= 0 {
		return nil, &usererr.Error{
			What: fmt.Sprintf("Circular load: %s -> %s", strings.Join(in.running[i:], " -> "), path),
			Next: "Move what these files share into a file of its own.",
		}
	}
	return in.exec(path)
}

func (in *Interp) exec(path string) (starlark.StringDict, error) {
	text, err := in.Read(path)
	if err != nil {
		return nil, err
	}
	predeclared := maps.Clone(in.Predeclared)
	predeclared["__file__"] = starlark.String(path)
	predeclared["__name__"] = starlark.String(filepath.Base(path))
	if path == in.main {
		predeclared["__name__"] = starlark.String("__main__")
	}
	program, err := compile(path, text, predeclared)
	if err != nil {
		return nil, in.placed(err)
	}

	in.running = append(in.running, path)
	globals, err := program.Init(in.thread, predeclared)
	in.running = in.running[:len(in.running)-1]
	if err != nil {
		return nil, in.placed(err)
	}
	Freeze(slices.Collect(maps.Values(globals))...)
	in.loaded[path] = globals
	return globals, nil
}

// Parse reads a file of the dialect, and runs nothing.
func Parse(path string, text []byte) (*syntax.File, error) {
	dialect := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	return dialect.Parse(path, text, 0)
}

func compile(path string, text []byte, predeclared starlark.StringDict) (*starlark.Program, error) {
	file, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	if err := checkDepth(file); err != nil {
		return nil, err
	}
	insertGuards(file)
	return starlark.FileProgram(file, predeclared.Has)
}

// Call calls a Starlark function.
func (in *Interp) Call(fn starlark.Callable, args ...starlark.Value) (starlark.Value, error) {
	result, err := starlark.Call(in.thread, fn, args, nil)
	if err != nil {
		return nil, in.placed(err)
	}
	return result, nil
}

// File is the file whose top level is running.
func (in *Interp) File() string {
	if len(in.running) == 0 {
		return in.main
	}
	return in.running[len(in.running)-1]
}

// Dir is the working directory.
func (in *Interp) Dir() string { return filepath.Dir(in.File()) }

// Abs resolves path against the working directory.
func (in *Interp) Abs(path string) string { return hostpath.Resolve(in.Dir(), path) }

// Place is where the running builtin was called.
func (in *Interp) Place() source.Place { return placeOf(in.thread.CallStack()) }

func placeOf(stack starlark.CallStack) source.Place {
	var place source.Place
	for _, frame := range slices.Backward(stack) {
		if frame.Pos.Line > 0 {
			place = append(place, frameAt(frame.Pos))
		}
	}
	return place
}

func frameAt(pos syntax.Position) source.Frame {
	return source.Frame{File: pos.Filename(), Line: int(pos.Line), Col: int(pos.Col)}
}

// placed turns the interpreter's errors into a source.Error at the innermost place.
func (in *Interp) placed(err error) error {
	if inner, ok := errors.AsType[*source.Error](err); ok {
		return inner
	}
	if failed, ok := errors.AsType[*starlark.EvalError](err); ok {
		if stopped := in.watchdog.reason(); stopped != nil {
			return placeOf(failed.CallStack).Errorf("%w", stopped)
		}
		return placeOf(failed.CallStack).Errorf("%w", failed)
	}
	at := func(pos syntax.Position) source.Place { return append(source.Place{frameAt(pos)}, in.Place()...) }
	if bad, ok := errors.AsType[syntax.Error](err); ok {
		return at(bad.Pos).Errorf("syntax error: %s", bad.Msg)
	}
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		message := list[0].Msg
		// The resolver suggests only names that the file itself defines.
		if name, undefined := strings.CutPrefix(message, "undefined: "); undefined && !strings.Contains(name, " ") {
			message += usererr.DidYouMean(name, append(in.Predeclared.Keys(), starlark.Universe.Keys()...))
		}
		return at(list[0].Pos).Errorf("%s", message)
	}
	return err
}
