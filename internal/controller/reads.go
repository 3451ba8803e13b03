package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

// Reads remembers what was read from the store on behalf of each name, so that a change finds whom it concerns.
type Reads struct {
	store *store.Store

	mu      sync.Mutex
	readers map[input]map[string]struct{}
	inputs  map[string][]input
}

// input is one object, all of a kind (no key), or the children of an owner.
type input struct {
	store.Ref
	owner types.UID
}

// NewReads returns an empty record of reads from s.
func NewReads(s *store.Store) *Reads {
	return &Reads{store: s, readers: map[input]map[string]struct{}{}, inputs: map[string][]input{}}
}

// Begin forgets name's earlier reads, and returns the Reader that records its next ones.
func (r *Reads) Begin(name string) store.Reader {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, in := range r.inputs[name] {
		delete(r.readers[in], name)
		if len(r.readers[in]) == 0 {
			delete(r.readers, in)
		}
	}
	delete(r.inputs, name)
	return recorder{r, name}
}

// Affected calls wake, perhaps more than once, with each name that has read what e changes.
func (r *Reads) Affected(e store.Event, wake func(name string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.readers) == 0 {
		return
	}
	each := func(in input) {
		for name := range r.readers[in] {
			wake(name)
		}
	}
	each(input{Ref: e.Ref})
	each(input{Ref: store.Ref{Kind: e.Kind}})
	for _, obj := range []apis.Object{e.Old, e.New} {
		if obj != nil {
			for _, owner := range obj.GetOwnerReferences() {
				each(input{owner: owner.UID})
			}
		}
	}
}

type recorder struct {
	*Reads
	name string
}

// record comes before the read, so that no change falls between the two.
func (r recorder) record(in input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.readers[in][r.name]; known {
		return
	}
	if r.readers[in] == nil {
		r.readers[in] = map[string]struct{}{}
	}
	r.readers[in][r.name] = struct{}{}
	r.inputs[r.name] = append(r.inputs[r.name], in)
}

func (r recorder) Object(kind *apis.Kind, key string) apis.Object {
	r.record(input{Ref: store.Ref{Kind: kind, Key: key}})
	return r.store.Object(kind, key)
}

func (r recorder) Objects(kind *apis.Kind) []apis.Object {
	r.record(input{Ref: store.Ref{Kind: kind}})
	return r.store.Objects(kind)
}

func (r recorder) Children(owner apis.Object) []apis.Object {
	r.record(input{owner: owner.GetUID()})
	return r.store.Children(owner)
}
