package crd

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// rules validate the objects of one version. An update is ratcheted: what it leaves unchanged may stay invalid.
type rules struct {
	kind   schema.GroupVersionKind
	scope  validation.Scope
	schema *compiled
	// scale is nil without that subresource.
	scale *scale
}

// validate checks a create, if old is nil, or an update of the object or its status.
func (r *rules) validate(f validation.Field, req *resource.Request, obj, old object) {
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
	errs := validation.RunAt(f.Level(), func(own validation.Field) {
		r.validateKind(own, obj)
		switch {
		case own.Count() > 0:
		case req.Resource.Subresource == "status":
			r.validateStatus(own, v, obj, old, pair)
		default:
			r.validateWhole(own, v, obj, old, pair)
		}
		if fastpath.Schema.Try(func() bool { return v.keyedLists.all(obj.Object, hasDistinctItems) }) {
			return
		}
		if duplicates := listtype.ValidateListSetsAndMaps(nil, s, obj.Object); len(duplicates) > 0 &&
			(old == nil || len(listtype.ValidateListSetsAndMaps(nil, s, old.Object)) == 0) {
			own.Add(duplicates...)
		}
	})
	if !apiextensions.ChecksNumberFormats(f.Level()) {
		errs = slices.DeleteFunc(errs, apiextensions.IsRangeError)
	}
	f.Add(errs...)
	switch {
	case v.celFastPath == nil:
	case slices.ContainsFunc(errs, breaksAssumptions):
		f.Add(field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	case fastpath.CEL.Try(func() bool {
		return v.celFastPath.passes(req.Context, obj.Object, old == nil, new(int64(celconfig.RuntimeCELCostBudget)))
	}):
	default:
		showsType := apiextensions.ShowsRuledType(f.Level())
		ctx := warning.WithWarningRecorder(req.Context, ratcheted{req.Notes, s, showsType})
		broken, _ := v.rules().Validate(ctx, nil, s, obj.Object, before, celconfig.RuntimeCELCostBudget, options...)
		for _, err := range broken {
			if showsType && (err.Type == field.ErrorTypeInvalid || err.Type == field.ErrorTypeDuplicate) {
				err.BadValue = apiextensions.RuledType(s, strings.TrimPrefix(err.Field, "<nil>"), err.Detail)
			}
		}
		f.Add(broken...)
	}
}

func (r *rules) validateWhole(f validation.Field, v *validators, obj, old object, pair *common.CorrelatedObject) {
	if old == nil {
		f.GenericMeta(obj, r.scope, validation.SubdomainName)
	} else {
		f.MetaUpdate(obj, old)
	}
	switch {
	case fastpath.Schema.Try(func() bool { return v.schemaFastPath.passes(obj.Object) }):
	case old == nil:
		f.Add(schemavalidation.ValidateCustomResource(nil, obj.Object, v.whole)...)
	default:
		f.Add(schemavalidation.ValidateCustomResourceUpdate(nil, obj.Object, old.Object, v.whole, schemavalidation.WithRatcheting(pair))...)
	}
	r.scale.validateSpec(f, obj)
	r.scale.validateStatus(f, obj)
	if v.embedded != nil {
		f.Add(objectmeta.Validate(context.Background(), nil, obj.Object, r.schema.structure(), false)...)
	}
}

func (r *rules) validateStatus(f validation.Field, v *validators, obj, old object, pair *common.CorrelatedObject) {
	f.MetaUpdate(obj, old)
	if status, found := obj.Object["status"]; found && v.status != nil {
		f.Add(schemavalidation.ValidateCustomResourceUpdate(f.Child("status").Path(), status, old.Object["status"], v.status,
			schemavalidation.WithRatcheting(pair.Key("status")))...)
	}
	r.scale.validateStatus(f, obj)
}

// ratcheted passes on the broken rules that an update is forgiven, as warnings.
type ratcheted struct {
	notes     *resource.Notes
	schema    *structural.Structural
	showsType bool
}

// brokenRule matches an error's path, its type, the value unless that is left out, and its detail.
var brokenRule = regexp.MustCompile(`(?s)^(.*?): (Invalid value|Duplicate value)(?:: (?:"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*|true|false))?(: .*|$)`)

func (r ratcheted) AddWarning(_, text string) {
	if parts := brokenRule.FindStringSubmatch(text); parts != nil && r.showsType {
		path, detail := parts[1], parts[3]
		text = fmt.Sprintf("%s: %s: %q%s", path, parts[2], apiextensions.RuledType(r.schema, strings.TrimPrefix(path, "<nil>"), detail), detail)
	}
	r.notes.Warn(text)
}

// breaksAssumptions reports whether an error voids what rules were compiled and costed for.
func breaksAssumptions(err *field.Error) bool {
	switch err.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

func (r *rules) validateKind(f validation.Field, obj object) {
	if obj.GetKind() != r.kind.Kind {
		f.Child("kind").Invalid(obj.GetKind(), "must be "+r.kind.Kind)
	}
	if apiVersion := r.kind.GroupVersion().String(); obj.GetAPIVersion() != apiVersion {
		f.Child("apiVersion").Invalid(obj.GetAPIVersion(), "must be "+apiVersion)
	}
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
