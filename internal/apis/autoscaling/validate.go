package autoscaling

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	maxWindowSeconds = 3600
	maxPeriodSeconds = 1800
)

// validateSpec takes a nil old in a create.
func validateSpec(f validation.Field, spec, old *autoscalingv2.HorizontalPodAutoscalerSpec) {
	lowest, least := int32(1), ptr.Deref(spec.MinReplicas, 1)
	if f.Enabled("HPAScaleToZero") || old != nil && ptr.Deref(old.MinReplicas, 1) == 0 {
		lowest = 0
	}
	if least < lowest {
		f.Child("minReplicas").Invalid(least, fmt.Sprintf("must be greater than or equal to %d", lowest))
	}
	most := f.Child("maxReplicas")
	switch {
	case spec.MaxReplicas >= 1:
	case !f.Level().AtLeast(37):
		most.Invalid(spec.MaxReplicas, "must be greater than 0")
	case spec.MaxReplicas == 0:
		most.Required("")
	default:
		most.Invalid(spec.MaxReplicas, "must be greater than or equal to 1")
	}
	if spec.MaxReplicas < least {
		f.Child("maxReplicas").Invalid(spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
	target := spec.ScaleTargetRef
	validateReference(f.Child("scaleTargetRef"), target)
	if old == nil || target.APIVersion != old.ScaleTargetRef.APIVersion || target.Kind != old.ScaleTargetRef.Kind {
		validateAPIVersion(f.Child("scaleTargetRef"), target.APIVersion, target.Kind != "ReplicationController")
	}
	checkVersions := old == nil || !slices.ContainsFunc(old.Metrics, func(m autoscalingv2.MetricSpec) bool {
		return m.Object != nil && !f.Passes(func(f validation.Field) { validateAPIVersion(f, m.Object.DescribedObject.APIVersion, false) })
	})
	outlivesPods := false
	for i, metric := range spec.Metrics {
		validateMetric(f.Child("metrics").Index(i), metric, checkVersions)
		outlivesPods = outlivesPods || metric.Type == autoscalingv2.ObjectMetricSourceType || metric.Type == autoscalingv2.ExternalMetricSourceType
	}
	if least == 0 && !outlivesPods {
		f.Child("metrics").Forbidden("must specify at least one Object or External metric to support scaling to zero replicas")
	}
	if spec.Behavior != nil {
		validateRules(f.Child("behavior", "scaleUp"), spec.Behavior.ScaleUp)
		validateRules(f.Child("behavior", "scaleDown"), spec.Behavior.ScaleDown)
	}
}

func validateReference(f validation.Field, ref autoscalingv2.CrossVersionObjectReference) {
	validateSegment(f.Child("kind"), ref.Kind, "")
	validateSegment(f.Child("name"), ref.Name, "")
}

// validateSegment requires a value that can be one part of a URL's path.
func validateSegment(f validation.Field, value, ifMissing string) {
	if value == "" {
		f.Required(ifMissing)
	}
	f.Format(value, content.IsPathSegmentName)
}

func validateAPIVersion(ref validation.Field, apiVersion string, needsGroup bool) {
	if version, err := schema.ParseGroupVersion(apiVersion); err != nil {
		ref.Child("apiVersion").Invalid(apiVersion, err.Error())
	} else if needsGroup && version.Group == "" {
		ref.Child("apiVersion").Invalid(apiVersion, "apiVersion must specify API group")
	}
}

func validateMetric(f validation.Field, m autoscalingv2.MetricSpec, checkVersions bool) {
	if m.Type == "" {
		f.Child("type").Required("must specify a metric source type")
	}
	knownType := func() bool {
		return validation.OneOf(f.Child("type"), m.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	}
	if !knownType() {
		defer knownType() // kube-apiserver says it again after the sources' own errors
	}
	sources := [...]struct {
		name     string
		kind     autoscalingv2.MetricSourceType
		set      bool
		validate func(f validation.Field)
	}{
		{"object", "Object", m.Object != nil, func(f validation.Field) { validateObjectMetric(f, m.Object, checkVersions) }},
		{"external", "External", m.External != nil, func(f validation.Field) { validateExternalMetric(f, m.External) }},
		{"pods", "Pods", m.Pods != nil, func(f validation.Field) { validatePodsMetric(f, m.Pods) }},
		{"resource", "Resource", m.Resource != nil, func(f validation.Field) { validateResourceMetric(f, m.Resource) }},
		{"containerResource", "ContainerResource", m.ContainerResource != nil, func(f validation.Field) { validateContainerMetric(f, m.ContainerResource) }},
	}
	count := 0
	for _, source := range sources {
		if source.set {
			count++
			if count == 1 {
				source.validate(f.Child(source.name))
			}
		}
	}
	for _, source := range sources {
		if source.kind == m.Type && !source.set {
			f.Child(source.name).Required("must populate information for the given metric source")
		} else if source.kind != m.Type && source.set && count > 1 {
			f.Child(source.name).Forbidden("must populate the given metric source only")
		}
	}
}

func validateObjectMetric(f validation.Field, m *autoscalingv2.ObjectMetricSource, checkVersion bool) {
	validateReference(f.Child("describedObject"), m.DescribedObject)
	if checkVersion {
		validateAPIVersion(f.Child("describedObject"), m.DescribedObject.APIVersion, false)
	}
	validateNamedMetric(f, m.Metric, m.Target)
	if m.Target.Value == nil && m.Target.AverageValue == nil {
		f.Child("target", "averageValue").Required("must set either a target value or averageValue")
	}
}

func validateExternalMetric(f validation.Field, m *autoscalingv2.ExternalMetricSource) {
	validateNamedMetric(f, m.Metric, m.Target)
	switch whole, each := m.Target.Value != nil, m.Target.AverageValue != nil; {
	case !whole && !each:
		f.Child("target", "averageValue").Required("must set either a target value for metric or a per-pod target")
	case whole && each:
		f.Child("target", "value").Forbidden("may not set both a target value for metric and a per-pod target")
	}
}

func validatePodsMetric(f validation.Field, m *autoscalingv2.PodsMetricSource) {
	validateNamedMetric(f, m.Metric, m.Target)
	if m.Target.AverageValue == nil {
		f.Child("target", "averageValue").Required("must specify a positive target averageValue")
	}
}

func validateNamedMetric(f validation.Field, metric autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) {
	validateSegment(f.Child("metric", "name"), metric.Name, "must specify a metric name")
	validateTarget(f.Child("target"), target)
}

func validateResourceMetric(f validation.Field, m *autoscalingv2.ResourceMetricSource) {
	if m.Name == "" {
		f.Child("name").Required("must specify a resource name")
	}
	validateTarget(f.Child("target"), m.Target)
	switch share, raw := m.Target.AverageUtilization != nil, m.Target.AverageValue != nil; {
	case !share && !raw:
		f.Child("target", "averageUtilization").Required("must set either a target raw value or a target utilization")
	case share && raw:
		f.Child("target", "averageValue").Forbidden("may not set both a target raw value and a target utilization")
	}
}

func validateContainerMetric(f validation.Field, m *autoscalingv2.ContainerResourceMetricSource) {
	if m.Name != "" {
		podspec.ContainerResourceName(f.Child("name"), m.Name)
	}
	if m.Container == "" {
		f.Child("container").Required("must specify a container")
	} else {
		f.Child("container").DNSLabel(m.Container)
	}
	validateResourceMetric(f, &autoscalingv2.ResourceMetricSource{Name: m.Name, Target: m.Target})
}

func validateTarget(f validation.Field, target autoscalingv2.MetricTarget) {
	if target.Type == "" {
		f.Child("type").Required("must specify a metric target type")
	}
	if !slices.Contains([]autoscalingv2.MetricTargetType{"Utilization", "Value", "AverageValue"}, target.Type) {
		f.Child("type").Invalid(target.Type, "must be either Utilization, Value, or AverageValue")
	}
	if target.Value != nil && target.Value.Sign() <= 0 {
		f.Child("value").Invalid(target.Value, "must be positive")
	}
	if target.AverageValue != nil && target.AverageValue.Sign() <= 0 {
		f.Child("averageValue").Invalid(target.AverageValue, "must be positive")
	}
	if target.AverageUtilization != nil && *target.AverageUtilization < 1 {
		f.Child("averageUtilization").Invalid(target.AverageUtilization, "must be greater than 0")
	}
}

func validateRules(f validation.Field, rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	if window := ptr.Deref(rules.StabilizationWindowSeconds, 0); window < 0 {
		f.Child("stabilizationWindowSeconds").Invalid(window, "must be greater than or equal to zero")
	} else if window > maxWindowSeconds {
		f.Child("stabilizationWindowSeconds").Invalid(window, fmt.Sprintf("must be less than or equal to %d", maxWindowSeconds))
	}
	if rules.SelectPolicy != nil {
		validation.OneOf(f.Child("selectPolicy"), *rules.SelectPolicy, "Disabled", "Max", "Min")
	}
	if len(rules.Policies) == 0 {
		f.Child("policies").Required("must specify at least one Policy")
	}
	for i, policy := range rules.Policies {
		entry := f.Child("policies").Index(i)
		validation.OneOf(entry.Child("type"), policy.Type, "Percent", "Pods")
		if policy.Value <= 0 {
			entry.Child("value").Invalid(policy.Value, "must be greater than zero")
		}
		if policy.PeriodSeconds <= 0 {
			entry.Child("periodSeconds").Invalid(policy.PeriodSeconds, "must be greater than zero")
		} else if policy.PeriodSeconds > maxPeriodSeconds {
			entry.Child("periodSeconds").Invalid(policy.PeriodSeconds, fmt.Sprintf("must be less than or equal to %d", maxPeriodSeconds))
		}
	}
	if rules.Tolerance != nil && rules.Tolerance.Sign() < 0 {
		f.Child("tolerance").Invalid(rules.Tolerance.String(), "must be greater than or equal to 0")
	}
}
