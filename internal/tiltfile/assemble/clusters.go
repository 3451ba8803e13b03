package assemble

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// localClusters makes a resource of each LocalCluster. Its controller makes the Cluster of the same name.
func (a *assembler) localClusters() error {
	for _, declared := range a.plan.Clusters.Objects {
		a.LocalClusters.Add(declared.Object)
	}
	if err := a.checkLocalClusters(); err != nil {
		return err
	}
	for _, declared := range a.plan.Clusters.Objects {
		switch obj := declared.Object.(type) {
		case *joustv1.LocalCluster:
			// Other resources wait for it, and its controller follows every change by itself.
			r, err := a.newResource(plan.Resource{Name: obj.Name, Place: declared.Place, Options: plan.Options{Trigger: plan.TriggerAuto}}, joustv1.ResourceCluster)
			if err != nil {
				return err
			}
			obj.Spec.DisableSource = tiltv1.DisableSourceFor(r.Name)
			a.deploy(r, obj)
			if obj.Spec.Default {
				a.aimDefaultAt(obj.Name)
			}
		case *joustv1.ClusterLoadBalancer:
			a.add(obj.Spec.Cluster, obj)
		case *joustv1.LoadBalancerRole:
			if !slices.ContainsFunc(a.LocalClusters.Balancers, func(b *joustv1.ClusterLoadBalancer) bool { return slices.Contains(b.Spec.Roles, obj.Name) }) {
				a.Warnf("%s: no load balancer has the role %s, so its port stays closed", declared.Place, obj.Name)
			}
			a.add(a.Tiltfile, obj)
		default:
			a.add(a.Tiltfile, obj)
		}
	}
	return nil
}

// aimDefaultAt serves commands, and objects that are made by hand.
func (a *assembler) aimDefaultAt(local string) {
	if a.KubeContext != "" {
		a.Warnf("Ignoring --context=%s: the cluster %s is the default", a.KubeContext, local)
	}
	a.useCluster(tiltv1.ClusterNameDefault, tiltv1.ClusterSpec{
		Connection: &tiltv1.ClusterConnection{Kubernetes: &tiltv1.KubernetesClusterConnection{LocalCluster: local, Namespace: a.KubeNamespace}},
	})
}

// checkLocalClusters returns every fault, in the order of the declarations.
func (a *assembler) checkLocalClusters() error {
	problems := clusterplan.Check(a.LocalClusters)
	var faults []error
	for i, declared := range a.plan.Clusters.Objects {
		kind, name := apis.KindOf(declared.Object), declared.Object.GetName()
		isNamesake := func(other plan.ClusterObject) bool {
			return apis.KindOf(other.Object) == kind && other.Object.GetName() == name
		}
		subject := fmt.Sprintf("%s %q", kind.Name, name)
		if from := declared.Object.GetAnnotations()[joustv1.AnnotationLoadedFrom]; from != "" {
			subject = from + ": " + subject
		}
		if first := slices.IndexFunc(a.plan.Clusters.Objects, isNamesake); first < i {
			earlier := a.plan.Clusters.Objects[first]
			faults = append(faults, declared.Place.Errorf("%s already exists, from %s", subject,
				cmp.Or(earlier.Object.GetAnnotations()[joustv1.AnnotationLoadedFrom], earlier.Place.String())))
			continue
		}
		for _, problem := range problems {
			if problem.Kind == kind.Name && problem.Name == name && problem.Message != clusterplan.NameTaken {
				faults = append(faults, declared.Place.Errorf("%s: %s", subject, problem.Message))
			}
		}
	}
	return errors.Join(faults...)
}
