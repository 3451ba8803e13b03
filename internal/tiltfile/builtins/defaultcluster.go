package builtins

import (
	"bytes"
	"cmp"
	"slices"

	"go.starlark.net/syntax"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

// currentConfig describes where what names no cluster goes. A local cluster need not exist yet.
func (e *evaluation) currentConfig() (*kube.Config, error) {
	if e.defaultCluster != "" {
		return &kube.Config{Context: kube.JoustPrefix + e.defaultCluster, Namespace: cmp.Or(e.KubeNamespace, "default")}, nil
	}
	return e.kubeconfig()
}

// foreseeDefaultCluster returns the NAME of a top-level cluster('NAME', default=True), or "".
// Commands above that line must not reach the user's context either, and they act at once.
func foreseeDefaultCluster(path string, text []byte) string {
	if !bytes.Contains(text, []byte("cluster")) || !bytes.Contains(text, []byte("default")) {
		return ""
	}
	file, err := lang.Parse(path, text)
	if err != nil {
		return ""
	}
	for i, statement := range file.Stmts {
		var value syntax.Expr
		switch statement := statement.(type) {
		case *syntax.ExprStmt:
			value = statement.X
		case *syntax.AssignStmt:
			value = statement.RHS
		}
		if name := defaultClusterOf(value); name != "" && !slices.ContainsFunc(file.Stmts[:i], bindsCluster) {
			return name
		}
	}
	return ""
}

func defaultClusterOf(value syntax.Expr) string {
	call, ok := value.(*syntax.CallExpr)
	if !ok || !isIdentifier(call.Fn, "cluster") || len(call.Args) == 0 {
		return ""
	}
	first, isDefault := call.Args[0], false
	for _, arg := range call.Args {
		if keyword, ok := arg.(*syntax.BinaryExpr); ok && keyword.Op == syntax.EQ {
			isDefault = isDefault || isIdentifier(keyword.X, "default") && isIdentifier(keyword.Y, "True")
			if isIdentifier(keyword.X, "name") {
				first = keyword.Y
			}
		}
	}
	literal, ok := first.(*syntax.Literal)
	if !ok || !isDefault {
		return ""
	}
	name, _ := literal.Value.(string)
	return name
}

// bindsCluster reports whether a statement may give the name `cluster` a meaning of the file's own.
func bindsCluster(statement syntax.Stmt) (binds bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DefStmt:
			binds = binds || node.Name.Name == "cluster"
			return false
		case *syntax.AssignStmt:
			binds = binds || isIdentifier(node.LHS, "cluster")
		case *syntax.LoadStmt:
			binds = binds || slices.ContainsFunc(node.To, func(name *syntax.Ident) bool { return name.Name == "cluster" })
		case *syntax.WhileStmt:
			binds = binds || slices.ContainsFunc(node.Body, bindsCluster)
			return false
		}
		return true
	})
	return binds
}

func isIdentifier(expr syntax.Expr, name string) bool {
	identifier, ok := expr.(*syntax.Ident)
	return ok && identifier.Name == name
}
