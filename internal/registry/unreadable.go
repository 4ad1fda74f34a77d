package registry

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// DeleteUnreadable removes an object that cannot be decrypted or decoded. Nothing is known of it,
// so finalizers, admission and the kind's own rules have no say. It refuses an object that can be read.
func (reg *Registry) DeleteUnreadable(req *resource.Request) (resource.Result, error) {
	r, current := req.Resource, reg.current(req)
	if current == nil && reg.level.AtLeast(37) {
		return resource.Result{}, errNotFound(req)
	}
	if current == nil || current.Unreadable == "" {
		return resource.Result{}, reg.errReadable(req)
	}
	if !req.DryRun {
		_, err := reg.commit(req, mvcc.Write{Collection: r.Storage.Collection, Key: current.Key, Expect: current.Revision, Author: authorOf(req)})
		if errors.Is(err, mvcc.ErrConflict) {
			return reg.DeleteUnreadable(req)
		}
		if err != nil {
			return resource.Result{}, err
		}
	}
	return resource.Result{Deleted: true, Object: &metav1.Status{
		Status: metav1.StatusSuccess, Code: http.StatusOK, Details: &metav1.StatusDetails{Name: req.Name, Kind: r.Kind},
	}}, nil
}

func (reg *Registry) errReadable(req *resource.Request) error {
	r := req.Resource
	if reg.level.AtLeast(37) {
		return errConflict(req, fmt.Errorf("StorageError: invalid object, Code: 4, Key: /registry/%s/%s, ResourceVersion: 0, "+
			"AdditionalErrorMsg: unsafe deletion is not allowed because the object is decodable from storage",
			r.Storage.Collection, mvcc.Key(req.Namespace, req.Name)))
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: r.GroupVersion.Group, Kind: r.Plural}, req.Name, field.ErrorList{
		field.Invalid(field.NewPath("ignoreStoreReadErrorWithClusterBreakingPotential"), true,
			"is exclusively used to delete corrupt object(s), try again by removing this option"),
	})
}
