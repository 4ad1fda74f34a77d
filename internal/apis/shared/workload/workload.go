// Package workload holds what the kinds that manage pods have in common.
package workload

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Same is validation.Equal for large values, which are slow to walk by reflection.
func Same[T interface{ Marshal() ([]byte, error) }](a, b T) bool {
	if equal, known := codec.Compare(a, b); known {
		return equal
	}
	first, errA := a.Marshal()
	second, errB := b.Marshal()
	return errA == nil && errB == nil && bytes.Equal(first, second) || validation.Equal(a, b)
}

// Default points a field that is not set at a value.
func Default[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// Count requires that the named field, if it is set, is not negative.
func Count[N int32 | int64](f validation.Field, name string, value *N) {
	if value != nil && *value < 0 {
		f.Child(name).NonNegative(int64(*value))
	}
}

// AtMost requires that the named field of a status does not exceed another.
func AtMost(f validation.Field, name string, value int32, otherName string, other int32) {
	if value > other {
		f.Child(name).Invalid(value, "cannot be greater than "+otherName)
	}
}

// Portion requires a count that is not negative, or a percentage. It returns the number in it.
func Portion(f validation.Field, portion intstr.IntOrString) int {
	if portion.Type == intstr.Int {
		f.NonNegative(int64(portion.IntVal))
	} else if f.Problems(portion, utilvalidation.IsValidPercent(portion.StrVal)) {
		percent, _ := strconv.Atoi(strings.TrimSuffix(portion.StrVal, "%"))
		return percent
	}
	return portion.IntValue()
}

// PortionOfAll is Portion for a percentage that cannot pass 100.
func PortionOfAll(f validation.Field, portion intstr.IntOrString) int {
	before := f.Count()
	number := Portion(f, portion)
	if portion.Type == intstr.String && f.Count() == before && number > 100 {
		f.Invalid(portion, "must not be greater than 100%")
	}
	return number
}

// Selector requires a valid selector, or none. Older servers stored selectors
// whose values are not those of labels; if old is one, such values are allowed.
func Selector(f validation.Field, selector, old *metav1.LabelSelector) {
	if validation.IsPlainSelector(selector) {
		return
	}
	var options metavalidation.LabelSelectorValidationOptions
	options.AllowInvalidLabelValueInSelector = len(metavalidation.ValidateLabelSelector(old, options, nil)) > 0
	f.Add(metavalidation.ValidateLabelSelector(selector, options, f.Path())...)
}

// SelectsTemplate requires that the selector matches the labels of the template at f.
func SelectsTemplate(f validation.Field, selector labels.Selector, template *corev1.PodTemplateSpec) {
	if !selector.Matches(labels.Set(template.Labels)) {
		f.Child("metadata", "labels").Invalid(template.Labels, "`selector` does not match template `labels`")
	}
}

// RunsForever requires that the pods of the template at f, in an object of the given kind, never finish.
func RunsForever(f validation.Field, kind string, template *corev1.PodTemplateSpec) {
	validation.OneOf(f.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		f.Child("spec", "activeDeadlineSeconds").Forbidden("activeDeadlineSeconds in " + kind + " is not Supported")
	}
}

// ContainersColumn returns the column of the names of a template's containers.
func ContainersColumn[T resource.Object](template func(T) *corev1.PodTemplateSpec) resource.Column[T] {
	return resource.Text("Containers", "Names of each container in the template.", func(obj T) string {
		return joinContainers(template(obj), func(c *corev1.Container) string { return c.Name })
	})
}

// ImagesColumn returns the column of the images of a template's containers.
func ImagesColumn[T resource.Object](template func(T) *corev1.PodTemplateSpec) resource.Column[T] {
	return resource.Text("Images", "Images referenced by each container in the template.", func(obj T) string {
		return joinContainers(template(obj), func(c *corev1.Container) string { return c.Image })
	})
}

func joinContainers(template *corev1.PodTemplateSpec, part func(*corev1.Container) string) string {
	containers := cmp.Or(template, &corev1.PodTemplateSpec{}).Spec.Containers
	parts := make([]string, len(containers))
	for i := range containers {
		parts[i] = part(&containers[i])
	}
	return strings.Join(parts, ",")
}

// SelectorColumn returns the wide column of an object's selector.
func SelectorColumn[T resource.Object](description string, selector func(T) *metav1.LabelSelector) resource.Column[T] {
	return resource.Text("Selector", description, func(obj T) string { return metav1.FormatLabelSelector(selector(obj)) }).Wide()
}

// ReplicaCounts are the status of a ReplicaSet or ReplicationController.
type ReplicaCounts struct {
	Replicas, FullyLabeled, Ready, Available int32
	ObservedGeneration                       int64
	// Terminating is nil unless a ReplicaSet reports it.
	Terminating *int32
}

// Validate checks the status at f.
func (c ReplicaCounts) Validate(f validation.Field) {
	Count(f, "replicas", &c.Replicas)
	Count(f, "fullyLabeledReplicas", &c.FullyLabeled)
	Count(f, "readyReplicas", &c.Ready)
	Count(f, "availableReplicas", &c.Available)
	Count(f, "observedGeneration", &c.ObservedGeneration)
	Count(f, "terminatingReplicas", c.Terminating)
	AtMost(f, "fullyLabeledReplicas", c.FullyLabeled, "status.replicas", c.Replicas)
	AtMost(f, "readyReplicas", c.Ready, "status.replicas", c.Replicas)
	AtMost(f, "availableReplicas", c.Available, "status.replicas", c.Replicas)
	AtMost(f, "availableReplicas", c.Available, "readyReplicas", c.Ready)
}
