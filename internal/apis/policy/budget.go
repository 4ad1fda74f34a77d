// Package policy holds the kinds of the API group policy.
package policy

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type budget = *policyv1.PodDisruptionBudget

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{resource.Define(resource.Kind[budget]{
		Names: resource.Names{
			GroupVersion: policyv1.SchemeGroupVersion, Kind: "PodDisruptionBudget", Plural: "poddisruptionbudgets",
			ShortNames: []string{"pdb"}, Namespaced: true,
		},
		RequireResourceVersion: true,
		PrepareCreate:          func(_ *resource.Request, b budget) { b.Status = policyv1.PodDisruptionBudgetStatus{} },
		PrepareUpdate:          func(_ *resource.Request, b, old budget) { b.Status = old.Status },
		Generation:             func(b, old budget) bool { return !validation.Equal(b.Spec, old.Spec) },
		Validate:               func(f validation.Field, b budget) { validateSpec(f.Child("spec"), b.Spec, nil) },
		ValidateUpdate:         func(f validation.Field, b, old budget) { validateSpec(f.Child("spec"), b.Spec, old.Spec.Selector) },
		ResetFields:            []string{"status"},
		Columns: []resource.Column[budget]{
			resource.NameColumn[budget](),
			resource.Text("Min Available", "The minimum number of pods that must be available.",
				func(b budget) string { return portionCell(b.Spec.MinAvailable) }),
			resource.Text("Max Unavailable", "The maximum number of pods that may be unavailable.",
				func(b budget) string { return portionCell(b.Spec.MaxUnavailable) }),
			resource.Number("Allowed Disruptions", "Calculated number of pods that may be disrupted at this time.",
				func(b budget) int32 { return b.Status.DisruptionsAllowed }),
			resource.AgeColumn[budget](),
		},
		Subresources: []resource.Subresource[budget]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, b, old budget) { b.Spec = old.Spec },
			Validate:    func(f validation.Field, b, _ budget) { validateStatus(f.Child("status"), &b.Status) },
			ResetFields: []string{"spec"},
		}},
	})}
}

func validateSpec(f validation.Field, spec policyv1.PodDisruptionBudgetSpec, oldSelector *metav1.LabelSelector) {
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		f.Invalid(validation.Internal(spec), "minAvailable and maxUnavailable cannot be both set")
	}
	if spec.MinAvailable != nil {
		workload.PortionOfAll(f.Child("minAvailable"), *spec.MinAvailable)
	}
	if spec.MaxUnavailable != nil {
		workload.PortionOfAll(f.Child("maxUnavailable"), *spec.MaxUnavailable)
	}
	workload.Selector(f.Child("selector"), spec.Selector, oldSelector)
	if policy := spec.UnhealthyPodEvictionPolicy; policy != nil {
		validation.OneOf(f.Child("unhealthyPodEvictionPolicy"), *policy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
	}
}

func validateStatus(f validation.Field, s *policyv1.PodDisruptionBudgetStatus) {
	f.Child("conditions").Conditions(s.Conditions)
	workload.Count(f, "disruptionsAllowed", &s.DisruptionsAllowed)
	workload.Count(f, "currentHealthy", &s.CurrentHealthy)
	workload.Count(f, "desiredHealthy", &s.DesiredHealthy)
	workload.Count(f, "expectedPods", &s.ExpectedPods)
}

func portionCell(portion *intstr.IntOrString) string {
	if portion == nil {
		return "N/A"
	}
	return portion.String()
}
