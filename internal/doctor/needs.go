package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/joust-dev/joust/internal/textfile"
)

// The needs that are not one program on the PATH. A space keeps them apart from programs' names.
const (
	needDocker    = "Docker engine"
	needCompose   = "Docker Compose"
	needCluster   = "Kubernetes cluster"
	needKustomize = "kustomize or kubectl"
)

// builtinNeeds and extensionNeeds say what a call, or a load from ext://, cannot work without.
var (
	builtinNeeds = map[string][]string{
		"docker_build": {needDocker}, "docker_build_with_restart": {needDocker},
		"docker_compose": {needDocker, needCompose},
		"k8s_yaml":       {needCluster}, "k8s_custom_deploy": {needCluster},
		"helm": {"helm"}, "kustomize": {needKustomize},
	}
	extensionNeeds = map[string][]string{
		"helm_resource": {needCluster, "helm", "kubectl", "python3"}, "helm_remote": {needCluster, "helm"},
		"secret": {"kubectl"}, "configmap": {"kubectl"}, "deployment": {needCluster, "kubectl"}, "namespace": {needCluster},
		"cancel": {"jq"}, "syncback": {"kubectl", "rsync"}, "git_resource": {"git"},
	}
	// commandArguments gives the place and keywords of the arguments that are commands.
	commandArguments = map[string]struct {
		position int
		keywords []string
	}{
		"local": {0, []string{"command"}}, "local_resource": {1, []string{"cmd", "serve_cmd"}},
		"custom_build": {1, []string{"command"}}, "k8s_custom_deploy": {1, []string{"apply_cmd", "delete_cmd"}},
	}
	shellWords = strings.Fields("alias break case cd command echo eval exec exit export false for if printf pwd read set source " +
		"test time trap true type ulimit umask unset until wait while")
)

// needs is what a project's text shows that it uses. Names that it computes are not seen.
type needs struct {
	// names are in the order met, and places say where each was first met.
	names  []string
	places map[string]string
	// allowsContexts is set if allow_k8s_contexts is called anywhere.
	allowsContexts bool
	unreadable     []error

	root string
	seen map[string]bool
}

func readNeeds(tiltfile string) *needs {
	n := &needs{places: map[string]string{}, root: filepath.Dir(tiltfile), seen: map[string]bool{}}
	n.read(tiltfile)
	return n
}

func (n *needs) add(at syntax.Position, names ...string) {
	for _, name := range names {
		if n.places[name] == "" {
			n.names, n.places[name] = append(n.names, name), fmt.Sprintf("%s:%d", at.Filename(), at.Line)
		}
	}
}

func (n *needs) read(path string) {
	if n.seen[path] {
		return
	}
	n.seen[path] = true
	name, err := filepath.Rel(n.root, path)
	if err != nil {
		name = path
	}
	text, err := textfile.Read(path)
	var file *syntax.File
	if err == nil {
		file, err = (&syntax.FileOptions{}).Parse(name, text, 0)
	}
	if err != nil {
		n.unreadable = append(n.unreadable, err)
		return
	}
	for _, statement := range file.Stmts {
		n.walk(statement, filepath.Dir(path))
	}
}

func (n *needs) walk(root syntax.Node, dir string) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.LoadStmt:
			n.load(node.Load, dir, node.ModuleName())
		case *syntax.CallExpr:
			if fn, ok := node.Fn.(*syntax.Ident); ok {
				n.call(fn, node.Args, dir)
			}
		}
		return true
	})
}

func (n *needs) load(at syntax.Position, dir, module string) {
	extension, isExtension := strings.CutPrefix(module, "ext://")
	switch {
	case isExtension:
		n.add(at, "git")
		n.add(at, extensionNeeds[extension]...)
	case filepath.IsAbs(module):
		n.read(module)
	case module != "":
		n.read(filepath.Join(dir, module))
	}
}

func (n *needs) call(fn *syntax.Ident, args []syntax.Expr, dir string) {
	n.add(fn.NamePos, builtinNeeds[fn.Name]...)
	n.allowsContexts = n.allowsContexts || fn.Name == "allow_k8s_contexts"
	if (fn.Name == "include" || fn.Name == "load_dynamic") && len(args) > 0 {
		n.load(fn.NamePos, dir, stringOf(args[0]))
	}
	if fn.Name == "workload" {
		n.workload(fn.NamePos, args)
	}
	commands, runsCommands := commandArguments[fn.Name]
	for i, arg := range args {
		isCommand := runsCommands && i == commands.position
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			arg, isCommand = named.Y, slices.Contains(commands.keywords, named.X.(*syntax.Ident).Name)
		}
		if program := programOf(arg); isCommand && program != "" {
			n.add(fn.NamePos, program)
		}
	}
}

// workload adds the cluster for a workload with an image, and else the program that it runs.
func (n *needs) workload(at syntax.Position, args []syntax.Expr) {
	given := map[string]syntax.Expr{}
	for i, arg := range args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			given[named.X.(*syntax.Ident).Name] = named.Y
		} else if i == 1 {
			given["cmd"] = arg
		}
	}
	if given["image"] != nil && stringOf(given["backend"]) != "process" {
		n.add(at, needCluster)
	} else if program := programOf(given["cmd"]); program != "" {
		n.add(at, program)
	}
}

func stringOf(expr syntax.Expr) (text string) {
	if literal, ok := expr.(*syntax.Literal); ok {
		text, _ = literal.Value.(string)
	}
	return text
}

// programOf returns the program on the PATH that a command starts with, if that is plain to see.
func programOf(command syntax.Expr) string {
	if list, ok := command.(*syntax.ListExpr); ok && len(list.List) > 0 {
		command = list.List[0]
	}
	if formatted, ok := command.(*syntax.BinaryExpr); ok && formatted.Op == syntax.PERCENT {
		command = formatted.X
	}
	words := strings.Fields(stringOf(command))
	// joust gives every command a tilt of its own.
	if len(words) == 0 || strings.ContainsAny(words[0], "/\\=$%(){}[]<>|&;:!#'\"`") || words[0] == "." || words[0] == "tilt" ||
		slices.Contains(shellWords, words[0]) {
		return ""
	}
	return words[0]
}
