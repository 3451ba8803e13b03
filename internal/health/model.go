package health

import (
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// judgeModel judges a Playground or Service by what blocks it, or else by its Workload.
func judgeModel(r store.Reader, ref *joustv1.ObjectRef) Verdict {
	server, ok := r.Object(apis.KindNamed(ref.Kind), ref.Name).(llmazv1.Server)
	if !ok {
		return judgeWorkload(nil)
	}
	status := server.Serving()
	w := store.Get[joustv1.Workload](r, status.Workload)
	v := judgeWorkload(w)
	if v.Links = nil; status.Gateway != "" {
		v.Links = []tiltv1.UIResourceLink{{URL: status.Gateway + "/models", Name: "gateway"}}
	}
	if status.Endpoint != "" {
		v.Links = append(v.Links, tiltv1.UIResourceLink{URL: status.Endpoint + "/", Name: "server"})
	}
	switch reason, message := status.Progress(); {
	case status.ObservedGeneration != server.GetGeneration(), w != nil && w.Status.ObservedGeneration != w.Generation && reason != llmazv1.ReasonBlocked:
		v.set(tiltv1.RuntimeStatusPending, "its latest change is being taken up")
	case reason == llmazv1.ReasonBlocked:
		v.set(tiltv1.RuntimeStatusError, "%s", message)
	case reason != llmazv1.ReasonComplete && (w == nil || v.Status == tiltv1.RuntimeStatusOK):
		v.set(tiltv1.RuntimeStatusPending, "%s", message)
	}
	return v
}
