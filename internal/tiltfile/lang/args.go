package lang

import (
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
)

// Many is one T, or a list or tuple of them. None is none.
type Many[T any] []T

// Unpack implements Unpacker.
func (m *Many[T]) Unpack(in *Interp, v starlark.Value) error {
	switch v.(type) {
	case starlark.NoneType:
		return nil
	case *starlark.List, starlark.Tuple, *starlark.Set:
		items, _ := Sequence(v)
		return in.convertAll(items, reflect.ValueOf(m).Elem())
	}
	*m = make([]T, 1)
	return Convert(in, v, &(*m)[0])
}

// TypeName implements Unpacker.
func (*Many[T]) TypeName() string {
	one := TypeName(reflect.TypeFor[T]())
	return one + " | list[" + one + "]"
}

// Text is a string or a blob.
type Text string

// Unpack implements Unpacker.
func (t *Text) Unpack(_ *Interp, v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		*t = Text(v)
	case Blob:
		*t = Text(v.Text)
	default:
		return Mismatch(v, t.TypeName())
	}
	return nil
}

// TypeName implements Unpacker.
func (*Text) TypeName() string { return "str | blob" }

// Strings is one string or a list of them.
type Strings []string

// Unpack implements Unpacker.
func (s *Strings) Unpack(in *Interp, v starlark.Value) error { return unpackStrings[Text](in, v, s) }

// TypeName implements Unpacker.
func (*Strings) TypeName() string { return "str | list[str]" }

func unpackStrings[T ~string, S ~[]string](in *Interp, v starlark.Value, into *S) error {
	var items Many[T]
	err := items.Unpack(in, v)
	for _, item := range items {
		*into = append(*into, string(item))
	}
	return err
}

// Path is made absolute against the working directory.
type Path string

// Unpack implements Unpacker.
func (p *Path) Unpack(in *Interp, v starlark.Value) error {
	if repo, ok := v.(GitRepo); ok {
		*p = Path(repo.Dir)
		return nil
	}
	var text Text
	if text.Unpack(in, v) != nil {
		return Mismatch(v, "a path")
	}
	*p = Path(in.Abs(string(text)))
	return nil
}

// TypeName implements Unpacker.
func (*Path) TypeName() string { return "str" }

// Paths is one Path or a list of them.
type Paths []string

// Unpack implements Unpacker.
func (p *Paths) Unpack(in *Interp, v starlark.Value) error { return unpackStrings[Path](in, v, p) }

// TypeName implements Unpacker.
func (*Paths) TypeName() string { return "str | list[str]" }

// Source is a file's path, or the text itself as a blob.
type Source struct {
	// Path is empty for a blob.
	Path string
	Blob Blob
}

// Unpack implements Unpacker.
func (s *Source) Unpack(in *Interp, v starlark.Value) error {
	switch v := v.(type) {
	case Blob:
		s.Blob = v
	case starlark.String:
		if strings.Contains(strings.TrimSpace(string(v)), "\n") {
			return fmt.Errorf("a string is a path, but this one has several lines. To pass the text itself, wrap it in blob()")
		}
		s.Path = in.Abs(string(v))
	default:
		return Mismatch(v, "a path or a blob")
	}
	return nil
}

// TypeName implements Unpacker.
func (*Source) TypeName() string { return "str | blob" }

// StringMap is a dict of strings.
type StringMap map[string]string

// Unpack implements Unpacker.
func (m *StringMap) Unpack(in *Interp, v starlark.Value) error {
	dict, ok := v.(starlark.IterableMapping)
	if !ok {
		return Mismatch(v, "a dict of strings")
	}
	*m = StringMap{}
	for _, pair := range dict.Items() {
		var key, value Text
		if err := key.Unpack(in, pair[0]); err != nil {
			return fmt.Errorf("a key: %w", err)
		}
		if err := value.Unpack(in, pair[1]); err != nil {
			return fmt.Errorf("the value of %q: %w", key, err)
		}
		(*m)[string(key)] = string(value)
	}
	return nil
}

// TypeName implements Unpacker.
func (*StringMap) TypeName() string { return "dict[str, str]" }

// Environ returns sorted KEY=VALUE entries.
func (m StringMap) Environ() []string {
	var env []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		env = append(env, key+"="+m[key])
	}
	return env
}

// Command is a shell script or an argument list.
type Command struct {
	Script string
	Argv   []string
}

// Unpack implements Unpacker.
func (c *Command) Unpack(in *Interp, v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		c.Script = strings.TrimSpace(string(v))
		return nil
	case starlark.Sequence:
		return Convert(in, v, &c.Argv)
	}
	return Mismatch(v, "a string or a list of strings")
}

// TypeName implements Unpacker.
func (*Command) TypeName() string { return "str | list[str]" }

// Empty reports whether there is nothing to run.
func (c Command) Empty() bool { return c.Script == "" && len(c.Argv) == 0 }

// InContainer returns the command's argv for a Unix container, or nil if it is empty.
func (c Command) InContainer() []string {
	if c.Script != "" {
		return []string{"sh", "-c", c.Script}
	}
	return slices.Concat(c.Argv)
}

// OnHost returns the command's argv for this machine, or nil if it is empty.
// On Windows, a bat that is not empty takes its place.
func (c Command) OnHost(bat Command) []string {
	if runtime.GOOS != "windows" {
		return c.InContainer()
	}
	if !bat.Empty() {
		c = bat
	}
	if c.Script != "" {
		return []string{"cmd", "/S", "/C", c.Script}
	}
	return slices.Concat(c.Argv)
}

// Duration is a string such as "1m30s".
type Duration time.Duration

// Unpack implements Unpacker.
func (d *Duration) Unpack(_ *Interp, v starlark.Value) error {
	text, ok := v.(starlark.String)
	if !ok {
		return Mismatch(v, `a duration such as "30s"`)
	}
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%s is not a duration such as "30s" or "1h30m"`, text)
	}
	*d = Duration(parsed)
	return nil
}

// TypeName implements Unpacker.
func (*Duration) TypeName() string { return "str" }
