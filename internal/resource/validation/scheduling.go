package validation

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// NodeSelector requires a selector with at least one term, and valid terms.
func (f Field) NodeSelector(selector *corev1.NodeSelector) {
	f.NodeSelectorWith(selector, StrictValues)
}

// LabelValues says whether the values in a node selector must be ones that a label can have.
type LabelValues bool

// Preferred terms, and selectors that were stored with such values, take any value.
const (
	StrictValues LabelValues = true
	AnyValues    LabelValues = false
)

// NodeSelectorWith is NodeSelector with a choice of rule for values.
func (f Field) NodeSelectorWith(selector *corev1.NodeSelector, values LabelValues) {
	terms := f.Child("nodeSelectorTerms")
	if len(selector.NodeSelectorTerms) == 0 {
		terms.Required("must have at least one node selector term")
	}
	for i, term := range selector.NodeSelectorTerms {
		terms.Index(i).NodeSelectorTerm(term, values)
	}
}

// NodeSelectorTerm requires valid requirements on a node's labels and fields.
func (f Field) NodeSelectorTerm(term corev1.NodeSelectorTerm, values LabelValues) {
	for i, requirement := range term.MatchExpressions {
		f.Child("matchExpressions").Index(i).nodeLabelRequirement(requirement, values)
	}
	for i, requirement := range term.MatchFields {
		f.Child("matchFields").Index(i).nodeFieldRequirement(requirement)
	}
}

func (f Field) nodeLabelRequirement(r corev1.NodeSelectorRequirement, rule LabelValues) {
	values := f.Child("values")
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(r.Values) == 0 {
			values.Required("must be specified when `operator` is 'In' or 'NotIn'")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			values.Forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if len(r.Values) != 1 {
			values.Required("must be specified single value when `operator` is 'Lt' or 'Gt'")
		}
	default:
		f.Child("operator").Invalid(r.Operator, "not a valid selector operator")
	}
	f.Child("key").QualifiedName(r.Key)
	if rule == StrictValues {
		for i, value := range r.Values {
			values.Index(i).LabelValue(value)
		}
	}
}

func (f Field) nodeFieldRequirement(r corev1.NodeSelectorRequirement) {
	if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
		f.Child("operator").Invalid(r.Operator, "not a valid selector operator")
	} else if len(r.Values) != 1 {
		f.Child("values").Required("must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
	}
	if r.Key != "metadata.name" {
		f.Child("key").Invalid(r.Key, "not a valid field selector key")
		return
	}
	for i, value := range r.Values {
		f.Child("values").Index(i).DNSSubdomain(value)
	}
}

// Tolerations requires a valid list of tolerations.
func (f Field) Tolerations(tolerations []corev1.Toleration) {
	for i, t := range tolerations {
		at := f.Index(i)
		operator := at.Child("operator")
		if t.Key != "" {
			at.Child("key").QualifiedName(t.Key)
		} else if t.Operator != corev1.TolerationOpExists {
			operator.Invalid(t.Operator, "operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			at.Child("effect").Invalid(t.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
		switch t.Operator {
		case corev1.TolerationOpEqual, "":
			if !plainly(isLabelValue, t.Value) {
				operator.JoinedProblems(t.Value, validation.IsValidLabelValue(t.Value))
			}
		case corev1.TolerationOpExists:
			if t.Value != "" {
				operator.Invalid(t.Value, "value must be empty when `operator` is 'Exists'")
			}
		default:
			OneOf(operator, t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
		}
		if t.Effect != "" {
			at.Child("effect").TaintEffect(t.Effect)
		}
	}
}

// TaintEffect requires one of the effects that a taint can have.
func (f Field) TaintEffect(effect corev1.TaintEffect) {
	if f.Present(string(effect)) {
		OneOf(f, effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	}
}

// JoinedProblems records the complaints of a library validator as one error.
func (f Field) JoinedProblems(value string, complaints []string) {
	if len(complaints) > 0 {
		f.Invalid(value, strings.Join(complaints, ";"))
	}
}
