package autoscaling

import (
	"encoding/json"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

// These annotations carry, as JSON, what v1 has no field for.
const (
	metricsCarrier        = "autoscaling.alpha.kubernetes.io/metrics"
	currentMetricsCarrier = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsCarrier     = "autoscaling.alpha.kubernetes.io/conditions"
	behaviorCarrier       = "autoscaling.alpha.kubernetes.io/behavior"
	// kube-apiserver reserves these two, and neither reads nor writes them.
	upToleranceCarrier   = "autoscaling.alpha.kubernetes.io/scale-up-tolerance"
	downToleranceCarrier = "autoscaling.alpha.kubernetes.io/scale-down-tolerance"
)

// withoutCarriers returns a copy of the annotations that has only those of the user.
func withoutCarriers(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	for _, key := range [...]string{metricsCarrier, currentMetricsCarrier, conditionsCarrier, behaviorCarrier, upToleranceCarrier, downToleranceCarrier} {
		delete(annotations, key)
	}
	return annotations
}

// carried returns the value in an annotation. One that cannot be read counts as absent.
func carried[T any](h autoscalerV1, key string) (value T, found bool) {
	text, found := h.Annotations[key]
	if !found || json.Unmarshal([]byte(text), &value) != nil {
		var none T
		return none, false
	}
	return value, true
}

func carry[T any](h autoscalerV1, key string, value T) {
	if text, err := json.Marshal(value); err == nil {
		metav1.SetMetaDataAnnotation(&h.ObjectMeta, key, string(text))
	}
}

func convertEach[From, To any](list []From, convert func(From) To) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

func toV2(in autoscalerV1) autoscaler {
	out := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	out.Annotations = withoutCarriers(in.Annotations)

	metrics, _ := carried[[]autoscalingv1.MetricSpec](in, metricsCarrier)
	out.Spec.Metrics = convertEach(metrics, metricToV2)
	if cpu := in.Spec.TargetCPUUtilizationPercentage; cpu != nil {
		out.Spec.Metrics = append(out.Spec.Metrics, cpuMetric(cpu))
	}
	defaultMetrics(&out.Spec)
	if behavior, _ := carried[autoscalingv2.HorizontalPodAutoscalerBehavior](in, behaviorCarrier); behavior.ScaleUp != nil || behavior.ScaleDown != nil {
		out.Spec.Behavior = &behavior
	}

	if current, found := carried[[]autoscalingv1.MetricStatus](in, currentMetricsCarrier); found {
		out.Status.CurrentMetrics = convertEach(current, statusToV2)
	} else if cpu := in.Status.CurrentCPUUtilizationPercentage; cpu != nil {
		out.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type:     autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: cpu}},
		}}
	}
	conditions, _ := carried[[]autoscalingv1.HorizontalPodAutoscalerCondition](in, conditionsCarrier)
	out.Status.Conditions = convertEach(conditions, func(c autoscalingv1.HorizontalPodAutoscalerCondition) autoscalingv2.HorizontalPodAutoscalerCondition {
		return autoscalingv2.HorizontalPodAutoscalerCondition{
			Type: autoscalingv2.HorizontalPodAutoscalerConditionType(c.Type), Status: c.Status,
			LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message, ObservedGeneration: c.ObservedGeneration,
		}
	})
	return out
}

// toStored is toV2 without the zeros that v1 writes for absent values, so
// that a write through v1 adds nothing to the half of the object that it ignores.
func toStored(in autoscalerV1) autoscaler {
	out := toV2(in)
	omitZero := func(amount **resource.Quantity, hasOther bool) {
		if hasOther && (*amount).IsZero() {
			*amount = nil
		}
	}
	for _, m := range out.Spec.Metrics {
		if m.Object != nil {
			omitZero(&m.Object.Target.Value, m.Object.Target.AverageValue != nil)
		}
	}
	for _, m := range out.Status.CurrentMetrics {
		if m.Object != nil {
			omitZero(&m.Object.Current.Value, m.Object.Current.AverageValue != nil)
		}
		if m.External != nil {
			omitZero(&m.External.Current.Value, m.External.Current.AverageValue != nil)
		}
		if m.Resource != nil && m.Resource.Current.AverageValue != nil {
			omitZero(&m.Resource.Current.AverageValue, m.Resource.Current.AverageUtilization != nil)
		}
		if m.ContainerResource != nil {
			omitZero(&m.ContainerResource.Current.AverageValue, m.ContainerResource.Current.AverageUtilization != nil)
		}
	}
	return out
}

func toV1(in autoscaler) autoscalerV1 {
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	out.Annotations = withoutCarriers(in.Annotations)

	var others []autoscalingv1.MetricSpec
	for _, m := range in.Spec.Metrics {
		r := m.Resource
		if m.Type != autoscalingv2.ResourceMetricSourceType || r == nil || r.Name != corev1.ResourceCPU || r.Target.AverageUtilization == nil {
			others = append(others, metricToV1(m))
		} else if out.Spec.TargetCPUUtilizationPercentage == nil {
			out.Spec.TargetCPUUtilizationPercentage = r.Target.AverageUtilization
		}
	}
	if len(others) > 0 {
		carry(out, metricsCarrier, others)
	}
	if in.Spec.Behavior != nil {
		carry(out, behaviorCarrier, validation.Internal(in.Spec.Behavior))
	}

	for _, m := range in.Status.CurrentMetrics {
		if r := m.Resource; m.Type == autoscalingv2.ResourceMetricSourceType && r != nil && r.Name == corev1.ResourceCPU && r.Current.AverageUtilization != nil {
			out.Status.CurrentCPUUtilizationPercentage = r.Current.AverageUtilization
		}
	}
	if len(in.Status.CurrentMetrics) > 0 {
		carry(out, currentMetricsCarrier, convertEach(in.Status.CurrentMetrics, statusToV1))
	}
	if len(in.Status.Conditions) > 0 {
		carry(out, conditionsCarrier, convertEach(in.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) autoscalingv1.HorizontalPodAutoscalerCondition {
			return autoscalingv1.HorizontalPodAutoscalerCondition{
				Type: autoscalingv1.HorizontalPodAutoscalerConditionType(c.Type), Status: c.Status,
				LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message, ObservedGeneration: c.ObservedGeneration,
			}
		}))
	}
	return out
}
