package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/joust-dev/joust/internal/manifest"
)

func useKubeconfig(t *testing.T, server, token string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: dev,
contexts: [{name: dev, context: {cluster: kind-dev, user: me, namespace: mine}}, {name: prod, context: {cluster: live, user: boss}}],
clusters: [{name: kind-dev, cluster: {server: %[1]q, insecure-skip-tls-verify: true}}, {name: live, cluster: {server: %[1]q}}],
users: [{name: me, user: {token: %[2]s}}, {name: boss, user: {token: of-the-boss}}]}`, server, token)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
}

func configure(t *testing.T, c *Client, server, token string) {
	t.Helper()
	useKubeconfig(t, server, token)
	config, err := LoadConfig("", "")
	if err == nil {
		err = c.Configure(config)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestLoadConfig(t *testing.T) {
	useKubeconfig(t, "https://cluster.invalid", "mine")
	config, err := LoadConfig("", "other")
	if err != nil || config.Context != "dev" || config.Namespace != "other" || !config.Safe() {
		t.Fatalf("got %+v, %v", config, err)
	}
	if flat, _ := config.Flattened(); !strings.Contains(string(flat), "namespace: other") || strings.Contains(string(flat), "boss") {
		t.Errorf("the flattened copy is\n%s", flat)
	}
	if config, err = LoadConfig("prod", ""); err != nil || config.Namespace != "default" || config.Safe() {
		t.Errorf("got %+v, %v", config, err)
	}
	if _, err = LoadConfig("absent", ""); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("an unknown context gave %v", err)
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	if config, err = LoadConfig("", ""); err != nil || config.Context != "" || !config.Safe() {
		t.Errorf("no kubeconfig gave %+v, %v", config, err)
	}
}

func TestProductOf(t *testing.T) {
	home := t.TempDir()
	minikubeCA := clientcmdapi.Cluster{CertificateAuthority: filepath.Join(home, ".minikube", "ca.crt")}
	for _, c := range []struct {
		name    string
		cluster clientcmdapi.Cluster
		want    Product
	}{
		{name: "kind", want: ProductKind},
		{name: "kindred", want: ProductUnknown},
		{name: "colima-big", want: ProductColima},
		{"profile", minikubeCA, ProductMinikube},
		{"gke_project_zone_name", minikubeCA, ProductGKE},
		{"a.eu.eksctl.io", minikubeCA, ProductEKS},
		{"default", clientcmdapi.Cluster{LocationOfOrigin: filepath.Join(home, ".config", "k3d", "a.yaml")}, ProductK3d},
	} {
		if got := productOf(c.name, &c.cluster, home); got != c.want {
			t.Errorf("%s is %s, want %s", c.name, got, c.want)
		}
	}
}

func TestWatchOutlivesExpiryAndRotatedCredentials(t *testing.T) {
	var token, pod atomic.Value
	token.Store("first")
	pod.Store("a")
	expire := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != fmt.Sprint("Bearer ", token.Load()):
			http.Error(w, "who?", http.StatusUnauthorized)
		case !strings.HasSuffix(r.URL.Path, "/namespaces/mine/pods"):
			http.NotFound(w, r)
		case r.URL.Query().Has("watch"):
			select {
			case <-expire:
				_, _ = fmt.Fprint(w, `{"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}`)
			case <-r.Context().Done():
			}
		default:
			_, _ = fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "web", "uid": %q}}]}`, pod.Load())
		}
	}))
	defer server.Close()
	client := newClient("test")
	defer client.Disconnect(context.Canceled)
	configure(t, client, server.URL, "first")
	changed := make(chan struct{}, 1)
	watch := client.WatchPods("mine", PodQuery{Name: "web"}, changed)
	defer watch.Close()
	await := func(what string, done func(Pods) bool) {
		t.Helper()
		for !done(watch.Get()) {
			select {
			case <-changed:
			case <-time.After(time.Minute):
				t.Fatalf("never saw %s: %+v", what, watch.Get())
			}
		}
	}
	only := func(uid string) func(Pods) bool {
		return func(p Pods) bool { return p.Err == nil && len(p.Items) == 1 && string(p.Items[0].UID) == uid }
	}
	await("the first pod", only("a"))

	pod.Store("b")
	expire <- struct{}{}
	await("the pod that replaced it unseen", only("b"))

	token.Store("second")
	pod.Store("c")
	go func() {
		select {
		case expire <- struct{}{}:
		case <-t.Context().Done(): // the watch itself was refused
		}
	}()
	await("the refusal, with the last pod kept", func(p Pods) bool { return apierrors.IsUnauthorized(p.Err) && len(p.Items) == 1 })
	<-client.Suspect()
	configure(t, client, server.URL, "second")
	await("the pod after the new login", only("c"))
}

func TestThreeWayPatch(t *testing.T) {
	pod := func(containers string) *manifest.Object {
		objects, err := manifest.Parse("test", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: ["+containers+"]}}")
		if err != nil {
			t.Fatal(err)
		}
		recorded, err := withLastApplied(objects[0])
		if err != nil {
			t.Fatal(err)
		}
		return recorded
	}
	const declared = "{name: a, image: one, workingDir: /w, future: {list: [1]}}"
	live := pod("{name: a, image: one, workingDir: /w, future: {list: [1]}, imagePullPolicy: Always}")
	live.SetAnnotations(pod(declared).GetAnnotations())
	if patch, _, err := threeWayPatch(pod(declared), live); err != nil || string(patch) != "{}" {
		t.Errorf("what the cluster has added gives the patch %s, %v", patch, err)
	}
	patch, _, err := threeWayPatch(pod("{name: a, image: two, future: {list: [2]}}"), live)
	if want := `"containers":[{"future":{"list":[2]},"image":"two","name":"a","workingDir":null}]`; err != nil || !strings.Contains(string(patch), want) {
		t.Errorf("got %s, %v; want it to hold %s", patch, err, want)
	}
}

func TestOnlyImmutabilityReplaces(t *testing.T) {
	invalid := func(cause *field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, "x", field.ErrorList{cause})
	}
	spec := field.NewPath("spec")
	replaces := []error{
		invalid(field.Invalid(spec, "v", "field is immutable")),
		invalid(field.Forbidden(spec, "updates to statefulset spec for fields other than 'replicas' are forbidden")),
	}
	keeps := []error{
		nil,
		invalid(field.Forbidden(spec, "field can not be less than previous value")),
		apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "x", fmt.Errorf("a policy says that the field is immutable")),
	}
	for _, err := range slices.Concat(replaces, keeps) {
		if isImmutable(err) != slices.Contains(replaces, err) {
			t.Errorf("wrong about %v", err)
		}
	}
}
