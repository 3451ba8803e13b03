package assemble

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// group is the objects, or the script, of one Kubernetes resource.
type group struct {
	plan.Resource
	objects []*manifest.Object
	images  []string
	custom  *plan.CustomDeploy
	// objectsOnly is true if k8s_resource made it, with no workload.
	objectsOnly  bool
	forwards     []tiltv1.Forward
	podSelectors []map[string]string
	readiness    joustv1.PodReadiness
	discovery    tiltv1.KubernetesDiscoveryStrategy
}

// grouper sorts objects into groups.
type grouper struct {
	*plan.Kubernetes
	groups []*group
	byName map[string]*group
	owner  map[*manifest.Object]*group
	// namesakes holds objects by lower-cased name, and services by the first label that they select.
	namesakes map[string][]*manifest.Object
	services  map[string][]int
}

func newGrouper(k *plan.Kubernetes, builds *builds) (*grouper, error) {
	g := &grouper{
		Kubernetes: k, byName: map[string]*group{}, owner: map[*manifest.Object]*group{},
		namesakes: map[string][]*manifest.Object{}, services: map[string][]int{},
	}
	for i, o := range k.Objects {
		name := strings.ToLower(o.GetName())
		g.namesakes[name] = append(g.namesakes[name], o)
		if selector, _, _ := unstructured.NestedStringMap(o.Object, "spec", "selector"); o.Is("", "Service") && len(selector) > 0 {
			key := slices.Min(slices.Collect(maps.Keys(selector)))
			g.services[key+"="+selector[key]] = append(g.services[key+"="+selector[key]], i)
		}
	}
	for _, d := range k.CustomDeploys {
		if err := g.add(&group{Resource: plan.Resource{Name: d.Name, Place: d.Place}, custom: d}); err != nil {
			return nil, d.Place.Errorf("k8s_custom_deploy: %w", err)
		}
	}
	return g, g.groupWorkloads(builds)
}

func (g *grouper) add(group *group) error {
	if g.byName[group.Name] != nil {
		return fmt.Errorf("a Kubernetes resource named %q already exists", group.Name)
	}
	g.byName[group.Name] = group
	g.groups = append(g.groups, group)
	return nil
}

func (g *grouper) claim(group *group, o *manifest.Object) {
	g.owner[o], group.objects = group, append(group.objects, o)
}

func (g *grouper) unclaimed() []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(g.Objects), func(o *manifest.Object) bool { return g.owner[o] != nil })
}

func (g *grouper) locators() (locators []manifest.Locator) {
	for _, kind := range g.Kinds {
		for _, l := range kind.Locators {
			locator := manifest.Locator{Selector: kind.Selector, Path: l.Path}
			if l.Object != nil {
				locator.RepoField, locator.TagField = l.Object.RepoField, l.Object.TagField
			}
			locators = append(locators, locator)
		}
	}
	return locators
}

func (g *grouper) groupWorkloads(builds *builds) error {
	var inEnv []imageref.Selector
	for _, b := range builds.all {
		if b.MatchInEnvVars {
			inEnv = append(inEnv, b.selector)
		}
	}
	var workloads []*manifest.Object
	var groups []*group
	locators := g.locators()
	for _, o := range g.Objects {
		images, err := o.Images(locators, inEnv)
		if err != nil {
			return err
		}
		if len(images) > 0 || isJob(o) || isCronJob(o) || slices.ContainsFunc(g.Kinds, func(k plan.Kind) bool { return k.Selector.Matches(o) }) {
			workloads, groups = append(workloads, o), append(groups, &group{images: images})
			g.claim(groups[len(groups)-1], o)
		}
	}
	for i, name := range manifest.UniqueNames(workloads, 1) {
		group, workload := groups[i], workloads[i]
		var err error
		if group.Name = name; g.NameWorkload != nil {
			if group.Name, err = g.NameWorkload(workload); err != nil {
				return err
			}
		}
		if group.Name == "" {
			group.Name = strings.ToLower(fmt.Sprintf(":%s:%s:%s:%d", workload.GetKind(), namespaceOf(workload), cmp.Or(workload.Group(), "core"), i))
		}
		if err := g.add(group); err != nil {
			return fmt.Errorf("%s: naming %s: %w", workload.Place(), workload, err)
		}
		g.claimServices(group, workload)
	}
	return nil
}

func (g *grouper) claimServices(group *group, workload *manifest.Object) {
	var candidates []int
	for key, value := range workload.PodLabels() {
		candidates = append(candidates, g.services[key+"="+value]...)
	}
	slices.Sort(candidates)
	for _, i := range candidates {
		service := g.Objects[i]
		near := slices.Contains([]string{workload.GetNamespace(), "default", ""}, service.GetNamespace())
		if g.owner[service] == nil && near && service.Selects(workload) {
			g.claim(group, service)
		}
	}
}

// replay carries out one call of k8s_resource.
func (g *grouper) replay(call *plan.ResourceCall) error {
	target, err := g.target(call)
	if err != nil {
		return call.Place.Errorf("%w", err)
	}
	target.Place = call.Place
	target.Merge(call.Options)
	target.forwards = append(target.forwards, call.Forwards...)
	target.podSelectors = append(target.podSelectors, call.PodSelectors...)
	target.readiness = cmp.Or(call.PodReadiness, target.readiness)
	target.discovery = cmp.Or(call.Discovery, target.discovery)
	for _, fragment := range call.Objects {
		o, err := g.findObject(fragment)
		if err != nil {
			return call.Place.Errorf("k8s_resource: %w", err)
		}
		g.claim(target, o)
	}
	return nil
}

// target returns the group that a call is about, under its new name.
func (g *grouper) target(call *plan.ResourceCall) (*group, error) {
	if call.Workload == "" {
		made := &group{Resource: plan.Resource{Name: call.NewName}, objectsOnly: true}
		return made, g.add(made)
	}
	target := g.byName[call.Workload]
	if target == nil {
		known := slices.Sorted(maps.Keys(g.byName))
		return nil, fmt.Errorf("k8s_resource specified unknown resource %q%s. Known Kubernetes resources: %s",
			call.Workload, usererr.DidYouMean(call.Workload, known), listed(known))
	}
	if call.NewName != "" && call.NewName != target.Name {
		if g.byName[call.NewName] != nil {
			return nil, fmt.Errorf("k8s_resource cannot rename %q to %q: a resource of that name already exists", target.Name, call.NewName)
		}
		delete(g.byName, target.Name)
		target.Name, g.byName[call.NewName] = call.NewName, target
	}
	return target, nil
}

// findObject returns the one object that NAME[:KIND[:NAMESPACE]] names.
func (g *grouper) findObject(fragment string) (*manifest.Object, error) {
	const escaped = "\x00"
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(fragment), `\:`, escaped), ":")
	if len(parts) > 3 {
		return nil, fmt.Errorf(`%q has too many parts: want NAME[:KIND[:NAMESPACE]], with \: for a colon in a name`, fragment)
	}
	parts = append(parts, "", "")
	candidates := g.Objects
	if parts[0] != "" {
		candidates = g.namesakes[strings.ReplaceAll(parts[0], escaped, ":")]
	}
	matches := slices.DeleteFunc(slices.Clone(candidates), func(o *manifest.Object) bool {
		return parts[1] != "" && !strings.EqualFold(parts[1], o.GetKind()) || parts[2] != "" && !strings.EqualFold(parts[2], namespaceOf(o))
	})
	switch {
	case len(matches) == 0:
		possible := fragments(g.unclaimed())
		return nil, fmt.Errorf("No object identified by the fragment %q could be found%s. Possible objects are: %s",
			fragment, usererr.DidYouMean(fragment, possible), listed(possible))
	case len(matches) > 1:
		return nil, fmt.Errorf("%q is not a unique object fragment. It matches: %s", fragment, listed(fragments(matches)))
	case g.owner[matches[0]] != nil:
		return nil, fmt.Errorf("the object %q already belongs to the resource %q", fragment, g.owner[matches[0]].Name)
	}
	return matches[0], nil
}

func namespaceOf(o *manifest.Object) string { return cmp.Or(o.GetNamespace(), "default") }

func fragments(objects []*manifest.Object) []string {
	all := make([]string, len(objects))
	for i, o := range objects {
		all[i] = strings.ReplaceAll(o.GetName(), ":", `\:`) + ":" + o.GetKind() + ":" + namespaceOf(o)
	}
	return all
}
