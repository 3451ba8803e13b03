package lang

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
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
	// maxChain bounds a chain such as a + b + c, or of elif, which the compiler walks by recursion.
	maxChain = 20_000
)

// No Tiltfile can spell these names, so none can shadow them.
const (
	repeatGuardName = "<repeat>"
	formatGuardName = "<format>"
	layoutGuardName = "<layout>"
	methodGuardName = "<method>"
	loopMarkName    = "<loop>"
)

var errTooLarge = fmt.Errorf("the result would pass the memory limit for one value (%d MB, or %d elements)",
	MaxValueBytes>>20, MaxElements)

// multiplyingMethods are those of a string whose result can be far bigger than it and their arguments.
var multiplyingMethods = []string{"format", "join", "replace", "split", "rsplit", "splitlines", "elems", "elem_ords", "codepoints", "codepoint_ords"}

func checkDepth(file *syntax.File) (err error) {
	depth, at := 0, syntax.Position{}
	syntax.Walk(file, func(node syntax.Node) bool {
		// Asking a node for its span would walk the whole chain.
		switch n := node.(type) {
		case *syntax.BinaryExpr:
			at = n.OpPos
		case *syntax.DotExpr:
			at = n.Dot
		case *syntax.Ident:
			at = n.NamePos
		}
		switch {
		case node == nil:
			depth--
		case depth < maxChain:
			depth++
			return true
		case err == nil:
			err = syntax.Error{Pos: at, Msg: fmt.Sprintf("more than the limit of %d operations are chained here", maxChain)}
		}
		return false
	})
	return err
}

// insertGuards routes the sides of * and %, and the multiplying methods, through a guard.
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
			if n.Op == syntax.PERCENT {
				n.X = through(layoutGuardName, n.X, n.OpPos)
			}
		case *syntax.AssignStmt:
			if guard, ok := guards[n.Op]; ok {
				n.RHS = through(guard, n.RHS, n.OpPos)
			}
		case *syntax.WhileStmt:
			// Only steps that can fail have a position. Looking up a name is one, so a stopped loop gets its line.
			n.Cond = &syntax.BinaryExpr{X: &syntax.Ident{NamePos: n.While, Name: loopMarkName}, OpPos: n.While, Op: syntax.AND, Y: n.Cond}
		case *syntax.CallExpr:
			if dot, ok := n.Fn.(*syntax.DotExpr); ok && slices.Contains(multiplyingMethods, dot.Name.Name) {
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
		layoutGuardName: unary(layoutGuardName, guardLayout),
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
		if err := checkArguments(args, kwargs); err != nil {
			return err
		}
		if addedBytes(method.Name(), string(text), args, kwargs) > MaxValueBytes || pieces(method.Name(), string(text), args) > MaxElements {
			return errTooLarge
		}
		return nil
	}), nil
}

// addedBytes is about how much a method puts into text.
func addedBytes(method, text string, args starlark.Tuple, kwargs []starlark.Tuple) (n int) {
	switch {
	case method == "join" && len(args) == 1:
		return len(text) * starlark.Len(args[0])
	case method == "replace" && len(args) >= 2:
		return occurrences(text, args[0], args[2:]) * starlark.Len(args[1])
	case method == "format":
		for i, arg := range args {
			n += repeatedBytes(text, "{"+strconv.Itoa(i), arg)
		}
		for _, pair := range kwargs {
			n += repeatedBytes(text, "{"+string(pair[0].(starlark.String)), pair[1])
		}
	}
	return n
}

// pieces is about how many a method cuts text into, if that could be too many.
func pieces(method, text string, args starlark.Tuple) int {
	switch {
	case len(text) <= MaxElements, method == "format", method == "join", method == "replace":
		return 0
	case method == "splitlines":
		return strings.Count(text, "\n")
	case !strings.HasSuffix(method, "split"):
		return len(text)
	case len(args) == 0 || args[0] == starlark.None:
		return strings.Count(text, " ") + strings.Count(text, "\t") + strings.Count(text, "\n")
	}
	return occurrences(text, args[0], args[1:])
}

// occurrences counts part in text, up to a method's optional last argument.
func occurrences(text string, part starlark.Value, limit starlark.Tuple) int {
	sought, _ := starlark.AsString(part)
	n := strings.Count(text, sought)
	if len(limit) > 0 {
		if most, err := starlark.AsInt32(limit[0]); err == nil && most >= 0 {
			return min(n, most)
		}
	}
	return n
}

// repeatedBytes is the size of v, which is printable, times the fields of text that start so.
func repeatedBytes(text, field string, v starlark.Value) int {
	var m measure
	if _ = m.add(v, 0); (m.bytes+m.elements)*len(text) <= MaxValueBytes {
		return 0
	}
	return strings.Count(text, field) * (m.bytes + m.elements)
}

// layout stands for a string on the left of a % that can use each value of a dict many times.
type layout struct{ starlark.Value }

func guardLayout(v starlark.Value) (starlark.Value, error) {
	if text, ok := v.(starlark.String); ok && strings.Contains(string(text), "%(") {
		return layout{v}, nil
	}
	return v, nil
}

func (l layout) Binary(op syntax.Token, right starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if dict, ok := right.(*starlark.Dict); ok {
		added := 0
		for key, value := range dict.Entries() {
			name, _ := starlark.AsString(key)
			if added += repeatedBytes(string(l.Value.(starlark.String)), "%("+name+")", value); added > MaxValueBytes {
				return nil, errTooLarge
			}
		}
	}
	return starlark.Binary(op, l.Value, right)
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
