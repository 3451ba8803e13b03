package scaffold

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// firstPort is the PORT of a Procfile's first process. Each later one gets 100 more, as is the custom.
const firstPort = 5000

func (w *writer) procfile() {
	port := firstPort
	for line := range strings.Lines(w.read("Procfile")) {
		name, command, ok := strings.Cut(strings.TrimSpace(line), ":")
		if command = strings.TrimSpace(command); !ok || command == "" || strings.HasPrefix(name, "#") {
			continue
		}
		if port == firstPort {
			w.section("a Procfile", "The Procfile's processes. Add deps=['FOLDER'] to restart one on each save there.")
		}
		switch number := strconv.Itoa(port); name {
		case "release":
			w.line("local_resource(%s, cmd=%s)", quote(w.name(name)), quote(command))
		case "web":
			w.line("local_resource(%s, serve_cmd=%s, serve_env={'PORT': '%s'}, links=['http://localhost:%s'])", quote(w.name(name)), quote(command), number, number)
		default:
			w.line("local_resource(%s, serve_cmd=%s, serve_env={'PORT': '%s'})", quote(w.name(name)), quote(command), number)
		}
		port += 100
	}
}

func (w *writer) programs() {
	for _, name := range w.named("package.json") {
		w.nodePackage(path.Dir(name))
	}
	for _, name := range w.named("go.mod") {
		w.goModule(path.Dir(name))
	}
}

func (w *writer) nodePackage(folder string) {
	file := path.Join(folder, "package.json")
	var manifest struct{ Scripts map[string]string }
	if json.Unmarshal([]byte(w.read(file)), &manifest) != nil {
		return
	}
	scripts := []string{"dev", "start"}
	i := slices.IndexFunc(scripts, func(script string) bool { return manifest.Scripts[script] != "" })
	if i < 0 {
		return
	}
	tool := "npm"
	for lock, owner := range map[string]string{"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"} {
		if (w.has(path.Join(folder, lock)) || w.has(lock)) && (tool == "npm" || owner < tool) {
			tool = owner
		}
	}
	w.section(file, "Installs when package.json changes, then runs its "+scripts[i]+" script. If that does not reload by itself, add the sources to deps.")
	w.line("local_resource(%s, cmd='%s install', dir=%s, deps=[%s],", quote(w.name(w.folderName(folder))), tool, quote(folder), quote(file))
	w.line("               serve_cmd='%s run %s', serve_dir=%s)", tool, scripts[i], quote(folder))
}

func (w *writer) goModule(module string) {
	isMain := regexp.MustCompile(`(?m)^package main\b`)
	var mains []string
	for _, name := range w.files {
		folder := path.Dir(name)
		inModule := module == "." || strings.HasPrefix(name, module+"/")
		if inModule && strings.HasSuffix(name, ".go") && !slices.Contains(mains, folder) && isMain.MatchString(w.read(name)) &&
			(folder == module || !w.has(path.Join(folder, "go.mod"))) {
			mains = append(mains, folder)
		}
	}
	for _, folder := range mains {
		pkg := "." + strings.TrimPrefix(path.Join("/", folder), strings.TrimSuffix(path.Join("/", module), "/"))
		w.section("the Go program in "+folder, "Compiles on each save of Go code, and restarts only if that worked.")
		w.line("local_resource(%s, cmd=['go', 'build', '-o', 'NUL' if os.name == 'nt' else '/dev/null', %s], dir=%s,",
			quote(w.name(w.folderName(folder))), quote(pkg), quote(module))
		w.line("               serve_cmd=['go', 'run', %s], serve_dir=%s,", quote(pkg), quote(module))
		w.line("               deps=[%s], ignore=['**', '!**/*.go', '!**/go.mod'])", quote(module))
	}
}
