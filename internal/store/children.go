package store

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
)

// TakenError says that a child's name is held by an object that the owner does not own.
type TakenError struct{ Holder apis.Object }

func (e *TakenError) Error() string {
	text := fmt.Sprintf("%s %q already exists", apis.KindOf(e.Holder).Name, e.Holder.GetName())
	if owner := metav1.GetControllerOfNoCopy(e.Holder); owner != nil {
		return fmt.Sprintf("%s and belongs to %s %q", text, owner.Kind, owner.Name)
	}
	return text + " and was made through the API"
}

// PutChild is Tx.PutChild in a batch of its own.
func (s *Store) PutChild(owner, child apis.Object) error {
	return s.Batch(func(tx *Tx) error { return tx.PutChild(owner, child) })
}

// PutChild puts child with owner as its controller. It fails with NotFound when the owner
// has gone, so that no orphan is made, and with a *TakenError when the name is another's.
func (tx *Tx) PutChild(owner, child apis.Object) error {
	ownerRef, ref := RefOf(owner), RefOf(child)
	if live := tx.Object(ownerRef.Kind, ownerRef.Key); live == nil || live.GetUID() != owner.GetUID() {
		return notFound(ownerRef)
	}
	old := tx.Object(ref.Kind, ref.Key)
	if old != nil && !metav1.IsControlledBy(old, owner) {
		return &TakenError{Holder: old}
	}
	if old != child {
		child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, ownerRef.Kind.GVK())})
	}
	return tx.Put(child)
}

// SetChildren is Tx.SetChildren in a batch of its own.
func (s *Store) SetChildren(owner apis.Object, children ...apis.Object) error {
	return s.SetChildrenOf(owner, nil, children...)
}

// SetChildren makes these the only children that owner controls.
func (tx *Tx) SetChildren(owner apis.Object, children ...apis.Object) error {
	return tx.SetChildrenOf(owner, nil, children...)
}

// SetChildrenOf is Tx.SetChildrenOf in a batch of its own.
func (s *Store) SetChildrenOf(owner apis.Object, kinds []*apis.Kind, children ...apis.Object) error {
	return s.Batch(func(tx *Tx) error { return tx.SetChildrenOf(owner, kinds, children...) })
}

// SetChildrenOf is SetChildren for an owner whose children come from several controllers:
// it removes only children of the given kinds. Nil means every kind.
func (tx *Tx) SetChildrenOf(owner apis.Object, kinds []*apis.Kind, children ...apis.Object) error {
	wanted := make(map[Ref]bool, len(children))
	for _, child := range children {
		wanted[RefOf(child)] = true
	}
	for _, old := range tx.Children(owner) {
		ref := RefOf(old)
		if !wanted[ref] && metav1.IsControlledBy(old, owner) && (kinds == nil || slices.Contains(kinds, ref.Kind)) {
			tx.Delete(old)
		}
	}
	for _, child := range children {
		if err := tx.PutChild(owner, child); err != nil {
			return err
		}
	}
	return nil
}

// release ends owner's hold on child, which goes if that was its last owner.
func (tx *Tx) release(owner, child apis.Object) {
	ref := RefOf(child)
	if child = tx.Object(ref.Kind, ref.Key); child == nil {
		return
	}
	others := slices.DeleteFunc(slices.Clone(child.GetOwnerReferences()),
		func(o metav1.OwnerReference) bool { return o.UID == owner.GetUID() })
	if len(others) == 0 {
		tx.Delete(child)
		return
	}
	kept := child.DeepCopyObject().(apis.Object)
	kept.SetOwnerReferences(others)
	_ = tx.Replace(kept) // its spec is unchanged, so it is not validated again
}
