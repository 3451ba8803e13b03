package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Frame is the least time between two states that a watcher is shown.
const Frame = 16 * time.Millisecond

// Builder derives States from a store. It works only when asked, and then
// remakes only the resources whose objects have changed since it last looked.
type Builder struct {
	store   *store.Store
	project Project
	kinds   []*apis.Kind

	mu      sync.Mutex
	version uint64
	state   *State
	// parts holds the objects that feed the view, under the resource that each
	// describes. Those of the daemon as a whole are under "".
	parts map[string]map[store.Ref]apis.Object
	rows  map[string]row
	stale map[string]bool
	// clusters is made from the parts under "".
	clusters clusters
}

type row struct {
	*Resource
	order int32
}

// NewBuilder returns a Builder for the daemon that project describes.
func NewBuilder(s *store.Store, project Project) *Builder {
	return &Builder{
		store: s, project: project, kinds: partKinds(),
		state: &State{Resources: []*Resource{}}, parts: map[string]map[store.Ref]apis.Object{},
		rows: map[string]row{}, stale: map[string]bool{"": true},
	}
}

// State shows every write made before the call. It is the same pointer as last time if nothing in it has changed.
func (b *Builder) State() *State {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	if len(b.stale) > 0 {
		b.refresh()
	}
	return b.state
}

// Watch calls show with the state now and after each change, at most once a Frame, until ctx ends.
func (b *Builder) Watch(ctx context.Context, show func(*State)) error {
	var shown *State
	return b.store.Await(ctx, func() bool {
		if state := b.State(); state != shown {
			next := time.After(Frame)
			shown = state
			show(state)
			<-next
		}
		return false
	}, b.kinds...)
}

// catchUp applies the events since it last ran, or compares everything if the store has forgotten some.
func (b *Builder) catchUp() {
	var missed []store.Event // guarded by the store's lock until cancel returns
	cancel, err := b.store.SubscribeAfter(b.version, func(events []store.Event) { missed = append(missed, events...) })
	if err != nil {
		b.relist()
		return
	}
	cancel()
	for _, event := range missed {
		b.version = event.Version
		if !slices.Contains(b.kinds, event.Kind) {
			continue
		}
		if event.Old != nil {
			b.remove(event.Ref, event.Old)
		}
		if event.New != nil {
			b.add(event.Ref, event.New)
		}
	}
}

func (b *Builder) relist() {
	live := map[store.Ref]apis.Object{}
	b.store.Snapshot(func(r store.Reader, version uint64) {
		b.version = version
		for _, kind := range b.kinds {
			for _, obj := range r.Objects(kind) {
				live[store.Ref{Kind: kind, Key: apis.Key(obj)}] = obj
			}
		}
	})
	for _, parts := range b.parts {
		for ref, obj := range parts {
			if live[ref] == obj {
				delete(live, ref)
			} else {
				b.remove(ref, obj)
			}
		}
	}
	for ref, obj := range live {
		b.add(ref, obj)
	}
}

func (b *Builder) add(ref store.Ref, obj apis.Object) {
	if owner, ok := partOf(obj); ok {
		if b.parts[owner] == nil {
			b.parts[owner] = map[store.Ref]apis.Object{}
		}
		b.parts[owner][ref], b.stale[owner] = obj, true
	}
}

func (b *Builder) remove(ref store.Ref, obj apis.Object) {
	if owner, ok := partOf(obj); ok {
		if delete(b.parts[owner], ref); len(b.parts[owner]) == 0 {
			delete(b.parts, owner)
		}
		b.stale[owner] = true
	}
}

// sortedParts returns the objects under owner, by name.
func (b *Builder) sortedParts(owner string) []apis.Object {
	return slices.SortedFunc(maps.Values(b.parts[owner]), func(x, y apis.Object) int {
		return cmp.Or(cmp.Compare(x.GetName(), y.GetName()), cmp.Compare(apis.KindOf(x).Name, apis.KindOf(y).Name))
	})
}

// refresh remakes what is stale, and makes a new State if that changed anything.
func (b *Builder) refresh() {
	next, changed, reordered := *b.state, false, false
	if b.stale[""] {
		parts := b.sortedParts("")
		b.setClusters(describeClusters(parts))
		next.Project, next.Buttons = describeDaemon(b.project, parts)
		next.Clusters = b.clusters.shown
		changed = !apis.Equal(next.Project, b.state.Project) || !apis.Equal(next.Buttons, b.state.Buttons) ||
			!apis.Equal(next.Clusters, b.state.Clusters)
		delete(b.stale, "")
	}
	replaced := map[*Resource]*Resource{}
	for name := range b.stale {
		old, existed := b.rows[name]
		source, exists := b.parts[name][store.Ref{Kind: apis.KindFor[joustv1.Resource](), Key: name}].(*joustv1.Resource)
		if !exists {
			delete(b.rows, name)
			reordered = reordered || existed
			continue
		}
		made := row{describeResource(source, b.sortedParts(name)), source.Spec.Order}
		b.clusters.addTo(made.Resource, source)
		if !existed || made.order != old.order || made.Type != old.Type {
			reordered = true
		} else if apis.Equal(made.Resource, old.Resource) {
			continue
		}
		b.rows[name], replaced[old.Resource] = made, made.Resource
	}
	clear(b.stale)
	switch {
	case reordered:
		next.Resources = b.inDisplayOrder()
	case len(replaced) > 0:
		next.Resources = slices.Clone(next.Resources)
		for i, old := range next.Resources {
			next.Resources[i] = cmp.Or(replaced[old], old)
		}
	case !changed:
		return
	}
	b.state = &next
}

// setClusters marks the rows that the change may show in.
func (b *Builder) setClusters(next clusters) {
	reconnected := !maps.Equal(next.kubernetes, b.clusters.kubernetes)
	b.clusters = next
	for name, r := range b.rows {
		if reconnected || r.followsLocalClusters() {
			b.stale[name] = true
		}
	}
}

func (b *Builder) inDisplayOrder() []*Resource {
	rank := func(r row) int {
		switch {
		case r.Name == tiltv1.MainTiltfileName:
			return 0
		case r.Type == joustv1.ResourceTiltfile:
			return 1
		}
		return 2
	}
	resources := make([]*Resource, 0, len(b.rows))
	for _, r := range slices.SortedFunc(maps.Values(b.rows), func(x, y row) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x.order, y.order), cmp.Compare(x.Name, y.Name))
	}) {
		resources = append(resources, r.Resource)
	}
	return resources
}
