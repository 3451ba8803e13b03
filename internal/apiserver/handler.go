// Package apiserver serves the store as a Kubernetes API, for kubectl, client-go and the CLI.
//
// It uses the request handlers of k8s.io/apiserver without its generic server, which is slow
// to start. Schemes, schemas and field managers are built when a request first needs them.
package apiserver

import (
	"context"
	"net/http"
	"sync"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

const (
	// maxBodyBytes leaves room for a KubernetesApply that holds a large chart.
	maxBodyBytes = 16 << 20
	// minWatchTime is how long a watch with no time-out of its own lasts, at least.
	minWatchTime = 30 * time.Minute
)

// NewHandler returns the API over s. It checks no credentials.
func NewHandler(s *store.Store) http.Handler {
	routes := sync.OnceValue(func() *router { return newRouter(s) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := panics.Catch(func() error { routes().ServeHTTP(w, r); return nil }); err != nil {
			writeError(w, apierrors.NewInternalError(err))
		}
	})
}

type router struct {
	paths     *request.RequestInfoFactory
	endpoints map[endpointKey]*endpoint
	discovery http.Handler
}

type endpointKey struct {
	resource    schema.GroupVersionResource
	subresource string
}

// endpoint serves one kind, or a subresource of it.
type endpoint struct {
	storage    *storage
	readScope  *handlers.RequestScope
	writeScope func() (*handlers.RequestScope, error)
}

// The library's own limit is a variable, and by default there is none.
var limitJSONPatches = sync.OnceFunc(func() { jsonpatch.AccumulatedCopySizeLimit = maxBodyBytes })

func newRouter(s *store.Store) *router {
	limitJSONPatches()
	kinds := apis.Kinds()
	rt := &router{
		paths:     &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis"), GrouplessAPIPrefixes: sets.NewString()},
		endpoints: map[endpointKey]*endpoint{},
		discovery: newDiscovery(kinds),
	}
	scheme := newScheme(kinds)
	codecs := textCodecs{serializer.NewCodecFactory(scheme)}
	for _, k := range kinds {
		rt.endpoints[endpointKey{k.GVR(), ""}] = newEndpoint(&storage{store: s, kind: k}, scheme, codecs)
		if isScalable(k) {
			rt.endpoints[endpointKey{k.GVR(), scaleSubresource}] = &endpoint{storage: &storage{store: s, kind: k}}
		}
		if k.HasStatus() {
			rt.endpoints[endpointKey{k.GVR(), "status"}] = newEndpoint(&storage{store: s, kind: k, status: true}, scheme, codecs)
		}
	}
	return rt
}

func newScheme(kinds []*apis.Kind) *runtime.Scheme {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	for _, k := range kinds {
		if !scheme.IsVersionRegistered(k.GroupVersion) {
			metav1.AddToGroupVersion(scheme, k.GroupVersion)
		}
		scheme.AddKnownTypeWithName(k.GVK(), k.New())
		scheme.AddKnownTypeWithName(k.GroupVersion.WithKind(k.Name+"List"), k.NewList())
	}
	return scheme
}

// textCodecs leaves out protobuf, which the kinds do not have.
type textCodecs struct{ serializer.CodecFactory }

func (c textCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	var text []runtime.SerializerInfo
	for _, info := range c.CodecFactory.SupportedMediaTypes() {
		if info.EncodesAsText {
			text = append(text, info)
		}
	}
	return text
}

func newEndpoint(st *storage, scheme *runtime.Scheme, codecs textCodecs) *endpoint {
	k := st.kind
	scope := &handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !k.Namespaced},
		Serializer: codecs, ParameterCodec: metav1.ParameterCodec,
		Creater: scheme, Convertor: scheme, Defaulter: scheme, Typer: scheme, UnsafeConvertor: scheme,
		Authorizer:     authorizer.AuthorizerFunc(allow),
		TableConvertor: st,
		Resource:       k.GVR(), Kind: k.GVK(),
		MetaGroupVersion: metav1.SchemeGroupVersion,
		// There is one version of each kind, so it serves as the internal one too.
		HubGroupVersion:     k.GroupVersion,
		MaxRequestBodyBytes: maxBodyBytes,
	}
	kept := fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
	if st.status {
		scope.Subresource = "status"
		kept = fieldpath.NewSet(fieldpath.MakePathOrDie("spec"), fieldpath.MakePathOrDie("metadata"))
	}
	return &endpoint{storage: st, readScope: scope, writeScope: sync.OnceValues(func() (*handlers.RequestScope, error) {
		converter, err := managedfields.NewTypeConverter(apischema.Definitions(k), false)
		if err != nil {
			return nil, err
		}
		unwritten := fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{
			fieldpath.APIVersion(k.GroupVersion.String()): kept,
		})
		managed := *scope
		managed.FieldManager, err = managedfields.NewDefaultFieldManager(
			converter, scheme, scheme, scheme, k.GVK(), k.GroupVersion, scope.Subresource, unwritten)
		return &managed, err
	})}
}

// allow is the policy for a client that has shown the token.
func allow(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	return authorizer.DecisionAllow, "", nil
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, err := rt.paths.NewRequestInfo(r)
	if err != nil {
		writeError(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	if !info.IsResourceRequest {
		rt.discovery.ServeHTTP(w, r)
		return
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	e := rt.endpoints[endpointKey{resource, info.Subresource}]
	if e == nil || len(info.Parts) > 3 || !fitsScope(info, e.storage.kind) {
		notFound(w, r)
		return
	}
	serve, err := e.handler(info)
	if err != nil {
		writeError(w, err)
		return
	}
	// The handlers expect what the generic server's filters would have put in the context.
	ctx := audit.WithAuditContext(request.WithRequestInfo(request.WithReceivedTimestamp(r.Context(), time.Now()), info))
	serve(w, r.WithContext(warning.WithWarningRecorder(ctx, warnings{w.Header()})))
}

func fitsScope(info *request.RequestInfo, k *apis.Kind) bool {
	if info.Namespace != "" {
		return k.Namespaced
	}
	return !k.Namespaced || info.Verb == "list" || info.Verb == "watch"
}

func (e *endpoint) handler(info *request.RequestInfo) (http.HandlerFunc, error) {
	st := e.storage
	switch {
	case info.Subresource == scaleSubresource:
		return func(w http.ResponseWriter, r *http.Request) { st.serveScale(w, r, info) }, nil
	case info.Verb == "get":
		return handlers.GetResource(st, e.readScope), nil
	case info.Verb == "list" || info.Verb == "watch":
		return handlers.ListResource(st, st, e.readScope, info.Verb == "watch", minWatchTime), nil
	case st.kind.ReadOnly:
		return nil, apierrors.NewMethodNotSupported(st.resource(), info.Verb)
	case info.Verb == "delete" && !st.status:
		return handlers.DeleteResource(st, true, e.readScope, nil), nil
	case info.Verb == "deletecollection":
		return handlers.DeleteCollection(st, true, e.readScope, nil), nil
	}
	scope, err := e.writeScope()
	switch {
	case err != nil:
		return nil, err
	case info.Verb == "create" && info.Name == "":
		return handlers.CreateResource(st, scope, nil), nil
	case info.Verb == "update":
		return handlers.UpdateResource(st, scope, nil), nil
	case info.Verb == "patch":
		return handlers.PatchResource(st, scope, nil, apischema.PatchTypes), nil
	}
	return nil, apierrors.NewMethodNotSupported(st.resource(), info.Verb)
}

// warnings puts the handlers' warnings, such as those about unknown fields, in the response.
type warnings struct{ header http.Header }

func (w warnings) AddWarning(agent, text string) {
	const miscellaneous, most = 299, 32
	if value, err := utilnet.NewWarningHeader(miscellaneous, agent, text); err == nil && len(w.header["Warning"]) < most {
		w.header.Add("Warning", value)
	}
}

func notFound(w http.ResponseWriter, r *http.Request) {
	writeError(w, apierrors.NewGenericServerResponse(http.StatusNotFound, r.Method, schema.GroupResource{}, "", "", 0, false))
}

func writeError(w http.ResponseWriter, err error) {
	status := responsewriters.ErrorToAPIStatus(err)
	responsewriters.WriteRawJSON(int(status.Code), status, w)
}
