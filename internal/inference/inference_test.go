package inference

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

const pair = `apiVersion: llmaz.io/v1alpha1
kind: OpenModel
metadata: {name: m}
spec:
  familyName: f
  source: {modelHub: {modelID: o/r}}
  inferenceConfig: {flavors: [{name: t4, limits: {nvidia.com/gpu: 1}}]}
---
apiVersion: inference.llmaz.io/v1alpha1
kind: Playground
metadata: {name: p}
spec:
  modelClaim: {modelName: m}
  elasticConfig: {minReplicas: 0, maxReplicas: 2}
  backendRuntimeConfig:
    %s
`

func TestBuiltInRuntimesRender(t *testing.T) {
	for name, want := range map[string]string{
		"llamacpp": `"image":"ghcr.io/ggml-org/llama.cpp:server","args":["-m","/workspace/models/models--o--r","--alias","m"`,
		"ollama":   `"load","m","/workspace/models/models--o--r"]`,
		"vllm":     `"command":"python3","args":["-m","vllm.entrypoints.openai.api_server","--model","/workspace/models/models--o--r"`,
		"sglang":   `"/health_generate"`,
		"tgi":      `inference:2.3.1","args":["--model-id"`,
	} {
		objects, _, err := Load("f.yaml", fmt.Sprintf(pair, "backendName: "+name), "/")
		if err != nil {
			t.Fatal(err)
		}
		models := Models{Main: objects[0].(*llmazv1.OpenModel)}
		models.Main.Status.Path = "/cache/m"
		runtime, _ := FindRuntime(name, nil)
		service, _, err := RenderService(objects[1].(*llmazv1.Playground), models, runtime)
		if err != nil {
			t.Fatal(err)
		}
		w, _, err := RenderWorkload(service, models, Site{})
		if err != nil || len(w.Validate()) > 0 {
			t.Fatalf("%s: %v, %+v", name, err, w)
		}
		text, _ := json.Marshal(w.Spec)
		for _, part := range []string{want, `"type":"serverless"`, `"limits":{"nvidia.com/gpu":"1"}`, `"host:///cache/m"`} {
			if !strings.Contains(string(text), part) {
				t.Errorf("%s lacks %s: %s", name, part, text)
			}
		}
	}
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"backendNam: x": `f.yaml:16: spec.backendRuntimeConfig.backendNam: unknown field (did you mean "backendName"?)`,
		"resources: {requests: {cpu: 2}, limits: {cpu: 1}}": "f.yaml:16: spec.backendRuntimeConfig.resources.limits.cpu: ",
	} {
		if _, _, err := Load("f.yaml", fmt.Sprintf(pair, line), "/"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
