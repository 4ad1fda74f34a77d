package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"google.golang.org/protobuf/types/known/structpb"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	celmutation "k8s.io/apiserver/pkg/cel/mutation"
	"k8s.io/apiserver/pkg/cel/mutation/dynamic"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// A patcher runs one mutation of a policy. It returns a new object of the subject's Go type, or nil to leave the object as it is.
type patcher func(s *match.Subject, in patchInput) (runtime.Object, error)

// A patchInput is what a mutation's expression sees besides the write.
type patchInput struct {
	ctx       context.Context
	variables plugincel.OptionalVariableBindings
	namespace *corev1.Namespace
}

func applyPatcher(expression plugincel.MutatingEvaluator) patcher {
	library := patch.NewApplyConfigurationPatcher(expression)
	return func(s *match.Subject, in patchInput) (runtime.Object, error) {
		schemas, err := schemasOf(s)
		if err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		merged, err := library.Patch(in.ctx, patch.Request{
			MatchedResource: s.Resource.GroupVersion.WithResource(s.Resource.Plural), VersionedAttributes: s.Versioned(),
			OptionalVariables: in.variables, Namespace: in.namespace, TypeConverter: schemas,
		}, celconfig.RuntimeCELCostBudget)
		if err != nil {
			return nil, err
		}
		// JSON gives the result the subject's Go type and the level's fields, and leaves it no memory in common with a shared parameter.
		text, err := json.Marshal(merged.(*unstructured.Unstructured).Object)
		if err != nil {
			return nil, err
		}
		result := s.Empty()
		_, err = s.Level.Codec().Decode(codec.JSON, text, result)
		return result, err
	}
}

// schemasOf returns the schemas by which a subject's lists and maps are merged.
func schemasOf(s *match.Subject) (managedfields.TypeConverter, error) {
	res, schemas := s.Resource, openapischema.TypeConverter(s.Level.Release())
	if !res.HasGeneratedSchema() && res.Body == res.Main().Body {
		var err error
		schemas, err = res.Schema.Types(s.Level.Release())
		if err != nil {
			return nil, err
		}
	}
	if !s.Level.AtLeast(36) {
		return uniqueKeys{schemas}, nil
	}
	return schemas, nil
}

// uniqueKeys refuses an object in whose lists a key is repeated, though the library asks that it be allowed.
type uniqueKeys struct{ managedfields.TypeConverter }

func (c uniqueKeys) ObjectToTyped(obj runtime.Object, _ ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return c.TypeConverter.ObjectToTyped(obj)
}

// jsonPatcher is not the library's, which puts no bound on what a patch copies and knows the fields of only the newest release.
func jsonPatcher(expression plugincel.MutatingEvaluator) patcher {
	return func(s *match.Subject, in patchInput) (runtime.Object, error) {
		if err := errors.Join(expression.CompilationErrors()...); err != nil {
			return nil, err
		}
		result, _, err := expression.ForInput(in.ctx, s.Versioned(), s.Request, in.variables, in.namespace, celconfig.RuntimeCELCostBudget)
		if err := errors.Join(err, result.Error); err != nil {
			return nil, err
		}
		operations, err := operationsOf(result.EvalResult)
		if err != nil {
			return nil, err
		}
		return applyOperations(s, operations)
	}
}

func applyOperations(s *match.Subject, operations jsonpatch.Patch) (runtime.Object, error) {
	original, err := s.Level.Codec().EncodeJSON(s.Object)
	if err != nil {
		return nil, err
	}
	text, err := codec.ApplyJSONPatch(operations, original, resource.MaxBodyBytes)
	if errors.Is(err, jsonpatch.ErrTestFailed) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("JSON Patch: %w", err)
	}
	patched := s.Empty()
	decoded, err := s.Level.Codec().Decode(codec.JSON, text, patched)
	if err == nil && len(decoded.StrictErrors) > 0 {
		err = runtime.NewStrictDecodingError(decoded.StrictErrors)
	}
	if err == nil {
		err = s.RequireSameKind(patched)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	return patched, nil
}

// An operation is an element of a JSON patch.
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value *structpb.Value `json:"value,omitempty"`
}

// operationsOf converts what an expression of the type list(JSONPatch) gave.
func operationsOf(result ref.Val) (jsonpatch.Patch, error) {
	list, isList := result.(traits.Lister)
	if !isList {
		return nil, fmt.Errorf("type mismatch: the expression gave a %s, and not a list of JSONPatch", result.Type().TypeName())
	}
	var operations []operation
	for elements := list.Iterator(); elements.HasNext() == types.True; {
		element := elements.Next()
		given, isPatch := element.(*celmutation.JSONPatchVal)
		if !isPatch {
			return nil, fmt.Errorf("type mismatch: the list has a %s, which is not a JSONPatch", element.Type().TypeName())
		}
		value, err := jsonValue(given.Val)
		if err != nil {
			return nil, err
		}
		operations = append(operations, operation{given.Op, given.Path, given.From, value})
	}
	text, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	return jsonpatch.DecodePatch(text)
}

// jsonValue returns nil for an operation that has no value.
func jsonValue(value ref.Val) (*structpb.Value, error) {
	if value == nil {
		return nil, nil
	}
	// The compiler knows no schema, so it lets Object.status stand where Object.spec belongs.
	if object, isObject := value.(*dynamic.ObjectVal); isObject {
		if err := object.CheckTypeNamesMatchFieldPathNames(); err != nil {
			return nil, fmt.Errorf("type mismatch: %w", err)
		}
	}
	native, err := value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return nil, fmt.Errorf("JSONPath valueExpression evaluated to a type that could not marshal to JSON: %w", err)
	}
	return native.(*structpb.Value), nil
}
