package tui

import (
	"maps"
	"slices"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const unlabeled = "unlabeled"

type rowKind int

const (
	allRow rowKind = iota
	groupRow
	resourceRow
)

// rowID tells rows apart from one state to the next. A resource has a row under each of its labels.
type rowID struct {
	kind        rowKind
	group, name string
}

// A row stands for one resource, a group, or all.
type row struct {
	rowID
	resources []*view.Resource
}

// resource returns the row's one resource, or nil.
func (r row) resource() *view.Resource {
	if r.kind != resourceRow {
		return nil
	}
	return r.resources[0]
}

func (r row) title() string {
	switch r.kind {
	case allRow:
		return "all resources"
	case groupRow:
		return r.group
	}
	return r.name
}

// table is the list of resources and the place in it.
type table struct {
	rows      []row
	nameWidth int
	folded    map[string]bool
	selected  rowID
	index     int
	top       int // the first row in sight
	inSight   int // how many rows were last drawn
}

func (t *table) current() row { return t.rows[t.index] }

func (t *table) moveTo(index int) rowID {
	t.index = max(0, min(index, len(t.rows)-1))
	t.selected = t.current().rowID
	return t.selected
}

// build lists Tiltfiles, then each label's resources, then the rest. Without labels there are no groups.
func (t *table) build(state *view.State) {
	t.rows, t.nameWidth = append(t.rows[:0], row{resources: state.Resources}), 0
	groups := map[string][]*view.Resource{}
	var rest []*view.Resource
	for i, r := range state.Resources {
		t.nameWidth = max(t.nameWidth, termtext.Width(r.Name+clusterSuffix(r)))
		for _, label := range r.Labels {
			groups[label] = append(groups[label], r)
		}
		switch {
		case len(r.Labels) > 0:
		case r.Type == joustv1.ResourceTiltfile:
			t.addResources("", state.Resources[i:i+1])
		default:
			rest = append(rest, r)
		}
	}
	if len(groups) == 0 {
		t.addResources("", rest)
	} else {
		rest = append(groups[unlabeled], rest...)
		delete(groups, unlabeled)
		for _, label := range slices.Sorted(maps.Keys(groups)) {
			t.addGroup(label, groups[label])
		}
		t.addGroup(unlabeled, rest)
	}
	t.moveTo(t.find(t.selected))
}

func (t *table) addGroup(label string, members []*view.Resource) {
	if len(members) == 0 {
		return
	}
	t.rows = append(t.rows, row{rowID{kind: groupRow, group: label}, members})
	if !t.folded[label] {
		t.addResources(label, members)
	}
}

func (t *table) addResources(group string, members []*view.Resource) {
	for i, r := range members {
		t.rows = append(t.rows, row{rowID{resourceRow, group, r.Name}, members[i : i+1]})
	}
}

// find returns the index of a row, or of the same resource in another group, or else that of the first row.
func (t *table) find(id rowID) int {
	if i := slices.IndexFunc(t.rows, func(r row) bool { return r.rowID == id }); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(t.rows, func(r row) bool { return r.kind == resourceRow && r.name == id.name }))
}

// fold hides or shows the members of the selected row's group.
func (u *ui) fold(hide bool) {
	group := u.table.current().group
	if group == "" {
		return
	}
	if hide {
		u.selectRow(u.table.find(rowID{kind: groupRow, group: group}))
	}
	u.table.folded[group] = hide
	u.table.build(u.state)
}

// goTo selects a resource, unfolding its groups.
func (u *ui) goTo(r *view.Resource) {
	for _, label := range r.Labels {
		delete(u.table.folded, label)
	}
	if len(r.Labels) == 0 {
		delete(u.table.folded, unlabeled)
	}
	u.table.build(u.state)
	u.selectRow(u.table.find(rowID{kind: resourceRow, name: r.Name}))
}

func failing(r *view.Resource) bool { return r.Health == view.HealthError }

// nextFailure goes to the failing resource after the selected one, round and round.
func (u *ui) nextFailure() {
	all := u.state.Resources
	at := slices.Index(all, u.table.current().resource())
	for i := range all {
		if r := all[(at+1+i)%len(all)]; failing(r) {
			u.goTo(r)
			return
		}
	}
	u.tell("Nothing is failing.")
}
