package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type replicaSet = *appsv1.ReplicaSet

func (r rules) replicaSets() *resource.Resource {
	template := func(s replicaSet) *corev1.PodTemplateSpec { return &s.Spec.Template }
	specDoc, statusDoc := appsv1.ReplicaSetSpec{}.SwaggerDoc(), appsv1.ReplicaSetStatus{}.SwaggerDoc()
	return resource.Define(resource.Kind[replicaSet]{
		Names: names("ReplicaSet", "replicasets", "rs"),
		Default: func(s replicaSet) {
			workload.Default(&s.Spec.Replicas, 1)
			r.pods.DefaultTemplate(&s.Spec.Template)
		},
		PrepareCreate: func(_ *resource.Request, s replicaSet) {
			s.Status = appsv1.ReplicaSetStatus{}
			r.pods.DropGated(&s.Spec.Template.Spec, nil)
		},
		PrepareUpdate: func(_ *resource.Request, s, old replicaSet) {
			s.Status = old.Status
			r.pods.DropGated(&s.Spec.Template.Spec, &old.Spec.Template.Spec)
		},
		Generation: func(s, old replicaSet) bool { return !workload.Same(&s.Spec, &old.Spec) },
		Validate: func(f validation.Field, s replicaSet) {
			f.Meta(s, validation.Namespaced, validation.SubdomainName)
			r.validateReplicaSetSpec(f.Child("spec"), &s.Spec, selection{})
		},
		ValidateUpdate: func(f validation.Field, s, old replicaSet) {
			f.StrictMetaUpdate(s, old)
			r.validateReplicaSetSpec(f.Child("spec"), &s.Spec, selection{old.Spec.Selector, &old.Spec.Template})
			f.Child("spec", "selector").Immutable(s.Spec.Selector, old.Spec.Selector)
		},
		Warn: func(s, old replicaSet) []string {
			return append(warnName(s.Name, old == nil), warnTemplate(s, old, old == nil, &s.Spec.Template)...)
		},
		ResetFields: []string{"status"},
		Columns: []resource.Column[replicaSet]{
			resource.NameColumn[replicaSet](),
			resource.Number("Desired", specDoc["replicas"], func(s replicaSet) int32 { return *s.Spec.Replicas }),
			resource.Number("Current", statusDoc["replicas"], func(s replicaSet) int32 { return s.Status.Replicas }),
			resource.Number("Ready", statusDoc["readyReplicas"], func(s replicaSet) int32 { return s.Status.ReadyReplicas }),
			resource.AgeColumn[replicaSet](),
			workload.ContainersColumn(template).Wide(),
			workload.ImagesColumn(template).Wide(),
			workload.SelectorColumn("Selector is a label query over pods that should match the replica count. "+
				"If the selector is empty, it is defaulted to the labels present on the pod template. Label keys and values that must match "+
				"in order to be controlled by this replica set. "+aboutSelectors,
				func(s replicaSet) *metav1.LabelSelector { return s.Spec.Selector }),
		},
		Subresources: []resource.Subresource[replicaSet]{{
			Name:    "status",
			Prepare: func(_ *resource.Request, s, old replicaSet) { s.Spec = old.Spec },
			Validate: func(f validation.Field, s, old replicaSet) {
				f.StrictMetaUpdate(s, old)
				workload.ReplicaCounts{
					Replicas: s.Status.Replicas, FullyLabeled: s.Status.FullyLabeledReplicas, Ready: s.Status.ReadyReplicas,
					Available: s.Status.AvailableReplicas, ObservedGeneration: s.Status.ObservedGeneration, Terminating: s.Status.TerminatingReplicas,
				}.Validate(f.Child("status"))
			},
			ResetFields: []string{"spec"},
		}},
		Scale: scale(func(s replicaSet) (**int32, int32, *metav1.LabelSelector) {
			return &s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector
		}),
	})
}

func (r rules) validateReplicaSetSpec(f validation.Field, spec *appsv1.ReplicaSetSpec, old selection) {
	workload.Count(f, "replicas", spec.Replicas)
	workload.Count(f, "minReadySeconds", &spec.MinReadySeconds)
	r.validateReplicated(f, selection{spec.Selector, &spec.Template}, old)
}
