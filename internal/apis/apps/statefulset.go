package apps

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type statefulSet = *appsv1.StatefulSet

func (r rules) statefulSets() *resource.Resource {
	template := func(s statefulSet) *corev1.PodTemplateSpec { return &s.Spec.Template }
	return resource.Define(resource.Kind[statefulSet]{
		Names:   names("StatefulSet", "statefulsets", "sts"),
		Storage: resource.Storage{Encoding: resource.ProtobufEncoding(nameClaimKinds)},
		Default: r.defaultStatefulSet,
		PrepareCreate: func(_ *resource.Request, s statefulSet) {
			s.Status = appsv1.StatefulSetStatus{}
			r.pods.DropGated(&s.Spec.Template.Spec, nil)
		},
		PrepareUpdate: func(_ *resource.Request, s, old statefulSet) {
			s.Status = old.Status
			r.pods.DropGated(&s.Spec.Template.Spec, &old.Spec.Template.Spec)
		},
		Generation: func(s, old statefulSet) bool { return !workload.Same(&s.Spec, &old.Spec) },
		Validate: func(f validation.Field, s statefulSet) {
			f.Meta(s, validation.Namespaced, validation.LabelName)
			r.validateStatefulSetSpec(f.Child("spec"), &s.Spec, nil)
		},
		ValidateUpdate: r.validateStatefulSetUpdate,
		Warn:           warnStatefulSet,
		ResetFields:    []string{"status"},
		Columns: []resource.Column[statefulSet]{
			resource.NameColumn[statefulSet](),
			resource.Text("Ready", "Number of the pod with ready state",
				func(s statefulSet) string { return readyOf(s.Status.ReadyReplicas, s.Spec.Replicas) }),
			resource.AgeColumn[statefulSet](),
			workload.ContainersColumn(template).Wide(),
			workload.ImagesColumn(template).Wide(),
		},
		Subresources: []resource.Subresource[statefulSet]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, s, old statefulSet) { s.Spec = old.Spec },
			Validate:    validateStatefulSetStatus,
			ResetFields: []string{"spec"},
		}},
		Scale: scale(func(s statefulSet) (**int32, int32, *metav1.LabelSelector) {
			return &s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector
		}),
	})
}

func (r rules) defaultStatefulSet(s statefulSet) {
	spec, strategy := &s.Spec, &s.Spec.UpdateStrategy
	spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		workload.Default(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.RollingUpdate != nil {
		workload.Default(&strategy.RollingUpdate.Partition, 0)
		if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && r.pods.Level.Enabled("MaxUnavailableStatefulSet") {
			workload.Default(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		}
	}
	workload.Default(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention := spec.PersistentVolumeClaimRetentionPolicy
	retention.WhenDeleted = cmp.Or(retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	retention.WhenScaled = cmp.Or(retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	workload.Default(&spec.Replicas, 1)
	workload.Default(&spec.RevisionHistoryLimit, 10)
	r.pods.DefaultTemplate(&spec.Template)
	nameClaimKinds(s)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		volume.DefaultClaimSpec(&claim.Spec)
		claim.Status.Phase = cmp.Or(claim.Status.Phase, corev1.ClaimPending)
		volume.RoundUp(claim.Status.Capacity, claim.Status.AllocatedResources)
	}
}

// nameClaimKinds sets what JSON shows of every claim template, and protobuf has no place for.
func nameClaimKinds(s statefulSet) {
	for i := range s.Spec.VolumeClaimTemplates {
		s.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	}
}

// validateStatefulSetSpec takes a nil old in a create. What an update cannot change is not checked again.
func (r rules) validateStatefulSetSpec(f validation.Field, spec, old *appsv1.StatefulSetSpec) {
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		f.Child("podManagementPolicy").Invalid(policy, "must be 'OrderedReady' or 'Parallel'")
	}
	validateStatefulSetStrategy(f.Child("updateStrategy"), spec.UpdateStrategy)
	if policy := spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		retention := f.Child("persistentVolumeClaimRetentionPolicy")
		validation.OneOf(retention.Child("whenDeleted"), policy.WhenDeleted, "Retain", "Delete")
		validation.OneOf(retention.Child("whenScaled"), policy.WhenScaled, "Retain", "Delete")
	}
	var stored selection
	if old == nil {
		for i := range spec.VolumeClaimTemplates {
			volume.ValidateClaimSpec(f.Child("volumeClaimTemplates").Index(i).Child("spec"), &spec.VolumeClaimTemplates[i].Spec, nil)
		}
	} else {
		stored = selection{old.Selector, templateWithClaims(old)}
	}
	workload.Count(f, "replicas", spec.Replicas)
	workload.Count(f, "minReadySeconds", &spec.MinReadySeconds)
	if spec.Ordinals != nil {
		workload.Count(f, "ordinals.start", &spec.Ordinals.Start)
	}
	if old == nil && spec.ServiceName != "" {
		f.Child("serviceName").DNSLabel(spec.ServiceName)
	}
	validateSelector(f.Child("selector"), "statefulset", spec.Selector, stored.selector)
	template := f.Child("template")
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
		f.Child("selector").Invalid(spec.Selector, "")
	} else {
		workload.SelectsTemplate(template, selector, &spec.Template)
		// Older servers did not validate these templates, and one that is invalid may stay so.
		if old == nil || f.Passes(func(f validation.Field) { r.pods.Template(f, stored.template, stored.template) }) {
			r.pods.Template(template, templateWithClaims(spec), stored.template)
		}
		podspec.ValidateTemplateMeta(template, &spec.Template, stored.template)
	}
	workload.RunsForever(template, "StatefulSet", &spec.Template)
}

// templateWithClaims returns the template as the controller completes it: with a volume for each claim, and names of its own choice.
func templateWithClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	template := spec.Template
	template.Spec.Volumes, template.Spec.Hostname, template.Spec.Subdomain = nil, "", ""
	claimed := map[string]bool{}
	for i := range spec.VolumeClaimTemplates {
		if name := spec.VolumeClaimTemplates[i].Name; !claimed[name] {
			claimed[name] = true
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	}
	for _, own := range spec.Template.Spec.Volumes {
		if !claimed[own.Name] {
			template.Spec.Volumes = append(template.Spec.Volumes, own)
		}
	}
	return &template
}

func validateStatefulSetStrategy(f validation.Field, strategy appsv1.StatefulSetUpdateStrategy) {
	switch strategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		if strategy.RollingUpdate != nil {
			f.Child("rollingUpdate").Invalid(validation.Internal(strategy.RollingUpdate), "only allowed for updateStrategy 'RollingUpdate'")
		}
	case appsv1.RollingUpdateStatefulSetStrategyType:
		if strategy.RollingUpdate != nil {
			validateRollingPods(f.Child("rollingUpdate"), strategy.RollingUpdate)
		}
	default:
		f.Invalid(validation.Internal(strategy), "must be 'RollingUpdate' or 'OnDelete'")
	}
}

func validateRollingPods(f validation.Field, rolling *appsv1.RollingUpdateStatefulSetStrategy) {
	workload.Count(f, "partition", rolling.Partition)
	if rolling.MaxUnavailable == nil {
		return
	}
	unavailable := f.Child("maxUnavailable")
	if workload.PortionOfAll(unavailable, *rolling.MaxUnavailable) == 0 {
		unavailable.Invalid(*rolling.MaxUnavailable, "cannot be 0")
	}
}

func (r rules) validateStatefulSetUpdate(f validation.Field, s, old statefulSet) {
	f.StrictMetaUpdate(s, old)
	r.validateStatefulSetSpec(f.Child("spec"), &s.Spec, &old.Spec)
	fixed := func(spec *appsv1.StatefulSetSpec) *appsv1.StatefulSetSpec {
		return &appsv1.StatefulSetSpec{
			Selector: spec.Selector, VolumeClaimTemplates: spec.VolumeClaimTemplates,
			ServiceName: spec.ServiceName, PodManagementPolicy: spec.PodManagementPolicy,
		}
	}
	if !workload.Same(fixed(&s.Spec), fixed(&old.Spec)) {
		f.Child("spec").Forbidden("updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', " +
			"'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	}
}

func warnStatefulSet(s, old statefulSet) []string {
	warnings := warnTemplate(s, old, old == nil, &s.Spec.Template)
	for i := range s.Spec.VolumeClaimTemplates {
		path := fmt.Sprintf("spec.volumeClaimTemplates[%d]", i)
		if old != nil {
			path += ".Spec"
		}
		warnings = append(warnings, volume.WarnClaimSpec(field.NewPath(path), &s.Spec.VolumeClaimTemplates[i].Spec)...)
	}
	if limit := s.Spec.RevisionHistoryLimit; limit != nil && *limit < 0 {
		warnings = append(warnings, "spec.revisionHistoryLimit: a negative value retains all historical revisions; a value >= 0 is recommended")
	}
	return warnings
}

func validateStatefulSetStatus(root validation.Field, set, old statefulSet) {
	f, s := root.Child("status"), &set.Status
	workload.Count(f, "replicas", &s.Replicas)
	workload.Count(f, "readyReplicas", &s.ReadyReplicas)
	workload.Count(f, "currentReplicas", &s.CurrentReplicas)
	workload.Count(f, "updatedReplicas", &s.UpdatedReplicas)
	workload.Count(f, "availableReplicas", &s.AvailableReplicas)
	workload.Count(f, "observedGeneration", &s.ObservedGeneration)
	workload.Count(f, "collisionCount", s.CollisionCount)
	workload.AtMost(f, "readyReplicas", s.ReadyReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "currentReplicas", s.CurrentReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "updatedReplicas", s.UpdatedReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "availableReplicas", s.AvailableReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "availableReplicas", s.AvailableReplicas, "status.readyReplicas", s.ReadyReplicas)
	root.StrictMetaUpdate(set, old)
	keepsCollisions(f, s.CollisionCount, old.Status.CollisionCount)
}
