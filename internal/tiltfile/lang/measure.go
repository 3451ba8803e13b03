package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

var errContainsItself = errors.New("the value contains itself")

// CheckPrintable refuses a value whose text would be endless or huge.
func CheckPrintable(v starlark.Value) error {
	var m measure
	return m.add(v, 0)
}

// measure adds up the size of a value's text.
type measure struct {
	bytes, elements int
	// open holds the lists and dicts being measured since the last struct. Starlark prints
	// a cycle among those as [...], but loses track of one that leads through a struct.
	open []starlark.Value
}

func (m *measure) add(v starlark.Value, depth int) error {
	if m.elements++; m.elements > MaxElements || m.bytes > MaxValueBytes {
		return errTooLarge
	}
	if depth > MaxNesting {
		return fmt.Errorf("%w, or nests more than %d deep", errContainsItself, MaxNesting)
	}
	outer := m.open
	defer func() { m.open = outer }()
	switch v := v.(type) {
	case starlark.String, starlark.Bytes:
		m.bytes += starlark.Len(v)
		return nil
	case Blob:
		m.bytes += len(v.Text)
		return nil
	case *starlark.List, *starlark.Dict:
		if slices.Contains(m.open, v) {
			return nil
		}
		m.open = append(m.open, v)
	case *starlarkstruct.Struct:
		m.open = nil
	}
	for _, child := range children(v) {
		if err := m.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func children(v starlark.Value) []starlark.Value {
	var all []starlark.Value
	switch v := v.(type) {
	case starlark.Tuple:
		return v
	case *starlark.List:
		return slices.Collect(v.Elements())
	case *starlark.Set:
		return slices.Collect(v.Elements())
	case *starlark.Dict:
		for key, value := range v.Entries() {
			all = append(all, key, value)
		}
	case *starlarkstruct.Struct:
		fields := starlark.StringDict{}
		v.ToStringDict(fields)
		return slices.Collect(maps.Values(fields))
	}
	return all
}
