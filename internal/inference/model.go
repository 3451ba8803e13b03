package inference

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/joust-dev/joust/internal/driver/modelcache"
	"github.com/joust-dev/joust/internal/xdg"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

const modelsDir = "/workspace/models/"

// Models are those that one Playground or Service claims. Draft may be nil.
type Models struct{ Main, Draft *llmazv1.OpenModel }

// All returns each model once.
func (m Models) All() []*llmazv1.OpenModel {
	if m.Draft == nil || m.Draft.Name == m.Main.Name {
		return []*llmazv1.OpenModel{m.Main}
	}
	return []*llmazv1.OpenModel{m.Main, m.Draft}
}

// SharedCache returns the cache of all projects.
func SharedCache(lookupEnv func(string) (string, bool)) modelcache.Cache {
	return modelcache.Cache{Dir: filepath.Join(xdg.CacheDir(), "models"), Getenv: func(name string) string {
		value, _ := lookupEnv(name)
		return value
	}}
}

// HostPath returns the path of a host:// model, or "".
func HostPath(m *llmazv1.OpenModel) string { return after(llmazv1.SchemeHost, m) }

// OllamaName returns what an ollama:// model is pulled as, or "".
func OllamaName(m *llmazv1.OpenModel) string { return after(llmazv1.SchemeOllama, m) }

func after(wanted string, m *llmazv1.OpenModel) string {
	if scheme, rest := m.Spec.Source.Split(); scheme == wanted {
		return rest
	}
	return ""
}

// ServedName is what a runtime calls the model.
func ServedName(m *llmazv1.OpenModel) string {
	if name := OllamaName(m); name != "" {
		return name
	}
	return m.Name
}

// SkipsLoader reports whether the runtime fetches its own models.
func SkipsLoader(s llmazv1.Server) bool {
	return s.GetAnnotations()[llmazv1.AnnotationSkipLoader] == "true"
}

// Source says what to fetch for a valid model. It reports false for one that joust does not fetch.
func Source(m *llmazv1.OpenModel) (modelcache.Source, bool) {
	if hub := m.Spec.Source.ModelHub; hub != nil {
		return modelcache.Source{
			Protocol: modelcache.Protocol(strings.ToLower(hub.Name)), Location: hub.ModelID, Revision: hub.Revision,
			File: hub.Filename, Allow: hub.AllowPatterns, Ignore: hub.IgnorePatterns,
		}, true
	}
	switch scheme, rest := m.Spec.Source.Split(); scheme {
	case llmazv1.SchemeHTTP, llmazv1.SchemeHTTPS:
		u, _ := url.Parse(m.Spec.Source.URI)
		return modelcache.Source{Protocol: modelcache.URL, Location: scheme + "://" + rest, File: path.Base(u.Path)}, true
	case llmazv1.SchemeS3, llmazv1.SchemeGCS, llmazv1.SchemeOSS:
		source := modelcache.Source{Protocol: modelcache.Protocol(scheme), Location: rest}
		if isGGUF(rest) {
			source.File = path.Base(rest)
		}
		return source, true
	}
	return modelcache.Source{}, false
}

func isGGUF(name string) bool { return strings.HasSuffix(name, ".gguf") }

// mountPath is where a container finds the model. It is empty for one that ollama pulls.
func mountPath(m *llmazv1.OpenModel) string {
	source, fetched := Source(m)
	switch hub := m.Spec.Source.ModelHub; {
	case !fetched:
		return HostPath(m)
	case hub != nil && hub.Filename == "":
		return modelsDir + "models--" + strings.ReplaceAll(hub.ModelID, "/", "--")
	case hub != nil, isGGUF(source.File):
		return modelsDir + source.File
	case source.File != "":
		return modelsDir + "models--" + source.File
	}
	return modelsDir + "models--" + path.Base(source.Location)
}

// argumentPath is the value of ModelPath.
func argumentPath(m *llmazv1.OpenModel, skipLoader bool) string {
	switch _, fetched := Source(m); {
	case !skipLoader || !fetched:
		return mountPath(m)
	case m.Spec.Source.ModelHub != nil:
		return m.Spec.Source.ModelHub.ModelID
	}
	return m.Spec.Source.URI
}

// Size shows a number of bytes.
func Size(bytes int64) string {
	amount, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB"}
	for amount >= 1000 && len(units) > 1 {
		amount, units = amount/1000, units[1:]
	}
	return fmt.Sprintf("%.1f %s", amount, units[0])
}
