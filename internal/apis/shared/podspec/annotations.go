package podspec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource/validation"
)

// AppArmorPrefix and a container's name make the annotation that came before appArmorProfile.
const AppArmorPrefix = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix

const (
	localProfile     = "localhost/"
	useAppArmorField = `deprecated since v1.30; use the "appArmorProfile" field instead`
)

// annotations validates those that Kubernetes gives a meaning on pods.
func (v *validator) annotations(f validation.Field) {
	for key, value := range v.meta.Annotations {
		switch {
		case key == corev1.MirrorPodAnnotationKey && v.spec.NodeName == "":
			f.Key(key).Invalid(value, "must set spec.nodeName if mirror pod annotation is set")
		case key == corev1.TolerationsAnnotationKey && value != "":
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil {
				f.Invalid(key, err.Error())
			} else {
				f.Child(key).Tolerations(tolerations)
			}
		case key == corev1.PodDeletionCost && !isDeletionCost(value) && f.Enabled("PodDeletionCost") && v.enforces(deletionCostFormat):
			f.Key(key).Invalid(value, "must be a 32bit integer")
		case key == corev1.SeccompPodAnnotationKey || strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix):
			if path, local := strings.CutPrefix(value, localProfile); local {
				volume.DescendingPath(f.Child(key), path)
			} else if seccompFromAnnotation(value) == nil {
				f.Child(key).Invalid(value, "must be a valid seccomp profile")
			}
		case strings.HasPrefix(key, AppArmorPrefix):
			if name := key[len(AppArmorPrefix):]; !v.hasContainer(name) {
				f.Key(key).Invalid(name, "container not found")
			}
			if value != "" && appArmorFromAnnotation(value) == nil {
				f.Key(key).Invalid(value, fmt.Sprintf("invalid AppArmor profile name: %q", value))
			}
		}
	}
}

func (v *validator) hasContainer(name string) bool {
	for _, c := range Containers(v.spec) {
		if c.Name == name {
			return true
		}
	}
	return false
}

// isDeletionCost accepts a number that has no plus sign and no leading zero.
func isDeletionCost(value string) bool {
	_, err := strconv.ParseInt(value, 10, 32)
	return err == nil && value[0] != '+' && (value[0] != '0' || value == "0")
}

// seccompFromAnnotation returns an AppArmor profile, since both annotations have the same forms and both fields the same types.
func seccompFromAnnotation(value string) *corev1.AppArmorProfile {
	if value == corev1.DeprecatedSeccompProfileDockerDefault {
		value = corev1.SeccompProfileRuntimeDefault
	}
	return appArmorFromAnnotation(value)
}

func appArmorFromAnnotation(value string) *corev1.AppArmorProfile {
	switch name, local := strings.CutPrefix(value, localProfile); {
	case local:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	case value == corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault}
	case value == corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	}
	return nil
}

func isWindows(spec *corev1.PodSpec) bool { return spec.OS != nil && spec.OS.Name == corev1.Windows }

func podAppArmor(spec *corev1.PodSpec) *corev1.AppArmorProfile {
	if spec.SecurityContext == nil {
		return nil
	}
	return spec.SecurityContext.AppArmorProfile
}

func ownAppArmor(c *corev1.Container) *corev1.AppArmorProfile {
	if c.SecurityContext == nil {
		return nil
	}
	return c.SecurityContext.AppArmorProfile
}

// AdoptAppArmorAnnotations copies a new pod's valid AppArmor annotations to the containers that have no profile, and warns
// of the invalid ones too.
func AdoptAppArmorAnnotations(pod *corev1.Pod) (warnings []string) {
	if len(pod.Annotations) == 0 || isWindows(&pod.Spec) {
		return nil
	}
	for _, c := range Containers(&pod.Spec) {
		annotation, found := pod.Annotations[AppArmorPrefix+c.Name]
		profile := appArmorFromAnnotation(annotation)
		if !found || ownAppArmor(c) != nil || profile != nil && validation.Equal(profile, podAppArmor(&pod.Spec)) {
			continue
		}
		warnings = append(warnings, "metadata.annotations["+AppArmorPrefix+c.Name+"]: "+useAppArmorField)
		if profile != nil && len(validation.Run(func(f validation.Field) { appArmor(f, profile) })) == 0 {
			c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
			c.SecurityContext.AppArmorProfile = profile
		}
	}
	return warnings
}

// profilesAgree requires that a profile given both by annotation and by field is the same in each.
func (v *validator) profilesAgree(spec validation.Field) {
	annotations := v.meta.Annotations
	if len(annotations) == 0 {
		return
	}
	if value, found := annotations[corev1.SeccompPodAnnotationKey]; found && v.spec.SecurityContext != nil {
		seccompAgrees(spec, v.spec.SecurityContext.SeccompProfile, value)
	}
	for place, c := range Containers(v.spec) {
		if value, found := annotations[corev1.SeccompContainerAnnotationKeyPrefix+c.Name]; found && c.SecurityContext != nil {
			seccompAgrees(place.In(spec), c.SecurityContext.SeccompProfile, value)
		}
		profile := cmp.Or(ownAppArmor(c), podAppArmor(v.spec))
		if value, found := annotations[AppArmorPrefix+c.Name]; found && profile != nil && !isWindows(v.spec) {
			profileAgrees(place.In(spec).Child("securityContext", "appArmorProfile"), "apparmor", profile, appArmorFromAnnotation(value))
		}
	}
}

func seccompAgrees(owner validation.Field, profile *corev1.SeccompProfile, annotation string) {
	if profile == nil {
		return
	}
	given := &corev1.AppArmorProfile{Type: corev1.AppArmorProfileType(profile.Type), LocalhostProfile: profile.LocalhostProfile}
	profileAgrees(owner.Child("securityContext", "seccompProfile"), "seccomp", given, seccompFromAnnotation(annotation))
}

func profileAgrees(f validation.Field, system string, given, annotated *corev1.AppArmorProfile) {
	local := given.Type == corev1.AppArmorProfileTypeLocalhost
	switch {
	case !local && given.Type != corev1.AppArmorProfileTypeRuntimeDefault && given.Type != corev1.AppArmorProfileTypeUnconfined:
	case annotated == nil || annotated.Type != given.Type:
		f.Child("type").Forbidden(system + " type in annotation and field must match")
	case local && !ptr.Equal(given.LocalhostProfile, annotated.LocalhostProfile):
		f.Child("localhostProfile").Forbidden(system + " profile in annotation and field must match")
	}
}

// ValidateAnnotations checks, in an update of the pod at f, the annotations that have a meaning.
func ValidateAnnotations(f validation.Field, pod, old *corev1.Pod) {
	if len(pod.Annotations) > 0 {
		r := Rules{Level: f.Level()}
		v := validator{Rules: r, meta: &pod.ObjectMeta, spec: &pod.Spec, old: &validator{Rules: r, meta: &old.ObjectMeta, spec: &old.Spec}}
		v.annotations(f.Child("metadata", "annotations"))
	}
}
