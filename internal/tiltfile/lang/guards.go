package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// The watchdog can stop the interpreter only between operations, and a single one, such
// as [0] * 900000000, can exhaust memory or the stack, which no Go program survives.
// The guards in this file check such operations before they start.

// Limits on a single value.
const (
	MaxValueBytes = 256 << 20
	MaxElements   = 16 << 20
	MaxNesting    = 1000
)

// No Tiltfile can spell these names, so none can shadow them.
const (
	repeatGuardName = "<repeat>"
	formatGuardName = "<format>"
	methodGuardName = "<method>"
	loopMarkName    = "<loop>"
)

var errTooLarge = fmt.Errorf("the result would pass the memory limit for one value (%d MB, or %d elements)",
	MaxValueBytes>>20, MaxElements)

// insertGuards routes the right side of * and %, and string methods that multiply text, through a guard.
func insertGuards(file *syntax.File) {
	through := func(guard string, e syntax.Expr, at syntax.Position) syntax.Expr {
		return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: guard}, Lparen: at, Args: []syntax.Expr{e}, Rparen: at}
	}
	guards := map[syntax.Token]string{
		syntax.STAR: repeatGuardName, syntax.STAR_EQ: repeatGuardName,
		syntax.PERCENT: formatGuardName, syntax.PERCENT_EQ: formatGuardName,
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.BinaryExpr:
			if guard, ok := guards[n.Op]; ok {
				n.Y = through(guard, n.Y, n.OpPos)
			}
		case *syntax.AssignStmt:
			if guard, ok := guards[n.Op]; ok {
				n.RHS = through(guard, n.RHS, n.OpPos)
			}
		case *syntax.WhileStmt:
			// Only steps that can fail have a position. Looking up a name is one, so a stopped loop gets its line.
			n.Cond = &syntax.BinaryExpr{X: &syntax.Ident{NamePos: n.While, Name: loopMarkName}, OpPos: n.While, Op: syntax.AND, Y: n.Cond}
		case *syntax.CallExpr:
			if dot, ok := n.Fn.(*syntax.DotExpr); ok && slices.Contains([]string{"format", "join", "replace"}, dot.Name.Name) {
				n.Fn = through(methodGuardName, dot, n.Lparen)
			}
		}
		return true
	})
}

func withGuards(predeclared starlark.StringDict) starlark.StringDict {
	unary := func(name string, fn func(starlark.Value) (starlark.Value, error)) *starlark.Builtin {
		return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
			return fn(args[0])
		})
	}
	all := starlark.StringDict{
		repeatGuardName: unary(repeatGuardName, func(v starlark.Value) (starlark.Value, error) { return factor{v}, nil }),
		formatGuardName: unary(formatGuardName, func(v starlark.Value) (starlark.Value, error) { return v, CheckPrintable(v) }),
		methodGuardName: unary(methodGuardName, guardMethod),
		loopMarkName:    starlark.True,
		"range":         starlark.NewBuiltin("range", boundedRange),
	}
	for _, name := range []string{"str", "repr", "print"} {
		all[name] = checked(starlark.Universe[name].(*starlark.Builtin), checkArguments)
	}
	maps.Copy(all, predeclared)
	return all
}

func checked(b *starlark.Builtin, check func(starlark.Tuple, []starlark.Tuple) error) *starlark.Builtin {
	return starlark.NewBuiltin(b.Name(), func(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if err := check(args, kwargs); err != nil {
			return nil, fmt.Errorf("%s: %w", b.Name(), err)
		}
		return b.CallInternal(t, args, kwargs)
	})
}

func checkArguments(args starlark.Tuple, kwargs []starlark.Tuple) error {
	for _, pair := range kwargs {
		if err := CheckPrintable(pair[1]); err != nil {
			return err
		}
	}
	return CheckPrintable(args)
}

func boundedRange(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	r, err := starlark.Universe["range"].(*starlark.Builtin).CallInternal(t, args, kwargs)
	if err == nil && starlark.Len(r) > MaxElements {
		return nil, fmt.Errorf("range: %w", errTooLarge)
	}
	return r, err
}

func guardMethod(v starlark.Value) (starlark.Value, error) {
	method, ok := v.(*starlark.Builtin)
	if !ok {
		return v, nil
	}
	text, ok := method.Receiver().(starlark.String)
	if !ok {
		return v, nil
	}
	return checked(method, func(args starlark.Tuple, kwargs []starlark.Tuple) error {
		growth := 0
		switch {
		case method.Name() == "join" && len(args) == 1:
			growth = len(text) * starlark.Len(args[0])
		case method.Name() == "replace" && len(args) == 2:
			old, _ := starlark.AsString(args[0])
			growth = strings.Count(string(text), old) * starlark.Len(args[1])
		}
		if growth > MaxValueBytes {
			return errTooLarge
		}
		return checkArguments(args, kwargs)
	}), nil
}

// factor stands for the right side of a *, so that the multiplication comes to Binary.
type factor struct{ starlark.Value }

func (f factor) Binary(op syntax.Token, left starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if productTooLarge(left, f.Value) || productTooLarge(f.Value, left) {
		return nil, errTooLarge
	}
	return starlark.Binary(op, left, f.Value)
}

func productTooLarge(x, y starlark.Value) bool {
	count, ok := y.(starlark.Int)
	if !ok {
		return false
	}
	switch x := x.(type) {
	case starlark.String, starlark.Bytes:
		return float64(starlark.Len(x))*float64(count.Float()) > MaxValueBytes
	case *starlark.List, starlark.Tuple:
		return float64(starlark.Len(x))*float64(count.Float()) > MaxElements
	case starlark.Int:
		// Squaring in a loop soon makes one multiplication take hours.
		const maxBits = 1 << 20
		_, small := x.Int64()
		return !small && x.BigInt().BitLen()+count.BigInt().BitLen() > maxBits
	}
	return false
}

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
	case starlark.String:
		m.bytes += len(v)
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
