package plugins

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

type priorityClass = *schedulingv1.PriorityClass

// priority gives pods the priority of their class, and allows one default class.
func priority(in inputs) admission.Plugin {
	classes := client.For[priorityClass](in.Registry)
	// Two writes that race can both make a default, and then the lower one counts.
	fallback := defaultClassView(in.Registry,
		func(class priorityClass) bool { return class.GlobalDefault },
		func(a, b priorityClass) int { return cmp.Compare(a.Value, b.Value) })

	classOf := func(a *resource.Attributes, name string) (priorityClass, error) {
		if name == "" {
			return fallback.Get()
		}
		class, err := classes.GetCached("", name)
		if class == nil && err == nil {
			return nil, forbidden(a, fmt.Errorf("no PriorityClass with name %v was found", name))
		}
		return class, err
	}
	return admission.Plugin{
		Mutate: func(a *resource.Attributes) error {
			pod := writtenPod(a)
			if pod == nil {
				return nil
			}
			if old, updating := a.Old.(*corev1.Pod); updating {
				pod.Spec.Priority = cmp.Or(pod.Spec.Priority, old.Spec.Priority)
				pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
				return nil
			}
			class, err := classOf(a, pod.Spec.PriorityClassName)
			if err != nil {
				return err
			}
			return applyPriority(a, &pod.Spec, class)
		},
		Validate: func(a *resource.Attributes) error {
			class, isClass := a.Object.(priorityClass)
			if !isClass || !class.GlobalDefault {
				return nil
			}
			other, err := fallback.Get()
			if other != nil && (a.Operation == resource.Creating || other.Name != class.Name) {
				return forbidden(a, fmt.Errorf("PriorityClass %v is already marked as default. Only one default can exist", other.Name))
			}
			return err
		},
	}
}

// applyPriority takes a nil class for a pod that has none.
func applyPriority(a *resource.Attributes, spec *corev1.PodSpec, class priorityClass) error {
	value, policy := int32(0), corev1.PreemptLowerPriority
	if class != nil {
		spec.PriorityClassName, value, policy = class.Name, class.Value, ptr.Deref(class.PreemptionPolicy, policy)
	}
	if spec.Priority != nil && *spec.Priority != value {
		return forbidden(a, fmt.Errorf("the integer value of priority (%d) must not be provided in pod spec; "+
			"priority admission controller computed %d from the given PriorityClass name", *spec.Priority, value))
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != policy {
		return forbidden(a, fmt.Errorf("the string value of PreemptionPolicy (%s) must not be provided in pod spec; "+
			"priority admission controller computed %s from the given PriorityClass name", *spec.PreemptionPolicy, policy))
	}
	spec.Priority, spec.PreemptionPolicy = &value, &policy
	return nil
}
