package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// lastWordsPatience bounds the wait, since a container that never started has no log to end.
const lastWordsPatience = 2 * time.Second

// AwaitLastWords waits briefly for the logs of failed pods, which come later than word of the failure.
func (d *Daemon) AwaitLastWords(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastWordsPatience)
	defer cancel()
	for _, resource := range store.List[joustv1.Resource](d.Env.Store) {
		failure := resource.Status.Failure
		if failure == nil || failure.Pod == "" || resource.Spec.Type != joustv1.ResourceKubernetes {
			continue
		}
		_ = d.Env.Store.Await(ctx, func() bool {
			return slices.ContainsFunc(store.List[tiltv1.PodLogStream](d.Env.Store), func(stream *tiltv1.PodLogStream) bool {
				for _, container := range stream.Status.ContainerStatuses {
					if stream.Spec.Pod == failure.Pod && container.Terminated && (failure.Container == "" || failure.Container == container.Name) {
						return true
					}
				}
				return false
			})
		}, apis.KindFor[tiltv1.PodLogStream]())
	}
}
