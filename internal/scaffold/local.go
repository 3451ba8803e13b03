package scaffold

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

func (w *writer) procfile() {
	file := "Procfile.dev"
	if !w.has(file) {
		file = "Procfile"
	}
	type process struct{ name, command string }
	var servers []process
	var release string
	for line := range strings.Lines(w.read(file)) {
		switch name, command, _ := strings.Cut(strings.TrimSpace(line), ":"); {
		case strings.TrimSpace(command) == "" || strings.HasPrefix(name, "#"):
		case name == "release":
			release = strings.TrimSpace(command)
		default:
			servers = append(servers, process{name, strings.TrimSpace(command)})
		}
	}
	if len(servers) == 0 {
		return
	}
	after := ""
	if w.has("package.json") {
		after = w.install(".")
	}
	w.section("a "+file, "The "+file+"'s processes. Add deps=['FOLDER'] to restart one on each save there.")
	if release != "" {
		name := w.name("release")
		w.line("local_resource(%s, cmd=%s%s)", quote(name), quote(release), after)
		after = ", resource_deps=" + quoteAll([]string{name})
	}
	for _, server := range servers {
		port, link := w.port(firstPort), ""
		if server.name == "web" {
			link = fmt.Sprintf(", links=['http://localhost:%d']", port)
		}
		w.line("local_resource(%s, serve_cmd=%s, serve_env={'PORT': '%d'}%s%s)", quote(w.name(server.name)), quote(server.command), port, link, after)
	}
}

func (w *writer) programs() {
	w.nodePackages()
	for _, name := range w.named("go.mod") {
		w.goModule(path.Dir(name))
	}
}

// nodePackage is what a package.json says.
type nodePackage struct {
	Scripts        map[string]string
	Workspaces     any
	PackageManager string
}

func (w *writer) nodePackage(folder string) (p nodePackage) {
	_ = json.Unmarshal([]byte(w.read(path.Join(folder, "package.json"))), &p) // one that cannot be read has no scripts
	return p
}

// script is the one that runs the package, or "".
func (p nodePackage) script() string {
	for _, name := range []string{"dev", "start", "serve"} {
		if p.Scripts[name] != "" {
			return name
		}
	}
	return ""
}

// workspaceOf returns the folder in which a package's dependencies are installed.
func (w *writer) workspaceOf(folder string) string {
	for above := folder; above != "."; {
		if above = path.Dir(above); w.nodePackage(above).Workspaces != nil || w.has(path.Join(above, "pnpm-workspace.yaml")) {
			return above
		}
	}
	return folder
}

func (w *writer) packageManager(folder string) string {
	if name, _, _ := strings.Cut(w.nodePackage(folder).PackageManager, "@"); slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, name) {
		return name
	}
	for _, lock := range [][2]string{{"pnpm-lock.yaml", "pnpm"}, {"pnpm-workspace.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"bun.lock", "bun"}, {"bun.lockb", "bun"}} {
		if w.has(path.Join(folder, lock[0])) {
			return lock[1]
		}
	}
	return "npm"
}

// install writes the resource that installs a folder's packages, and returns the argument that waits for it.
func (w *writer) install(folder string) string {
	file, name := path.Join(folder, "package.json"), "install"
	if folder != "." {
		name += "-" + path.Base(folder)
	}
	name = w.name(name)
	w.line("\n# Installs again when package.json changes.")
	w.line("local_resource(%s, cmd='%s install', dir=%s, deps=[%s])", quote(name), w.packageManager(folder), quote(folder), quote(file))
	return ", resource_deps=" + quoteAll([]string{name}) + ", rerun_on_deps=True"
}

func (w *writer) nodePackages() {
	installs := map[string]string{}
	for _, file := range w.named("package.json") {
		folder := path.Dir(file)
		script, workspace := w.nodePackage(folder).script(), w.workspaceOf(folder)
		// A workspace's own script starts its members.
		if script == "" || workspace != folder && w.nodePackage(workspace).script() != "" {
			continue
		}
		if installs[workspace] == "" {
			installs[workspace] = w.install(workspace)
		}
		w.section(file, "Runs the "+script+" script. If that does not reload by itself, add deps=['FOLDER'].")
		w.line("local_resource(%s, serve_cmd='%s run %s', serve_dir=%s%s)",
			quote(w.name(w.folderName(folder))), w.packageManager(workspace), script, quote(folder), installs[workspace])
	}
}

func (w *writer) goModule(module string) {
	isMain, isIgnored := regexp.MustCompile(`(?m)^package main\b`), regexp.MustCompile(`(?m)^//go:build (ignore|tools)\b`)
	serves := regexp.MustCompile(`\.(Listen|Serve)\w*\(`)
	var mains, servers []string
	for _, name := range w.files {
		folder := path.Dir(name)
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || w.moduleOf(folder) != module {
			continue
		}
		if text := w.read(name); isMain.MatchString(text) && !isIgnored.MatchString(text) {
			if !slices.Contains(mains, folder) {
				mains = append(mains, folder)
			}
			if serves.MatchString(text) || slices.Contains([]string{"server", "api", "web", "worker"}, path.Base(folder)) {
				servers = append(servers, folder)
			}
		}
	}
	for _, folder := range mains {
		pkg := "."
		if folder != module {
			pkg = "./" + strings.TrimPrefix(folder, module+"/")
		}
		name := quote(w.name(w.folderName(folder)))
		// The others may be migrations or generators, which nobody wants run on each save.
		if len(mains) > 1 && !slices.Contains(servers, folder) {
			w.section("the Go program in "+folder, "This does not look like a server, so it runs only when you trigger it.")
			w.line("local_resource(%s, cmd=['go', 'run', %s], dir=%s, auto_init=False, allow_parallel=True)", name, quote(pkg), quote(module))
			continue
		}
		w.section("the Go program in "+folder, "Compiles on each save of Go code, and restarts only if that worked.")
		w.line("local_resource(%s, cmd=['go', 'build', '-o', 'NUL' if os.name == 'nt' else '/dev/null', %s], dir=%s,", name, quote(pkg), quote(module))
		w.line("               serve_cmd=['go', 'run', %s], serve_dir=%s,", quote(pkg), quote(module))
		w.line("               deps=[%s], ignore=['**', '!**/*.go', '!**/go.mod'])", quote(module))
	}
}

// moduleOf returns the folder of the nearest go.mod, or ".".
func (w *writer) moduleOf(folder string) string {
	for folder != "." && !w.has(path.Join(folder, "go.mod")) {
		folder = path.Dir(folder)
	}
	return folder
}
