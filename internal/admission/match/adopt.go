package match

import (
	"cmp"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/resource"
)

// Empty returns an object of the subject's Go type, into which to decode what a patch has made of it.
func (s *Subject) Empty() runtime.Object {
	return reflect.New(reflect.TypeOf(s.Object).Elem()).Interface().(runtime.Object)
}

// RequireSameKind refuses a patched object of another kind, and completes the kind of one that leaves it out.
func (s *Subject) RequireSameKind(patched runtime.Object) error {
	kind, wanted := patched.GetObjectKind().GroupVersionKind(), s.Resource.Body
	kind.Kind = cmp.Or(kind.Kind, wanted.Kind)
	if kind != wanted && !kind.GroupVersion().Empty() || kind.Kind != wanted.Kind {
		return fmt.Errorf("the patch changes the object's kind from %v to %v", wanted, kind)
	}
	patched.GetObjectKind().SetGroupVersionKind(wanted)
	return nil
}

// Adopt makes a patched object that of the write. All subjects of the write are out of date afterwards.
func (s *Subject) Adopt(a *resource.Attributes, patched runtime.Object) error {
	if a.Operation == resource.Connecting {
		overwrite(a.Options, patched)
		return nil
	}
	obj := patched.(resource.Object)
	s.Resource.Default(obj) // a custom resource is pruned only as it is stored, so later mutations see what this one added
	obj, err := s.Resource.Convert(a.Context, obj, a.Resource.Body.GroupVersion())
	if err != nil {
		return err
	}
	overwrite(a.Object, obj)
	return nil
}

// overwrite replaces an object in place, since the registry holds the pointer.
func overwrite(obj, with runtime.Object) {
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(with).Elem())
}

// RepairManagedFields puts back the entries from before a mutation, if that has left invalid ones.
func RepairManagedFields(a *resource.Attributes, before []metav1.ManagedFieldsEntry) {
	if err := managedfields.ValidateManagedFields(a.Object.GetManagedFields()); err != nil {
		a.Object.SetManagedFields(before)
		a.Notes.Warn(fmt.Sprintf(".metadata.managedFields was in an invalid state after admission; "+
			"this could be caused by an outdated mutating admission controller; please fix your requests: %v", err))
	}
}
