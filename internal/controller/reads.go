package controller

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

// Reads remembers what was read from the store on behalf of each name, so that a change finds whom it concerns.
type Reads struct {
	store *store.Store

	mu       sync.Mutex
	readings uint64
	// readers has the reading in which each name last read each input.
	readers map[input]map[string]uint64
	inputs  map[string][]input
}

// input is one object, all of a kind, or the children of an owner.
type input struct {
	object store.Ref
	kind   *apis.Kind
	owner  types.UID
}

// NewReads returns an empty record of reads from s.
func NewReads(s *store.Store) *Reads {
	return &Reads{store: s, readers: map[input]map[string]uint64{}, inputs: map[string][]input{}}
}

// Begin returns the Reader that records name's next reads. end forgets the earlier ones that
// were not repeated. Until then they still count, so no event passes unseen between two readings.
func (r *Reads) Begin(name string) (reader store.Reader, end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readings++
	reading := r.readings
	return recorder{r, name, reading}, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inputs[name] = slices.DeleteFunc(r.inputs[name], func(in input) bool {
			if r.readers[in][name] == reading {
				return false
			}
			if delete(r.readers[in], name); len(r.readers[in]) == 0 {
				delete(r.readers, in)
			}
			return true
		})
		if len(r.inputs[name]) == 0 {
			delete(r.inputs, name)
		}
	}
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
	each(input{object: e.Ref})
	each(input{kind: e.Kind})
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
	name    string
	reading uint64
}

// record comes before the read, so that no change falls between the two.
func (r recorder) record(in input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readers[in] == nil {
		r.readers[in] = map[string]uint64{}
	}
	if r.readers[in][r.name] == 0 {
		r.inputs[r.name] = append(r.inputs[r.name], in)
	}
	r.readers[in][r.name] = r.reading
}

func (r recorder) Object(kind *apis.Kind, key string) apis.Object {
	r.record(input{object: store.Ref{Kind: kind, Key: key}})
	return r.store.Object(kind, key)
}

func (r recorder) Objects(kind *apis.Kind) []apis.Object {
	r.record(input{kind: kind})
	return r.store.Objects(kind)
}

func (r recorder) Children(owner apis.Object) []apis.Object {
	r.record(input{owner: owner.GetUID()})
	return r.store.Children(owner)
}
