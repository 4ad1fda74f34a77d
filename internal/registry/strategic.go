package registry

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
)

func (reg *Registry) patchStrategically(req *resource.Request, old resource.Object, patch []byte) (obj resource.Object, err error) {
	r := req.Resource
	tracker, _ := r.FieldTracker(reg.level, reg.types, reg.fieldCache)
	try := func(path fastpath.Path, merge func() resource.Object) bool {
		return path.Try(func() bool {
			if tracker != nil && tracker.Fast != nil {
				obj = merge()
			}
			return obj != nil
		})
	}
	done := try(fastpath.StrategicMerge, func() resource.Object { return reg.patchFields(r, old, patch) }) ||
		try(fastpath.StrategicSections, func() resource.Object { return reg.patchSections(old, patch) })
	if !done {
		if obj, err = patchWhole(req, old, patch); err != nil {
			return nil, err
		}
	}
	obj.GetObjectKind().SetGroupVersionKind(r.Body)
	r.Default(obj)
	return obj, nil
}

// patchFields sets the fields that the patch names in a copy of old. It returns nil unless the patch is flawless and usual.
func (reg *Registry) patchFields(r *resource.Resource, old resource.Object, patch []byte) resource.Object {
	if bytes.Contains(patch, []byte("managedFields")) {
		return nil
	}
	managed := old.GetManagedFields()
	old.SetManagedFields(nil)
	defer old.SetManagedFields(managed)
	// A write to a status gets the old spec in the end, and until then nothing changes that of a built-in kind in place.
	var shared []string
	if r.Subresource == "status" && r.HasGeneratedSchema() && slices.Contains(r.Rules.ResetFields, "spec") {
		shared = []string{"spec"}
	}
	obj, _ := reg.level.Codec().Patched(old, patch, shared).(resource.Object)
	if obj == nil || obj.GetName() == "" {
		return nil
	}
	obj.SetManagedFields(slices.Clone(managed))
	return obj
}

// patchSections merges only the top-level fields that the patch names, and copies the others.
// It returns nil if anything is amiss, for patchWhole to explain.
func (reg *Registry) patchSections(old resource.Object, patch []byte) resource.Object {
	var changes map[string]any
	if !codec.DecodeFast(patch, &changes) {
		return nil
	}
	for name, change := range changes {
		// The result has old's managedFields, whether or not the library would have kept them.
		if section, _ := change.(map[string]any); strings.HasPrefix(name, "$") || name == "metadata" && !keepsManagedFields(section) {
			return nil
		}
	}
	managed, names := old.GetManagedFields(), slices.Collect(maps.Keys(changes))
	old.SetManagedFields(nil)
	defer old.SetManagedFields(managed)
	sections, ok := codec.DecodeSections(old, names)
	if !ok {
		return nil
	}
	sections, err := strategicpatch.StrategicMergeMapPatch(sections, changes, old)
	if err != nil || codec.HasWholeFloat(sections) {
		return nil
	}
	obj, _ := reg.level.Codec().WithSections(old, names, sections).(resource.Object)
	if obj != nil {
		obj.SetManagedFields(slices.Clone(managed))
	}
	return obj
}

func keepsManagedFields(metadata map[string]any) bool {
	for name := range metadata {
		if name == "managedFields" || name == "$patch" || name == "$retainKeys" || strings.HasSuffix(name, "/managedFields") {
			return false
		}
	}
	return metadata != nil
}

func patchWhole(req *resource.Request, old resource.Object, patch []byte) (resource.Object, error) {
	r := req.Resource
	document, err := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	if err != nil {
		return nil, err
	}
	changes := map[string]any{}
	strictErrors, err := strictjson.UnmarshalStrict(req.Level().Codec().HideUnknown(patch, r.Type), &changes)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	patched, err := strategicpatch.StrategicMergeMapPatch(document, changes, old)
	if err != nil {
		return nil, strategicError(err)
	}
	obj := r.Empty()
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(patched, obj, true)
	if unknown, ok := runtime.AsStrictDecodingError(err); ok {
		strictErrors, err = append(strictErrors, unknown.Errors()...), nil
	}
	if err == nil {
		err = applyFieldValidation(req, codec.UnhideAll(strictErrors))
	}
	if err != nil {
		return nil, invalidPatch(codec.Unhide(fmt.Sprintf("%+v", changes)), err)
	}
	return obj, nil
}

func strategicError(err error) error {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case is(mergepatch.ErrBadJSONDoc, mergepatch.ErrBadPatchFormatForPrimitiveList, mergepatch.ErrBadPatchFormatForRetainKeys,
		mergepatch.ErrBadPatchFormatForSetElementOrderList, mergepatch.ErrUnsupportedStrategicMergePatchFormat):
		return apierrors.NewBadRequest(err.Error())
	case is(mergepatch.ErrNoListOfLists, mergepatch.ErrPatchContentNotMatchRetainKeys):
		return unprocessable(err)
	}
	return err
}
