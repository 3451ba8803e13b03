package store

import (
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// Tx reads and writes within one batch. Its errors are Kubernetes status errors.
type Tx struct {
	*tables
	version uint64
	events  []Event
}

// Writer is a Store, or a Tx whose batch is under way.
type Writer interface {
	Batch(write func(*Tx) error) error
}

// Batch runs write alone. All of its changes become visible at once, or none do if it fails.
// It must not block or use the Store itself.
func (s *Store) Batch(write func(*Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := &Tx{tables: &s.tables, version: s.version}
	committed := false
	defer func() {
		if !committed {
			for _, e := range slices.Backward(tx.events) {
				s.set(e.Ref, e.Old)
			}
		}
	}()
	if err := write(tx); err != nil {
		return err
	}
	committed = true
	s.version = tx.version
	s.announce(tx.events)
	return nil
}

// Batch runs write as a part of this batch.
func (tx *Tx) Batch(write func(*Tx) error) error { return write(tx) }

// Put is Tx.Put in a batch of its own.
func (s *Store) Put(obj apis.Object) error {
	return s.Batch(func(tx *Tx) error { return tx.Put(obj) })
}

// Put creates obj, or replaces the metadata and spec of its namesake, whose status stays.
func (tx *Tx) Put(obj apis.Object) error {
	ref := RefOf(obj)
	if old := tx.Object(ref.Kind, ref.Key); old != nil && old != obj {
		ref.Kind.CopyStatus(obj, old)
		if obj.GetManagedFields() == nil {
			obj.SetManagedFields(old.GetManagedFields())
		}
	}
	return tx.Replace(obj)
}

// Replace stores obj whole, status included. It sets obj's UID, versions and defaults,
// and does nothing more when obj equals what is stored.
func (tx *Tx) Replace(obj apis.Object) error {
	ref := RefOf(obj)
	old := tx.Object(ref.Kind, ref.Key)
	if old == obj {
		return nil
	}
	obj.GetObjectKind().SetGroupVersionKind(ref.Kind.GVK())
	sameSpec := old != nil && ref.Kind.SameSpec(old, obj)
	if !sameSpec {
		if err := Admit(obj); err != nil {
			return err
		}
		sameSpec = old != nil && ref.Kind.SameSpec(old, obj) // defaults may have made it so
	}
	if old == nil {
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.NewTime(time.Now().Truncate(time.Second)))
		obj.SetGeneration(1)
	} else {
		obj.SetUID(old.GetUID())
		obj.SetCreationTimestamp(old.GetCreationTimestamp())
		obj.SetGeneration(old.GetGeneration())
		obj.SetResourceVersion(old.GetResourceVersion())
		if !sameSpec {
			obj.SetGeneration(old.GetGeneration() + 1)
		} else if apis.Equal(old, obj) {
			return nil
		}
	}
	obj.SetResourceVersion(strconv.FormatUint(tx.version+1, 10))
	tx.record(ref, old, obj)
	return nil
}

// Admit fills in obj's defaults and returns an Invalid error if it could not be stored.
func Admit(obj apis.Object) error {
	if d, ok := obj.(apis.Defaulter); ok {
		d.Default()
	}
	var problems field.ErrorList
	if obj.GetName() == "" {
		problems = append(problems, field.Required(field.NewPath("metadata", "name"), ""))
	}
	if v, ok := obj.(apis.Validator); ok {
		problems = append(problems, v.Validate()...)
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(apis.KindOf(obj).GVK().GroupKind(), obj.GetName(), problems)
	}
	return nil
}

func (tx *Tx) record(ref Ref, old, obj apis.Object) {
	tx.version++
	tx.set(ref, obj)
	tx.events = append(tx.events, Event{Ref: ref, Old: old, New: obj, Version: tx.version})
}

// Update stores what edit makes of a copy of the object of kind T with that key.
// It is how controllers write status. edit runs inside a batch.
func Update[T any](w Writer, key string, edit func(*T)) error {
	return w.Batch(func(tx *Tx) error {
		old := Get[T](tx, key)
		if old == nil {
			return notFound(Ref{apis.KindFor[T](), key})
		}
		edited := apis.Clone(old)
		edit(edited)
		return tx.Replace(any(edited).(apis.Object))
	})
}

// SetStatus is Update for a controller, to which an object that has gone, or has been
// made anew since it read obj, is no error: there is nothing left to report on.
func SetStatus[T any, P interface {
	*T
	apis.Object
}](w Writer, obj P, edit func(P)) {
	_ = Update(w, apis.Key(obj), func(latest *T) {
		if P(latest).GetUID() == obj.GetUID() {
			edit(latest)
		}
	})
}

// Delete is Tx.Delete in a batch of its own.
func (s *Store) Delete(obj apis.Object) {
	_ = s.Batch(func(tx *Tx) error { tx.Delete(obj); return nil })
}

// Delete removes obj's namesake, if there is one, and the children that have no other owner.
func (tx *Tx) Delete(obj apis.Object) {
	ref := RefOf(obj)
	old := tx.Object(ref.Kind, ref.Key)
	if old == nil {
		return
	}
	tx.record(ref, old, nil)
	for _, child := range tx.Children(old) {
		tx.release(old, child)
	}
}

func notFound(ref Ref) error { return apierrors.NewNotFound(ref.Kind.GVR().GroupResource(), ref.Key) }
