package apps

import (
	"cmp"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type deployment = *appsv1.Deployment

func (r rules) deployments() *resource.Resource {
	template := func(d deployment) *corev1.PodTemplateSpec { return &d.Spec.Template }
	statusDoc := appsv1.DeploymentStatus{}.SwaggerDoc()
	return resource.Define(resource.Kind[deployment]{
		Names:   names("Deployment", "deployments", "deploy"),
		Default: r.defaultDeployment,
		Begin:   refuseBadRollback,
		PrepareCreate: func(_ *resource.Request, d deployment) {
			d.Status = appsv1.DeploymentStatus{}
			r.pods.DropGated(&d.Spec.Template.Spec, nil)
		},
		PrepareUpdate: func(_ *resource.Request, d, old deployment) {
			d.Status = old.Status
			r.pods.DropGated(&d.Spec.Template.Spec, &old.Spec.Template.Spec)
		},
		// Annotations count, since the controller copies them to ReplicaSets.
		Generation: func(d, old deployment) bool {
			return !maps.Equal(d.Annotations, old.Annotations) || !workload.Same(&d.Spec, &old.Spec)
		},
		Validate: func(f validation.Field, d deployment) {
			f.Meta(d, validation.Namespaced, validation.SubdomainName)
			r.validateDeploymentSpec(f.Child("spec"), d, selection{})
		},
		ValidateUpdate: func(f validation.Field, d, old deployment) {
			f.StrictMetaUpdate(d, old)
			r.validateDeploymentSpec(f.Child("spec"), d, selection{old.Spec.Selector, &old.Spec.Template})
			f.Child("spec", "selector").Immutable(d.Spec.Selector, old.Spec.Selector)
		},
		Warn: func(d, old deployment) []string {
			return append(warnName(d.Name, old == nil), warnTemplate(d, old, old == nil, &d.Spec.Template)...)
		},
		ResetFields: []string{"status"},
		Columns: []resource.Column[deployment]{
			resource.NameColumn[deployment](),
			resource.Text("Ready", "Number of the pod with ready state",
				func(d deployment) string { return readyOf(d.Status.ReadyReplicas, d.Spec.Replicas) }),
			resource.Number("Up-to-date", statusDoc["updatedReplicas"], func(d deployment) int32 { return d.Status.UpdatedReplicas }).As("string"),
			resource.Number("Available", statusDoc["availableReplicas"], func(d deployment) int32 { return d.Status.AvailableReplicas }).As("string"),
			resource.AgeColumn[deployment](),
			workload.ContainersColumn(template).Wide(),
			workload.ImagesColumn(template).Wide(),
			workload.SelectorColumn("Label selector for pods. Existing ReplicaSets whose pods are selected by this will be the ones "+
				"affected by this deployment.", func(d deployment) *metav1.LabelSelector { return d.Spec.Selector }),
		},
		Subresources: []resource.Subresource[deployment]{{
			Name:        "status",
			Begin:       refuseBadRollback,
			Prepare:     func(_ *resource.Request, d, old deployment) { d.Spec, d.Labels = old.Spec, old.Labels },
			Validate:    validateDeploymentStatus,
			ResetFields: []string{"spec", "metadata.labels"},
		}},
		Scale: scale(func(d deployment) (**int32, int32, *metav1.LabelSelector) {
			return &d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector
		}),
	})
}

func (r rules) defaultDeployment(d deployment) {
	spec, strategy := &d.Spec, &d.Spec.Strategy
	workload.Default(&spec.Replicas, 1)
	workload.Default(&spec.RevisionHistoryLimit, 10)
	workload.Default(&spec.ProgressDeadlineSeconds, 600)
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		workload.Default(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		workload.Default(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		workload.Default(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	} else if strategy.RollingUpdate != nil {
		workload.Default(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0))
		workload.Default(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	r.pods.DefaultTemplate(&spec.Template)
}

func refuseBadRollback(_ *resource.Request, d, _ deployment) (func(resource.Outcome), error) {
	if revision := d.Annotations[appsv1.DeprecatedRollbackTo]; revision != "" {
		if _, err := numberAnnotation(d, appsv1.DeprecatedRollbackTo); err != nil {
			return nil, undecodable("Deployment", fmt.Errorf("failed to parse annotation[%s]=%s as int64: %w", appsv1.DeprecatedRollbackTo, revision, err))
		}
	}
	return nil, nil
}

func (r rules) validateDeploymentSpec(f validation.Field, d deployment, old selection) {
	spec := &d.Spec
	workload.Count(f, "replicas", spec.Replicas)
	r.validateReplicated(f, selection{spec.Selector, &spec.Template}, old)
	validateDeploymentStrategy(f.Child("strategy"), spec.Strategy)
	workload.Count(f, "minReadySeconds", &spec.MinReadySeconds)
	workload.Count(f, "revisionHistoryLimit", spec.RevisionHistoryLimit)
	if revision, err := numberAnnotation(d, appsv1.DeprecatedRollbackTo); err == nil {
		workload.Count(f.Child("rollback"), "version", &revision)
	}
	workload.Count(f, "progressDeadlineSeconds", spec.ProgressDeadlineSeconds)
	if seconds := spec.ProgressDeadlineSeconds; seconds != nil && *seconds <= spec.MinReadySeconds {
		f.Child("progressDeadlineSeconds").Invalid(seconds, "must be greater than minReadySeconds")
	}
}

func validateDeploymentStrategy(f validation.Field, strategy appsv1.DeploymentStrategy) {
	rolling := f.Child("rollingUpdate")
	switch strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if strategy.RollingUpdate != nil {
			rolling.Forbidden("may not be specified when strategy `type` is 'Recreate'")
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		unavailable := workload.PortionOfAll(rolling.Child("maxUnavailable"), *strategy.RollingUpdate.MaxUnavailable)
		if surge := workload.Portion(rolling.Child("maxSurge"), *strategy.RollingUpdate.MaxSurge); surge == 0 && unavailable == 0 {
			rolling.Child("maxUnavailable").Invalid(strategy.RollingUpdate.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		f.NotSupported(validation.Internal(strategy), "Recreate", "RollingUpdate")
	}
}

func validateDeploymentStatus(root validation.Field, d, old deployment) {
	root.StrictMetaUpdate(d, old)
	f, s := root.Child("status"), &d.Status
	workload.Count(f, "observedGeneration", &s.ObservedGeneration)
	workload.Count(f, "replicas", &s.Replicas)
	workload.Count(f, "updatedReplicas", &s.UpdatedReplicas)
	workload.Count(f, "readyReplicas", &s.ReadyReplicas)
	workload.Count(f, "availableReplicas", &s.AvailableReplicas)
	workload.Count(f, "unavailableReplicas", &s.UnavailableReplicas)
	workload.Count(f, "terminatingReplicas", s.TerminatingReplicas)
	workload.Count(f, "collisionCount", s.CollisionCount)
	workload.AtMost(f, "updatedReplicas", s.UpdatedReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "readyReplicas", s.ReadyReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "availableReplicas", s.AvailableReplicas, "status.replicas", s.Replicas)
	workload.AtMost(f, "availableReplicas", s.AvailableReplicas, "readyReplicas", s.ReadyReplicas)
	keepsCollisions(f, s.CollisionCount, old.Status.CollisionCount)
}
