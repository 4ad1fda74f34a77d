package registry

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
)

// track records in obj's managedFields that the request owns what differs from old, which may be nil.
func (reg *Registry) track(req *resource.Request, obj, old resource.Object) (resource.Object, error) {
	return reg.trackFrom(req, obj, old, nil)
}

// trackFrom is track for an object that may have a source.
func (reg *Registry) trackFrom(req *resource.Request, obj, old resource.Object, source *Body) (resource.Object, error) {
	tracker, err := req.Resource.FieldTracker(reg.level, reg.types, reg.fieldCache)
	if err != nil {
		return nil, err
	}
	create := func() bool {
		return tracker.Fast != nil && managedFieldsOf(obj) == nil && reg.trackCreateFast(req, tracker, obj, source)
	}
	if old == nil && fastpath.TrackCreate.Try(create) {
		return obj, nil
	}
	if old == nil {
		old = req.Resource.New()
	}
	update := func() bool { return tracker.Fast != nil && reg.trackUpdateFast(req, tracker.Fast, obj, old) }
	if fastpath.TrackUpdate.Try(update) {
		return obj, nil
	}
	began := time.Now()
	tracked, err := trackWithLibrary(req, tracker.Upstream, obj, old)
	if err != nil {
		// An object that does not fit its schema is still written. Before 1.37 it loses its managedFields.
		reg.trackingFailures.Do(func() {
			reg.log.Error("cannot track the fields of an object, so its managedFields are not up to date",
				"resource", req.Resource.GroupResource().String(), "namespace", req.Namespace, "name", req.Name, "error", err)
		})
		obj.SetManagedFields(nil)
		if reg.level.AtLeast(37) {
			obj.SetManagedFields(old.GetManagedFields())
		}
		return obj, nil
	}
	reg.useServerClock(req, tracked.(resource.Object), metav1.ManagedFieldsOperationUpdate, began)
	return tracked.(resource.Object), nil
}

func trackWithLibrary(req *resource.Request, tracker *managedfields.FieldManager, obj, old resource.Object) (runtime.Object, error) {
	condense := req.Resource.Rules.AbbreviateForTracking
	if condense == nil {
		return tracker.Update(old, obj, managerOf(req))
	}
	tracked, err := tracker.Update(condense(old), condense(obj), managerOf(req))
	if err == nil {
		obj.SetManagedFields(tracked.(resource.Object).GetManagedFields())
	}
	return obj, err
}

// managerOf returns the request's field manager, which defaults to the product in its User-Agent.
func managerOf(req *resource.Request) string {
	if req.FieldManager != "" {
		return req.FieldManager
	}
	product, _, _ := strings.Cut(req.UserAgent, "/")
	var name []byte
	for _, letter := range product {
		if len(name)+utf8.RuneLen(letter) > metavalidation.FieldManagerMaxLength {
			break
		}
		if unicode.IsPrint(letter) {
			name = utf8.AppendRune(name, letter)
		}
	}
	return string(name)
}
