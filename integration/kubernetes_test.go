package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// kubeServer is a Deployment that answers on port 8000. Its container has the extra fields too.
func kubeServer(name, image string, replicas int, extra string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - {name: main, image: %[2]s, imagePullPolicy: IfNotPresent, ports: [{name: http, containerPort: 8000}], %[4]s}
---
`, name, image, replicas, extra)
}

// kubeServing is the command of a container that serves what the shell makes of text.
func kubeServing(text string) string {
	return `command: [sh, -c, 'trap exit TERM; mkdir -p /www; printf %s "` + text + `" >/www/index.html; httpd -f -p 8000 -h /www & wait']`
}

// kubeField reads a field of an object in the cluster; it is empty if there is no such object.
func kubeField(p *harness.Project, object, path string) string {
	p.T.Helper()
	return p.Kubectl("get", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

func kubeUID(p *harness.Project, object string) string {
	p.T.Helper()
	return kubeField(p, object, ".metadata.uid")
}

func kubeAwaitLog(p *harness.Project, resource, text string) {
	p.T.Helper()
	harness.Eventually(p.T, "the log of "+resource+" to hold "+text, func() bool { return strings.Contains(p.Try("logs", resource).Stdout, text) })
}

func kubeAwaitReady(p *harness.Project, resource string, pods int) []string {
	p.T.Helper()
	return p.AwaitResource(resource, "ready pods", func(s *joustv1.ResourceStatus) bool {
		return s.Ready && !s.Busy() && len(s.CurrentPods) == pods && int(s.ReadyReplicas) == pods
	}).CurrentPods
}

func kubeAwaitFailure(p *harness.Project, resource, text string) {
	p.T.Helper()
	p.AwaitResource(resource, "a failure that says "+text, func(s *joustv1.ResourceStatus) bool {
		return !s.Busy() && s.Failure != nil && strings.Contains(s.Failure.Message, text)
	})
}

func TestKubernetesExample(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "python3")
	p := harness.Example(t, "kubernetes").UseCluster()
	web, notes := harness.FreePort(t), harness.FreePort(t)
	p.Env = append(p.Env, fmt.Sprint("WEB_PORT=", web), fmt.Sprint("NOTES_PORT=", notes))
	p.Write("Tiltfile", harness.Allow+p.Read("Tiltfile"))
	servedBy := func(greeting, not string) (pod string) {
		t.Helper()
		harness.Eventually(t, greeting+" from another pod than "+not, func() (ok bool) {
			pod, ok = strings.CutPrefix(harness.Fetch(web, "/"), greeting+" from ")
			return ok && pod != not
		})
		return pod
	}
	p.Up()
	harness.AwaitPage(t, notes, "/", "Served from this machine.\n")
	for _, pod := range kubeAwaitReady(p, "web", 2) {
		kubeAwaitLog(p, "web", pod+" is serving")
	}
	kubeAwaitLog(p, "migrate", "created table orders")

	first := servedBy("Hello", "")
	p.Kubectl("delete", "pod", first, "--wait=false")
	servedBy("Hello", first)

	p.Write("web.yaml", strings.Replace(p.Read("web.yaml"), "Hello", "Welcome", 1))
	servedBy("Welcome", "")
	p.Live()

	// A second start writes nothing, and finds the pods again.
	versions := func() string {
		return p.Kubectl("get", "deployment/web", "job/migrate", "-o", "jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {end}") +
			kubeField(p, "configmap/greeting", ".metadata.resourceVersion")
	}
	before := versions()
	p.Daemon().Stop(os.Interrupt)
	if harness.Listening(web) {
		t.Error("the forwarded port outlived the daemon")
	}
	p.Up()
	servedBy("Welcome", "")
	p.Live()
	if after := versions(); after != before {
		t.Errorf("a second start changed the cluster from %q to %q", before, after)
	}
}

func TestKubernetesDeploysSafely(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	const claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}\n---\n"
	config := func(name, word string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {WORD: %s}\n---\n", name, word)
	}
	server := kubeServer("web", "busybox", 1, kubeServing("$WORD")+", envFrom: [{configMapRef: {name: words}}], fieldOfTheFuture: {a: [1]}")
	p := harness.NewInCluster(t, harness.Files{
		"web.yaml":    server + claim,
		"config.yaml": config("words", "one") + config("dropped", "x"),
		"Tiltfile": harness.Allow + fmt.Sprintf(`
k8s_yaml(['web.yaml', 'config.yaml'])
k8s_resource('web', objects=['data:persistentvolumeclaim'], port_forwards=%d)`, port),
	})
	p.Up()
	harness.AwaitPage(t, port, "/", "one")
	p.Live()
	kubeAwaitLog(p, "web", "fieldOfTheFuture")
	data, deployment := kubeUID(p, "pvc/data"), kubeUID(p, "deployment/web")
	keepsClaim := func(after string) {
		t.Helper()
		if kubeUID(p, "pvc/data") != data || kubeField(p, "pvc/data", ".metadata.deletionTimestamp") != "" {
			t.Fatalf("the claim was deleted by %s", after)
		}
	}

	// A config of another resource rolls the pods, and a dropped object is pruned.
	p.Write("config.yaml", config("words", "two"))
	harness.AwaitPage(t, port, "/", "two")
	p.Live()
	if kubeUID(p, "configmap/dropped") != "" {
		t.Error("an object that the YAML has dropped is still there")
	}

	// A change that is both immutable and invalid must not cost the object.
	relabelled := strings.ReplaceAll(server, "app: web", "part: web")
	p.Write("web.yaml", strings.Replace(relabelled, "replicas: 1", "replicas: -1", 1)+claim)
	kubeAwaitFailure(p, "web", "spec.replicas")
	if kubeUID(p, "deployment/web") != deployment {
		t.Fatal("an invalid change replaced the Deployment")
	}
	p.Write("web.yaml", server+strings.Replace(claim, "ReadWriteOnce", "ReadWriteMany", 1))
	kubeAwaitFailure(p, "web", "would lose data")
	keepsClaim("a change to an immutable field")

	p.Write("web.yaml", relabelled+claim)
	p.Live()
	replaced := kubeUID(p, "deployment/web")
	if replaced == deployment {
		t.Error("a new selector did not replace the Deployment")
	}

	p.Run("trigger", "web")
	p.Live()
	if kubeUID(p, "deployment/web") == replaced {
		t.Error("a trigger did not restart the Deployment")
	}
	keepsClaim("a trigger")
	harness.AwaitPage(t, port, "/", "two")

	p.Run("disable", "web")
	kubeAwaitLog(p, "web", "Deployment web deleted")
	keepsClaim("disabling")
	harness.Eventually(t, "the port to close", func() bool { return !harness.Listening(port) })
}

func TestKubernetesCustomDeploy(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {WORD: made-up-password}\n"
	server := func(text string) string { return kubeServer("web", "busybox", 1, kubeServing(text)) + secret }
	p := harness.NewInCluster(t, harness.Files{
		"web.yaml":       server("one"),
		"www/synced.txt": "first",
		"Tiltfile": harness.Allow + fmt.Sprintf(`
k8s_custom_deploy('app', deps=['web.yaml', 'www'], container_selector='main', live_update=[sync('www', '/www')],
    apply_cmd='echo run >>runs; echo using made-up-password >&2; kubectl apply -f web.yaml -o yaml',
    delete_cmd='kubectl delete --ignore-not-found -f web.yaml')
k8s_resource('app', port_forwards='%d:8000')
update_settings(k8s_upsert_timeout_secs=120)`, port),
	})
	wantRuns := func(n int, when string) {
		t.Helper()
		p.Live()
		if got := strings.Count(p.Read("runs"), "run"); got != n {
			t.Fatalf("the command has run %d times %s, want %d", got, when, n)
		}
	}
	p.Up()
	harness.AwaitPage(t, port, "/", "one")
	wantRuns(1, "at first")
	if log := p.Run("logs", "app"); !strings.Contains(log, "using [redacted secret login:WORD]") {
		t.Errorf("the Secret is not scrubbed from:\n%s", log)
	}

	p.Daemon().Stop(os.Kill)
	p.Up()
	harness.AwaitPage(t, port, "/", "one")
	wantRuns(1, "after a second start")

	// This image is not ours, so the agent is brought in through its shell.
	p.Write("www/synced.txt", "second")
	harness.AwaitPage(t, port, "/synced.txt", "second")
	wantRuns(1, "after a sync")

	p.Write("web.yaml", server("two"))
	harness.AwaitPage(t, port, "/", "two")
	wantRuns(2, "after an edit")
}

func TestKubernetesObjectsMadeByHand(t *testing.T) {
	t.Parallel()
	port, taken := harness.FreePort(t), harness.FreePort(t)
	p := harness.NewInCluster(t, harness.Files{"Tiltfile": "local_resource('idle', 'true')"})
	apply := func(kind, name, spec string) {
		t.Helper()
		p.RunInput(fmt.Sprintf("{apiVersion: tilt.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec), "apply", "-f", "-")
	}
	forwardStatus := func(name string) tiltv1.ForwardStatus {
		if f := harness.Get[tiltv1.PortForward](p, "portforward", name); f != nil && len(f.Status.ForwardStatuses) > 0 {
			return f.Status.ForwardStatuses[0]
		}
		return tiltv1.ForwardStatus{}
	}
	p.Up()

	script := `command: [sh, -c, 'trap exit TERM; echo run-$(cat /runs/count 2>/dev/null | wc -l); echo >>/runs/count; mkdir -p /www; printf hello >/www/index.html;` +
		` httpd -p 8000 -h /www; sleep 9999 & wait'], readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}, volumeMounts: [{name: runs, mountPath: /runs}]`
	server := strings.Replace(kubeServer("web", "busybox", 1, script), "      containers:", "      volumes: [{name: runs, emptyDir: {}}]\n      containers:", 1)
	apply("KubernetesApply", "web", fmt.Sprintf("{yaml: %q}", server))
	var pod tiltv1.Pod
	harness.Eventually(t, "a ready pod in the discovery", func() bool {
		if d := harness.Get[tiltv1.KubernetesDiscovery](p, "kubernetesdiscovery", "web"); d != nil && len(d.Status.Pods) == 1 {
			pod = d.Status.Pods[0]
		}
		return len(pod.Containers) == 1 && pod.Containers[0].Ready
	})
	if pod.AncestorUID != kubeUID(p, "deployment/web") || pod.Owner.Kind != "ReplicaSet" || pod.Status != "Running" || pod.Node == "" {
		t.Errorf("the pod is reported as %+v", pod)
	}

	// A connection made before there is a Service is held until it can be served.
	apply("PortForward", "front", fmt.Sprintf("{forwards: [{localPort: %d, containerPort: 80, service: front}]}", port))
	harness.Eventually(t, "the forward to say what it lacks", func() bool { return strings.Contains(forwardStatus("front").Error, "Service front") })
	held, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = held.Close() }()
	if _, err := io.WriteString(held, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	const service = "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}"
	apply("KubernetesApply", "front", fmt.Sprintf("{yaml: %q}", service))
	if reply, _ := io.ReadAll(held); !strings.HasSuffix(string(reply), "hello") {
		t.Errorf("the held connection got %q", reply)
	}

	// A port that is taken is reported, and forwarded once it is free.
	apply("PortForward", "holder", fmt.Sprintf("{podName: absent, forwards: [{localPort: %d, containerPort: 8000}]}", taken))
	harness.Eventually(t, "the missing pod to be reported", func() bool { return strings.Contains(forwardStatus("holder").Error, "pod absent") })
	apply("PortForward", "second", fmt.Sprintf("{podName: %s, forwards: [{localPort: %d, containerPort: 8000}]}", pod.Name, taken))
	harness.Eventually(t, "the taken port to be reported", func() bool { return strings.Contains(forwardStatus("second").Error, "cannot forward") })
	p.Run("delete", "portforward", "holder")
	harness.AwaitPage(t, taken, "/", "hello")

	// The log goes on over a restart, with each run's line once.
	p.TryKubectl("exec", pod.Name, "--", "kill", "1")
	var runs []string
	harness.Eventually(t, "the second run's line", func() bool {
		runs = slices.DeleteFunc(strings.Fields(p.Run("logs")), func(word string) bool { return !strings.HasPrefix(word, "run-") })
		return slices.Contains(runs, "run-1")
	})
	if !slices.Equal(runs, []string{"run-0", "run-1"}) {
		t.Errorf("the log has %v", runs)
	}

	p.Run("delete", "kubernetesapply", "web")
	harness.Eventually(t, "the Deployment to go", func() bool { return kubeUID(p, "deployment/web") == "" })
}

func TestKubernetesCustomKindWaitsForItsDefinition(t *testing.T) {
	t.Parallel()
	p := harness.NewInCluster(t, harness.Files{"Tiltfile": harness.Allow + `
k8s_kind('Widget', pod_readiness='wait')
k8s_yaml('all.yaml')
update_settings(k8s_upsert_timeout_secs=120)`})
	group := p.Namespace + ".example"
	t.Cleanup(func() { p.TryKubectl("delete", "crd", "widgets."+group, "--wait=false") })
	p.Write("all.yaml", fmt.Sprintf(`{apiVersion: %[1]s/v1, kind: Widget, metadata: {name: gadget}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, group))
	p.Up()
	p.AwaitResource("gadget", "an applied Widget", func(s *joustv1.ResourceStatus) bool { return s.Update == tiltv1.UpdateStatusOK })

	// As an operator would: the Widget owns a Deployment, which owns a ReplicaSet, which owns the pod.
	uid := harness.Get[tiltv1.KubernetesDiscovery](p, "kubernetesdiscovery", "gadget").Spec.Watches[0].UID
	owner := fmt.Sprintf("{name: made, ownerReferences: [{apiVersion: %s/v1, kind: Widget, name: gadget, uid: %s}]}", group, uid)
	p.Write("made.yaml", strings.Replace(kubeServer("made", "busybox", 1, kubeServing("x")), "{name: made}", owner, 1))
	p.Kubectl("apply", "--validate=false", "-f", "made.yaml")
	if pods := kubeAwaitReady(p, "gadget", 1); !strings.HasPrefix(pods[0], "made-") {
		t.Errorf("found the pods %v", pods)
	}
}
