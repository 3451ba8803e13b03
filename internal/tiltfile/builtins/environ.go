package builtins

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

// environ is os.environ: a live view of the environment that commands get. It never freezes.
type environ struct {
	lang.Opaque
	runner *process.Runner
}

var (
	_ starlark.HasSetKey       = environ{}
	_ starlark.IterableMapping = environ{}
	_ starlark.Sequence        = environ{}
)

func (environ) Type() string                 { return "environ" }
func (v environ) String() string             { return v.snapshot().String() }
func (v environ) Len() int                   { return len(v.runner.Environ()) }
func (v environ) Items() []starlark.Tuple    { return v.snapshot().Items() }
func (v environ) Iterate() starlark.Iterator { return v.snapshot().Iterate() }
func (v environ) AttrNames() []string        { return starlark.NewDict(0).AttrNames() }

func (v environ) snapshot() *starlark.Dict {
	entries := v.runner.Environ()
	dict := starlark.NewDict(len(entries))
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		_ = dict.SetKey(starlark.String(name), starlark.String(value)) // a new dict takes any string
	}
	return dict
}

func (v environ) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, _ := starlark.AsString(key)
	value, found := v.runner.LookupEnv(name)
	return starlark.String(value), found, nil
}

func (v environ) SetKey(key, value starlark.Value) error {
	var name, text lang.Text
	if name.Unpack(nil, key) != nil || text.Unpack(nil, value) != nil {
		return fmt.Errorf("os.environ holds only strings; got %s and %s", key.Type(), value.Type())
	}
	return v.runner.Setenv(string(name), string(text))
}

// Attr runs a dict's method on a copy of the environment, and writes back what it changed.
func (v environ) Attr(name string) (starlark.Value, error) {
	if method, err := starlark.NewDict(0).Attr(name); method == nil {
		return nil, err
	}
	return starlark.NewBuiltin(name, func(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		dict := v.snapshot()
		before := dict.Keys()
		method, _ := dict.Attr(name)
		result, err := method.(*starlark.Builtin).CallInternal(t, args, kwargs)
		if err != nil {
			return nil, err
		}
		for _, key := range before {
			if _, kept, _ := dict.Get(key); !kept {
				v.runner.Unsetenv(string(key.(starlark.String)))
			}
		}
		for key, value := range dict.Entries() {
			if old, found, _ := v.Get(key); !found || value.Type() != "string" || old != value {
				if err := v.SetKey(key, value); err != nil {
					return nil, err
				}
			}
		}
		return result, nil
	}), nil
}
