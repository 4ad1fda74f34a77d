package registry

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/apilevel"
	"github.com/keelson/keelson/internal/codec"
)

// MaxBodyBytes bounds a request's body, and what a JSON patch may copy.
const MaxBodyBytes = 3 << 20

const maxPatchOperations = 10000

func init() {
	// The library has no other way to bound a patch that doubles the object at each step.
	atomic.CompareAndSwapInt64(&jsonpatch.AccumulatedCopySizeLimit, 0, MaxBodyBytes)
}

// PatchTypes returns the kinds of patch that the resource takes.
func (r *Resource) PatchTypes() []types.PatchType {
	if r.Main().Unstructured() {
		return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.ApplyYAMLPatchType}
	}
	return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType}
}

// Patch changes an object by one of its PatchTypes. force is for apply.
func (g *Registry) Patch(req *Request, patchType types.PatchType, patch []byte, force bool) (Result, error) {
	req.applying = patchType == types.ApplyYAMLPatchType
	return g.update(req, edit{
		creates: req.applying && req.Resource.Parent == nil,
		apply: func(old Object) (obj Object, err error) {
			switch patchType {
			case types.ApplyYAMLPatchType:
				obj, err = g.apply(req, old, patch, force)
			case types.StrategicMergePatchType:
				obj, err = patchStrategically(req, old, patch)
			case types.JSONPatchType:
				obj, err = g.patchText(req, old, patch, applyOperations)
			default:
				obj, err = g.patchText(req, old, patch, applyMerge)
			}
			if err == nil && !req.applying {
				obj, err = g.track(req, obj, old)
			}
			if err != nil {
				return nil, err
			}
			return obj, req.settleIdentity(obj)
		},
	})
}

// A textPatcher applies a patch to a JSON document, and says what a strict reader objects to in the patch.
type textPatcher func(document, patch []byte) (patched []byte, objections []error, err error)

func (g *Registry) patchText(req *Request, old Object, patch []byte, patcher textPatcher) (Object, error) {
	document, err := apilevel.MarshalJSON(old)
	if err != nil {
		return nil, err
	}
	patched, objections, err := patcher(document, patch)
	if err != nil {
		return nil, err
	}
	obj, decoded, err := g.decode(req.Resource, codec.JSON, patched)
	if err == nil {
		err = req.judge(append(objections, decoded.Objections...))
	}
	if err != nil {
		return nil, invalidPatch(string(patched), err)
	}
	return obj, nil
}

type jsonPatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from"`
	Value any    `json:"value"`
}

func applyOperations(document, patch []byte) ([]byte, []error, error) {
	objections, err := strictjson.UnmarshalStrict(patch, &[]jsonPatchOp{})
	if err != nil {
		return nil, nil, badRequest("error decoding patch: %s", strings.ReplaceAll(err.Error(), "registry.", "handlers."))
	}
	for i, objection := range objections {
		objections[i] = fmt.Errorf("json patch %w", objection)
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(err.Error())
	}
	if len(operations) > maxPatchOperations {
		return nil, nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(operations)))
	}
	patched, err := operations.Apply(document)
	if err != nil {
		return nil, nil, unprocessable(err)
	}
	return patched, objections, nil
}

func applyMerge(document, patch []byte) ([]byte, []error, error) {
	objections, err := strictjson.UnmarshalStrict(patch, &map[string]any{})
	if err != nil {
		return nil, nil, badRequest("error decoding patch: %v", err)
	}
	patched, err := jsonpatch.MergePatch(document, patch)
	if errors.Is(err, jsonpatch.ErrBadJSONPatch) {
		err = apierrors.NewBadRequest(err.Error())
	}
	return patched, objections, err
}

func patchStrategically(req *Request, old Object, patch []byte) (Object, error) {
	r := req.Resource
	document, err := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	if err != nil {
		return nil, err
	}
	changes := map[string]any{}
	objections, err := strictjson.UnmarshalStrict(apilevel.HideNewer(patch, r.Type), &changes)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	patched, err := strategicpatch.StrategicMergeMapPatch(document, changes, old)
	if err != nil {
		return nil, strategicError(err)
	}
	obj := r.empty()
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(patched, obj, true)
	if unknown, ok := runtime.AsStrictDecodingError(err); ok {
		objections, err = append(objections, unknown.Errors()...), nil
	}
	if err == nil {
		err = req.judge(codec.Unhide(objections))
	}
	if err != nil {
		return nil, invalidPatch(apilevel.Unhide(fmt.Sprintf("%+v", changes)), err)
	}
	obj.GetObjectKind().SetGroupVersionKind(r.Body)
	r.Default(obj)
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

// apply merges a manager's whole intent into old, which is nil if there is no object yet.
func (g *Registry) apply(req *Request, old Object, patch []byte, force bool) (Object, error) {
	intent, duplicates, err := decodeIntent(patch)
	if err != nil {
		return nil, badRequest("error decoding YAML: %v", err)
	}
	tracker, err := g.fieldManager(req.Resource)
	if err != nil {
		return nil, err
	}
	live := old
	if live == nil {
		live = req.Resource.New()
	}
	began := time.Now()
	applied, err := tracker.Apply(live, intent, req.FieldManager, force)
	if err != nil {
		return nil, err
	}
	if duplicates != nil && req.judge([]error{duplicates}) != nil {
		return nil, badRequest("error strict decoding YAML: error converting YAML to JSON: %v", duplicates)
	}
	obj := applied.(Object)
	g.restamp(req, obj, metav1.ManagedFieldsOperationApply, began)
	if uid := obj.GetUID(); old == nil && uid != "" {
		return nil, req.conflict(fmt.Errorf(
			"uid mismatch: the provided object specified uid %s, and no existing object was found", uid))
	}
	return obj, nil
}

func decodeIntent(patch []byte) (intent *unstructured.Unstructured, duplicates, err error) {
	intent = &unstructured.Unstructured{}
	// Most clients send JSON, which needs no YAML parser.
	if objections, err := strictjson.UnmarshalStrict(patch, &intent.Object); err == nil && len(objections) == 0 && intent.Object != nil {
		return intent, nil, nil
	}
	converted, duplicates, err := codec.YAMLToJSON(patch)
	if err != nil {
		return nil, nil, fmt.Errorf("error converting YAML to JSON: %w", err)
	}
	intent.Object = map[string]any{}
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(converted, &intent.Object); err != nil {
		return nil, nil, fmt.Errorf("error unmarshaling JSON: while decoding JSON: %w", err)
	}
	return intent, duplicates, nil
}

func invalidPatch(shown string, cause error) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), shown, cause.Error())})
}

func unprocessable(cause error) error {
	return apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", cause.Error(), 0, false)
}
