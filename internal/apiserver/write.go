package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/apiserver/pkg/warning"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

var (
	errDryRun = errors.New("dry run")
	// errOvertaken says that an object changed while its update was being worked out.
	errOvertaken = errors.New("overtaken")
	// Clients look for this wording.
	errStale = errors.New("the object has been modified; please apply your changes to the latest version and try again")
)

// commit runs write as one batch. A dry run does all of it and rolls it back.
func (s *storage) commit(dryRun []string, write func(*store.Tx) error) error {
	err := s.store.Batch(func(tx *store.Tx) error {
		if err := write(tx); err != nil || len(dryRun) == 0 {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (s *storage) Create(ctx context.Context, value runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return s.create(ctx, value.(apis.Object), options.DryRun)
}

func (s *storage) create(ctx context.Context, obj apis.Object, dryRun []string) (runtime.Object, error) {
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(names.SimpleNameGenerator.GenerateName(obj.GetGenerateName()))
	}
	// A hand-made ImageMap has no controller, so its maker says which image it stands for.
	if _, isImageMap := obj.(*tiltv1.ImageMap); !isImageMap {
		s.kind.CopyStatus(obj, s.kind.New())
	}
	roundManagedTimes(obj)
	if err := s.checkMetadata(ctx, obj); err != nil {
		return nil, err
	}
	err := s.commit(dryRun, func(tx *store.Tx) error {
		if tx.Object(s.kind, apis.Key(obj)) != nil {
			return apierrors.NewAlreadyExists(s.resource(), obj.GetName())
		}
		return tx.Replace(obj)
	})
	if err != nil {
		return nil, err
	}
	created := forEncoding(obj)
	if len(dryRun) > 0 {
		created.SetResourceVersion("")
	}
	return created, nil
}

// roundManagedTimes drops what JSON would, so that a patch that changes nothing is seen as none.
func roundManagedTimes(obj apis.Object) {
	for _, entry := range obj.GetManagedFields() {
		if entry.Time != nil {
			*entry.Time = entry.Time.Rfc3339Copy()
		}
	}
}

func (s *storage) checkMetadata(ctx context.Context, obj apis.Object) error {
	if len(obj.GetFinalizers()) > 0 {
		warning.AddWarning(ctx, "", "metadata.finalizers has no effect: objects are deleted at once")
	}
	obj.SetDeletionTimestamp(nil)
	validName := func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	if errs := validation.ValidateObjectMetaAccessor(obj, s.kind.Namespaced, validName, field.NewPath("metadata")); len(errs) > 0 {
		return apierrors.NewInvalid(s.kind.GVK().GroupKind(), obj.GetName(), errs)
	}
	return nil
}

// Update serves PUT and every patch. Patches are worked out with the store unlocked,
// and again if a controller wrote the object meanwhile.
func (s *storage) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	_ rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions,
) (result runtime.Object, created bool, err error) {
	for ctx.Err() == nil {
		old := s.store.Object(s.kind, key(ctx, name))
		switch {
		case old != nil:
			result, err = s.update(ctx, old, change, options.DryRun)
		case !mayCreate || s.status:
			return nil, false, apierrors.NewNotFound(s.resource(), name)
		default:
			if result, err = change.UpdatedObject(ctx, s.kind.New()); err == nil {
				result, err = s.create(ctx, result.(apis.Object), options.DryRun)
			}
		}
		if !errors.Is(err, errOvertaken) && !apierrors.IsAlreadyExists(err) {
			return result, old == nil, err
		}
	}
	return nil, false, ctx.Err()
}

func (s *storage) update(ctx context.Context, old apis.Object, change rest.UpdatedObjectInfo, dryRun []string) (runtime.Object, error) {
	value, err := change.UpdatedObject(ctx, old.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	obj := value.(apis.Object)
	if version := obj.GetResourceVersion(); version != "" && version != old.GetResourceVersion() {
		return nil, apierrors.NewConflict(s.resource(), old.GetName(), errStale)
	}
	if err := s.checkPreconditions(change.Preconditions(), old); err != nil {
		return nil, err
	}
	roundManagedTimes(obj)
	if s.status {
		sent := obj
		obj = forEncoding(old)
		s.kind.CopyStatus(obj, sent)
		obj.SetManagedFields(sent.GetManagedFields())
	} else {
		s.kind.CopyStatus(obj, old)
		// The store defaults only a changed spec, but a Secret's defaults also clean its metadata.
		if d, ok := obj.(apis.Defaulter); ok {
			d.Default()
		}
		if err := s.checkMetadata(ctx, obj); err != nil {
			return nil, err
		}
	}
	err = s.commit(dryRun, func(tx *store.Tx) error {
		if tx.Object(s.kind, apis.Key(old)) != old {
			return errOvertaken
		}
		return tx.Replace(obj)
	})
	if err != nil {
		return nil, err
	}
	updated := forEncoding(obj)
	if len(dryRun) > 0 {
		updated.SetResourceVersion(old.GetResourceVersion())
	}
	return updated, nil
}

func (s *storage) checkPreconditions(p *metav1.Preconditions, obj apis.Object) error {
	switch {
	case p == nil:
	case p.UID != nil && *p.UID != obj.GetUID():
		return apierrors.NewConflict(s.resource(), obj.GetName(), fmt.Errorf("its UID is %s, not %s", obj.GetUID(), *p.UID))
	case p.ResourceVersion != nil && *p.ResourceVersion != obj.GetResourceVersion():
		return apierrors.NewConflict(s.resource(), obj.GetName(), errStale)
	}
	return nil
}

func (s *storage) Delete(ctx context.Context, name string, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	var obj apis.Object
	err := s.commit(options.DryRun, func(tx *store.Tx) error {
		if obj = tx.Object(s.kind, key(ctx, name)); obj == nil {
			return apierrors.NewNotFound(s.resource(), name)
		}
		return s.remove(tx, obj, options)
	})
	if err != nil {
		return nil, false, err
	}
	return forEncoding(obj), true, nil
}

func (s *storage) DeleteCollection(ctx context.Context, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions,
	listOptions *internalversion.ListOptions,
) (runtime.Object, error) {
	objs, version := s.snapshot(selectorOf(ctx, listOptions))
	err := s.commit(options.DryRun, func(tx *store.Tx) error {
		for _, obj := range objs {
			if err := s.remove(tx, obj, options); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.newList(objs, version)
}

func (s *storage) remove(tx *store.Tx, obj apis.Object, options *metav1.DeleteOptions) error {
	if err := s.checkPreconditions(options.Preconditions, obj); err != nil {
		return err
	}
	if policy := options.PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		for _, child := range tx.Children(obj) {
			freed := child.DeepCopyObject().(apis.Object)
			freed.SetOwnerReferences(slices.DeleteFunc(freed.GetOwnerReferences(),
				func(owner metav1.OwnerReference) bool { return owner.UID == obj.GetUID() }))
			if err := tx.Replace(freed); err != nil {
				return err
			}
		}
	}
	tx.Delete(obj)
	return nil
}
