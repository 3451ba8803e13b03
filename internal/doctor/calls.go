package doctor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"
)

// arguments are those of one call, by keyword.
type arguments map[string]syntax.Expr

// positions names the leading arguments of the builtins whose arguments matter here.
var positions = map[string][]string{
	"local": {"command"}, "local_resource": {"name", "cmd"}, "custom_build": {"ref", "command"},
	"k8s_custom_deploy": {"name", "apply_cmd", "delete_cmd"}, "workload": {"name", "cmd", "image"},
	"include": {"path"}, "load_dynamic": {"path"}, "playground": {"name", "model", "draft", "runtime"},
	"cluster": {"name", "control", "compute", "driver", "version"}, "claudie_manifest": {"path", "driver", "version"},
}

var commandKeywords = []string{"command", "cmd", "serve_cmd", "apply_cmd", "delete_cmd", "teardown_cmd"}

// notPrograms are the shell's own words, and the names under which every command gets joust.
var notPrograms = strings.Fields(". alias break case cd command do done echo elif else esac eval exec exit export false fi for if printf pwd " +
	"read return set source test then time trap true type ulimit umask unset until wait while tilt joust")

func argumentsOf(fn string, given []syntax.Expr) arguments {
	args := arguments{}
	for i, arg := range given {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			args[named.X.(*syntax.Ident).Name] = named.Y
		} else if i < len(positions[fn]) {
			args[positions[fn][i]] = arg
		}
	}
	return args
}

// text returns an argument that is a string literal, else "".
func (a arguments) text(keyword string) string { return stringOf(a[keyword]) }

func (n *needs) call(fn *syntax.Ident, args arguments, dir string) {
	at := fn.NamePos
	deploy := func() {
		if args["cluster"] == nil {
			n.add(at, needCluster)
		}
	}
	n.add(at, builtinNeeds[fn.Name]...)
	switch fn.Name {
	case "k8s_yaml", "k8s_custom_deploy":
		deploy()
	case "allow_k8s_contexts":
		n.allowsContexts = true
	case "include", "load_dynamic":
		n.load(at, dir, args.text("path"))
	case "cluster", "claudie_manifest":
		name := "Nodes of " + cmp.Or(args.text("name"), args.text("path"), "a cluster")
		n.add(at, name)
		n.clusters[name] = localCluster{driver: args.text("driver"), version: args.text("version")}
		if args["control"] == nil { // its control node is of no pool, so it has no image
			n.nodeImages[""] = true
		}
		isDefault, _ := args["default"].(*syntax.Ident)
		n.bringsCluster = n.bringsCluster || isDefault != nil && isDefault.Name == "True"
	case "node_pool":
		if args["node_image"] == nil || args.text("node_image") != "" {
			n.nodeImages[args.text("node_image")] = true
		}
	case "workload":
		if args["image"] != nil && args["cmd"] == nil && args.text("backend") != "process" || args.text("backend") == "kubernetes" {
			n.add(at, needDocker) // for the relay's image
			deploy()
			return
		}
	case "playground":
		if args.text("backend") == "kubernetes" {
			deploy()
		} else if args["runtime"] == nil || args.text("runtime") == "llamacpp" {
			n.add(at, "llama-server")
		} else if args.text("runtime") == "ollama" {
			n.add(at, "ollama")
		}
	}
	if positions[fn.Name] != nil {
		for _, keyword := range commandKeywords {
			n.add(at, programsOf(args[keyword])...)
		}
	}
}

func stringOf(expr syntax.Expr) (text string) {
	if literal, ok := expr.(*syntax.Literal); ok {
		text, _ = literal.Value.(string)
	}
	return text
}

// programsOf returns the programs on the PATH that a command plainly runs.
func programsOf(command syntax.Expr) (programs []string) {
	if list, ok := command.(*syntax.ListExpr); ok && len(list.List) > 0 {
		command = list.List[0]
	}
	if formatted, ok := command.(*syntax.BinaryExpr); ok && formatted.Op == syntax.PERCENT {
		command = formatted.X
	}
	// Past a quote, a separator may be mere text. Past || or a change of PATH, a program need not be there.
	script := stringOf(command)
	if end := regexp.MustCompile("['\"`(\\\\#]|<<|\\|\\||PATH=|\\b(source|if|case) ").FindStringIndex(script); end != nil {
		script = script[:end[0]] + "?"
	}
	for _, part := range regexp.MustCompile(`&&|[|;\n]`).Split(script, -1) {
		words := strings.Fields(part)
		i := slices.IndexFunc(words, func(word string) bool { return word != "exec" && !strings.Contains(word, "=") })
		if i >= 0 && !strings.ContainsAny(words[i], "/$%?{}[]<>&:!") && !slices.Contains(notPrograms, words[i]) {
			programs = append(programs, words[i])
		}
	}
	return programs
}
