// Package inference works out what the model-serving kinds mean: the Service of a Playground,
// the Workload of a Service, and where a model's files go. It also reads llmaz's YAML. It starts no server.
package inference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/joust-dev/joust/internal/usererr"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// The built-in runtimes and programs that need special care.
const (
	LlamaCpp = "llamacpp"
	Ollama   = "ollama"

	llamaServer = "llama-server"
	runnerPort  = 8080
)

// Runtime is a built-in runtime or a user's.
type Runtime struct {
	llmazv1.BackendRuntimeSpec
	// Program stands for the image's entry point in a process, where there is no Command.
	Program string
}

// LocalCommand is how a process starts. It is empty if only the image knows.
func (r *Runtime) LocalCommand() []string {
	if len(r.Command) == 0 && r.Program != "" {
		return []string{r.Program}
	}
	return r.Command
}

// FindRuntime returns the user's runtime of that name, or else the built-in one.
func FindRuntime(name string, users []*llmazv1.BackendRuntime) (*Runtime, error) {
	all := builtIns()
	for _, own := range users {
		all[own.Name] = &Runtime{BackendRuntimeSpec: own.Spec}
	}
	if found := all[name]; found != nil {
		return found, nil
	}
	names := slices.Sorted(maps.Keys(all))
	return nil, fmt.Errorf("there is no BackendRuntime named %q%s; there are %s", name, usererr.DidYouMean(name, names), strings.Join(names, ", "))
}

func builtIns() map[string]*Runtime {
	const named = " --served-model-name {{.ModelName}} --host 0.0.0.0 --port 8080"
	llama := builtIn("ghcr.io/ggml-org/llama.cpp", "server", "", "/health",
		"-m {{.ModelPath}} --alias {{.ModelName}} --host 0.0.0.0 --port 8080 --metrics", "-md {{.DraftModelPath}}")
	llama.Program = llamaServer

	ollama := builtIn("ollama/ollama", "latest", "ollama", "/api/version", "serve", "")
	ollama.Envs = []corev1.EnvVar{{Name: "OLLAMA_HOST", Value: "0.0.0.0:8080"}}

	vllm := builtIn("vllm/vllm-openai", "v0.7.3", "python3 -m vllm.entrypoints.openai.api_server", "/health",
		"--model {{.ModelPath}}"+named, "--speculative_model {{.DraftModelPath}} --num_speculative_tokens 5 -tp 1")

	sglang := builtIn("lmsysorg/sglang", "v0.4.5-cu121", "python3 -m sglang.launch_server", "/health", "--model-path {{.ModelPath}}"+named, "")
	sglang.ReadinessProbe = httpProbe("/health_generate", 5, 3)
	for _, r := range []*Runtime{vllm, sglang} {
		for i := range r.RecommendedConfigs {
			r.RecommendedConfigs[i].SharedMemorySize = new(resource.MustParse("2Gi"))
		}
	}

	tgi := builtIn("ghcr.io/huggingface/text-generation-inference", "2.3.1", "", "/health", "--model-id {{.ModelPath}} --port 8080", "")
	tgi.Program = "text-generation-launcher"
	return map[string]*Runtime{LlamaCpp: llama, Ollama: ollama, "vllm": vllm, "sglang": sglang, "tgi": tgi}
}

func builtIn(image, version, command, health, args, draftArgs string) *Runtime {
	r := &Runtime{BackendRuntimeSpec: llmazv1.BackendRuntimeSpec{
		Image: image, Version: version, Command: strings.Fields(command),
		StartupProbe: httpProbe(health, 1, 300), ReadinessProbe: httpProbe(health, 2, 5), LivenessProbe: httpProbe(health, 10, 6),
		RecommendedConfigs: []llmazv1.RecommendedConfig{{Name: llmazv1.ConfigDefault, Args: strings.Fields(args)}},
	}}
	if draftArgs != "" {
		r.RecommendedConfigs = append(r.RecommendedConfigs, llmazv1.RecommendedConfig{Name: llmazv1.ConfigSpeculative, Args: strings.Fields(args + " " + draftArgs)})
	}
	return r
}

// httpProbe is patient, since a server that is generating has little time to spare.
func httpProbe(path string, period, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(runnerPort)}},
		PeriodSeconds: period, TimeoutSeconds: 10, FailureThreshold: failures,
	}
}

// The keys of a template.
const (
	keyName      = "ModelName"
	keyPath      = "ModelPath"
	keyDraftPath = "DraftModelPath"
)

// CheckTemplates returns the first mistake in a runtime's arguments.
func CheckTemplates(spec *llmazv1.BackendRuntimeSpec) error {
	for _, config := range spec.RecommendedConfigs {
		if _, err := expandArgs(&config, map[string]string{keyName: "-", keyPath: "-", keyDraftPath: "-"}); err != nil {
			return err
		}
	}
	return nil
}

func expandArgs(config *llmazv1.RecommendedConfig, values map[string]string) (args []string, err error) {
	for _, arg := range config.Args {
		expanded, err := expand(arg, values)
		if err != nil {
			return nil, fmt.Errorf("config %s, argument %q: %w", config.Name, arg, err)
		}
		args = append(args, expanded)
	}
	return args, nil
}

// expand replaces each {{ .Key }}. Other braces stay, as JSON and chat templates need them.
func expand(text string, values map[string]string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "{{")
		if out.WriteString(before); !found {
			return out.String(), nil
		}
		inside, rest, closed := strings.Cut(after, "}}")
		key, isKey := strings.CutPrefix(strings.TrimSpace(inside), ".")
		value, known := values[key]
		switch _, lacksDot := values[strings.TrimSpace(inside)]; {
		case lacksDot:
			return "", fmt.Errorf("write {{ .%s }}, with a dot", key)
		case !isKey:
			value, rest = "{", "{"+after
		case !closed:
			return "", fmt.Errorf("{{ .%s has no }}", key)
		case !known:
			keys := slices.Sorted(maps.Keys(values))
			return "", fmt.Errorf("unknown key %q%s; the keys are %s", key, usererr.DidYouMean(key, keys), strings.Join(keys, ", "))
		case value == "":
			return "", fmt.Errorf("%s is empty for these models", key)
		}
		out.WriteString(value)
		text = rest
	}
}
