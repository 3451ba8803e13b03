package lang

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// Freeze makes values immutable, but for those on which the library's own walk would never end or
// would overflow the stack, as it does for any inner function that calls itself.
func Freeze(values ...starlark.Value) {
	s := survey{ends: map[starlark.Value]bool{}}
	for _, v := range values {
		if s.freezable(v, 0) {
			v.Freeze()
		}
	}
}

type survey struct {
	// ends is false for a value that is being walked, or whose walk has failed.
	ends  map[starlark.Value]bool
	steps int
}

func (s *survey) freezable(v starlark.Value, depth int) (ends bool) {
	parts := children(v)
	switch v := v.(type) {
	case *starlark.Builtin:
		parts = []starlark.Value{v.Receiver()}
	case *starlark.Function:
		for i := range v.NumParams() {
			parts = append(parts, v.ParamDefault(i))
		}
		for i := range v.NumFreeVars() {
			_, captured := v.FreeVar(i)
			parts = append(parts, captured)
		}
	case *starlarkstruct.Module:
		for _, member := range v.Members {
			parts = append(parts, member)
		}
	}
	if len(parts) == 0 {
		return true
	}
	if _, isTuple := v.(starlark.Tuple); !isTuple { // which is no pointer, and so no key
		if ends, seen := s.ends[v]; seen {
			return ends
		}
		s.ends[v] = false
		defer func() { s.ends[v] = ends }()
	}
	s.steps += len(parts)
	return depth < MaxNesting && s.steps < MaxElements &&
		!slices.ContainsFunc(parts, func(part starlark.Value) bool { return !s.freezable(part, depth+1) })
}
