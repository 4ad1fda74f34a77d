package autoscaling

import (
	"fmt"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
)

const (
	shownMetrics = 2
	// onlyInV2 ends a description that kube-apiserver takes from an older version.
	onlyInV2 = " If not set, the default metric will be set to 80% average CPU utilization."
)

func columns[T resource.Object](read func(T) autoscaler) []resource.Column[T] {
	doc := autoscalingv2.HorizontalPodAutoscalerSpec{}.SwaggerDoc()
	return []resource.Column[T]{
		resource.NameColumn[T](),
		resource.Text("Reference", doc["scaleTargetRef"], func(obj T) string {
			target := read(obj).Spec.ScaleTargetRef
			return target.Kind + "/" + target.Name
		}),
		resource.Text("Targets", strings.TrimSuffix(doc["metrics"], onlyInV2), func(obj T) string { return targetsCell(read(obj)) }),
		resource.Text("MinPods", doc["minReplicas"], func(obj T) string { return strconv.Itoa(int(ptr.Deref(read(obj).Spec.MinReplicas, 1))) }),
		resource.Number("MaxPods", doc["maxReplicas"], func(obj T) int32 { return read(obj).Spec.MaxReplicas }).As("string"),
		resource.Number("Replicas", autoscalingv2.HorizontalPodAutoscalerStatus{}.SwaggerDoc()["currentReplicas"],
			func(obj T) int32 { return read(obj).Status.CurrentReplicas }).As("string"),
		resource.AgeColumn[T](),
	}
}

func targetsCell(h autoscaler) string {
	var cells []string
	for i, metric := range h.Spec.Metrics[:min(len(h.Spec.Metrics), shownMetrics)] {
		var status autoscalingv2.MetricStatus
		if i < len(h.Status.CurrentMetrics) {
			status = h.Status.CurrentMetrics[i]
		}
		cells = append(cells, describeMetric(metric, status))
	}
	cell := strings.Join(cells, ", ")
	if more := len(h.Spec.Metrics) - shownMetrics; more > 0 {
		return fmt.Sprintf("%s + %d more...", cell, more)
	}
	return cell
}

// describeMetric returns the current value of a metric, a slash, and its target.
func describeMetric(m autoscalingv2.MetricSpec, s autoscalingv2.MetricStatus) string {
	switch {
	case m.External != nil:
		return describeValue(m.External.Target, ptr.Deref(s.External, autoscalingv2.ExternalMetricStatus{}).Current)
	case m.Object != nil:
		return describeValue(m.Object.Target, ptr.Deref(s.Object, autoscalingv2.ObjectMetricStatus{}).Current)
	case m.Pods != nil:
		return outOf(ptr.Deref(s.Pods, autoscalingv2.PodsMetricStatus{}).Current.AverageValue, m.Pods.Target.AverageValue)
	case m.Resource != nil:
		return string(m.Resource.Name) + ": " + describeUse(m.Resource.Target, ptr.Deref(s.Resource, autoscalingv2.ResourceMetricStatus{}).Current)
	case m.ContainerResource != nil:
		current := ptr.Deref(s.ContainerResource, autoscalingv2.ContainerResourceMetricStatus{}).Current
		return string(m.ContainerResource.Name) + ": " + describeUse(m.ContainerResource.Target, current)
	}
	return "<unknown type>"
}

func describeValue(target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) string {
	if target.AverageValue != nil {
		return outOf(current.AverageValue, target.AverageValue) + " (avg)"
	}
	return outOf(current.Value, target.Value)
}

func describeUse(target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) string {
	if target.AverageValue != nil {
		return outOf(current.AverageValue, target.AverageValue)
	}
	percent := func(share *int32, otherwise string) string {
		if share == nil {
			return otherwise
		}
		return fmt.Sprintf("%d%%", *share)
	}
	return percent(current.AverageUtilization, "<unknown>") + "/" + percent(target.AverageUtilization, "<auto>")
}

func outOf(current, target *apiresource.Quantity) string {
	if current == nil {
		return "<unknown>/" + target.String()
	}
	return current.String() + "/" + target.String()
}
