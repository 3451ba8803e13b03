package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

const module = "github.com/joust-dev/joust/"

// layers lists folders from top to bottom. A package imports its own layer and those below.
// What is not listed is a plain library, in the layer marked "*".
var layers = [][]string{
	{"cmd", "integration"},
	{"internal/cli"},
	{"internal/daemon"},
	{"internal/tui", "internal/webui", "internal/apiserver", "internal/mcpserver", "internal/control", "internal/report", "web"},
	{"internal/view", "internal/controller", "internal/imagebuild", "internal/tiltfile"},
	{"*"},
	{"pkg"},
	{"internal/certs", "internal/driver/freeport", "internal/privatefile"},
}

// tooCostly are libraries that would slow the start of every command.
var tooCostly = map[string]string{
	"k8s.io/client-go/kubernetes":         "registers every built-in type; use the dynamic client",
	"k8s.io/client-go/informers":          "imports the typed clients",
	"k8s.io/client-go/discovery":          "imports the typed scheme",
	"k8s.io/apiserver/pkg/server":         "links etcd, admission and webhooks",
	"k8s.io/kubectl/pkg/cmd/util":         "imports all of the above",
	"k8s.io/cli-runtime/pkg/resource":     "imports discovery and kustomize",
	"github.com/moby/buildkit/client/llb": "the engine's own front end does the work",
}

func under(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func layerOf(pkg string) int {
	for i, folders := range layers {
		if slices.ContainsFunc(folders, func(folder string) bool { return under(pkg, folder) }) {
			return i
		}
	}
	return slices.IndexFunc(layers, func(folders []string) bool { return folders[0] == "*" })
}

// controllerOf names the controller that pkg is or belongs to.
func controllerOf(pkg string) string {
	rest, ok := strings.CutPrefix(pkg, "internal/controller/")
	if name, _, _ := strings.Cut(rest, "/"); ok && name != "internal" {
		return name
	}
	return ""
}

func objection(from, to string) string {
	switch {
	case layerOf(to) < layerOf(from):
		return "imports point down the list of layers"
	case controllerOf(from) != "" && controllerOf(to) != "" && controllerOf(from) != controllerOf(to):
		return "controllers meet only in the store"
	case under(from, "internal/driver") && (under(to, "pkg/apis") || under(to, "internal/store")):
		return "drivers know no API kind"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/...", "./pkg/...")
	list.Dir = harness.Root
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from, ours := strings.CutPrefix(paths[0], module)
		for _, path := range paths[1:] {
			for library, why := range tooCostly {
				if path == library {
					t.Errorf("%s imports %s, which %s", from, path, why)
				}
			}
			if ours && under(path, "k8s.io/apiserver") && !under(from, "internal/apiserver") {
				t.Errorf("%s imports %s: only internal/apiserver adapts the store to that library", from, path)
			}
			if to, ok := strings.CutPrefix(path, module); ok && ours {
				checked++
				if why := objection(from, to); why != "" {
					t.Errorf("%s imports %s: %s", from, to, why)
				}
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no imports between the project's packages")
	}
}
