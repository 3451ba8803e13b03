package apiserver

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
	"github.com/joust-dev/joust/pkg/client"
)

func TestInformer(t *testing.T) {
	f := start(t)
	f.must(f.store.Put(newCmd("first")))
	e := f.server.Endpoint
	api, err := dynamic.NewForConfig(&rest.Config{Host: e.URL, BearerToken: e.Token, TLSClientConfig: rest.TLSClientConfig{CAData: e.Certificate}})
	f.must(err)
	cmds := api.Resource(apis.KindFor[tiltv1.Cmd]().GVR())
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return cmds.List(ctx, o) },
		WatchFuncWithContext: cmds.Watch,
	}, &unstructured.Unstructured{}, 0)
	seen := make(chan string, 8)
	note := func(what string, obj any) { seen <- what + " " + obj.(*unstructured.Unstructured).GetName() }
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { note("added", obj) },
		UpdateFunc: func(_, obj any) { note("changed", obj) },
		DeleteFunc: func(obj any) { note("deleted", obj) },
	})
	f.must(err)
	go informer.RunWithContext(t.Context())
	expect := func(want string) {
		t.Helper()
		if got := <-seen; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	expect("added first")
	f.must(store.Update(f.store, "first", func(c *tiltv1.Cmd) { c.Status.Ready = true }))
	expect("changed first")
	f.store.Delete(newCmd("first"))
	expect("deleted first")
}

func TestWatchFollowsASelector(t *testing.T) {
	f := start(t)
	label := func(name, team string) {
		cmd := newCmd(name)
		cmd.Labels = map[string]string{"team": team}
		f.must(f.store.Put(cmd))
	}
	label("a", "blue")
	label("b", "red")
	var got []string
	blue := client.Request{Kind: apis.KindFor[tiltv1.Cmd](), Query: url.Values{"labelSelector": {"team=blue"}}}
	for event, err := range client.Watch[tiltv1.Cmd](t.Context(), f.client, blue) {
		f.must(err)
		got = append(got, fmt.Sprint(event.Type, " ", event.Object.Name))
		if event.Type == watch.Bookmark {
			label("b", "blue")
			label("c", "red")
			label("a", "red")
		}
		if event.Type == watch.Deleted {
			break
		}
	}
	if want := "[ADDED a BOOKMARK  ADDED b DELETED a]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestWatchResumesAndSendsBookmarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, store: store.New()}
		cmds := &storage{store: f.store, kind: apis.KindFor[tiltv1.Cmd]()}
		watchAfter := func(version string) (watch.Interface, error) {
			return cmds.Watch(t.Context(), &internalversion.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		}
		first := newCmd("first")
		f.must(f.store.Put(first))
		f.must(f.store.Put(newCmd("missed")))
		w, err := watchAfter(first.ResourceVersion)
		f.must(err)
		if e := <-w.ResultChan(); e.Type != watch.Added || e.Object.(apis.Object).GetName() != "missed" {
			t.Errorf("got %+v", e)
		}
		var last *tiltv1.ConfigMap
		for i := range 5000 {
			last = &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}}
			f.must(f.store.Put(last))
		}
		if e := <-w.ResultChan(); e.Type != watch.Bookmark || e.Object.(apis.Object).GetResourceVersion() != last.ResourceVersion {
			t.Errorf("got %+v", e)
		}
		for _, version := range []string{first.ResourceVersion, "999999"} {
			_, err = watchAfter(version)
			f.refused(err, metav1.StatusReasonExpired)
		}
	})
}
