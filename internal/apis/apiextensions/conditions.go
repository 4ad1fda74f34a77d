package apiextensions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Condition is one of a definition's.
type Condition = apiextensionsv1.CustomResourceDefinitionCondition

const yes, no = apiextensionsv1.ConditionTrue, apiextensionsv1.ConditionFalse

// SetCondition sets a condition, whose time moves only with its status.
func SetCondition(d Definition, now time.Time, condition Condition) {
	condition.LastTransitionTime = metav1.NewTime(now)
	existing := apihelpers.FindCRDCondition(d, condition.Type)
	if existing == nil {
		d.Status.Conditions = append(d.Status.Conditions, condition)
		return
	}
	if existing.Status == condition.Status && !existing.LastTransitionTime.IsZero() {
		condition.LastTransitionTime = existing.LastTransitionTime
	}
	*existing = condition
}

// ReconcileNames brings the accepted names and the conditions of a group's definitions up to date.
// A write to a definition runs it before returning, so that the new resource is served by then.
func ReconcileNames(ctx context.Context, reg resource.Registry, group string) error {
	names, definitions := reg.DefinitionNames(), client.For[Definition](reg)
	if names == nil {
		return nil
	}
	// One definition's change may free a name for another, so each is followed by a new search.
	for {
		name, err := firstOutdated(reg, group)
		if name == "" {
			return err
		}
		_, err = definitions.Subresource("status").Edit(ctx, "", name, func(d Definition) error {
			setNameConditions(d, names, reg.Now())
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
}

// firstOutdated names the first of a group's definitions whose status should change, if there is one.
func firstOutdated(reg resource.Registry, group string) (string, error) {
	names, definitions := reg.DefinitionNames(), client.For[Definition](reg)
	for _, name := range names.Pending(group) {
		entry := definitions.Entry("", name)
		if entry == nil {
			continue
		}
		outline, err := OutlineOf(definitions, entry)
		if err != nil {
			return "", err
		}
		if conditionsOutdated(outline, names, reg.Now()) {
			return name, nil
		}
	}
	return "", nil
}

// conditionsOutdated reports whether setNameConditions would change a definition. names may be nil if that is settled.
func conditionsOutdated(outline *Outline, names resource.DefinitionNames, now time.Time) bool {
	trial := *outline.Definition
	trial.Status = *trial.Status.DeepCopy()
	setNameConditions(&trial, names, now)
	return !validation.Equal(trial.Status, outline.Status)
}

func setNameConditions(d Definition, names resource.DefinitionNames, now time.Time) {
	if !validation.Equal(d.Spec.Names, d.Status.AcceptedNames) || !apihelpers.IsCRDConditionTrue(d, apiextensionsv1.NamesAccepted) {
		SetCondition(d, now, acceptNames(d, names))
	}
	if !apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established) {
		established := Condition{Type: apiextensionsv1.Established, Status: no, Reason: "NotAccepted", Message: "not all names are accepted"}
		if apihelpers.IsCRDConditionTrue(d, apiextensionsv1.NamesAccepted) {
			established.Status, established.Reason, established.Message = yes, "InitialNamesAccepted", "the initial names have been accepted"
		}
		SetCondition(d, now, established)
	}
	if apihelpers.IsProtectedCommunityGroup(d.Spec.Group) {
		SetCondition(d, now, approval(d))
	}
}

// acceptNames gives a definition each name that it asks for and that no other in its group has.
func acceptNames(d Definition, names resource.DefinitionNames) Condition {
	const resources, kinds = false, true
	condition := Condition{Type: apiextensionsv1.NamesAccepted, Status: yes, Reason: "NoConflicts", Message: "no conflicts found"}
	free := func(reason string, isKind bool, held []string, wanted ...string) bool {
		var conflicts []error
		for _, name := range wanted {
			claimed := resource.ClaimedName{Group: d.Spec.Group, Name: name, IsKind: isKind}
			if name != "" && !slices.Contains(held, name) && names.Taken(claimed, d.Name) {
				conflicts = append(conflicts, fmt.Errorf("%q is already in use", name))
			}
		}
		if len(conflicts) > 0 {
			condition.Status, condition.Reason, condition.Message = no, reason, utilerrors.NewAggregate(conflicts).Error()
		}
		return len(conflicts) == 0
	}
	claim := func(reason string, isKind bool, held *string, wanted string) {
		if free(reason, isKind, []string{*held}, wanted) {
			*held = wanted
		}
	}
	wanted, held := d.Spec.Names, &d.Status.AcceptedNames
	claim("PluralConflict", resources, &held.Plural, wanted.Plural)
	claim("SingularConflict", resources, &held.Singular, wanted.Singular)
	if free("ShortNamesConflict", resources, held.ShortNames, wanted.ShortNames...) {
		held.ShortNames = wanted.ShortNames
	}
	claim("KindConflict", kinds, &held.Kind, wanted.Kind)
	claim("ListKindConflict", kinds, &held.ListKind, wanted.ListKind)
	held.Categories = wanted.Categories
	return condition
}

func approval(d Definition) Condition {
	condition := Condition{Type: apiextensionsv1.KubernetesAPIApprovalPolicyConformant, Status: no}
	state, message := apihelpers.GetAPIApprovalState(d.Annotations)
	condition.Message = message
	switch state {
	case apihelpers.APIApproved:
		condition.Status, condition.Reason = yes, "ApprovedAnnotation"
	case apihelpers.APIApprovalBypassed:
		condition.Reason = "UnapprovedAnnotation"
	case apihelpers.APIApprovalMissing:
		condition.Reason = "MissingAnnotation"
	default:
		condition.Reason = "InvalidAnnotation"
	}
	return condition
}

// FlagNonStructural keeps the NonStructuralSchema condition, which only a definition from before v1 can deserve.
func FlagNonStructural(ctx context.Context, reg resource.Registry, name string) error {
	definitions := client.For[Definition](reg)
	d, err := definitions.Get(ctx, "", name)
	if err != nil {
		return err
	}
	violations := structuralViolations(reg.Level(), d)
	if violations == nil && apihelpers.FindCRDCondition(d, apiextensionsv1.NonStructuralSchema) == nil {
		return nil
	}
	_, err = definitions.Subresource("status").Update(ctx, "", name, func(d Definition) error {
		if violations := structuralViolations(reg.Level(), d); violations == nil {
			apihelpers.RemoveCRDCondition(d, apiextensionsv1.NonStructuralSchema)
		} else {
			SetCondition(d, reg.Now(), Condition{
				Type: apiextensionsv1.NonStructuralSchema, Status: yes, Reason: "Violations", Message: violations.Error(),
			})
		}
		return nil
	})
	return err
}

func structuralViolations(l level.Level, d Definition) error {
	var errs field.ErrorList
	if d.Spec.PreserveUnknownFields {
		errs = append(errs, field.Invalid(field.NewPath("spec", "preserveUnknownFields"), true, "must be false"))
	}
	for i, version := range d.Spec.Versions {
		schema, err := InternalSchema(l, version.Schema)
		if schema == nil {
			continue
		}
		s, structuralErr := structural.NewStructural(schema)
		if err := errors.Join(err, structuralErr); err != nil {
			return err
		}
		path := field.NewPath("spec", "versions").Index(i).Child("schema", "openAPIV3Schema")
		errs = append(errs, structural.ValidateStructural(path, s)...)
	}
	if len(errs) == 0 {
		return nil
	}
	return errs.ToAggregate()
}
