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
	statuses := client.For[Definition](reg).Subresource("status")
	// One definition's change may free a name for another.
	for {
		outlines, err := Outlines(reg, group)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(outlines, func(outline *Outline) bool {
			trial := *outline.Definition
			trial.Status = *trial.Status.DeepCopy()
			setNameConditions(&trial, outlines, reg.Now())
			return !validation.Equal(trial.Status, outline.Status)
		})
		if i < 0 {
			return nil
		}
		_, err = statuses.Edit(ctx, "", outlines[i].Name, func(d Definition) error {
			siblings, err := Outlines(reg, group)
			setNameConditions(d, siblings, reg.Now())
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
}

func setNameConditions(d Definition, group []*Outline, now time.Time) {
	if !validation.Equal(d.Spec.Names, d.Status.AcceptedNames) || !apihelpers.IsCRDConditionTrue(d, apiextensionsv1.NamesAccepted) {
		SetCondition(d, now, acceptNames(d, group))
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
func acceptNames(d Definition, group []*Outline) Condition {
	var resources, kinds []string
	for _, other := range group {
		names := other.Status.AcceptedNames
		if other.Name != d.Name {
			resources = append(append(resources, names.Plural, names.Singular), names.ShortNames...)
			kinds = append(kinds, names.Kind, names.ListKind)
		}
	}
	condition := Condition{Type: apiextensionsv1.NamesAccepted, Status: yes, Reason: "NoConflicts", Message: "no conflicts found"}
	free := func(reason string, taken, held []string, wanted ...string) bool {
		var conflicts []error
		for _, name := range wanted {
			if name != "" && !slices.Contains(held, name) && slices.Contains(taken, name) {
				conflicts = append(conflicts, fmt.Errorf("%q is already in use", name))
			}
		}
		if len(conflicts) > 0 {
			condition.Status, condition.Reason, condition.Message = no, reason, utilerrors.NewAggregate(conflicts).Error()
		}
		return len(conflicts) == 0
	}
	claim := func(reason string, taken []string, held *string, wanted string) {
		if free(reason, taken, []string{*held}, wanted) {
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
	violations := structuralViolations(d)
	if violations == nil && apihelpers.FindCRDCondition(d, apiextensionsv1.NonStructuralSchema) == nil {
		return nil
	}
	_, err = definitions.Subresource("status").Update(ctx, "", name, func(d Definition) error {
		if violations := structuralViolations(d); violations == nil {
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

func structuralViolations(d Definition) error {
	var errs field.ErrorList
	if d.Spec.PreserveUnknownFields {
		errs = append(errs, field.Invalid(field.NewPath("spec", "preserveUnknownFields"), true, "must be false"))
	}
	for i, version := range d.Spec.Versions {
		schema, err := InternalSchema(version.Schema)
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
