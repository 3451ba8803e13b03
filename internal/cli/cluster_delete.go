package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// releasePatience is how long a daemon may take to give up a step that is under way.
	releasePatience = 2 * time.Minute
	// lockPatience covers a daemon that has just stopped, or dropped the cluster.
	lockPatience = 3 * time.Second
	lockPeriod   = 50 * time.Millisecond
)

func newClusterDeleteCommand() *cobra.Command {
	return withProject(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a cluster, with its nodes, volumes and images",
		Long: `Nothing else deletes a cluster: not "joust down", and no edit of the Tiltfile. If a daemon runs,
the cluster's resource and those that deploy to it are disabled first. A deletion that is cut short can be run again.`,
		Example: "  joust cluster delete dev",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name the one cluster to delete; `joust cluster list` shows them")
			}
			return nil
		},
	}, func(cmd *cobra.Command, p *clusterProject, args []string) error {
		ctx, cancel := untilSignal(cmd.Context())
		defer cancel()
		return p.delete(ctx, args[0], func(format string, args ...any) { _, _ = fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...) })
	})
}

func (p *clusterProject) delete(ctx context.Context, name string, say func(format string, args ...any)) error {
	made, err := localcluster.List(ctx, p.stateDir)
	if err != nil {
		return err
	}
	var disabled []string
	patience := lockPatience
	if p.daemon != nil && slices.Contains(namesOfClusters(made), name) {
		if disabled, err = p.disableCluster(ctx, name); err != nil {
			return err
		}
	}
	if len(disabled) > 0 {
		say("Disabled %s", strings.Join(disabled, ", "))
		patience = releasePatience
	}
	err = localcluster.Delete(ctx, p.stateDir, name, say)
	for deadline := time.Now().Add(patience); errors.Is(err, localcluster.ErrInUse) && time.Now().Before(deadline) && ctx.Err() == nil; {
		time.Sleep(lockPeriod)
		err = localcluster.Delete(ctx, p.stateDir, name, say)
	}
	switch {
	case errors.Is(err, localcluster.ErrNotFound):
		return p.noSuchCluster(ctx, name, namesOfClusters(made))
	case errors.Is(err, localcluster.ErrInUse):
		return &usererr.Error{What: "cannot delete " + name, Cause: err, Next: "End that with `joust stop`, and try again."}
	case err != nil:
		return &usererr.Error{What: "cannot delete " + name, Cause: err, Next: "Mend that, and run this command again."}
	case len(disabled) > 0:
		say("Deleted %s. To make it anew: joust enable %s", name, strings.Join(disabled, " "))
	default:
		say("Deleted %s.", name)
	}
	return nil
}

// disableCluster has the daemon let go of a cluster. It returns the resources that were enabled until now.
func (p *clusterProject) disableCluster(ctx context.Context, name string) (disabled []string, _ error) {
	resources, err := listFrom[joustv1.Resource](ctx, p)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(resources, func(a, b joustv1.Resource) int { return int(a.Spec.Order - b.Spec.Order) })
	for _, r := range resources {
		if !r.Status.Disabled && (r.Spec.Cluster == name || r.Spec.Type == joustv1.ResourceCluster && r.Name == name) {
			disabled = append(disabled, r.Name)
		}
	}
	if len(disabled) == 0 {
		return nil, nil
	}
	return disabled, p.backend().SetEnabled(ctx, false, disabled...)
}
