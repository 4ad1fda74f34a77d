package plugins

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
)

const (
	defaultTolerationsAnnotation = "scheduler.alpha.kubernetes.io/defaultTolerations"
	allowedTolerationsAnnotation = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
)

// podTolerationRestriction gives new pods their namespace's tolerations, and holds all pods to those that it allows.
// A namespace without the annotations has the configured lists.
func podTolerationRestriction(in inputs) admission.Plugin {
	validate := func(a *resource.Attributes) error {
		pod := writtenPod(a)
		if pod == nil || len(pod.Spec.Tolerations) == 0 {
			return nil
		}
		scope := "namespace"
		allowed, err := annotatedTolerations(in, a.Namespace, allowedTolerationsAnnotation)
		if allowed == nil {
			scope, allowed = "cluster", in.settings.allowedTolerations
		}
		if err != nil || len(allowed) == 0 {
			return err
		}
		for _, asked := range pod.Spec.Tolerations {
			if !slices.ContainsFunc(allowed, func(wide corev1.Toleration) bool { return sameToleration(wide, asked) || includes(wide, asked) }) {
				return fmt.Errorf("pod tolerations (possibly merged with namespace default tolerations) conflict with its %s whitelist", scope)
			}
		}
		return nil
	}
	return admission.Plugin{Validate: validate, Mutate: func(a *resource.Attributes) error {
		pod := writtenPod(a)
		if pod == nil {
			return nil
		}
		added, err := addedTolerations(in, a, pod)
		if err != nil {
			return err
		}
		if len(added) > 0 {
			pod.Spec.Tolerations = withoutRedundant(slices.Concat(pod.Spec.Tolerations, added))
		}
		return validate(a)
	}}
}

func addedTolerations(in inputs, a *resource.Attributes, pod *corev1.Pod) (added []corev1.Toleration, err error) {
	if a.Operation == resource.Creating {
		added, err = annotatedTolerations(in, a.Namespace, defaultTolerationsAnnotation)
		if added == nil {
			for _, configured := range in.settings.defaultTolerations {
				added = append(added, *configured.DeepCopy())
			}
		}
	}
	if (podspec.Rules{Level: a.Level()}).QOSClass(&pod.Spec) != corev1.PodQOSBestEffort {
		added = append(added, corev1.Toleration{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return added, err
}

// annotatedTolerations returns nil if the namespace lacks the annotation. An empty one is an empty list.
func annotatedTolerations(in inputs, namespace, annotation string) ([]corev1.Toleration, error) {
	object, err := match.NamespaceObject(in.Registry, namespace)
	if err != nil {
		return nil, err
	}
	text, found := object.Annotations[annotation]
	if !found {
		return nil, nil
	}
	listed := []corev1.Toleration{}
	if text != "" {
		err = json.Unmarshal([]byte(text), &listed)
	}
	return append([]corev1.Toleration{}, listed...), err
}
