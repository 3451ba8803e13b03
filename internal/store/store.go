// Package store holds every API object of a daemon, in process.
//
// Stored objects are immutable: readers share them and must never modify one, and
// a writer gives up the object that it stores. Each write gets a resource version
// and is announced to subscribers in order. Children are collected with their owner.
package store

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/pkg/apis"
)

// Reader is what Get, List and Owned read from: a Store, a Tx or a controller's pass.
type Reader interface {
	// Object returns nil when there is none. The key is that of apis.Key.
	Object(kind *apis.Kind, key string) apis.Object
	// Objects returns all of a kind, sorted by key.
	Objects(kind *apis.Kind) []apis.Object
	// Children returns the objects that name owner as an owner, sorted by kind and key.
	Children(owner apis.Object) []apis.Object
}

// Get returns the object of kind T with that key, or nil.
func Get[T any](r Reader, key string) *T {
	obj, _ := any(r.Object(apis.KindFor[T](), key)).(*T)
	return obj
}

// List returns all objects of kind T, sorted by key.
func List[T any](r Reader) []*T { return ofType[T](r.Objects(apis.KindFor[T]())) }

// Owned returns owner's children of kind T, sorted by key.
func Owned[T any](r Reader, owner apis.Object) []*T { return ofType[T](r.Children(owner)) }

func ofType[T any](objs []apis.Object) []*T {
	typed := make([]*T, 0, len(objs))
	for _, obj := range objs {
		if t, ok := any(obj).(*T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

// Ref names one object.
type Ref struct {
	Kind *apis.Kind
	Key  string
}

// RefOf returns the name of obj.
func RefOf(obj apis.Object) Ref { return Ref{apis.KindOf(obj), apis.Key(obj)} }

// Store is safe for concurrent use.
type Store struct {
	mu sync.RWMutex
	tables
	version     uint64
	history     []Event // the latest events, oldest first
	subscribers []*subscriber
}

// New returns an empty store.
func New() *Store {
	return &Store{
		version: 1, // clients take version 0 to mean "any"
		tables: tables{
			objects:  map[*apis.Kind]map[string]apis.Object{},
			children: map[types.UID]map[Ref]struct{}{},
		},
	}
}

// Object implements Reader.
func (s *Store) Object(kind *apis.Kind, key string) apis.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables.Object(kind, key)
}

// Objects implements Reader.
func (s *Store) Objects(kind *apis.Kind) []apis.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables.Objects(kind)
}

// Children implements Reader.
func (s *Store) Children(owner apis.Object) []apis.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables.Children(owner)
}

// Snapshot calls read with the store held still at the given version.
// It must be brief, and use only the Reader that it is given.
func (s *Store) Snapshot(read func(r Reader, version uint64)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(&s.tables, s.version)
}

// tables holds the objects and the index of owners, with no lock.
type tables struct {
	objects  map[*apis.Kind]map[string]apis.Object
	children map[types.UID]map[Ref]struct{}
}

func (t *tables) Object(kind *apis.Kind, key string) apis.Object { return t.objects[kind][key] }

func (t *tables) Objects(kind *apis.Kind) []apis.Object {
	objs := make([]apis.Object, 0, len(t.objects[kind]))
	for _, obj := range t.objects[kind] {
		objs = append(objs, obj)
	}
	slices.SortFunc(objs, byKey)
	return objs
}

func (t *tables) Children(owner apis.Object) []apis.Object {
	var objs []apis.Object
	for ref := range t.children[owner.GetUID()] {
		objs = append(objs, t.objects[ref.Kind][ref.Key])
	}
	slices.SortFunc(objs, func(a, b apis.Object) int {
		return cmp.Or(cmp.Compare(apis.KindOf(a).Name, apis.KindOf(b).Name), byKey(a, b))
	})
	return objs
}

func byKey(a, b apis.Object) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// set stores obj under ref, or removes what is there when obj is nil.
func (t *tables) set(ref Ref, obj apis.Object) {
	if old := t.objects[ref.Kind][ref.Key]; old != nil {
		for _, owner := range old.GetOwnerReferences() {
			delete(t.children[owner.UID], ref)
			if len(t.children[owner.UID]) == 0 {
				delete(t.children, owner.UID)
			}
		}
	}
	if obj == nil {
		delete(t.objects[ref.Kind], ref.Key)
		return
	}
	if t.objects[ref.Kind] == nil {
		t.objects[ref.Kind] = map[string]apis.Object{}
	}
	t.objects[ref.Kind][ref.Key] = obj
	for _, owner := range obj.GetOwnerReferences() {
		if t.children[owner.UID] == nil {
			t.children[owner.UID] = map[Ref]struct{}{}
		}
		t.children[owner.UID][ref] = struct{}{}
	}
}
