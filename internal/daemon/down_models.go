package daemon

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// modelWorkload returns as much of a model's Workload as its removal needs, or nil if it has nothing in a cluster.
func (t *teardown) modelWorkload(r *joustv1.Resource) *joustv1.Workload {
	usesCluster := r.Spec.Cluster != "" || slices.ContainsFunc(t.result.Clusters, func(c *tiltv1.Cluster) bool {
		return c.Name == tiltv1.ClusterNameDefault && c.LocalCluster() == ""
	})
	if r.Spec.Type != joustv1.ResourceModel || !usesCluster {
		return nil
	}
	for _, obj := range t.result.Objects {
		server, ok := obj.(llmazv1.Server)
		if !ok || apis.Key(obj) != r.Spec.Deploy.Name || llmazv1.BackendOf(server) == joustv1.BackendProcess {
			continue
		}
		var runner joustv1.WorkloadContainer
		for _, claimed := range server.Claims().Models {
			if path := t.modelPath(claimed.Name); path != "" {
				runner.Volumes = append(runner.Volumes, joustv1.WorkloadVolume{URI: "host://" + path})
			}
		}
		spec := joustv1.WorkloadSpec{Backend: joustv1.BackendKubernetes, Containers: []joustv1.WorkloadContainer{runner}}
		return &joustv1.Workload{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Spec: spec}
	}
	return nil
}

// modelPath is where on this machine the nodes' copies of a model came from, or "".
func (t *teardown) modelPath(name string) string {
	model := tiltfile.Find[llmazv1.OpenModel](t.index, name)
	if model == nil {
		return ""
	}
	if source, fetched := inference.Source(model); fetched {
		cached, _ := inference.SharedCache(t.env.Runner.LookupEnv).Lookup(source)
		return cached.Path
	}
	return inference.HostPath(model)
}
