package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/gateway"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/pkg/apis"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

func inferenceBuiltins() []*Builtin {
	return []*Builtin{
		lang.Func("open_model", "Declares a model. It is fetched once something serves it.", (*evaluation).openModel).Extra(),
		lang.Func("playground", "Serves a model with a runtime, as a resource.", (*evaluation).playground).Extra(),
		lang.Func("backend_runtime", "Declares an inference server that listens on port 8080, or replaces a built-in one.", (*evaluation).backendRuntime).Extra(),
		lang.Func("inference_service", "Serves models from a pod template of your own, as a resource.", (*evaluation).inferenceService).Extra(),
		lang.Func("inference_yaml", "Loads llmaz's OpenModels, BackendRuntimes, Playgrounds and Services.", (*evaluation).inferenceYAML).Extra(),
		lang.Returning("str", "inference_gateway", "The OpenAI-compatible URL of all models, which ends in `/v1`.", (*evaluation).inferenceGateway).Extra(),
	}
}

// declareInference merges patch into obj's spec and adds obj to the plan.
func declareInference[S any](e *evaluation, obj apis.Object, spec *S, patch *starlark.Dict) (*plan.InferenceObject, error) {
	if patch != nil {
		data, err := lang.ToData(patch)
		if err == nil {
			err = inference.Patch(spec, data)
		}
		if err != nil {
			return nil, err
		}
	}
	if problem := inference.Admit(obj, e.in.Dir()); problem != nil {
		return nil, problem
	}
	return e.addInference(obj)
}

func (e *evaluation) addInference(obj apis.Object) (*plan.InferenceObject, error) {
	all := &e.plan.Inference
	for _, earlier := range all.Objects {
		if apis.KindOf(earlier.Object) == apis.KindOf(obj) && apis.Key(earlier.Object) == apis.Key(obj) {
			return nil, fmt.Errorf("%s %q already exists, from %s", apis.KindOf(obj).Name, obj.GetName(), earlier.Place)
		}
	}
	if all.Objects == nil {
		programs := &inference.Programs{Runner: e.Runner, Dir: filepath.Dir(e.mainPath())}
		all.IsInstalled = func(command []string) bool {
			_, err := programs.Find(e.ctx, command)
			return err == nil
		}
		all.HasCluster = func() bool {
			config, err := e.kubeconfig()
			return err == nil && config.Context != ""
		}
	}
	declared := &plan.InferenceObject{Resource: plan.Resource{Place: e.in.Place()}, Object: obj}
	all.Objects = append(all.Objects, declared)
	return declared, nil
}

func serverMeta(name, backend string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name}
	if backend != "" {
		meta.Annotations = map[string]string{llmazv1.AnnotationBackend: backend}
	}
	return meta
}

func envVars(env lang.StringMap) (vars []corev1.EnvVar) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		vars = append(vars, corev1.EnvVar{Name: name, Value: env[name]})
	}
	return vars
}

type openModelArgs struct {
	Name     string         `arg:"name,required" doc:"What requests call it: a DNS label."`
	Path     lang.Path      `arg:"path" doc:"A file or folder on this machine. Replacing it replaces the replicas."`
	URI      string         `arg:"uri" doc:"An https://, ollama://, s3://, gcs:// or oss:// address. An https:// one may end in #sha256=HEX."`
	Hub      string         `arg:"hub" doc:"A repository on Hugging Face, as 'OWNER/NAME'."`
	Filename string         `arg:"filename" doc:"The one file of that repository to fetch."`
	Revision string         `arg:"revision" doc:"Its branch, tag or commit. The default is 'main'."`
	Family   string         `arg:"family" doc:"The model's family, for a label. The default is its name."`
	Spec     *starlark.Dict `arg:"spec" doc:"Any fields of an OpenModel's spec, merged in last."`
}

func (e *evaluation) openModel(a *openModelArgs) error {
	model := &llmazv1.OpenModel{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: llmazv1.OpenModelSpec{FamilyName: cmp.Or(a.Family, a.Name)}}
	sources := len(slices.DeleteFunc([]string{string(a.Path), a.URI, a.Hub}, func(s string) bool { return s == "" }))
	switch source := &model.Spec.Source; {
	case sources > 1 || sources == 0 && a.Spec == nil:
		return errors.New("give exactly one of path, uri and hub")
	case a.Hub != "":
		source.ModelHub = &llmazv1.ModelHub{ModelID: a.Hub, Filename: a.Filename, Revision: a.Revision}
	case a.Filename != "" || a.Revision != "":
		return errors.New("filename and revision go with hub")
	case a.Path != "":
		source.URI = "host://" + string(a.Path)
	default:
		source.URI = a.URI
	}
	_, err := declareInference(e, model, &model.Spec, a.Spec)
	return err
}

type playgroundArgs struct {
	Name         string         `arg:"name,required" doc:"The name of the Playground and its resource: a DNS label."`
	Model        string         `arg:"model" doc:"The name of the model to serve. The default is its own name."`
	Draft        string         `arg:"draft" doc:"The name of a smaller model, for speculative decoding."`
	Runtime      string         `arg:"runtime" doc:"'llamacpp', 'ollama', 'vllm', 'sglang', 'tgi' or your own. The default is 'llamacpp', or 'ollama' for such a model."`
	Args         []string       `arg:"args" doc:"Arguments to add to the runtime's."`
	Env          lang.StringMap `arg:"env" doc:"Variables, which replace the runtime's."`
	Replicas     replicaRange   `arg:"replicas" doc:"A count, or (min, max) to follow the requests in flight. A min of 0 stops it when idle."`
	Backend      string         `arg:"backend" doc:"'process' or 'kubernetes'. By default it is a process if the runtime's program is installed."`
	ResourceDeps []string       `arg:"resource_deps" doc:"Resources that must have been ready once before it starts."`
	Labels       labels         `arg:"labels" doc:"Groups in the UIs."`
	Spec         *starlark.Dict `arg:"spec" doc:"Any fields of a Playground's spec, merged in last."`
}

func (e *evaluation) playground(a *playgroundArgs) error {
	const inferred = "(inferred)"
	p := &llmazv1.Playground{ObjectMeta: serverMeta(a.Name, a.Backend)}
	spec, main := &p.Spec, cmp.Or(a.Model, a.Name)
	spec.BackendRuntimeConfig = llmazv1.BackendRuntimeConfig{BackendName: cmp.Or(a.Runtime, inferred), Args: a.Args, Envs: envVars(a.Env)}
	switch {
	case a.Draft != "":
		spec.ModelClaims = &llmazv1.ModelClaims{Models: []llmazv1.ModelRef{{Name: main}, {Name: a.Draft, Role: llmazv1.RoleDraft}}}
	case a.Model != "" || a.Spec == nil || !hasKey(a.Spec, "modelClaims"):
		spec.ModelClaim = &llmazv1.ModelClaim{ModelName: main}
	}
	if r := a.Replicas; len(r) > 0 && r[0] == r[1] {
		spec.Replicas = &r[0]
	} else if len(r) > 0 {
		spec.ElasticConfig = &llmazv1.ElasticConfig{MinReplicas: &r[0], MaxReplicas: r[1]}
	}
	declared, err := declareInference(e, p, spec, a.Spec)
	if err == nil {
		declared.InferRuntime, declared.Options = spec.BackendRuntimeConfig.BackendName == inferred, plan.Options{Deps: a.ResourceDeps, Labels: a.Labels}
	}
	return err
}

func hasKey(dict *starlark.Dict, key string) bool {
	_, found, _ := dict.Get(starlark.String(key))
	return found
}

type backendRuntimeArgs struct {
	Name    string         `arg:"name,required" doc:"What playgrounds call it: a DNS label."`
	Image   string         `arg:"image" doc:"The image to run in Kubernetes. A build of that name supplies it."`
	Version string         `arg:"version" doc:"The image's tag. The default is the one in image, or 'latest'."`
	Command lang.Strings   `arg:"command" doc:"The program and its first arguments. Without it the runtime cannot run as a process."`
	Args    []string       `arg:"args" doc:"Its default config. {{ .ModelName }}, {{ .ModelPath }} and {{ .DraftModelPath }} are replaced."`
	Env     lang.StringMap `arg:"env" doc:"Variables."`
	Spec    *starlark.Dict `arg:"spec" doc:"Any fields of a BackendRuntime's spec, merged in last."`
}

func (e *evaluation) backendRuntime(a *backendRuntimeArgs) error {
	image, tag := a.Image, "latest"
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		image, tag = image[:i], image[i+1:]
	}
	runtime := &llmazv1.BackendRuntime{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: llmazv1.BackendRuntimeSpec{
		Image: image, Version: cmp.Or(a.Version, tag), Command: a.Command, Envs: envVars(a.Env),
		RecommendedConfigs: []llmazv1.RecommendedConfig{{Name: llmazv1.ConfigDefault, Args: a.Args}},
	}}
	_, err := declareInference(e, runtime, &runtime.Spec, a.Spec)
	return err
}

type inferenceServiceArgs struct {
	Name    string         `arg:"name,required" doc:"The name of the Service and its resource: a DNS label."`
	Models  lang.Strings   `arg:"models" doc:"The name of the main model, and then of a draft if there is one."`
	Spec    *starlark.Dict `arg:"spec" doc:"The fields of a Service's spec. workloadTemplate.workerTemplate has a container named model-runner."`
	Backend string         `arg:"backend" doc:"'process' or 'kubernetes'. By default it is a process if that container's command is installed."`
}

func (e *evaluation) inferenceService(a *inferenceServiceArgs) error {
	service := &llmazv1.Service{ObjectMeta: serverMeta(a.Name, a.Backend)}
	claims, role := &service.Spec.ModelClaims, llmazv1.RoleMain
	for _, name := range a.Models {
		claims.Models, role = append(claims.Models, llmazv1.ModelRef{Name: name, Role: role}), llmazv1.RoleDraft
	}
	_, err := declareInference(e, service, &service.Spec, a.Spec)
	return err
}

type inferenceYAMLArgs struct {
	Sources lang.Many[lang.Source] `arg:"paths_or_blob,required" doc:"Files, which are watched, or blobs."`
	Backend string                 `arg:"backend" doc:"'process' or 'kubernetes', for those that have no joust.dev/backend annotation."`
}

func (e *evaluation) inferenceYAML(a *inferenceYAMLArgs) error {
	if err := oneOf("backend", a.Backend, "process", "kubernetes"); err != nil {
		return err
	}
	for _, source := range a.Sources {
		text, name, err := e.readSource(source)
		if err != nil {
			return err
		}
		objects, warnings, err := inference.Load(name, text, e.in.Dir())
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			e.Log.Warnf("%s", warning)
		}
		for _, obj := range objects {
			if server, ok := obj.(llmazv1.Server); ok && a.Backend != "" {
				annotations := serverMeta("", a.Backend).Annotations
				maps.Copy(annotations, server.GetAnnotations())
				server.SetAnnotations(annotations)
			}
			if _, err := e.addInference(obj); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

type inferenceGatewayArgs struct {
	Port *int32 `arg:"port" doc:"The gateway's port on loopback, 10380 by default. Only the first call may choose it."`
}

func (e *evaluation) inferenceGateway(a *inferenceGatewayArgs) (starlark.Value, error) {
	port := &e.plan.Settings.GatewayPort
	switch {
	case a.Port == nil:
		*port = cmp.Or(*port, llmazv1.DefaultGatewayPort)
	case *a.Port < 1 || *a.Port > 65535:
		return nil, fmt.Errorf("argument \"port\": got %d, want 1 to 65535", *a.Port)
	case *port != 0 && *port != *a.Port:
		return nil, fmt.Errorf("an earlier call has given out the port %d. Choose the port in the first call", *port)
	default:
		if *port = *a.Port; e.MainPath != "" {
			e.warnf("only the main Tiltfile chooses the gateway's port; see that it chooses the same")
		}
	}
	return starlark.String(gateway.URL(*port)), nil
}
