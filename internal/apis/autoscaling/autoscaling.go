// Package autoscaling holds the HorizontalPodAutoscaler, which is stored as v2 and also served as v1.
package autoscaling

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	autoscaler   = *autoscalingv2.HorizontalPodAutoscaler
	autoscalerV1 = *autoscalingv1.HorizontalPodAutoscaler
)

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	same := func(h autoscaler) autoscaler { return h }
	v2 := kind(l, autoscalingv2.SchemeGroupVersion, same, func(h autoscaler, change func(autoscaler)) { change(h) })
	v2.Default = defaultAutoscaler
	stored := resource.Define(v2)

	editV1 := func(h autoscalerV1, change func(autoscaler)) {
		converted, typeMeta := toV2(h), h.TypeMeta
		change(converted)
		*h = *toV1(converted)
		h.TypeMeta = typeMeta
	}
	v1 := kind(l, autoscalingv1.SchemeGroupVersion, toV2, editV1)
	v1.Default = func(h autoscalerV1) { editV1(h, func(h autoscaler) { workload.Default(&h.Spec.MinReplicas, 1) }) }
	// Only v2 has defaults for the behavior, so one that came through v1 gets them when it is read.
	v1.ChangesOnRead = func(h autoscalerV1) bool {
		written := toV2(h)
		read := written.DeepCopy()
		defaultAutoscaler(read)
		return !validation.Equal(read.Spec, written.Spec)
	}
	return []*resource.Resource{stored, resource.DefineVersion(stored, v1, toStored, toV1)}
}

// kind returns the rules for one version, given how to read and how to change its objects as v2.
func kind[T resource.Object](l level.Level, version schema.GroupVersion, read func(T) autoscaler, edit func(T, func(autoscaler))) resource.Kind[T] {
	var generation func(obj, old T) bool
	if l.Enabled("HPAGeneration") {
		generation = func(obj, old T) bool { return !validation.Equal(read(obj).Spec, read(old).Spec) }
	}
	return resource.Kind[T]{
		Names: resource.Names{
			GroupVersion: version, Kind: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers", Namespaced: true,
			ShortNames: []string{"hpa"}, Categories: []string{"all"},
		},
		// In v1 the gated fields are inside annotations, where the registry does not find them.
		PrepareCreate: func(_ *resource.Request, obj T) {
			edit(obj, func(h autoscaler) {
				h.Status = autoscalingv2.HorizontalPodAutoscalerStatus{}
				l.DropGated(h, nil)
			})
		},
		PrepareUpdate: func(_ *resource.Request, obj, old T) {
			stored := read(old)
			edit(obj, func(h autoscaler) {
				l.DropGated(h, stored)
				h.Status = stored.Status
			})
		},
		Generation: generation,
		Validate: func(f validation.Field, obj T) {
			f.Meta(obj, validation.Namespaced, validation.SubdomainName)
			validateSpec(f.Child("spec"), &read(obj).Spec, nil)
		},
		ValidateUpdate: func(f validation.Field, obj, old T) {
			f.StrictMetaUpdate(obj, old)
			validateSpec(f.Child("spec"), &read(obj).Spec, &read(old).Spec)
		},
		ResetFields: []string{"status"},
		Columns:     columns(read),
		Subresources: []resource.Subresource[T]{{
			Name: "status",
			Prepare: func(_ *resource.Request, obj, old T) {
				edit(obj, func(h autoscaler) {
					h.Spec = read(old).Spec
					dropUnknownInConditions(l, h.Status.Conditions)
				})
			},
			Validate: func(f validation.Field, obj, old T) {
				f.StrictMetaUpdate(obj, old)
				status := &read(obj).Status
				workload.Count(f.Child("status"), "currentReplicas", &status.CurrentReplicas)
				workload.Count(f.Child("status"), "desiredReplicas", &status.DesiredReplicas)
			},
			ResetFields: []string{"spec"},
		}},
	}
}

// dropUnknownInConditions removes what the level lacks, and what an annotation of v1 can still bring in.
func dropUnknownInConditions(l level.Level, conditions []autoscalingv2.HorizontalPodAutoscalerCondition) {
	if l.AtLeast(37) {
		return
	}
	for i := range conditions {
		conditions[i].ObservedGeneration = nil
	}
}

func defaultAutoscaler(h autoscaler) {
	h.Annotations = withoutCarriers(h.Annotations)
	workload.Default(&h.Spec.MinReplicas, 1)
	defaultMetrics(&h.Spec)
	behavior := h.Spec.Behavior
	if behavior == nil {
		return
	}
	pods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	all := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultRules(&behavior.ScaleUp, pods, all)
	workload.Default(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	// The window for scaling down has no default here, since it is a setting of the controller.
	defaultRules(&behavior.ScaleDown, all)
}

func defaultRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	workload.Default(rules, autoscalingv2.HPAScalingRules{})
	workload.Default(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

func defaultMetrics(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(ptr.To[int32](80))}
	}
}

func cpuMetric(utilization *int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: utilization},
		},
	}
}
