package crd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/keelson/keelson/internal/check"
)

// rules validate the objects of one version. An update is ratcheted: what it leaves unchanged may stay invalid.
type rules struct {
	kind   schema.GroupVersionKind
	scope  check.Scope
	schema *compiled
	// scale is nil without that subresource.
	scale *scale
}

func (r *rules) validateCreate(f check.Field, obj object) {
	r.run(f, obj, nil, func(own check.Field, v *validators, _ *common.CorrelatedObject) {
		own.GenericMeta(obj, r.scope, check.SubdomainName)
		own.Add(validation.ValidateCustomResource(nil, obj.Object, v.whole)...)
		r.scale.validateSpec(own, obj)
		r.scale.validateStatus(own, obj)
		r.validateEmbedded(own, obj)
	})
}

func (r *rules) validateUpdate(f check.Field, obj, old object) {
	r.run(f, obj, old, func(own check.Field, v *validators, pair *common.CorrelatedObject) {
		own.MetaUpdate(obj, old)
		own.Add(validation.ValidateCustomResourceUpdate(nil, obj.Object, old.Object, v.whole, validation.WithRatcheting(pair))...)
		r.scale.validateSpec(own, obj)
		r.scale.validateStatus(own, obj)
		r.validateEmbedded(own, obj)
	})
}

func (r *rules) validateStatus(f check.Field, obj, old object) {
	r.run(f, obj, old, func(own check.Field, v *validators, pair *common.CorrelatedObject) {
		own.MetaUpdate(obj, old)
		if status, found := obj.Object["status"]; found && v.status != nil {
			own.Add(validation.ValidateCustomResourceUpdate(own.Child("status").Path(), status, old.Object["status"], v.status,
				validation.WithRatcheting(pair.Key("status")))...)
		}
		r.scale.validateStatus(own, obj)
	})
}

// run checks the kind, then what byValues does, then list types and CEL rules. old is nil on create.
func (r *rules) run(f check.Field, obj, old object, byValues func(check.Field, *validators, *common.CorrelatedObject)) {
	v, err := r.schema.validators()
	if err != nil {
		f.Add(field.InternalError(nil, err))
		return
	}
	s := r.schema.structure()
	var pair *common.CorrelatedObject
	var before any
	var options []cel.Option
	if old != nil {
		pair, before = common.NewCorrelatedObject(obj.Object, old.Object, &model.Structural{Structural: s}), old.Object
		options = []cel.Option{cel.WithRatcheting(pair)}
	}
	errs := check.Run(func(own check.Field) {
		if r.validateKind(own, obj); own.Count() == 0 {
			byValues(own, v, pair)
		}
		if duplicates := listtype.ValidateListSetsAndMaps(nil, s, obj.Object); len(duplicates) > 0 &&
			(old == nil || len(listtype.ValidateListSetsAndMaps(nil, s, old.Object)) == 0) {
			own.Add(duplicates...)
		}
	})
	switch f.Add(errs...); {
	case v.rules == nil:
	case slices.ContainsFunc(errs, breaksAssumptions):
		f.Add(field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	default:
		// The cost budget bounds how long this takes.
		errs, _ := v.rules.Validate(context.Background(), nil, s, obj.Object, before, celconfig.RuntimeCELCostBudget, options...)
		f.Add(errs...)
	}
}

// breaksAssumptions reports whether an error voids what rules were compiled and costed for.
func breaksAssumptions(err *field.Error) bool {
	switch err.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

func (r *rules) validateKind(f check.Field, obj object) {
	if obj.GetKind() != r.kind.Kind {
		f.Child("kind").Invalid(obj.GetKind(), "must be "+r.kind.Kind)
	}
	if apiVersion := r.kind.GroupVersion().String(); obj.GetAPIVersion() != apiVersion {
		f.Child("apiVersion").Invalid(obj.GetAPIVersion(), "must be "+apiVersion)
	}
}

func (r *rules) validateEmbedded(f check.Field, obj object) {
	f.Add(objectmeta.Validate(context.Background(), nil, obj.Object, r.schema.structure(), false)...)
}

// warnOfFinalizers warns of new finalizers whose names could be anyone's. old is nil on create.
func warnOfFinalizers(obj, old object) (warnings []string) {
	for _, name := range slices.Sorted(slices.Values(obj.GetFinalizers())) {
		standard := name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
		if standard || strings.Contains(name, "/") || old != nil && slices.Contains(old.GetFinalizers(), name) {
			continue
		}
		advice := "prefer a domain-qualified finalizer name"
		if strings.Contains(name, ".") {
			advice += " including a path (/)"
		}
		warnings = append(warnings, fmt.Sprintf("metadata.finalizers: %q: %s to avoid accidental conflicts with other finalizer writers", name, advice))
	}
	return warnings
}
