// Package assemble turns a plan into API objects: Tilt's, under the names that extensions
// rely on, and one Resource per resource. It reads no file and changes nothing.
//
// A type of resource is a method in Build's list that calls newResource, useImages and deploy.
package assemble

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Options is what the command line adds to a plan.
type Options struct {
	// Tiltfile is the name of the Tiltfile object.
	Tiltfile                   string
	KubeContext, KubeNamespace string
	// ForwardHost is where a forward listens unless it says.
	ForwardHost         string
	DisablePortForwards bool
	// GuardContext returns an error if deploying to a context is not allowed. "" is the current one.
	GuardContext func(context string) error
	Warnf        func(format string, args ...any)
}

// Result is all that a Tiltfile declares.
type Result struct {
	// Resources are in the order that the UIs show.
	Resources []*joustv1.Resource
	// Enabled holds the names of the resources that start enabled.
	Enabled map[string]bool
	// Dependencies holds each resource's resource_deps with their repeats, which Tilt reports.
	Dependencies map[string][]string
	// Objects holds every object of the Tiltfile's own, Resources too.
	Objects []apis.Object
	// Declared are those of Objects that the Tiltfile made as they are.
	Declared []apis.Object
	// Clusters are those in use. Tiltfiles share them.
	Clusters []*tiltv1.Cluster
	// LocalClusters are those of Objects that describe clusters.
	LocalClusters clusterplan.Objects
}

// assembler is the state of one Build.
type assembler struct {
	Options
	Result
	plan      *plan.Plan
	resources map[string]*resource
	builds    *builds
	// leftovers are the Kubernetes objects that no resource has claimed, a group for each cluster.
	leftovers []*group
}

// Build assembles p, which it may modify.
func Build(p *plan.Plan, options Options) (*Result, error) {
	a := &assembler{Options: options, plan: p, resources: map[string]*resource{}}
	for _, step := range []func() error{
		a.indexBuilds,
		// Resources are listed in the order of these.
		a.localClusters,
		a.checkTargets,
		a.fillTargets,
		a.kubernetes,
		a.compose,
		a.models,
		a.workloads,
		a.locals,
		a.uncategorized,

		a.offerGateway,
		a.addImageMaps,
		a.addDeclared,
		a.checkDependencies,
		a.selectEnabled,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, obj := range a.Objects {
		if watch, ok := obj.(*tiltv1.FileWatch); ok {
			watch.Spec.Ignores = slices.Concat(watch.Spec.Ignores, p.Settings.WatchIgnores)
		}
	}
	return &a.Result, nil
}

// add records an object whose output goes to the log of the named resource, unless it names another.
func (a *assembler) add(resource string, obj apis.Object) {
	annotate(obj, tiltv1.AnnotationResource, cmp.Or(obj.GetAnnotations()[tiltv1.AnnotationResource], resource))
	a.Objects = append(a.Objects, obj)
}

func annotate(obj apis.Object, key, value string) {
	if obj.GetAnnotations() == nil {
		obj.SetAnnotations(map[string]string{})
	}
	obj.GetAnnotations()[key] = value
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (a *assembler) addDeclared() error {
	a.Declared = a.plan.Objects
	for _, obj := range a.plan.Objects {
		if err := a.aimDeclared(obj); err != nil {
			return err
		}
		a.add(a.Tiltfile, obj)
	}
	return nil
}

// distinct returns items without repeats, in their order.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
