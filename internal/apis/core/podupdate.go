package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource/validation"
)

const podFieldsAreFixed = "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`," +
	"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)," +
	"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)\n"

func (r podRules) validateUpdate(f validation.Field, p, old pod) {
	f.StrictMetaUpdate(p, old)
	r.Pod(f, p, old)
	validatePodAnnotationUpdate(f, p, old)
	if !podSpecChanged(p, old) {
		return
	}
	spec := f.Child("spec")
	if !sameContainerCount(spec.Child("containers"), p.Spec.Containers, old.Spec.Containers) ||
		!sameContainerCount(spec.Child("initContainers"), p.Spec.InitContainers, old.Spec.InitContainers) ||
		!deadlineNotExtended(spec.Child("activeDeadlineSeconds"), p.Spec.ActiveDeadlineSeconds, old.Spec.ActiveDeadlineSeconds) {
		return
	}
	keepsTolerations(spec.Child("tolerations"), p.Spec.Tolerations, old.Spec.Tolerations)
	for i, gate := range p.Spec.SchedulingGates {
		// Of a repeated gate, kube-apiserver reports only the last.
		if !slices.Contains(old.Spec.SchedulingGates, gate) && !slices.Contains(p.Spec.SchedulingGates[i+1:], gate) {
			spec.Child("schedulingGates").Index(i).Child("name").
				Forbidden(fmt.Sprintf("only deletion is allowed, but found new scheduling gate '%s'", gate.Name))
		}
	}

	// Undo the changes that are allowed, and see what is left.
	rest := p.Spec
	rest.Containers = withImagesOf(rest.Containers, old.Spec.Containers)
	rest.InitContainers = withImagesOf(rest.InitContainers, old.Spec.InitContainers)
	rest.ActiveDeadlineSeconds, rest.Tolerations = old.Spec.ActiveDeadlineSeconds, old.Spec.Tolerations
	rest.SchedulingGates = old.Spec.SchedulingGates
	if len(old.Spec.SchedulingGates) > 0 {
		narrowPlacement(spec, &rest, &old.Spec)
	}
	if !workload.Same(&rest, &old.Spec) {
		spec.Forbidden(podFieldsAreFixed + diff.Diff(validation.Internal(&old.Spec), validation.Internal(&rest)))
	}
}

// validatePodAnnotationUpdate fixes the annotations that a kubelet has already acted on.
func validatePodAnnotationUpdate(root validation.Field, p, old pod) {
	refuse := func(key, change string) {
		if strings.HasPrefix(key, podspec.AppArmorPrefix) {
			root.Child("metadata", "annotations").Key(key).Forbidden("may not " + change + " AppArmor annotations")
		} else if key == corev1.MirrorPodAnnotationKey {
			root.Child("metadata", "annotations").Key(key).Forbidden("may not " + change + " mirror pod annotation")
		}
	}
	for key, value := range old.Annotations {
		if now, found := p.Annotations[key]; !found || now != value {
			refuse(key, "remove or update")
		}
	}
	for key := range p.Annotations {
		if _, found := old.Annotations[key]; !found {
			refuse(key, "add")
		}
	}
	podspec.ValidateAnnotations(root, p, old)
}

func sameContainerCount(f validation.Field, containers, old []corev1.Container) bool {
	if len(containers) != len(old) {
		f.Forbidden("pod updates may not add or remove containers")
		return false
	}
	for i := range containers {
		f.Index(i).Child("image").Present(containers[i].Image)
		podspec.ImageIsTrimmed(f.Index(i), containers[i].Image)
	}
	return true
}

func withImagesOf(containers, old []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return containers
}

// deadlineNotExtended reports whether validation should go on.
func deadlineNotExtended(f validation.Field, seconds, old *int64) bool {
	switch {
	case seconds == nil:
		if old != nil {
			f.Invalid(seconds, "must not update from a positive integer to nil value")
		}
	case *seconds < 0 || *seconds > math.MaxInt32:
		f.Invalid(*seconds, utilvalidation.InclusiveRangeError(0, math.MaxInt32))
		return false
	case old != nil && *seconds > *old:
		f.Invalid(*seconds, "must be less than or equal to previous value")
		return false
	}
	return true
}

func keepsTolerations(f validation.Field, tolerations, old []corev1.Toleration) {
	kept := make(map[corev1.Toleration]bool, len(tolerations))
	for _, toleration := range tolerations {
		toleration.TolerationSeconds = nil
		kept[toleration] = true
	}
	for _, toleration := range old {
		toleration.TolerationSeconds = nil
		if !kept[toleration] {
			f.Forbidden("existing toleration can not be modified except its tolerationSeconds")
			return
		}
	}
	f.Tolerations(tolerations)
}

// narrowPlacement lets a pod that awaits scheduling choose fewer nodes, and undoes that change in spec.
func narrowPlacement(f validation.Field, spec, old *corev1.PodSpec) {
	for key, value := range old.NodeSelector {
		if now, found := spec.NodeSelector[key]; !found || now != value {
			f.Child("nodeSelector").Invalid(spec.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
			break
		}
	}
	spec.NodeSelector = old.NodeSelector

	affinity, oldAffinity := *cmp.Or(spec.Affinity, &corev1.Affinity{}), cmp.Or(old.Affinity, &corev1.Affinity{})
	if validation.Equal(affinity.NodeAffinity, oldAffinity.NodeAffinity) {
		return
	}
	narrowTerms(f.Child("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"),
		requiredNodeTerms(affinity.NodeAffinity), requiredNodeTerms(oldAffinity.NodeAffinity))
	affinity.NodeAffinity = oldAffinity.NodeAffinity
	spec.Affinity = &affinity
	if old.Affinity == nil && affinity == (corev1.Affinity{}) {
		spec.Affinity = nil
	}
}

func requiredNodeTerms(affinity *corev1.NodeAffinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// narrowTerms allows more requirements in a term, but no more terms: any one term is enough to choose a node.
func narrowTerms(f validation.Field, terms, old []corev1.NodeSelectorTerm) {
	if len(old) > 0 && len(terms) != len(old) {
		f.Invalid(validation.Internal(terms), "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
		return
	}
	extends := func(now, before []corev1.NodeSelectorRequirement) bool {
		return len(now) >= len(before) && validation.Equal(now[:len(before)], before)
	}
	for i, before := range old {
		now := terms[i]
		// An empty term chooses no node, so any requirement would widen it.
		widened := len(before.MatchExpressions)+len(before.MatchFields) == 0 && len(now.MatchExpressions)+len(now.MatchFields) > 0
		if widened || !extends(now.MatchExpressions, before.MatchExpressions) || !extends(now.MatchFields, before.MatchFields) {
			f.Index(i).Invalid(validation.Internal(now), "only additions are allowed (no mutations or deletions)")
		}
	}
}
