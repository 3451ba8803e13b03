package integration

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/integration/tinymodel"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

func TestModelsAnswerThroughTheGateway(t *testing.T) {
	t.Parallel()
	m := newModelProject(t)
	m.declare(`
open_model('a', path='a.gguf')
open_model('b', path='b.gguf')
playground('endless', model='a', args=['-fa', '--context-shift'])
playground('drafted', model='b', draft='b')
playground('vectors', model='v', args=['--embeddings', '--pooling', 'mean'], replicas=(0, 1), spec={
    'elasticConfig': {'scaleTrigger': {'hpa': {'behavior': {'scaleDown': {'stabilizationWindowSeconds': 1}}}}}})
open_model('v', path='a.gguf')
local_resource('app', 'echo $JOUST_INFERENCE_URL > url', resource_deps=['endless'])
`)
	m.Up()
	m.Live()
	m.awaitCondition("playground", "endless", "Available", "PlaygroundReady", "")
	m.AwaitFile("url", m.gateway()+"\n")
	m.Daemon().AwaitOutput(`ArgRewritten: args: this llama-server takes "-fa on"`)

	m.says("a", "aaaa")
	m.says("b", "bbbb")
	m.says("drafted", "bbbb")
	m.expect("/chat/completions", chatBody("b", 32, false), http.StatusOK, `"draft_n":`)
	m.expect("/completions", `{"model": "a", "prompt": "hi", "max_tokens": 3}`, http.StatusOK, `"text":"aaa"`)
	for range 20 { // each right after the last, whose connection the server drops
		m.expect("/chat/completions", chatBody("a", 2, true), http.StatusOK, "}\n\ndata: [DONE]\n\n")
	}
	m.expect("/chat/completions", chatBody("z", 1, false), http.StatusNotFound, `"code":"model_not_found"`, "The models are: a, b, v.")

	client := openai.NewClient(option.WithBaseURL(m.gateway()), option.WithAPIKey("unused"), option.WithMaxRetries(0))
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	if models, err := client.Models.List(ctx); err != nil || len(models.Data) != 3 || models.Data[1].ID != "b" || models.Data[1].OwnedBy != "llmaz" {
		t.Fatalf("the models are %+v, %v", models, err)
	}
	stream := client.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model: "a", MaxCompletionTokens: openai.Int(5), MaxTokens: openai.Int(5), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("secret prompt")},
	})
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		whole.AddChunk(stream.Current())
	}
	if stream.Err() != nil || len(whole.Choices) != 1 || whole.Choices[0].Message.Content != "aaaaa" {
		t.Fatalf("OpenAI's client got %+v, %v", whole.Choices, stream.Err())
	}

	// This reply would go on for hours, so its first event comes before its end.
	server := portOfURL(harness.Get[llmazv1.Playground](m.Project, "pl", "endless").Status.Endpoint)
	awaitBusy := func(requests string) {
		harness.Eventually(t, requests+" requests under way", func() bool {
			return strings.Contains(harness.Fetch(server, "/metrics"), "\nllamacpp:requests_processing "+requests+"\n")
		})
	}
	reply := m.post("/chat/completions", chatBody("a", 100_000_000, true))
	if first, err := bufio.NewReader(reply.Body).ReadString('\n'); !strings.HasPrefix(first, "data: {") {
		t.Fatalf("the stream began with %q, %v", first, err)
	}
	awaitBusy("1")
	_ = reply.Body.Close()
	awaitBusy("0")

	for range 2 {
		m.replicas("vectors", 0)
		m.awaitCondition("playground", "vectors", "Available", "PlaygroundReady", "")
		m.expect("/embeddings", `{"model": "v", "input": "hi"}`, http.StatusOK, `"embedding":[`)
	}
	if strings.Contains(m.Run("logs"), "secret prompt") {
		t.Error("a prompt was logged")
	}
}

func TestModelsFollowEdits(t *testing.T) {
	t.Parallel()
	m := newModelProject(t)
	declare := func(args string) {
		m.declare(`
open_model('m', path='m.gguf')
backend_runtime('own', image='unused', command=['./llama-server'], args=['-m', '{{ .ModelPath }}', '--port', '8080', ` + args + `],
                spec={'readinessProbe': {'httpGet': {'path': '/health', 'port': 8080}, 'timeoutSeconds': 60}})
playground('chat', model='m', runtime='own')
`)
	}
	m.Write("m.gguf", m.Read("a.gguf"))
	declare(`'--alias', 'first-{{.ModelName}}'`)
	m.Up()
	m.Live()
	m.expect("/chat/completions", chatBody("m", 2, false), http.StatusOK, `"model":"first-m"`, `"content":"aa"`)

	declare(`'--alias', 'second'`)
	m.Live()
	m.expect("/chat/completions", chatBody("m", 2, false), http.StatusOK, `"model":"second"`)
	m.Write("m.gguf", m.Read("b.gguf"))
	m.Live()
	m.says("m", "bbbb")

	// A bad template blocks the Playground, and its replica goes on.
	declare(`'--alias', '{{ .ModelNam }}'`)
	awaitFailure(m.Project, "chat", `unknown key "ModelNam" (did you mean "ModelName"?)`)
	m.awaitCondition("backendruntime", "own", "Ready", "BadTemplate", "ModelNam")
	m.says("m", "bbbb")
	declare(`'--alias', 'second'`)
	m.Live()

	for _, kind := range []string{"workload", "isvc"} {
		m.Run("delete", kind, "chat", "--wait=false")
		m.replicas("chat", 1)
		m.awaitCondition("isvc", "chat", "Available", "ServiceReady", "")
	}
	m.says("m", "bbbb")

	pid := strconv.Itoa(int(m.replicas("chat", 1)[0].PID))
	m.Run("disable", "chat")
	harness.Eventually(t, "the server to end", func() bool { return !isRunning(pid) })
	m.expect("/chat/completions", chatBody("m", 1, false), http.StatusServiceUnavailable, "model_not_ready")
	m.Run("enable", "chat")
	m.Live()
	m.says("m", "bbbb")
}

func TestModelsMadeThroughTheAPI(t *testing.T) {
	t.Parallel()
	kubectl := harness.NeedProgram(t, "kubectl")
	m := newModelProject(t)
	m.hub.put("org/a", hubRepo{path: "a.gguf", content: tinymodel.New('a')})
	m.declare(`local_resource('idle', 'true')`)
	m.Up()
	m.Live()
	if harness.Listening(m.gatewayPort) {
		t.Error("the gateway listens though nothing serves a model")
	}
	m.RunInput(`
apiVersion: inference.llmaz.io/v1alpha1
kind: Service
metadata: {name: taken}
spec:
  modelClaims: {models: [{name: late}]}
  workloadTemplate:
    size: 2
    workerTemplate: {spec: {containers: [{name: model-runner, image: unused}]}}
`+playgroundYAML("early", "late")+playgroundYAML("taken", "late"), "apply", "-f", "-")
	m.awaitCondition("playground", "early", "Progressing", "AbortProcessing", `there is no OpenModel named "late"`)
	m.expect("/chat/completions", chatBody("early", 1, false), http.StatusServiceUnavailable, "Retry-After: ", "model_not_ready")

	m.RunInput(`
apiVersion: llmaz.io/v1alpha1
kind: OpenModel
metadata: {name: late}
spec: {familyName: tiny, source: {modelHub: {modelID: org/a, filename: a.gguf}}}
`, "apply", "-f", "-")
	m.awaitCondition("playground", "early", "Progressing", "Complete", "")
	m.says("late", "aaaa")
	m.awaitCondition("playground", "taken", "Progressing", "AbortProcessing", `Service "taken" already exists`)
	m.awaitCondition("isvc", "taken", "Progressing", "AbortProcessing", "multi-host")
	if foreign := harness.Get[llmazv1.Service](m.Project, "isvc", "taken"); foreign.Generation != 1 || len(foreign.OwnerReferences) > 0 {
		t.Errorf("the foreign Service was touched: %+v", foreign.ObjectMeta)
	}

	m.AwaitResource("early", "ready in a row of its own", func(s *joustv1.ResourceStatus) bool { return s.Ready })
	m.Run("disable", "early")
	harness.Eventually(t, "its Workload to go", func() bool { return harness.Get[joustv1.Workload](m.Project, "workload", "early") == nil })
	m.awaitCondition("playground", "early", "Progressing", "PlaygroundInProgress", "it has not been started")
	m.Run("enable", "early")
	m.awaitCondition("playground", "early", "Progressing", "Complete", "")
	m.says("late", "aaaa")
	harness.Eventually(t, "the server's output in the row", func() bool { return m.Run("logs", "--source=runtime", "early") != "" })

	m.Output(m.Command(kubectl, "--kubeconfig", filepath.Join(m.Home, ".tilt-dev", "config"), "--context", fmt.Sprint("tilt-", m.Port), "scale", "playground/early", "--replicas=2"))
	replicas := m.replicas("early", 2)
	cached := harness.Get[llmazv1.OpenModel](m.Project, "om", "late").Status.Path
	m.Run("delete", "playground", "early", "taken")
	m.Run("delete", "isvc", "taken")
	harness.Eventually(t, "the servers and the gateway to end", func() bool {
		return !harness.Listening(m.gatewayPort) && !slices.ContainsFunc(replicas, func(r joustv1.WorkloadReplica) bool { return isRunning(strconv.Itoa(int(r.PID))) })
	})
	m.awaitCondition("openmodel", "late", "Pending", "Unclaimed", "")
	if harness.Get[joustv1.Resource](m.Project, "resource", "early") != nil {
		t.Error("the row has outlived its Playground")
	}
	if _, err := os.Stat(cached); err != nil || harness.Get[joustv1.Workload](m.Project, "workload", "early") != nil {
		t.Errorf("the cache must stay and the Workload go: %v", err)
	}
}

func TestModelDownloadsResume(t *testing.T) {
	t.Parallel()
	m := newModelProject(t)
	repo := hubRepo{path: "a.gguf", content: tinymodel.New('a'), stallAt: 100_000, cut: make(chan struct{})}
	m.hub.put("org/a", repo)
	m.declare(`
open_model('a', hub='org/a', filename='a.gguf')
playground('one', model='a')
playground('two', model='a', replicas=(0, 1))
`)
	awaitBytes := func(done int64) {
		harness.Eventually(t, fmt.Sprint(done, " bytes"), func() bool {
			model := harness.Get[llmazv1.OpenModel](m.Project, "om", "a")
			return model != nil && model.Status.Download != nil && model.Status.Download.BytesDone == done && model.Status.Download.BytesTotal == 318_720
		})
		for _, name := range []string{"one", "two"} {
			m.AwaitResource(name, "showing progress", func(s *joustv1.ResourceStatus) bool {
				return s.Current != nil && len(s.Current.Steps) == 1 && int64(s.Current.Steps[0].Done) == 100*done/318_720
			})
		}
	}
	m.Up()
	awaitBytes(100_000)
	m.expect("/chat/completions", chatBody("a", 1, false), http.StatusServiceUnavailable, "Retry-After: ", "being downloaded")
	m.hub.put("org/a", hubRepo{path: repo.path, content: repo.content, stallAt: 200_000})
	close(repo.cut)
	awaitBytes(200_000)
	m.Daemon().Stop(os.Interrupt)

	m.hub.put("org/a", hubRepo{path: repo.path, content: repo.content})
	for range 2 {
		m.Up()
		m.Live()
		m.says("a", "aaaa")
		if got, want := m.hub.requests("org/a"), []string{"list", "get ", `get bytes=100000-"v1"`, "list", `get bytes=200000-"v1"`}; !slices.Equal(got, want) {
			t.Fatalf("the hub was asked %q, want %q", got, want)
		}
		mustMention(t, m.Run("models", "prune"), "In use: huggingface://org/a@main/a.gguf")
		m.Daemon().Stop(os.Interrupt)
	}

	m.Up()
	m.Live()
	m.hub.put("org/a", hubRepo{path: repo.path, content: tinymodel.New('b')})
	m.Run("trigger", "one")
	m.Live()
	m.says("one", "bbbb")
	m.Daemon().Stop(os.Interrupt)
	mustMention(t, m.Run("models", "prune"), "Deleted huggingface://org/a")
	mustMention(t, m.Run("models", "prune"), "There is no model")
}

func TestModelFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	m := newModelProject(t)
	good := hubRepo{path: "a.gguf", content: tinymodel.New('a')}
	m.hub.put("org/damaged", hubRepo{path: good.path, content: good.content, listedAs: []byte("other")})
	m.hub.put("org/gated", hubRepo{refusal: http.StatusUnauthorized})
	m.hub.put("org/escaping", hubRepo{path: "../x", content: []byte("x")})
	m.declare(`
[open_model(name, hub='org/' + name, filename='a.gguf') for name in ['damaged', 'gated', 'unlisted']]
open_model('escaping', hub='org/escaping')
open_model('absent', path='absent.gguf')
[playground(name) for name in ['damaged', 'gated', 'unlisted', 'escaping', 'absent']]
playground('uninstalled', model='gated', runtime='tgi')
local_resource('careless', 'echo "token $HF_TOKEN"', resource_deps=['gated'])
`)
	m.Up()
	for name, cause := range map[string][2]string{
		"damaged": {"DigestMismatch", "has the SHA-256"}, "gated": {"Unauthorized", "Check that HF_TOKEN"}, "unlisted": {"NotFound", "404"},
		"escaping": {"UnsafePath", `"../x"`}, "absent": {"NotFound", "absent.gguf does not exist"},
	} {
		m.awaitCondition("openmodel", name, "Ready", cause[0], cause[1])
		awaitFailure(m.Project, name, cause[1])
	}
	awaitFailure(m.Project, "uninstalled", "text-generation-launcher is not on PATH (install it with", "there is no cluster")
	mustMention(t, m.Try("why", "damaged").Stdout, "DigestMismatch")

	m.hub.put("org/gated", good)
	m.Run("trigger", "gated")
	m.Live("gated", "careless")
	m.says("gated", "aaaa")
	m.Daemon().AwaitOutput("token [redacted")
	if strings.Contains(m.Daemon().Output()+m.Run("snapshot", "create")+m.Run("get", "om,pl,isvc,workload,cmd", "-o", "yaml"), hubToken) {
		t.Error("the token was shown")
	}
	m.Daemon().Stop(os.Interrupt)

	m.Write("a.gguf", m.Read("a.gguf")[:100_000])
	m.declare("open_model('cut', path='a.gguf')\nplayground('cut')")
	if result := m.Try("ci"); result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, "model is corrupted or incomplete") {
		t.Errorf("ci on a truncated model: %+v", result)
	}
}

func TestModelsRunInOllama(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "ollama")
	m := newModelProject(t)
	m.declare("open_model('b', path='b.gguf')\nplayground('chat', model='b', runtime='ollama')")
	m.Up()
	m.Live()
	m.says("chat", "bbbb")
}

func TestModelsRunInKubernetes(t *testing.T) {
	t.Parallel()
	m := withModels(harness.NewInCluster(t, nil))
	m.hub.put("org/b", hubRepo{path: "b.gguf", content: tinymodel.New('b')})
	program := harness.NeedProgram(t, "llama-server")
	linked, err := exec.Command("ldd", program).Output()
	if err != nil {
		t.Fatal(err)
	}
	loader := regexp.MustCompile(`/\S*/ld-\S+`).FindString(string(linked))
	for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(string(linked), -1), program) {
		m.Output(m.Command("install", "-D", path, filepath.Join("image", filepath.Base(path))))
	}
	m.declare(harness.Allow + fmt.Sprintf(`
docker_build(%q, 'image', dockerfile_contents='FROM busybox\nCOPY . /llama')
open_model('b', hub='org/b', filename='b.gguf', spec={'inferenceConfig': {'flavors': [{'name': 'any', 'nodeSelector': {'kubernetes.io/os': 'linux'}}]}})
backend_runtime('llama', image=%[1]q, command=['/llama/%s', '--library-path', '/llama', '/llama/llama-server'],
                args=['-m', '{{ .ModelPath }}', '--host', '0.0.0.0', '--port', '8080', '-t', '1'],
                spec={'readinessProbe': {'httpGet': {'path': '/health', 'port': 8080}, 'periodSeconds': 1, 'timeoutSeconds': 60}})
playground('chat', model='b', runtime='llama', backend='kubernetes', env={'GATEWAY': 'http://inference.joust.cpln.local:80/v1'},
           spec={'backendRuntimeConfig': {'sharedMemorySize': '16Mi'}})
`, harness.UniqueName("llama"), filepath.Base(loader)))
	m.Up()
	// Pushing 130 MB can take a busy machine longer than one wait.
	for range 4 {
		if m.Try("wait", "--live", "--timeout", harness.Patience.String()).Code == 0 {
			break
		}
	}
	m.Live()
	m.says("b", "bbbb")
	pod := m.replicas("chat", 1)[0].Pod
	mustMention(t, m.Kubectl("get", "pod", pod, "-o", "yaml"), "llmaz.io/model-name: b", "kubernetes.io/os: linux", "sizeLimit: 16Mi", "mountPath: /workspace/models/b.gguf")
	harness.Eventually(t, "the pod to reach the gateway", func() bool {
		return strings.Contains(m.TryKubectl("exec", pod, "--", "sh", "-c", "timeout 10 wget -qO- $GATEWAY/models").Stdout, `"id":"b"`)
	})
	m.Daemon().Stop(os.Interrupt)
	m.Run("down", "--delete-volumes")
	harness.Eventually(t, "the Deployment to go", func() bool { return m.TryKubectl("get", "deployment", "chat").Code != 0 })
}

func TestModelsExample(t *testing.T) {
	t.Parallel()
	m := withModels(harness.Example(t, "models"))
	m.hub.put("Qwen/Qwen2-0.5B-Instruct-GGUF", hubRepo{path: "qwen2-0_5b-instruct-q5_k_m.gguf", content: tinymodel.New('q')})
	m.declare(m.Read("Tiltfile"))
	m.Up()
	m.Live()
	endpoint := harness.Get[joustv1.Workload](m.Project, "workload", "namer").Status.Endpoint
	harness.AwaitPage(t, portOfURL(endpoint), "/?for=a+bakery", strings.Repeat("q", 24)+"\n")
}
