package apiserver

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

const scaleSubresource = "scale"

func isScalable(k *apis.Kind) bool {
	_, ok := k.New().(apis.Scalable)
	return ok
}

func scaleOf(obj apis.Object) *autoscalingv1.Scale {
	wanted, actual, selector := obj.(apis.Scalable).Scale()
	return &autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec: autoscalingv1.ScaleSpec{Replicas: *wanted}, Status: autoscalingv1.ScaleStatus{Replicas: actual, Selector: selector},
	}
}

// serveScale shows an object as a Scale, and takes its number of replicas from one.
func (s *storage) serveScale(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		writeError(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	var obj apis.Object
	err = s.commit(r.URL.Query()["dryRun"], func(tx *store.Tx) error {
		if obj = tx.Object(s.kind, apis.Key(&metav1.ObjectMeta{Namespace: info.Namespace, Name: info.Name})); obj == nil {
			return apierrors.NewNotFound(s.resource(), info.Name)
		} else if info.Verb == "get" {
			return nil
		} else if info.Verb != "update" && info.Verb != "patch" {
			return apierrors.NewMethodNotSupported(s.resource(), info.Verb)
		}
		scale, err := sentScale(obj, r, body)
		if err != nil {
			return apierrors.NewBadRequest("the request is not a Scale, or a JSON or merge patch of one: " + err.Error())
		} else if scale.ResourceVersion != "" && scale.ResourceVersion != obj.GetResourceVersion() {
			return apierrors.NewConflict(s.resource(), info.Name, errStale)
		}
		obj = obj.DeepCopyObject().(apis.Object)
		wanted, _, _ := obj.(apis.Scalable).Scale()
		*wanted = scale.Spec.Replicas
		return tx.Replace(obj)
	})
	if err != nil {
		writeError(w, err)
		return
	}
	responsewriters.WriteRawJSON(http.StatusOK, scaleOf(obj), w)
}

func sentScale(obj apis.Object, r *http.Request, body []byte) (scale autoscalingv1.Scale, err error) {
	current, _ := json.Marshal(scaleOf(obj))
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case r.Method == http.MethodPut:
	case types.PatchType(mediaType) == types.JSONPatchType:
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(body); err == nil {
			body, err = patch.Apply(current)
		}
	default:
		body, err = jsonpatch.MergePatch(current, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &scale)
	}
	return scale, err
}
