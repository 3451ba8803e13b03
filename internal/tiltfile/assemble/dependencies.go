package assemble

import (
	"maps"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func (a *assembler) suggestResource(name string) string {
	return usererr.DidYouMean(name, slices.Collect(maps.Keys(a.resources)))
}

// checkDependencies drops unknown dependencies with a warning, and refuses cycles.
func (a *assembler) checkDependencies() error {
	a.Dependencies = map[string][]string{}
	for _, r := range a.Resources {
		a.Dependencies[r.Name] = slices.DeleteFunc(slices.Clone(r.Spec.DependsOn), func(name string) bool {
			if a.resources[name] == nil {
				a.Warnf("resource %s specified a dependency on unknown resource %s%s - dependency ignored", r.Name, name, a.suggestResource(name))
			}
			return a.resources[name] == nil
		})
		r.Spec.DependsOn = distinct(a.Dependencies[r.Name])
	}
	done := map[string]bool{}
	for _, r := range a.Resources {
		cycle := findCycle(r.Name, nil, done, func(name string) []string { return a.resources[name].Spec.DependsOn })
		switch {
		case len(cycle) == 2:
			return a.resources[cycle[0]].place.Errorf("resource %s specified a dependency on itself", cycle[0])
		case cycle != nil:
			return a.resources[cycle[0]].place.Errorf("cycle detected in resource dependency graph: %s", strings.Join(cycle, " -> "))
		}
	}
	return nil
}

// findCycle returns a path from a node back to itself, or nil. done holds false for
// the nodes on path, and true for those known to lead to no cycle.
func findCycle[N comparable](node N, path []N, done map[N]bool, next func(N) []N) []N {
	if clean, seen := done[node]; clean {
		return nil
	} else if seen {
		return append(path[slices.Index(path, node):], node)
	}
	done[node], path = false, append(path, node)
	for _, n := range next(node) {
		if cycle := findCycle(n, path, done, next); cycle != nil {
			return cycle
		}
	}
	done[node] = true
	return nil
}

func (a *assembler) selectEnabled() error {
	selection := a.plan.Enabled
	a.Enabled = map[string]bool{}
	if selection.None {
		return nil
	}
	if len(selection.Names) == 0 {
		selection.Names = slices.Collect(maps.Keys(a.resources))
	}
	for _, name := range selection.Names {
		if a.resources[name] == nil {
			return selection.Place.Errorf("You specified some resources that could not be found: %q%s\nExisting resources in Tiltfile: %s",
				name, a.suggestResource(name), listed(slices.Sorted(maps.Keys(a.resources))))
		}
		a.enable(name)
	}
	for name := range a.resources {
		if joustv1.IsUncategorized(name) {
			a.enable(name)
		}
	}
	return nil
}

func (a *assembler) enable(name string) {
	if !a.Enabled[name] {
		a.Enabled[name] = true
		for _, dependency := range a.resources[name].Spec.DependsOn {
			a.enable(dependency)
		}
	}
}

// listed names the first few of many for a message.
func listed(names []string) string {
	const most = 40
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return strings.Join(names[:most], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
