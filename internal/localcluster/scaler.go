package localcluster

import (
	"context"
	"slices"

	"github.com/joust-dev/joust/internal/autoscaler"
	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// scaler runs the one autoscaler that a cluster needs, if it needs one.
type scaler struct {
	*Cluster
	mode   string
	cancel context.CancelFunc
	done   chan struct{}
}

func (s *scaler) wantedMode() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepted == nil || !s.ready() {
		return ""
	}
	mode := s.acceptedObjects.Clusters[0].Spec.Autoscaler
	// An external one keeps its listener with no pool, or its every loop would fail.
	if mode == joustv1.AutoscalerExternal || mode == joustv1.AutoscalerBuiltin && slices.ContainsFunc(s.accepted.Pools, func(p clusterplan.Pool) bool { return p.Autoscaled }) {
		return mode
	}
	return ""
}

func (s *scaler) update(ctx context.Context) {
	mode := s.wantedMode()
	if mode == s.mode {
		return
	}
	s.stop()
	if s.mode = mode; mode == "" {
		return
	}
	ctx, s.cancel = context.WithCancel(ctx)
	done, reported := make(chan struct{}), make(chan struct{}, 1)
	s.done = done
	go func() {
		defer close(done)
		defer panics.Report(s.logPanic)
		autoscaler.Serve(ctx, autoscaler.Options{
			Mode: mode, Provider: s.Cluster, GroupsChanged: s.groupsChanged, Client: s.client, Dir: s.dir(), Log: s.log,
			Report: func(status *joustv1.AutoscalingStatus) {
				s.report(status)
				pace.Signal(reported)
			},
		})
	}()
	// The cluster is not done before an external autoscaler can connect.
	select {
	case <-reported:
	case <-done:
	}
}

func (s *scaler) report(status *joustv1.AutoscalingStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.autoscaling = status
	s.notify()
}

func (s *scaler) stop() {
	if s.mode != "" {
		s.cancel()
		<-s.done
	}
}
