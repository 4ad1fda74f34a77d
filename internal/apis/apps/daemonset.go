package apps

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type daemonSet = *appsv1.DaemonSet

func (r rules) daemonSets() *resource.Resource {
	template := func(d daemonSet) *corev1.PodTemplateSpec { return &d.Spec.Template }
	doc := appsv1.DaemonSetStatus{}.SwaggerDoc()
	return resource.Define(resource.Kind[daemonSet]{
		Names:   names("DaemonSet", "daemonsets", "ds"),
		Default: r.defaultDaemonSet,
		Begin:   refuseBadTemplateGeneration,
		PrepareCreate: func(_ *resource.Request, d daemonSet) {
			d.Status = appsv1.DaemonSetStatus{}
			r.pods.DropGated(&d.Spec.Template.Spec, nil)
			setTemplateGeneration(d, max(templateGeneration(d), 1))
		},
		PrepareUpdate: func(_ *resource.Request, d, old daemonSet) {
			d.Status = old.Status
			r.pods.DropGated(&d.Spec.Template.Spec, &old.Spec.Template.Spec)
			generation := templateGeneration(old)
			if !workload.Same(&d.Spec.Template, &old.Spec.Template) {
				generation++
			}
			setTemplateGeneration(d, generation)
		},
		Generation: func(d, old daemonSet) bool { return !workload.Same(&d.Spec, &old.Spec) },
		Validate: func(f validation.Field, d daemonSet) {
			f.Meta(d, validation.Namespaced, validation.SubdomainName)
			r.validateDaemonSetSpec(f.Child("spec"), &d.Spec, selection{})
		},
		ValidateUpdate: func(f validation.Field, d, old daemonSet) {
			f.StrictMetaUpdate(d, old)
			r.validateDaemonSetSpec(f.Child("spec"), &d.Spec, selection{old.Spec.Selector, &old.Spec.Template})
			f.Child("spec", "selector").Immutable(d.Spec.Selector, old.Spec.Selector)
		},
		Warn: func(d, old daemonSet) []string {
			// Unlike the other workloads, it is the template that must have changed, and not just the spec.
			if old != nil && templateGeneration(d) == templateGeneration(old) {
				return nil
			}
			return warnTemplate(d, old, old == nil, &d.Spec.Template)
		},
		ResetFields: []string{"status"},
		Columns: []resource.Column[daemonSet]{
			resource.NameColumn[daemonSet](),
			resource.Number("Desired", doc["desiredNumberScheduled"], func(d daemonSet) int32 { return d.Status.DesiredNumberScheduled }),
			resource.Number("Current", doc["currentNumberScheduled"], func(d daemonSet) int32 { return d.Status.CurrentNumberScheduled }),
			resource.Number("Ready", "The number of nodes that should be running the daemon pod and have one or more of the daemon pod "+
				"running and ready.", func(d daemonSet) int32 { return d.Status.NumberReady }),
			resource.Number("Up-to-date", doc["updatedNumberScheduled"], func(d daemonSet) int32 { return d.Status.UpdatedNumberScheduled }),
			resource.Number("Available", doc["numberAvailable"], func(d daemonSet) int32 { return d.Status.NumberAvailable }),
			resource.Text("Node Selector", corev1.PodSpec{}.SwaggerDoc()["nodeSelector"],
				func(d daemonSet) string { return labels.FormatLabels(d.Spec.Template.Spec.NodeSelector) }),
			resource.AgeColumn[daemonSet](),
			workload.ContainersColumn(template).Wide(),
			workload.ImagesColumn(template).Wide(),
			workload.SelectorColumn("A label query over pods that are managed by the daemon set. Must match in order to be controlled. "+
				"If empty, defaulted to labels on Pod template. "+aboutSelectors,
				func(d daemonSet) *metav1.LabelSelector { return d.Spec.Selector }),
		},
		Subresources: []resource.Subresource[daemonSet]{{
			Name:  "status",
			Begin: refuseBadTemplateGeneration,
			Prepare: func(_ *resource.Request, d, old daemonSet) {
				d.Spec = old.Spec
				setTemplateGeneration(d, templateGeneration(old))
			},
			Validate:    validateDaemonSetStatus,
			ResetFields: []string{"spec"},
		}},
	})
}

func (r rules) defaultDaemonSet(d daemonSet) {
	strategy := &d.Spec.UpdateStrategy
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	unavailable := int32(0)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		workload.Default(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		unavailable = 1
	}
	if strategy.RollingUpdate != nil {
		workload.Default(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(unavailable))
		workload.Default(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	workload.Default(&d.Spec.RevisionHistoryLimit, 10)
	if _, found := d.Annotations[appsv1.DeprecatedTemplateGeneration]; !found {
		setTemplateGeneration(d, 0)
	}
	r.pods.DefaultTemplate(&d.Spec.Template)
}

// templateGeneration counts the changes to the template. Older versions had a field for it, and v1 has an annotation.
func templateGeneration(d daemonSet) int64 {
	generation, _ := numberAnnotation(d, appsv1.DeprecatedTemplateGeneration)
	return generation
}

func setTemplateGeneration(d daemonSet, generation int64) {
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(generation, 10))
}

func refuseBadTemplateGeneration(_ *resource.Request, d, _ daemonSet) (func(resource.Outcome), error) {
	if _, found := d.Annotations[appsv1.DeprecatedTemplateGeneration]; found {
		if _, err := numberAnnotation(d, appsv1.DeprecatedTemplateGeneration); err != nil {
			return nil, undecodable("DaemonSet", err)
		}
	}
	return nil, nil
}

func (r rules) validateDaemonSetSpec(f validation.Field, spec *appsv1.DaemonSetSpec, old selection) {
	if spec.Selector != nil {
		validateSelector(f.Child("selector"), "daemonset", spec.Selector, old.selector)
	}
	template := f.Child("template")
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		workload.SelectsTemplate(template, selector, &spec.Template)
	}
	r.pods.Template(template, &spec.Template, old.template)
	workload.RunsForever(template, "DaemonSet", &spec.Template)
	workload.Count(f, "minReadySeconds", &spec.MinReadySeconds)
	validateDaemonSetStrategy(f.Child("updateStrategy"), spec.UpdateStrategy)
	workload.Count(f, "revisionHistoryLimit", spec.RevisionHistoryLimit)
}

func validateDaemonSetStrategy(f validation.Field, strategy appsv1.DaemonSetUpdateStrategy) {
	switch strategy.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
	case appsv1.RollingUpdateDaemonSetStrategyType:
		rolling := f.Child("rollingUpdate")
		unavailable := workload.PortionOfAll(rolling.Child("maxUnavailable"), *strategy.RollingUpdate.MaxUnavailable)
		surge := workload.PortionOfAll(rolling.Child("maxSurge"), *strategy.RollingUpdate.MaxSurge)
		if unavailable != 0 && surge != 0 {
			rolling.Child("maxSurge").Invalid(strategy.RollingUpdate.MaxSurge, "may not be set when maxUnavailable is non-zero")
		} else if unavailable == 0 && surge == 0 {
			rolling.Child("maxUnavailable").Required("cannot be 0 when maxSurge is 0")
		}
	default:
		f.NotSupported(validation.Internal(strategy), "RollingUpdate", "OnDelete")
	}
}

func validateDaemonSetStatus(root validation.Field, d, old daemonSet) {
	root.StrictMetaUpdate(d, old)
	f, s := root.Child("status"), &d.Status
	workload.Count(f, "currentNumberScheduled", &s.CurrentNumberScheduled)
	workload.Count(f, "numberMisscheduled", &s.NumberMisscheduled)
	workload.Count(f, "desiredNumberScheduled", &s.DesiredNumberScheduled)
	workload.Count(f, "numberReady", &s.NumberReady)
	workload.Count(f, "observedGeneration", &s.ObservedGeneration)
	workload.Count(f, "updatedNumberScheduled", &s.UpdatedNumberScheduled)
	workload.Count(f, "numberAvailable", &s.NumberAvailable)
	workload.Count(f, "numberUnavailable", &s.NumberUnavailable)
	workload.Count(f, "collisionCount", s.CollisionCount)
	keepsCollisions(f, s.CollisionCount, old.Status.CollisionCount)
}
