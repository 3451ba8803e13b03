package wire

import (
	"reflect"

	"github.com/joust-dev/joust/internal/view"
)

// Delta leads from one state to the next.
type Delta struct {
	// Outline is nil when it has not changed.
	Outline *Outline `json:"outline,omitempty"`
	// Resources are those that are new or have changed.
	Resources []*view.Resource `json:"resources,omitempty"`
}

// Outline is a state with only the names of its resources.
type Outline struct {
	Project  view.Project   `json:"project"`
	Names    []string       `json:"names"`
	Buttons  []view.Button  `json:"buttons"`
	Clusters []view.Cluster `json:"clusters"`
}

func outlineOf(state *view.State) *Outline {
	names := make([]string, len(state.Resources))
	for i, r := range state.Resources {
		names[i] = r.Name
	}
	return &Outline{Project: state.Project, Names: names, Buttons: state.Buttons, Clusters: state.Clusters}
}

func byName(resources ...[]*view.Resource) map[string]*view.Resource {
	named := map[string]*view.Resource{}
	for _, list := range resources {
		for _, r := range list {
			named[r.Name] = r
		}
	}
	return named
}

// Diff returns what has changed since old, which may be nil, or nil if nothing has.
func Diff(old, state *view.State) *Delta {
	if old == state {
		return nil
	}
	delta := &Delta{Outline: outlineOf(state)}
	if old == nil {
		delta.Resources = state.Resources
		return delta
	}
	if reflect.DeepEqual(delta.Outline, outlineOf(old)) {
		delta.Outline = nil
	}
	before := byName(old.Resources)
	for _, r := range state.Resources {
		if before[r.Name] != r {
			delta.Resources = append(delta.Resources, r)
		}
	}
	if delta.Outline == nil && delta.Resources == nil {
		return nil
	}
	return delta
}

// Apply returns the state that follows old. Unchanged resources keep their pointers.
func (d *Delta) Apply(old *view.State) *view.State {
	outline := d.Outline
	if outline == nil {
		outline = outlineOf(old)
	}
	state := &view.State{Project: outline.Project, Buttons: outline.Buttons, Clusters: outline.Clusters}
	state.Resources = make([]*view.Resource, 0, len(outline.Names))
	named := byName(old.Resources, d.Resources)
	for _, name := range outline.Names {
		if r := named[name]; r != nil {
			state.Resources = append(state.Resources, r)
		}
	}
	return state
}
