package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/isolate"
	"github.com/joust-dev/joust/internal/tiltfile"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const namespacePatience = 30 * time.Second

// removeIsolatedNamespace deletes the namespace that --isolate made, unless something in it is to stay.
func (t *teardown) removeIsolatedNamespace(ctx context.Context, result *tiltfile.Result) error {
	isKubernetes := func(c *tiltv1.Cluster) bool { return c.Name == tiltv1.ClusterNameDefault }
	if !t.env.Isolate || !slices.ContainsFunc(result.Clusters, isKubernetes) {
		return nil
	}
	log, name := t.env.Log(), t.env.Namespace
	for _, r := range result.Resources {
		if len(t.env.Args) > 0 && !result.Enabled[r.Name] && !t.DeleteNamespaces {
			log.Infof("Namespace %s kept: the arguments leave out %s", name, r.Name)
			return nil
		}
		if apply := deployOf[tiltv1.KubernetesApply](t, r); apply != nil {
			if kept := isolate.KeptByUser(apply); kept != "" {
				log.Infof("Namespace %s kept: it holds %s", name, kept)
				return nil
			}
		}
	}
	client, err := t.clientOf(tiltv1.ClusterNameDefault)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, namespacePatience)
	defer cancel()
	deleted, err := client.Delete(ctx, []kube.Ref{kube.NamespaceRef(name)})
	for _, ref := range deleted {
		log.Infof("%s deleted", ref)
	}
	return err
}
