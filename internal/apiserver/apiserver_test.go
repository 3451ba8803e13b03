package apiserver

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
	"github.com/joust-dev/joust/pkg/client"
)

// note is a namespaced kind.
type note struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (n *note) DeepCopyObject() runtime.Object { return apis.Clone(n) }

var _ = apis.Define[note](apis.Kind{GroupVersion: schema.GroupVersion{Group: "test.dev", Version: "v1"}, Name: "Note", Namespaced: true})

type fixture struct {
	*testing.T
	store  *store.Store
	server *Server
	client *client.Client
}

func start(t *testing.T) *fixture {
	f := &fixture{T: t, store: store.New()}
	var err error
	f.server, err = Start(NewHandler(f.store))
	f.must(err)
	t.Cleanup(func() { _ = f.server.Close() })
	f.client, err = client.New(f.server.Endpoint)
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) refused(err error, reason metav1.StatusReason) {
	f.Helper()
	if apierrors.ReasonForError(err) != reason {
		f.Errorf("got %v, want a refusal as %s", err, reason)
	}
}

func (f *fixture) patchCmd(name string, kind types.PatchType, query, body string) error {
	values, _ := url.ParseQuery(query)
	return f.client.Do(f.Context(), client.Request{
		Method: http.MethodPatch, Kind: apis.KindFor[tiltv1.Cmd](), Name: name, ContentType: string(kind), Query: values, Body: []byte(body),
	}, nil)
}

func newCmd(name string) *tiltv1.Cmd {
	return &tiltv1.Cmd{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tiltv1.CmdSpec{Args: []string{"ls"}}}
}

func TestSpecAndStatusAreWrittenApart(t *testing.T) {
	f, ctx := start(t), t.Context()
	const name = "(A) b:ü?"
	cmd := newCmd(name)
	cmd.Status.Ready = true
	f.must(f.client.Create(ctx, cmd))
	if store.Get[tiltv1.Cmd](f.store, name).Status.Ready {
		t.Error("create stored a status")
	}
	f.refused(f.client.Create(ctx, newCmd(name)), metav1.StatusReasonAlreadyExists)

	stale := apis.Clone(cmd)
	cmd.Spec.Dir, cmd.Status.Ready = "/ignored", true
	f.must(f.client.UpdateStatus(ctx, cmd))
	f.refused(f.client.Update(ctx, stale), metav1.StatusReasonConflict)
	f.must(f.patchCmd(name, types.StrategicMergePatchType, "", `{"spec": {"env": ["A=1"]}, "status": {"ready": false}}`))
	got, err := client.Get[tiltv1.Cmd](ctx, f.client, name)
	f.must(err)
	if !got.Status.Ready || got.Spec.Dir != "" || len(got.Spec.Env) != 1 || got.Generation != 2 {
		t.Errorf("got %+v", got)
	}
	f.refused(f.client.Delete(ctx, newCmd("")), metav1.StatusReasonNotFound)
	f.must(f.client.Delete(ctx, got))
	f.refused(f.client.Delete(ctx, got), metav1.StatusReasonNotFound)
}

func TestRefusedAndDryWritesChangeNothing(t *testing.T) {
	f := start(t)
	f.must(f.store.Put(newCmd("c")))
	before := store.Get[tiltv1.Cmd](f.store, "c")
	f.must(f.patchCmd("c", types.MergePatchType, "dryRun=All", `{"spec": {"dir": "/x"}}`))
	f.refused(f.patchCmd("c", types.MergePatchType, "dryRun=All", `{"spec": {"args": null}}`), metav1.StatusReasonInvalid)
	f.refused(f.patchCmd("c", types.MergePatchType, "fieldValidation=Strict", `{"spec": {"dirr": "/x"}}`), metav1.StatusReasonInvalid)
	f.refused(f.patchCmd("c", types.MergePatchType, "", `{"metadata": {"labels": {"a b": "c"}}}`), metav1.StatusReasonInvalid)
	f.refused(f.patchCmd("c", types.MergePatchType, "", `{"metadata": {"name": "d"}}`), metav1.StatusReasonBadRequest)
	f.refused(f.patchCmd("absent", types.JSONPatchType, "", `[]`), metav1.StatusReasonNotFound)
	if store.Get[tiltv1.Cmd](f.store, "c") != before {
		t.Error("the object was written")
	}

	huge := httptest.NewRequest(http.MethodPost, "/apis/tilt.dev/v1alpha1/cmds", strings.NewReader(strings.Repeat(" ", maxBodyBytes+1)))
	answer := httptest.NewRecorder()
	NewHandler(f.store).ServeHTTP(answer, huge)
	if answer.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a huge body got status %d", answer.Code)
	}
}

func TestServerSideApplyTracksOwners(t *testing.T) {
	f := start(t)
	apply := func(query, spec string) error {
		return f.patchCmd("c", types.ApplyYAMLPatchType, query, "{apiVersion: tilt.dev/v1alpha1, kind: Cmd, metadata: {name: c}, spec: "+spec+"}")
	}
	f.must(apply("fieldManager=a", "{args: [ls], dir: /a, stopGracePeriod: 3s}"))
	f.refused(apply("fieldManager=b", "{dir: /b}"), metav1.StatusReasonConflict)
	f.must(apply("fieldManager=b&force=true", "{dir: /b}"))
	f.must(apply("fieldManager=a", "{args: [pwd]}"))
	if spec := store.Get[tiltv1.Cmd](f.store, "c").Spec; spec.Dir != "/b" || spec.Args[0] != "pwd" || spec.StopGracePeriod.Duration != 0 {
		t.Errorf("got %+v", spec)
	}
}

func TestEveryKindCanBeListedAndApplied(t *testing.T) {
	f := start(t)
	for _, kind := range apis.Kinds() {
		f.must(f.client.Do(t.Context(), client.Request{Kind: kind}, kind.NewList()))
		err := f.client.Do(t.Context(), client.Request{
			Method: http.MethodPatch, Kind: kind, Namespace: "default", Name: "x",
			ContentType: string(types.ApplyYAMLPatchType), Query: url.Values{"fieldManager": {"test"}},
			Body: []byte("{apiVersion: " + kind.GroupVersion.String() + ", kind: " + kind.Name + ", metadata: {name: x}}"),
		}, nil)
		if applied := err == nil || apierrors.IsInvalid(err); applied == kind.ReadOnly || kind.ReadOnly && !apierrors.IsMethodNotSupported(err) {
			t.Errorf("%s: %v", kind.Name, err)
		}
	}
}

func TestApplyingASecretAgainLeavesNoCopy(t *testing.T) {
	f := start(t)
	f.must(f.store.Put(&joustv1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "s"}, Spec: joustv1.SecretSpec{Data: map[string]joustv1.SecretValue{"key": "hunter2"}},
	}))
	var answer json.RawMessage
	f.must(f.client.Do(t.Context(), client.Request{
		Method: http.MethodPatch, Kind: apis.KindFor[joustv1.Secret](), Name: "s", ContentType: string(types.MergePatchType),
		Body: []byte(`{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}},
			"spec": {"data": {"key": "hunter2"}}}`),
	}, &answer))
	if strings.Contains(string(answer), "hunter2") {
		t.Errorf("got %s", answer)
	}
}

func TestPatchesFromManyClientsAreAllKept(t *testing.T) {
	f := start(t)
	f.must(f.store.Put(newCmd("c")))
	const clients = 16
	var all sync.WaitGroup
	for i := range clients {
		all.Go(func() {
			if err := f.patchCmd("c", types.MergePatchType, "", `{"metadata": {"labels": {"l`+strconv.Itoa(i)+`": "x"}}}`); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if labels := store.Get[tiltv1.Cmd](f.store, "c").Labels; len(labels) != clients {
		t.Errorf("got %v", labels)
	}
}

func TestDeleteCollectsChildrenUnlessOrphaned(t *testing.T) {
	f := start(t)
	for _, policy := range []string{"Background", "Orphan"} {
		owner := newCmd("owner")
		f.must(f.store.Put(owner))
		f.must(f.store.PutChild(owner, newCmd("child")))
		f.must(f.client.Do(t.Context(), client.Request{
			Method: http.MethodDelete, Kind: apis.KindOf(owner), Name: "owner", Query: url.Values{"propagationPolicy": {policy}},
		}, nil))
		if kept := store.Get[tiltv1.Cmd](f.store, "child") != nil; kept != (policy == "Orphan") {
			t.Errorf("%s: child kept: %v", policy, kept)
		}
	}
}

func TestNamespacesKeepNamesApart(t *testing.T) {
	f, ctx := start(t), t.Context()
	for _, namespace := range []string{"a", "b"} {
		f.must(f.client.Create(ctx, &note{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "n"}}))
	}
	f.must(f.client.Do(ctx, client.Request{Method: http.MethodDelete, Kind: apis.KindFor[note](), Namespace: "a"}, nil))
	_, err := client.Get[note](ctx, f.client, "a/n")
	f.refused(err, metav1.StatusReasonNotFound)
	if left, err := client.List[note](ctx, f.client, ""); err != nil || len(left) != 1 || left[0].Namespace != "b" {
		t.Errorf("got %v, %v", left, err)
	}
}

func TestOnlyTheTokenGetsIn(t *testing.T) {
	f := start(t)
	for _, token := range []string{"", f.server.Endpoint.Token[1:]} {
		endpoint := f.server.Endpoint
		endpoint.Token = token
		stranger, err := client.New(endpoint)
		f.must(err)
		_, err = client.List[tiltv1.Cmd](t.Context(), stranger, "")
		f.refused(err, metav1.StatusReasonUnauthorized)
	}
}

func TestPublishSharesTheKubeconfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dev", "config")
	t.Setenv("JOUST_CONFIG", path)
	reach := func(port int) error {
		c, err := client.Find(port)
		if err == nil {
			_, err = client.List[tiltv1.Cmd](t.Context(), c, "")
		}
		return err
	}
	old, successor, other := start(t), start(t), start(t)
	old.must(old.server.Publish(1))
	other.must(other.server.Publish(client.DefaultPort))
	successor.must(successor.server.Publish(1))
	old.must(old.server.Close())
	old.must(reach(1))
	old.must(successor.server.Close())
	if err := reach(1); !errors.As(err, new(*client.NotRunningError)) {
		t.Errorf("after the daemon's end: %v", err)
	}
	old.must(reach(client.DefaultPort))
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func BenchmarkStart(b *testing.B) {
	b.Setenv("JOUST_CONFIG", filepath.Join(b.TempDir(), "config"))
	for b.Loop() {
		server, err := Start(NewHandler(store.New()))
		if err != nil {
			b.Fatal(err)
		}
		if err := errors.Join(server.Publish(1), server.Close()); err != nil {
			b.Fatal(err)
		}
	}
}
