package autoscaler

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

const listenAgainAfter = 5 * time.Second

// serveExternal serves the provider to a cluster-autoscaler until ctx ends.
func serveExternal(ctx context.Context, provider cloudprovider.Provider, dir string, j *journal) {
	var served cloudprovider.Provider = recorder{provider, j}
	if pricer, ok := provider.(cloudprovider.Pricer); ok {
		served = pricedRecorder{served, pricer}
	}
	for {
		listener, err := cloudprovider.Listen(filepath.Join(dir, "autoscaler"), served)
		if err == nil {
			if listener.Moved {
				j.log.Warnf("Autoscaler: another program has taken its port, so it has a new one. Restart cluster-autoscaler if it is running.")
			}
			j.log.Infof("Autoscaler: serving cluster-autoscaler --cloud-provider=externalgrpc --cloud-config=%s", listener.ConfigPath)
			j.open(listener.ConfigPath)
			err = listener.Serve(ctx)
		}
		if err != nil {
			j.failed(fmt.Errorf("cannot serve cluster-autoscaler: %w", err))
		}
		if !pace.Sleep(ctx, listenAgainAfter) {
			return
		}
	}
}

// recorder makes a decision of each change that the client asks for. The protocol does not carry its reasons.
type recorder struct {
	cloudprovider.Provider
	journal *journal
}

type pricedRecorder struct {
	cloudprovider.Provider
	cloudprovider.Pricer
}

// record runs a change that moves a group's target by delta. The server allows one at a time.
func (r recorder) record(ctx context.Context, verb Verb, group string, delta int, change func() error, asked func(*cloudprovider.Group) string) error {
	groups, err := r.Groups(ctx)
	if err != nil {
		return err
	}
	g, err := cloudprovider.Find(groups, group)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	reason := fmt.Sprintf("The external autoscaler asked %s. The pool %s goes from %d to %d.", asked(g), group, g.Target, g.Target+delta)
	r.journal.decided(Action{Verb: verb, Group: group, Reason: reason})
	return nil
}

func (r recorder) Grow(ctx context.Context, group string, n int) error {
	return r.record(ctx, Grow, group, n, func() error { return r.Provider.Grow(ctx, group, n) },
		func(*cloudprovider.Group) string { return fmt.Sprintf("for %d more", n) })
}

func (r recorder) Cancel(ctx context.Context, group string, n int) error {
	return r.record(ctx, Cancel, group, -n, func() error { return r.Provider.Cancel(ctx, group, n) },
		func(*cloudprovider.Group) string { return fmt.Sprintf("to give up %d that had not joined", n) })
}

func (r recorder) Remove(ctx context.Context, group string, providerIDs []string) error {
	return r.record(ctx, Remove, group, -len(providerIDs), func() error { return r.Provider.Remove(ctx, group, providerIDs) },
		func(g *cloudprovider.Group) string {
			var names []string
			for _, id := range providerIDs {
				if in := g.Instance(id, ""); in != nil {
					names = append(names, in.Name)
				}
			}
			return "to remove " + strings.Join(names, ", ")
		})
}
