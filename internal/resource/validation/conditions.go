package validation

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
)

// Conditions requires valid conditions of different types. The library's errors about
// a missing or repeated type, and a missing status, are those of 1.37.
func (f Field) Conditions(conditions []metav1.Condition) {
	if f.Level().AtLeast(37) {
		f.Add(metavalidation.ValidateConditions(conditions, f.Path())...)
		return
	}
	seen := map[string]bool{}
	for i, condition := range conditions {
		at := f.Index(i)
		if seen[condition.Type] {
			at.Child("type").Duplicate(condition.Type)
		}
		seen[condition.Type] = true
		at.Child("type").QualifiedName(condition.Type)
		OneOf(at.Child("status"), condition.Status, metav1.ConditionFalse, metav1.ConditionTrue, metav1.ConditionUnknown)
		condition.Type, condition.Status = "Checked", metav1.ConditionTrue
		f.Add(metavalidation.ValidateCondition(condition, at.Path())...)
	}
}
