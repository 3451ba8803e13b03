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
		"helm":           {"helm"}, "kustomize": {needKustomize},
	}
	extensionNeeds = map[string][]string{
		"helm_resource": {needCluster, "helm", "kubectl", "python3"}, "helm_remote": {needCluster, "helm"},
		"secret": {"kubectl"}, "configmap": {"kubectl"}, "deployment": {needCluster, "kubectl"}, "namespace": {needCluster},
		"cancel": {"jq"}, "syncback": {"kubectl", "rsync"}, "git_resource": {"git"},
	}
)

// needs is what a project's text shows that it uses. Names that it computes are not seen.
type needs struct {
	// names are in the order met, and places say where each was first met.
	names  []string
	places map[string]string
	// allowsContexts is set if allow_k8s_contexts is called anywhere.
	allowsContexts bool
	// clusters are those to make, by the name of their need. bringsCluster means that one replaces the current context.
	clusters      map[string]localCluster
	bringsCluster bool
	// nodeImages are those that pools name, and "" for nodes that run this machine's programs.
	nodeImages map[string]bool
	unreadable []error

	root string
	seen map[string]bool
}

// localCluster is what a call says of a cluster to make. What it leaves open is empty.
type localCluster struct{ driver, version string }

func readNeeds(tiltfile string) *needs {
	n := &needs{
		places: map[string]string{}, clusters: map[string]localCluster{}, nodeImages: map[string]bool{},
		root: filepath.Dir(tiltfile), seen: map[string]bool{},
	}
	n.read(tiltfile)
	if n.bringsCluster {
		n.names = slices.DeleteFunc(n.names, func(name string) bool { return name == needCluster })
		delete(n.places, needCluster)
	}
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
				n.call(fn, argumentsOf(fn.Name, node.Args), dir)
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
