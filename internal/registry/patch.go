package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

const maxPatchOperations = 10000

// Patch changes an object by one of its PatchTypes. force is for apply.
func (reg *Registry) Patch(req *resource.Request, patchType types.PatchType, patch []byte, force bool) (resource.Result, error) {
	req.Applying = patchType == types.ApplyYAMLPatchType
	if reg.level.AtLeast(37) && !req.Applying && !json.Valid(patch) {
		return resource.Result{}, badRequest("invalid JSON patch")
	}
	return reg.update(req, edit{
		creates: req.Applying && req.Resource.Parent == nil,
		apply: func(old resource.Object) (obj resource.Object, err error) {
			req.Trace.From(old)
			step := req.Trace.Begin(resource.StepDefaults, "", "")
			switch patchType {
			case types.ApplyYAMLPatchType:
				obj, err = reg.apply(req, old, patch, force)
			case types.StrategicMergePatchType:
				obj, err = reg.patchStrategically(req, old, patch)
			case types.JSONPatchType:
				obj, err = reg.patchText(req, old, patch, applyOperations)
			default:
				obj, err = reg.patchText(req, old, patch, applyMerge)
			}
			if err == nil && !req.Applying {
				obj, err = reg.track(req, obj, old)
			}
			if err != nil {
				return nil, err
			}
			step.End(obj, nil)
			return obj, checkName(req, obj)
		},
	})
}

// A textPatcher applies a patch to a JSON document, and says what a strict reader objects to in the patch.
type textPatcher func(document, patch []byte) (patched []byte, strictErrors []error, err error)

func (reg *Registry) patchText(req *resource.Request, old resource.Object, patch []byte, patcher textPatcher) (resource.Object, error) {
	document, err := reg.level.Codec().EncodeJSON(old)
	if err != nil {
		return nil, err
	}
	patched, strictErrors, err := patcher(document, patch)
	if err != nil {
		return nil, err
	}
	obj, decoded, err := reg.decode(req.Resource, codec.JSON, patched)
	if err == nil {
		err = applyFieldValidation(req, append(strictErrors, decoded.StrictErrors...))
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
	strictErrors, err := strictjson.UnmarshalStrict(patch, &[]jsonPatchOp{})
	if err != nil {
		return nil, nil, badRequest("error decoding patch: %s", strings.ReplaceAll(err.Error(), "registry.", "handlers."))
	}
	for i, strictError := range strictErrors {
		strictErrors[i] = fmt.Errorf("json patch %w", strictError)
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(err.Error())
	}
	if len(operations) > maxPatchOperations {
		return nil, nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(operations)))
	}
	patched, err := codec.ApplyJSONPatch(operations, document, resource.MaxBodyBytes)
	if err != nil {
		return nil, nil, unprocessable(err)
	}
	return patched, strictErrors, nil
}

func applyMerge(document, patch []byte) ([]byte, []error, error) {
	_, strictErrors, err := codec.DecodeGeneric(patch)
	if err != nil {
		return nil, nil, badRequest("error decoding patch: %v", err)
	}
	patched, err := jsonpatch.MergePatch(document, patch)
	if errors.Is(err, jsonpatch.ErrBadJSONPatch) {
		err = apierrors.NewBadRequest(err.Error())
	}
	return patched, strictErrors, err
}

func invalidPatch(shown string, cause error) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), shown, cause.Error())})
}

func unprocessable(cause error) error {
	return apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", cause.Error(), 0, false)
}
