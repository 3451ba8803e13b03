package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/joust-dev/joust/integration/harness"
)

func TestWhatWasDroppedBetweenStartsIsPruned(t *testing.T) {
	t.Parallel()
	configs := func(names ...string) (text string) {
		for _, name := range names {
			text += fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n---\n", name)
		}
		return text
	}
	const (
		claim   = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n---\n"
		service = "{image: busybox, init: true, network_mode: none, command: sleep inf}"
		start   = harness.Allow + "k8s_yaml('all.yaml')\ndocker_compose('compose.yaml')\n"
	)
	s := asStack(harness.NewInCluster(t, harness.Files{
		"all.yaml":     configs("stays", "dropped", "moved", "remade") + claim + kubeServer("gone", "busybox", 0, ""),
		"compose.yaml": fmt.Sprintf("services: {kept: %s, left: %[1]s}", service),
		"Tiltfile":     start + "k8s_resource('gone', pod_readiness='ignore')",
	}))
	p := s.Project
	p.Up()
	p.Live()
	kept := s.running("kept")
	p.Daemon().Stop(os.Kill)

	p.Kubectl("delete", "configmap", "remade")
	p.Kubectl("create", "configmap", "remade")
	p.Write("all.yaml", configs("stays", "moved"))
	p.Write("compose.yaml", fmt.Sprintf("services: {kept: %s}", service))
	p.Write("Tiltfile", start+"k8s_resource(new_name='later', objects=['moved'], auto_init=False)")
	// They go in the order of their groups and kinds, so the Deployment is the last.
	p.Up().AwaitOutput("Deployment gone deleted")
	left := strings.Fields(p.Kubectl("get", "deployments,configmaps,pvc", "--field-selector=metadata.name!=kube-root-ca.crt", "-o", "jsonpath={..metadata.name} {..deletionTimestamp}"))
	if got := strings.Join(left, " "); got != "moved remade stays data" {
		t.Errorf("the namespace is left with %s", got)
	}
	harness.Eventually(t, "the dropped service to go", func() bool { return s.running("left") == "" })
	if p.Live("kept"); s.running("kept") != kept {
		t.Error("the other service was replaced")
	}
}
