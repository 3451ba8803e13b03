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
	messages := map[joustv1.ObjectRef][]string{}
	for _, problem := range clusterplan.Check(a.LocalClusters) {
		if ref := (joustv1.ObjectRef{Kind: problem.Kind, Name: problem.Name}); problem.Message != clusterplan.NameTaken {
			messages[ref] = append(messages[ref], problem.Message)
		}
	}
	faults, firstAt := a.plan.Clusters.Faults, map[joustv1.ObjectRef]string{}
	for _, declared := range a.plan.Clusters.Objects {
		ref := joustv1.ObjectRef{Kind: apis.KindOf(declared.Object).Name, Name: declared.Object.GetName()}
		importedAt := declared.Object.GetAnnotations()[joustv1.AnnotationLoadedFrom]
		own := messages[ref]
		if earlier, repeated := firstAt[ref]; repeated {
			own = []string{"it already exists, from " + earlier}
		} else {
			firstAt[ref] = cmp.Or(importedAt, declared.Place.String())
		}
		for _, message := range own {
			if importedAt == "" {
				faults = append(faults, declared.Place.Errorf("%s %q: %s", ref.Kind, ref.Name, message))
			} else { // with no excerpt, since a line of that file may hold a credential
				faults = append(faults, fmt.Errorf("%s: %s %q: %s", importedAt, ref.Kind, ref.Name, message))
			}
		}
	}
	return errors.Join(faults...)
}
