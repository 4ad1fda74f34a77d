// Package podspec holds the defaults, validation and warnings of a PodSpec,
// for pods and for every kind that has a pod template.
package podspec

import (
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Rules validate pods and templates under a server's settings.
type Rules struct {
	Level level.Level
	// AllowPrivileged lets containers be privileged.
	AllowPrivileged bool
}

// Template validates the pod template at f. old is nil unless this is an update.
func (r Rules) Template(f validation.Field, template, old *corev1.PodTemplateSpec) {
	v := r.templateValidator(template, old)
	v.templateMeta(f)
	spec := f.Child("spec")
	v.podSpec(spec)
	v.profilesAgree(spec)
	if len(v.spec.EphemeralContainers) > 0 {
		spec.Child("ephemeralContainers").Forbidden("ephemeral containers not allowed in pod template")
	}
}

// ValidateTemplateMeta is the part of Rules.Template that is about labels and annotations.
func ValidateTemplateMeta(f validation.Field, template, old *corev1.PodTemplateSpec) {
	Rules{Level: f.Level()}.templateValidator(template, old).templateMeta(f)
}

func (r Rules) templateValidator(template, old *corev1.PodTemplateSpec) *validator {
	v := &validator{Rules: r, meta: &template.ObjectMeta, spec: &template.Spec}
	if old != nil {
		v.old = r.templateValidator(old, nil)
	}
	return v
}

func (v *validator) templateMeta(f validation.Field) {
	f.Child("labels").Labels(v.meta.Labels)
	f.Child("annotations").Annotations(v.meta.Annotations)
	v.annotations(f.Child("annotations"))
}

// Pod validates the metadata and spec of the pod at f. old is nil unless this is an update.
func (r Rules) Pod(f validation.Field, pod, old *corev1.Pod) {
	v := validator{Rules: r, meta: &pod.ObjectMeta, spec: &pod.Spec, isPod: true}
	if old != nil {
		v.old = &validator{Rules: r, meta: &old.ObjectMeta, spec: &old.Spec, isPod: true}
	}
	f.Meta(pod, validation.Namespaced, validation.SubdomainName)
	if len(pod.Annotations) > 0 {
		v.annotations(f.Child("metadata", "annotations"))
	}
	spec := f.Child("spec")
	v.podSpec(spec)
	v.tokensHaveAccount(spec)
	v.imagesAreTrimmed(spec)
	if old != nil {
		return
	}
	if len(v.spec.EphemeralContainers) > 0 {
		spec.Child("ephemeralContainers").Forbidden("cannot be set on create")
	}
	if v.spec.NodeName != "" && len(v.spec.SchedulingGates) > 0 {
		spec.Child("nodeName").Forbidden("cannot be set until all schedulingGates have been cleared")
	}
	v.profilesAgree(spec)
}

// A validator checks one pod or template.
type validator struct {
	Rules
	meta  *metav1.ObjectMeta
	spec  *corev1.PodSpec
	isPod bool
	// mountable holds the valid volumes, and claims the names of the resource claims.
	mountable map[string]*corev1.Volume
	claims    set[string]
	// old holds the stored object, in an update.
	old *validator
	// broken collects the late rules that the object breaks. It is complete once surveyed is set.
	broken   lateRule
	surveyed bool
}

// A lateRule is a rule that older releases did not have. An update may break it if the stored object already does.
type lateRule uint

const (
	deletionCostFormat lateRule = 1 << iota
	wholeHugePages
	affinityLabelValues
	nodeAffinityLabelValues
	spreadSelector
	spreadLabelKeys
	hostNamespaceSysctls
	userNamespaceDevices
	unmergedLabelKeys
	initResizePolicy
	imageReference
	sysAdminEscalation
)

// enforces is called on finding a breach of the rule, and reports whether that is an error.
func (v *validator) enforces(rule lateRule) bool {
	v.broken |= rule
	old := v.old
	if old == nil {
		return true
	}
	if !old.surveyed {
		old.surveyed = true
		validation.RunAt(v.Level, func(f validation.Field) {
			old.annotations(f)
			old.podSpec(f)
		})
	}
	return old.broken&rule == 0
}

func (v *validator) podSpec(f validation.Field) {
	spec := v.spec
	v.volumes(f)
	v.resourceClaims(f)
	v.containers(f)
	v.podResources(f)
	v.hostNetworkPorts(f)
	choice(f, "restartPolicy", spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	choice(f, "dnsPolicy", spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	if len(spec.NodeSelector) > 0 {
		f.Child("nodeSelector").Labels(spec.NodeSelector)
	}
	v.podSecurity(f)
	v.affinity(f)
	v.dnsConfig(f)
	v.gates(f)
	v.topologySpread(f)
	v.hostProcess(f)
	v.userNamespace(f)
	v.hostnameOverride(f)
	optional(f, "serviceAccountName", spec.ServiceAccountName, validation.Field.DNSSubdomain)
	optional(f, "nodeName", spec.NodeName, validation.Field.DNSSubdomain)
	if seconds := spec.ActiveDeadlineSeconds; seconds != nil && (*seconds < 1 || *seconds > math.MaxInt32) {
		f.Child("activeDeadlineSeconds").Invalid(*seconds, utilvalidation.InclusiveRangeError(1, math.MaxInt32))
	}
	optional(f, "hostname", spec.Hostname, validation.Field.DNSLabel)
	optional(f, "subdomain", spec.Subdomain, validation.Field.DNSLabel)
	if len(spec.Tolerations) > 0 {
		f.Child("tolerations").Tolerations(spec.Tolerations)
	}
	v.hostAliases(f)
	optional(f, "priorityClassName", spec.PriorityClassName, validation.Field.DNSSubdomain)
	if spec.RuntimeClassName != nil {
		f.Child("runtimeClassName").DNSSubdomain(*spec.RuntimeClassName)
	}
	if policy := spec.PreemptionPolicy; policy != nil {
		choice(f, "preemptionPolicy", *policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	}
	if spec.Overhead != nil {
		v.requirements(f.Child("overhead"), &corev1.ResourceRequirements{Limits: spec.Overhead}, ContainerResourceName)
	}
	v.operatingSystem(f)
	v.envFileVolumes(f)
}

// A Place says where in a PodSpec a container is.
type Place struct {
	// List is the name of the field that holds the container.
	List  string
	Index int
}

// The lists of containers.
const (
	InitList      = "initContainers"
	MainList      = "containers"
	EphemeralList = "ephemeralContainers"
)

// In returns the container's field below that of its PodSpec.
func (p Place) In(spec validation.Field) validation.Field { return spec.Child(p.List).Index(p.Index) }

// Noun returns what messages call a container in this place.
func (p Place) Noun() string {
	switch p.List {
	case InitList:
		return "init container"
	case EphemeralList:
		return "ephemeral container"
	}
	return "container"
}

// Containers yields the init, main and ephemeral containers, in that order.
func Containers(spec *corev1.PodSpec) iter.Seq2[Place, *corev1.Container] {
	return func(yield func(Place, *corev1.Container) bool) {
		for i := range spec.InitContainers {
			if !yield(Place{InitList, i}, &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(Place{MainList, i}, &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield(Place{EphemeralList, i}, (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)) {
				return
			}
		}
	}
}

// Lasting yields the init and main containers, which unlike ephemeral ones are there from the start.
func Lasting(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for place, c := range Containers(spec) {
			if place.List == EphemeralList || !yield(c) {
				return
			}
		}
	}
}

// IsSidecar reports whether an init container goes on running beside the main ones.
func IsSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
