package apiserver

import (
	"net/http"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestAWatcherThatFallsBehindIsToldToListAgain(t *testing.T) {
	w := &watcher{kind: apis.KindFor[tiltv1.Cmd](), out: make(chan watch.Event, 1), wake: make(chan struct{}, 1)}
	w.receive(slices.Repeat([]store.Event{{Ref: store.Ref{Kind: w.kind}}}, maxBacklog+1))
	w.follow(t.Context(), 0, false)
	if status, ok := (<-w.out).Object.(*metav1.Status); !ok || status.Code != http.StatusGone || w.backlog != nil {
		t.Errorf("got %v, with %d events kept", status, len(w.backlog))
	}
}
