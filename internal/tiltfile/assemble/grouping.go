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
	// target is its cluster=, or "" for the current context.
	target string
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
	var groups []*group
	for _, d := range k.CustomDeploys {
		groups = append(groups, &group{Resource: plan.Resource{Name: d.Name, Place: d.Place}, custom: d, target: d.Target})
	}
	workloads, err := g.groupWorkloads(builds)
	if err != nil {
		return nil, err
	}
	groups = append(groups, workloads...)
	qualifyClashes(groups)
	for _, group := range groups {
		switch err := g.add(group); {
		case err != nil && group.custom != nil:
			return nil, group.Place.Errorf("k8s_custom_deploy: %w", err)
		case err != nil:
			return nil, fmt.Errorf("%s: naming %s: %w", group.objects[0].Place(), group.objects[0], err)
		case group.custom == nil:
			g.claimServices(group, group.objects[0])
		}
	}
	return g, nil
}

// qualifyClashes renames to NAME@CLUSTER the groups whose name is used in several clusters.
func qualifyClashes(groups []*group) {
	first, clashes := map[string]string{}, map[string]bool{}
	for _, group := range groups {
		if target, seen := first[group.Name]; !seen {
			first[group.Name] = group.target
		} else if target != group.target {
			clashes[group.Name] = true
		}
	}
	for _, group := range groups {
		if clashes[group.Name] {
			group.Name += "@" + targetLabel(group.target)
		}
	}
}

// targetLabel is what follows the @. A context may hold slashes, which a resource's name may not.
func targetLabel(target string) string {
	return tiltv1.SanitizeName(cmp.Or(target, tiltv1.ClusterNameDefault))
}

// leftovers groups the unclaimed objects by cluster.
func (g *grouper) leftovers() (groups []*group) {
	for _, o := range g.unclaimed() {
		target := g.ObjectTargets[o]
		at := slices.IndexFunc(groups, func(other *group) bool { return other.target == target })
		if at < 0 {
			made := &group{Resource: plan.Resource{Name: joustv1.UncategorizedName}, target: target, readiness: joustv1.PodReadinessIgnore}
			// Other resources wait for it, so it never waits for a trigger.
			made.Trigger = plan.TriggerAuto
			at, groups = len(groups), append(groups, made)
		}
		groups[at].objects = append(groups[at].objects, o)
	}
	qualifyClashes(groups)
	return groups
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

func (g *grouper) groupWorkloads(builds *builds) ([]*group, error) {
	var inEnv []imageref.Selector
	for _, b := range builds.all {
		if b.MatchInEnvVars {
			inEnv = append(inEnv, b.selector)
		}
	}
	workloads := map[string][]*manifest.Object{}
	var groups []*group
	locators := g.locators()
	for _, o := range g.Objects {
		images, err := o.Images(locators, inEnv)
		if err != nil {
			return nil, err
		}
		if len(images) > 0 || isJob(o) || isCronJob(o) || slices.ContainsFunc(g.Kinds, func(k plan.Kind) bool { return k.Selector.Matches(o) }) {
			target := g.ObjectTargets[o]
			workloads[target], groups = append(workloads[target], o), append(groups, &group{images: images, target: target})
			g.claim(groups[len(groups)-1], o)
		}
	}
	for _, inCluster := range workloads {
		for i, name := range manifest.UniqueNames(inCluster, 1) {
			g.owner[inCluster[i]].Name = name
		}
	}
	for i, group := range groups {
		workload := group.objects[0]
		if g.NameWorkload != nil {
			var err error
			if group.Name, err = g.NameWorkload(workload); err != nil {
				return nil, err
			}
		}
		if group.Name == "" {
			group.Name = strings.ToLower(fmt.Sprintf(":%s:%s:%s:%d", workload.GetKind(), namespaceOf(workload), cmp.Or(workload.Group(), "core"), i))
		}
	}
	return groups, nil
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
		if g.owner[service] == nil && near && g.ObjectTargets[service] == group.target && service.Selects(workload) {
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
		o, err := g.findObject(fragment, target)
		if err != nil {
			return call.Place.Errorf("k8s_resource: %w", err)
		}
		g.claim(target, o)
		target.target = g.ObjectTargets[o]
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

// findObject returns the one object that NAME[:KIND[:NAMESPACE]][@CLUSTER] names, in the cluster of the group that wants it.
func (g *grouper) findObject(fragment string, into *group) (*manifest.Object, error) {
	const escaped = "\x00"
	name, cluster := fragment, ""
	if len(g.Targets) > 0 {
		name, cluster, _ = strings.Cut(fragment, "@")
	}
	placed := into.custom != nil || len(into.objects) > 0
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(name), `\:`, escaped), ":")
	if len(parts) > 3 {
		return nil, fmt.Errorf(`%q has too many parts: want NAME[:KIND[:NAMESPACE]], with \: for a colon in a name`, fragment)
	}
	parts = append(parts, "", "")
	candidates := g.Objects
	if parts[0] != "" {
		candidates = g.namesakes[strings.ReplaceAll(parts[0], escaped, ":")]
	}
	matches := slices.DeleteFunc(slices.Clone(candidates), func(o *manifest.Object) bool {
		if target := g.ObjectTargets[o]; placed && target != into.target || cluster != "" && targetLabel(cluster) != targetLabel(target) {
			return true
		}
		return parts[1] != "" && !strings.EqualFold(parts[1], o.GetKind()) || parts[2] != "" && !strings.EqualFold(parts[2], namespaceOf(o))
	})
	switch {
	case len(matches) == 0:
		possible := fragments(g.unclaimed())
		return nil, fmt.Errorf("No object identified by the fragment %q could be found%s. Possible objects are: %s",
			fragment, usererr.DidYouMean(fragment, possible), listed(possible))
	case slices.ContainsFunc(matches, func(o *manifest.Object) bool { return g.ObjectTargets[o] != g.ObjectTargets[matches[0]] }):
		return nil, fmt.Errorf("%q is in several clusters. Name one, as in %q", fragment, fragment+"@"+targetLabel(g.ObjectTargets[matches[0]]))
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
