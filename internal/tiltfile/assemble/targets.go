package assemble

import (
	"slices"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Guard returns an error if deploying to the current context is not allowed.
func (a *assembler) Guard() error { return a.GuardContext("") }

// clusterName names the Cluster object behind a value of cluster=.
func clusterName(target string) string {
	if target == "" {
		return tiltv1.ClusterNameDefault
	}
	// A context may itself be called default or docker.
	return tiltv1.SanitizeName("context:" + target)
}

// checkTargets refuses a cluster= that is unknown or might be production.
func (a *assembler) checkTargets() error {
	checked := map[string]bool{}
	for _, target := range a.plan.Kubernetes.Targets {
		if checked[target.Name] {
			continue
		}
		checked[target.Name] = true
		if err := a.GuardContext(target.Name); err != nil {
			return target.Place.Errorf("%w", err)
		}
	}
	return nil
}

// useTarget asks for the Cluster behind a value of cluster=.
func (a *assembler) useTarget(target string) error {
	if target == "" {
		return a.useKubernetes()
	}
	a.useContext(clusterName(target), target, "")
	return nil
}

// useKubernetes asks for the Cluster "default". It fails if that might be production.
func (a *assembler) useKubernetes() error {
	a.useContext(tiltv1.ClusterNameDefault, a.KubeContext, a.KubeNamespace)
	return a.Guard()
}

func (a *assembler) useContext(cluster, context, namespace string) {
	a.useCluster(cluster, tiltv1.ClusterSpec{
		Connection:      &tiltv1.ClusterConnection{Kubernetes: &tiltv1.KubernetesClusterConnection{Context: context, Namespace: namespace}},
		DefaultRegistry: a.plan.Settings.DefaultRegistry,
	})
}

func (a *assembler) useCluster(name string, spec tiltv1.ClusterSpec) {
	if !slices.ContainsFunc(a.Clusters, func(c *tiltv1.Cluster) bool { return c.Name == name }) {
		a.Clusters = append(a.Clusters, &tiltv1.Cluster{ObjectMeta: named(name), Spec: spec})
	}
}
