package registry

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
)

// apply merges a manager's whole intent into old, which is nil if there is no object yet.
func (reg *Registry) apply(req *resource.Request, old resource.Object, patch []byte, force bool) (resource.Object, error) {
	tracker, err := req.Resource.FieldTracker(reg.level, reg.types, reg.fieldCache)
	if err != nil {
		return nil, err
	}
	live := old
	if live == nil {
		live = req.Resource.New()
	}
	var obj resource.Object
	var text string
	tidied := fastpath.ApplyText.Try(func() (ok bool) {
		text, ok = codec.TidyJSONAsYAML(patch)
		return ok
	})
	var intent *unstructured.Unstructured
	var duplicates error
	if !tidied {
		if intent, duplicates, err = decodeIntent(patch); err != nil {
			return nil, errUndecodable(reg.level, patch, err)
		}
	}
	done := fastpath.Apply.Try(func() bool {
		if !tidied && !codec.HasWholeFloat(intent.Object) {
			text, _ = reg.level.Codec().JSONText(intent) // empty if that fails
		}
		if tracker.Fast != nil {
			obj = reg.applyFast(req, tracker.Fast, live, text, force)
		}
		return obj != nil
	})
	if !done {
		if tidied {
			if intent, duplicates, err = decodeIntent(patch); err != nil {
				return nil, errUndecodable(reg.level, patch, err)
			}
		}
		began := time.Now()
		applied, err := tracker.Upstream.Apply(live, intent, req.FieldManager, force)
		if err != nil {
			return nil, err
		}
		obj = applied.(resource.Object)
		reg.useServerClock(req, obj, metav1.ManagedFieldsOperationApply, began)
	}
	if duplicates != nil && applyFieldValidation(req, []error{duplicates}) != nil {
		return nil, badRequest("error strict decoding %s: error converting YAML to JSON: %v", intentWord(reg.level), duplicates)
	}
	if uid := obj.GetUID(); old == nil && uid != "" {
		return nil, errConflict(req, fmt.Errorf(
			"uid mismatch: the provided object specified uid %s, and no existing object was found", uid))
	}
	return obj, nil
}

// intentWord is what errors call the body of an apply.
func intentWord(l level.Level) string {
	if l.AtLeast(37) {
		return "patch"
	}
	return "YAML"
}

func errUndecodable(l level.Level, patch []byte, cause error) error {
	// From 1.37 kube-apiserver first makes JSON of a patch, for its audit log.
	if l.AtLeast(37) {
		if _, err := utilyaml.ToJSON(patch); err != nil {
			return badRequest("error encoding patch: %v", err)
		}
	}
	return badRequest("error decoding %s: %v", intentWord(l), cause)
}

func decodeIntent(patch []byte) (intent *unstructured.Unstructured, duplicates, err error) {
	// Most clients send JSON, which needs no YAML parser.
	if content, ok := codec.DecodeJSONAsYAML(patch); ok {
		return &unstructured.Unstructured{Object: content}, nil, nil
	}
	converted, duplicates, err := codec.YAMLToJSON(patch)
	if err != nil {
		return nil, nil, fmt.Errorf("error converting YAML to JSON: %w", err)
	}
	intent = &unstructured.Unstructured{Object: map[string]any{}}
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(converted, &intent.Object); err != nil {
		return nil, nil, fmt.Errorf("error unmarshaling JSON: while decoding JSON: %w", err)
	}
	return intent, duplicates, nil
}
