package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/usererr"
)

type helmArgs struct {
	Chart       lang.Path    `arg:"paths,required" doc:"The chart's folder."`
	Name        string       `arg:"name" default:"'chart'" doc:"The release's name."`
	Namespace   string       `arg:"namespace" doc:"The release's namespace. It is also put on every object that lacks one."`
	Values      lang.Paths   `arg:"values" doc:"Files of values."`
	Set         lang.Strings `arg:"set" doc:"Values as KEY=VALUE."`
	KubeVersion string       `arg:"kube_version" doc:"The version of Kubernetes to render for."`
	SkipCRDs    bool         `arg:"skip_crds" default:"False" doc:"Leaves out the chart's crds folder."`
}

func (e *evaluation) helm(a *helmArgs) (starlark.Value, error) {
	chart := string(a.Chart)
	if err := e.watchChart(chart, map[string]bool{}); err != nil {
		return nil, err
	}
	if _, err := e.Runner.LookPath("helm"); err != nil {
		return nil, &usererr.Error{What: "helm is not on the PATH", Next: "Install Helm 3 or 4."}
	}
	args := []string{"helm", "template", cmp.Or(a.Name, "chart"), chart}
	flag := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, name, value)
			}
		}
	}
	if !a.SkipCRDs {
		args = append(args, "--include-crds")
	}
	flag("--namespace", a.Namespace)
	flag("--kube-version", a.KubeVersion)
	flag("--values", a.Values...)
	flag("--set", a.Set...)
	for _, path := range a.Values {
		e.Files.Watch(path)
	}
	rendered, err := e.render(args)
	if err != nil {
		return nil, blameEncoding(err, append(a.Values, chart)...)
	}
	rendered.Text = withoutHelmTests(rendered.Text)
	if a.Namespace == "" {
		return rendered, nil
	}
	objects, err := e.parseObjects(lang.Source{Blob: rendered})
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		o.SetNamespace(cmp.Or(o.GetNamespace(), a.Namespace))
	}
	rendered.Text, err = manifest.Encode(objects)
	return rendered, err
}

// watchChart watches a chart and the local charts that it depends on.
func (e *evaluation) watchChart(dir string, seen map[string]bool) error {
	e.Files.Watch(dir)
	if !hostpath.IsDir(dir) {
		return fmt.Errorf("there is no chart folder %s", dir)
	}
	seen[dir] = true
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		var chart struct{ Dependencies []struct{ Repository string } }
		text, _ := os.ReadFile(filepath.Join(dir, name)) // Helm reports a missing or broken chart better
		_ = yaml.Unmarshal(text, &chart)
		for _, dependency := range chart.Dependencies {
			if path, ok := strings.CutPrefix(dependency.Repository, "file://"); ok && !seen[hostpath.Resolve(dir, path)] {
				_ = e.watchChart(hostpath.Resolve(dir, path), seen) // Helm needs only the packed copy of it
			}
		}
	}
	return nil
}

func withoutHelmTests(rendered string) string {
	const separator = "\n---\n"
	documents := slices.DeleteFunc(strings.Split("\n"+rendered, separator), func(document string) bool {
		first, _, _ := strings.Cut(document, "\n")
		return strings.HasPrefix(first, "# Source:") && strings.Contains(strings.ReplaceAll(first, `\`, "/"), "/tests/")
	})
	return strings.TrimSpace(strings.Join(documents, separator)) + "\n"
}

// render runs a tool that prints YAML.
func (e *evaluation) render(args []string) (lang.Blob, error) {
	e.Log.Infof("Running: %s", process.Display(args))
	text, err := e.run(process.Command{Args: args, Dir: e.in.Dir()}, false)
	if err != nil {
		return lang.Blob{}, fmt.Errorf("command %q failed: %w", process.Display(args), err)
	}
	return lang.Blob{Text: strings.ReplaceAll(text, "\r\n", "\n"), Origin: fmt.Sprintf("<output of %s %s>", filepath.Base(args[0]), args[1])}, nil
}

type kustomizeArgs struct {
	Dir   lang.Path    `arg:"paths,required" doc:"The folder of a kustomization."`
	Bin   lang.Text    `arg:"kustomize_bin" type:"str" doc:"The path of the kustomize to use."`
	Flags lang.Strings `arg:"flags" doc:"More arguments for it."`
}

func (e *evaluation) kustomize(a *kustomizeArgs) (starlark.Value, error) {
	k := &kustomization{evaluation: e, seen: map[string]bool{}}
	if k.watch(string(a.Dir)); k.fault != nil {
		return nil, k.fault
	}
	args := []string{"kustomize", "build"}
	if a.Bin != "" {
		args[0] = e.in.Abs(string(a.Bin))
	} else if _, err := e.Runner.LookPath("kustomize"); err != nil {
		if _, err := e.Runner.LookPath("kubectl"); err != nil {
			return nil, &usererr.Error{What: "neither kustomize nor kubectl is on the PATH", Next: "Install one of them."}
		}
		args = []string{"kubectl", "kustomize"}
	}
	rendered, err := e.render(slices.Concat(args, a.Flags, []string{string(a.Dir)}))
	if err != nil {
		return nil, blameEncoding(err, k.files...)
	}
	return rendered, nil
}

// kustomization finds what one call of kustomize reads.
type kustomization struct {
	*evaluation
	seen  map[string]bool
	files []string
	fault error
}

// watch watches every string in a kustomization that names a file. That finds
// resources, patches, generators' files and whatever later versions of kustomize add.
func (k *kustomization) watch(dir string) {
	dir = filepath.Clean(dir)
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		if k.seen[resolved] {
			return
		}
		k.seen[resolved] = true
	}
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		text, err := k.Files.Text(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		k.files = append(k.files, filepath.Join(dir, name))
		documents, _ := manifest.Documents(name, string(text)) // kustomize reports a broken file itself
		for _, d := range documents {
			eachString(d.Value, "", func(key, text string) { k.watchNamed(dir, key, text) })
		}
		return
	}
}

func (k *kustomization) watchNamed(dir, key, text string) {
	if _, path, named := strings.Cut(text, "="); named && key == "files" {
		text = path
	}
	if text == "" || strings.Contains(text, "\n") || strings.Contains(text, "://") {
		return
	}
	path := hostpath.Resolve(dir, text)
	nests := slices.Contains([]string{"resources", "bases", "components", "generators", "transformers"}, key)
	switch info, err := os.Stat(path); {
	case err != nil && (nests || key == "path" || key == "files" || key == "envs"), err == nil && !info.IsDir():
		k.Files.Watch(path)
		if k.files = append(k.files, path); nests {
			k.fault = cmp.Or(k.fault, checkKustomized(path))
		}
	case err == nil && nests:
		k.watch(path)
	case err == nil && key == "chartHome":
		k.Files.Watch(path)
	}
}

// eachString visits the strings in decoded YAML, with the nearest key above each.
func eachString(value any, key string, visit func(key, text string)) {
	switch value := value.(type) {
	case string:
		visit(key, value)
	case []any:
		for _, item := range value {
			eachString(item, key, visit)
		}
	case map[string]any:
		for key, item := range value {
			eachString(item, key, visit)
		}
	}
}
