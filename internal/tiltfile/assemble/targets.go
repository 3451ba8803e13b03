package assemble

import (
	"cmp"
	"slices"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// isLocal reports whether a value of cluster= names a LocalCluster, which wins over a context.
func (a *assembler) isLocal(target string) bool {
	return target != "" && (target == a.plan.Clusters.Default || a.plan.Clusters.Find(target) != nil)
}

// checkTargets refuses a cluster= that is unknown or might be production.
func (a *assembler) checkTargets() error {
	checked := map[string]bool{}
	for _, target := range a.plan.Kubernetes.Targets {
		if checked[target.Name] || a.isLocal(target.Name) {
			continue
		}
		checked[target.Name] = true
		if err := a.GuardContext(target.Name); err != nil {
			var declared []string
			for _, c := range a.LocalClusters.Clusters {
				declared = append(declared, c.Name)
			}
			return target.Place.Errorf("%w%s", err, usererr.DidYouMean(target.Name, declared))
		}
	}
	return nil
}

// fillTargets gives the default LocalCluster's name to all that names no cluster, so that the two are grouped as one.
func (a *assembler) fillTargets() error {
	k, local := &a.plan.Kubernetes, a.plan.Clusters.Default
	if local == "" {
		return nil
	}
	if k.ObjectTargets == nil {
		k.ObjectTargets = map[*manifest.Object]string{}
	}
	for _, o := range k.Objects {
		k.ObjectTargets[o] = cmp.Or(k.ObjectTargets[o], local)
	}
	for _, d := range k.CustomDeploys {
		d.Target = cmp.Or(d.Target, local)
	}
	return nil
}

// useTarget aims r at a value of cluster=, and returns the name of the Cluster. It fails if that might be production.
//
// A LocalCluster always goes by its own name. As "default", dropping default=True would
// send the deletion of its objects to the user's context.
func (a *assembler) useTarget(r *resource, target string) (cluster string, err error) {
	switch target = cmp.Or(target, a.plan.Clusters.Default); {
	case target == "":
		return tiltv1.ClusterNameDefault, a.useCurrentContext()
	case a.isLocal(target):
		r.Spec.Cluster = target
		if a.plan.Clusters.Find(target) != nil {
			r.Spec.DependsOn = append(slices.Clone(r.Spec.DependsOn), target)
		}
	default:
		// A context may itself be called default or docker.
		r.Spec.Cluster = tiltv1.SanitizeName("context:" + target)
		a.useContext(r.Spec.Cluster, target, "")
	}
	return r.Spec.Cluster, nil
}

// aimDeclared does for an object of v1alpha1.* what useTarget does for a resource.
func (a *assembler) aimDeclared(obj apis.Object) error {
	var cluster *string
	switch obj := obj.(type) {
	case *tiltv1.KubernetesApply:
		cluster = &obj.Spec.Cluster
	case *tiltv1.KubernetesDiscovery:
		cluster = &obj.Spec.Cluster
	default:
		return nil
	}
	if *cluster == "" || *cluster == tiltv1.ClusterNameDefault {
		*cluster = cmp.Or(a.plan.Clusters.Default, *cluster)
	}
	if a.isLocal(*cluster) || a.plan.Clusters.Default != "" {
		return nil
	}
	return a.useCurrentContext()
}

// useCurrentContext asks for the Cluster "default". It fails if that might be production.
func (a *assembler) useCurrentContext() error {
	a.useContext(tiltv1.ClusterNameDefault, a.KubeContext, a.KubeNamespace)
	return a.GuardContext("")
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
