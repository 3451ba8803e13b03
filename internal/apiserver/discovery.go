package apiserver

import (
	"io"
	"net/http"
	goruntime "runtime"
	"strings"
	"sync"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/pkg/apis"
)

const protobufV2 = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"

// newDiscovery serves everything that is not an object: groups, kinds, schemas and health.
func newDiscovery(kinds []*apis.Kind) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", notFound)
	serveJSON := func(path string, value any) {
		serve := func(w http.ResponseWriter, _ *http.Request) { responsewriters.WriteRawJSON(http.StatusOK, value, w) }
		mux.HandleFunc("GET "+path, serve)
		mux.HandleFunc("GET "+path+"/{$}", serve)
	}
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	}
	// Clients choose features by this version, so it is that of the libraries.
	serveJSON("/version", version.Info{
		Major: "1", Minor: "37", GitVersion: "v1.37.0+joust",
		GoVersion: goruntime.Version(), Compiler: goruntime.Compiler, Platform: goruntime.GOOS + "/" + goruntime.GOARCH,
	})
	serveJSON("/api", metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{}})

	byVersion := map[schema.GroupVersion][]*apis.Kind{}
	groups := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, k := range kinds {
		if gv := k.GroupVersion; byVersion[gv] == nil {
			only := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
			group := metav1.APIGroup{Name: gv.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only}
			groups.Groups = append(groups.Groups, group)
			group.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
			serveJSON("/apis/"+gv.Group, group)
		}
		byVersion[k.GroupVersion] = append(byVersion[k.GroupVersion], k)
	}
	serveJSON("/apis", groups)

	v3Index := map[string]map[string]string{}
	for gv, kinds := range byVersion {
		path := "apis/" + gv.String()
		serveJSON("/"+path, resourceList(gv, kinds))
		v3Index[path] = map[string]string{"serverRelativeURL": "/openapi/v3/" + path}
		mux.Handle("GET /openapi/v3/"+path, document("application/json", func() ([]byte, error) { return apischema.OpenAPIV3(kinds) }))
	}
	serveJSON("/openapi/v3", map[string]any{"paths": v3Index})
	mux.Handle("GET /openapi/v2", openAPIV2(kinds))
	return mux
}

func resourceList(gv schema.GroupVersion, kinds []*apis.Kind) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: gv.String()}
	for _, k := range kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.Plural, SingularName: k.Singular(), ShortNames: k.ShortNames, Kind: k.Name, Namespaced: k.Namespaced,
			Verbs: apischema.Verbs,
		})
		if k.ReadOnly {
			list.APIResources[len(list.APIResources)-1].Verbs = []string{"get", "list", "watch"}
			continue
		}
		if isScalable(k) {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: k.Plural + "/" + scaleSubresource, Group: "autoscaling", Version: "v1", Kind: "Scale",
				Namespaced: k.Namespaced, Verbs: []string{"get", "patch", "update"},
			})
		}
		if k.HasStatus() {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: k.Plural + "/status", Kind: k.Name, Namespaced: k.Namespaced, Verbs: []string{"get", "patch", "update"},
			})
		}
	}
	return list
}

func openAPIV2(kinds []*apis.Kind) http.HandlerFunc {
	asJSON := document("application/json", func() ([]byte, error) { return apischema.OpenAPIV2(kinds) })
	asProtobuf := document(protobufV2, func() ([]byte, error) {
		text, err := apischema.OpenAPIV2(kinds)
		if err != nil {
			return nil, err
		}
		doc, err := openapiv2.ParseDocument(text)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(doc)
	})
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept"), "+protobuf") {
			asProtobuf(w, r)
		} else {
			asJSON(w, r)
		}
	}
}

// document serves what build makes on the first request.
func document(mediaType string, build func() ([]byte, error)) http.HandlerFunc {
	build = sync.OnceValues(build)
	return func(w http.ResponseWriter, _ *http.Request) {
		data, err := build()
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write(data) // a client that has left needs no answer
	}
}
