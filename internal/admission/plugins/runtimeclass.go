package plugins

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// runtimeClass gives a new pod the overhead and the placement of its RuntimeClass.
func runtimeClass(in inputs) admission.Plugin {
	classes := client.For[*nodev1.RuntimeClass](in.Registry)
	withClass := func(rule func(*corev1.PodSpec, *nodev1.RuntimeClass) error) func(*resource.Attributes) error {
		return func(a *resource.Attributes) error {
			pod := createdPod(a)
			if pod == nil {
				return nil
			}
			var class *nodev1.RuntimeClass
			if name := pod.Spec.RuntimeClassName; name != nil {
				err := unusableName(*name)
				if err != nil {
					return err
				}
				if class, err = classes.GetCached("", *name); err != nil {
					return err
				} else if class == nil {
					return forbidden(a, fmt.Errorf("pod rejected: RuntimeClass %q not found", *name))
				}
			}
			if err := rule(&pod.Spec, class); err != nil {
				return forbidden(a, err)
			}
			return nil
		}
	}
	return admission.Plugin{Mutate: withClass(applyRuntimeClass), Validate: withClass(matchOverhead)}
}

// unusableName returns the error that kube-apiserver meets when it looks up a name that cannot be in a URL.
func unusableName(name string) error {
	if name == "" {
		return errors.New("resource name may not be empty")
	}
	if complaints := validation.PathSegmentName(name, false); len(complaints) > 0 {
		return fmt.Errorf("invalid resource name %q: %v", name, complaints)
	}
	return nil
}

func applyRuntimeClass(spec *corev1.PodSpec, class *nodev1.RuntimeClass) error {
	if class == nil {
		return nil
	}
	if class.Overhead != nil {
		if len(spec.Overhead) == 0 {
			spec.Overhead = class.Overhead.PodFixed.DeepCopy()
		}
		if err := matchOverhead(spec, class); err != nil {
			return err
		}
	}
	if class.Scheduling == nil {
		return nil
	}
	for key, value := range class.Scheduling.NodeSelector {
		if own, found := spec.NodeSelector[key]; found && own != value {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%[1]s] = %[3]s", key, value, own)
		}
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[key] = value
	}
	spec.Tolerations = withoutRedundant(slices.Concat(spec.Tolerations, class.Scheduling.DeepCopy().Tolerations))
	return nil
}

func matchOverhead(spec *corev1.PodSpec, class *nodev1.RuntimeClass) error {
	switch defined := class != nil && class.Overhead != nil; {
	case defined && !validation.Equal(spec.Overhead, class.Overhead.PodFixed):
		return errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
	case !defined && spec.Overhead != nil:
		return errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
	}
	return nil
}

// withoutRedundant drops each toleration that another includes. Of equal ones, the first stays.
func withoutRedundant(all []corev1.Toleration) []corev1.Toleration {
	var kept []corev1.Toleration
	for i, t := range all {
		earlier := slices.ContainsFunc(kept, func(other corev1.Toleration) bool { return sameToleration(other, t) || includes(other, t) })
		later := slices.ContainsFunc(all[i+1:], func(other corev1.Toleration) bool { return !sameToleration(other, t) && includes(other, t) })
		if !earlier && !later {
			kept = append(kept, t)
		}
	}
	return kept
}

func sameToleration(a, b corev1.Toleration) bool {
	return a.MatchToleration(&b) && ptr.Equal(a.TolerationSeconds, b.TolerationSeconds)
}

// includes reports whether wide tolerates all that narrow does, for at least as long.
func includes(wide, narrow corev1.Toleration) bool {
	anyValue := wide.Operator == corev1.TolerationOpExists
	key := wide.Key == narrow.Key || wide.Key == "" && anyValue
	effect := wide.Effect == "" || wide.Effect == narrow.Effect
	duration := wide.Effect != corev1.TaintEffectNoExecute || wide.TolerationSeconds == nil ||
		narrow.TolerationSeconds != nil && *narrow.TolerationSeconds <= *wide.TolerationSeconds
	value := anyValue || (wide.Operator == "" || wide.Operator == corev1.TolerationOpEqual) &&
		narrow.Operator == corev1.TolerationOpEqual && narrow.Value == wide.Value
	return key && effect && duration && value
}
