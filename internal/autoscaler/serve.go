package autoscaler

import (
	"context"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

// Options say which cluster to size, and who decides.
type Options struct {
	// Mode is joustv1.AutoscalerBuiltin or joustv1.AutoscalerExternal.
	Mode     string
	Provider cloudprovider.Provider
	// GroupsChanged gets a token when the Provider's Groups may have changed.
	GroupsChanged <-chan struct{}
	Client        *kube.Client
	// Dir is the cluster's private folder.
	Dir string
	Log *logs.Span
	// Report gets each new status, one call at a time, and nil just before Serve returns.
	Report func(*joustv1.AutoscalingStatus)
}

// Serve sizes the Provider's groups, or lets an external cluster-autoscaler do so, until ctx ends.
func Serve(ctx context.Context, o Options) {
	j := newJournal(o.Mode, o.Log, o.Report)
	defer j.close()
	if o.Mode == joustv1.AutoscalerExternal {
		serveExternal(ctx, o.Provider, o.Dir, j)
		return
	}
	changed := make(chan struct{}, 1)
	watched := watchCluster(o.Client, changed)
	defer watched.close()
	(&runner{provider: o.Provider, cluster: watched, journal: j}).run(ctx, changed, o.GroupsChanged)
}
