package inference

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// localize turns the containers into processes on loopback, the runner on the port that its replica is given.
func (r *renderer) localize(spec *joustv1.WorkloadSpec) {
	port := strconv.Itoa(int(spec.Containers[0].Ports[0].Number))
	actual := "$(PORT_" + port + ")"
	mention := regexp.MustCompile(`(--port[= ]|[\w\]]:)` + port + `\b`)
	text := func(s string) string {
		return mention.ReplaceAllString(strings.ReplaceAll(s, "0.0.0.0", "127.0.0.1"), "${1}$"+actual)
	}
	words := func(given []string) []string {
		local := make([]string, len(given))
		for i, word := range given {
			if local[i] = text(word); word == port && i > 0 && given[i-1] == "--port" {
				local[i] = actual
			}
		}
		return local
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if i == 0 {
			c.Command = r.site.Program
		}
		c.Image, c.Args, c.Local.Dir = "", words(c.Args), r.site.Dir
		for j := range c.Env {
			c.Env[j].Value = text(c.Env[j].Value)
		}
		for _, hook := range []*joustv1.LifecycleHook{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				hook.Exec.Command = words(hook.Exec.Command)
			}
		}
		for _, probe := range []*joustv1.WorkloadProbe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
			if probe != nil && probe.Exec != nil {
				probe.Exec.Command = words(probe.Exec.Command)
			}
		}
	}
	// A process has all of this machine's shared memory, so there is nothing to warn of.
	pod := &r.pod.Spec
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == sharedMemory })
	pod.Containers[0].VolumeMounts = slices.DeleteFunc(pod.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == sharedMemory })
}

// modernizeLlama rewrites the options that newer builds of llama.cpp exit on.
func (r *renderer) modernizeLlama(runner *joustv1.WorkloadContainer) (args []string) {
	knows := func(form string) bool {
		if r.isProcess() {
			return strings.Contains(r.site.Help(), form)
		}
		return strings.HasSuffix(runner.Image, "ggml-org/llama.cpp:server") // that tag follows the latest build
	}
	for i, arg := range runner.Args {
		now := []string{arg}
		switch arg {
		case "-fa", "--flash-attn":
			if bare := i+1 == len(runner.Args) || strings.HasPrefix(runner.Args[i+1], "-"); bare && knows("--flash-attn [on") {
				now = []string{arg, "on"}
			}
		case "--draft-max", "--draft-min":
			if renamed := strings.Replace(arg, "--draft", "--spec-draft-n", 1); knows(renamed) {
				now = []string{renamed}
			}
		}
		r.warned.add(!slices.Equal(now, []string{arg}), WarnArgRewritten, "args", "this llama-server takes %q in place of %q", strings.Join(now, " "), arg)
		args = append(args, now...)
	}
	return args
}

// ollamaScript does in the image, with ollama's own client, what `joust models load` does for a process.
const ollamaScript = `for try in $(seq 300); do ollama list >/dev/null 2>&1 && break; sleep 1; done
[ -n "$2" ] || exec ollama pull "$1"
echo "FROM $2" >/tmp/Modelfile && exec ollama create "$1" -f /tmp/Modelfile`

// loadIntoOllama holds a replica back until its server has the model, unless the user's own hook does that.
func (r *renderer) loadIntoOllama(runner *joustv1.WorkloadContainer) {
	if runner.Lifecycle.PostStart != nil || runner.Command == "" || !slices.Equal(runner.Args, []string{"serve"}) {
		return
	}
	command := []string{"sh", "-c", ollamaScript, "load"}
	if r.isProcess() {
		command = []string{r.site.Self, "models", "load", "--", fmt.Sprintf("127.0.0.1:%d", runner.Ports[0].Number)}
		// Replicas share one store with each other and the user's own ollama. None may clear out another's pull.
		runner.Env = slices.Insert(runner.Env, 0, joustv1.WorkloadEnvVar{Name: "OLLAMA_NOPRUNE", Value: "1"})
	}
	command = append(command, ServedName(r.models.Main), mountPath(r.models.Main))
	runner.Lifecycle.PostStart = &joustv1.LifecycleHook{Exec: joustv1.WorkloadExec{Command: command}}
}
