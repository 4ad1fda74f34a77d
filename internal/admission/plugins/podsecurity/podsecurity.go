// Package podsecurity holds pods to the Pod Security Standards that their namespace's labels name.
package podsecurity

import (
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
)

type guard struct {
	Settings
	series series
	checks func() policy.Evaluator
}

// Validating returns the function that checks pods, the workloads that make them, and namespaces' labels.
// The standards' latest version is that of the release. m may be nil.
func Validating(release level.Release, settings Settings, m *metrics.Metrics) func(*resource.Attributes) error {
	return (&guard{settings, series{m, release}, sync.OnceValue(func() policy.Evaluator {
		checks, err := policy.NewEvaluator(policy.DefaultChecks(), ptr.To(api.MajorMinorVersion(1, int(release))))
		if err != nil {
			panic(err) // the checks are the library's own
		}
		return checks
	})}).validate
}

func (g *guard) validate(a *resource.Attributes) error {
	if pod, isPod := a.Object.(*corev1.Pod); isPod && a.Resource.Subresource != "status" {
		return g.evaluatePod(a, &pod.ObjectMeta, &pod.Spec, true)
	}
	if a.Resource.Subresource != "" {
		return nil
	}
	if namespace, isNamespace := a.Object.(*corev1.Namespace); isNamespace {
		return g.validateNamespace(a, namespace)
	}
	if template := templateOf(a.Object); template != nil {
		return g.evaluatePod(a, &template.ObjectMeta, &template.Spec, false)
	}
	return nil
}

func templateOf(obj resource.Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *corev1.PodTemplate:
		return &obj.Template
	case *corev1.ReplicationController:
		return obj.Spec.Template
	case *appsv1.ReplicaSet:
		return &obj.Spec.Template
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *appsv1.DaemonSet:
		return &obj.Spec.Template
	case *batchv1.Job:
		return &obj.Spec.Template
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template
	}
	return nil
}

func annotate(a *resource.Attributes, key, value string) {
	a.Notes.Annotate(api.AuditAnnotationPrefix+key, value)
}

func (g *guard) noteExemption(a *resource.Attributes, reason string) {
	annotate(a, api.ExemptionReasonAnnotationKey, reason)
	g.series.PodExempted(writeOf(a))
}

// evaluatePod audits and warns. It enforces only for a pod, and not for a template.
func (g *guard) evaluatePod(a *resource.Attributes, meta *metav1.ObjectMeta, spec *corev1.PodSpec, enforce bool) error {
	switch {
	case slices.Contains(g.exempt.Namespaces, a.Namespace):
		g.noteExemption(a, "namespace")
		return nil
	case slices.Contains(g.exempt.Usernames, a.User.GetName()):
		g.noteExemption(a, "user")
		return nil
	}
	namespace, err := match.NamespaceObject(a.Registry, a.Namespace)
	if err != nil {
		g.series.PodPolicyFailed(writeOf(a), true)
	}
	if err != nil && enforce {
		return apierrors.NewInternalError(fmt.Errorf("failed to lookup namespace %q", a.Namespace))
	} else if err != nil {
		return nil
	}
	levels, errs := api.PolicyToEvaluate(namespace.Labels, g.defaults)
	if len(errs) == 0 && levels.FullyPrivileged() {
		if enforce {
			a.Notes.Annotate(api.AuditAnnotationPrefix+api.EnforcedPolicyAnnotationKey, "privileged:latest")
			g.series.evaluated(a, "enforce", levels.Enforce, "allow")
		}
		return nil
	}
	if old, updating := a.Old.(*corev1.Pod); updating && sameImages(spec, &old.Spec) {
		return nil
	}
	if g.exemptsRuntime(spec) {
		g.noteExemption(a, "runtimeClass")
		return nil
	}
	if len(errs) > 0 {
		annotate(a, "error", fmt.Sprintf("Failed to parse policy: %v", errs.ToAggregate()))
		g.series.PodPolicyFailed(writeOf(a), false)
	}

	found := map[api.LevelVersion]string{}
	violation := func(standard api.LevelVersion) string {
		if _, done := found[standard]; !done {
			found[standard] = ""
			if result := g.evaluate(standard, meta, spec); !result.Allowed {
				found[standard] = fmt.Sprintf("PodSecurity %q: %s", standard.String(), result.ForbiddenDetail())
			}
		}
		return found[standard]
	}
	if text := violation(levels.Audit); text != "" {
		annotate(a, api.AuditViolationsAnnotationKey, "would violate "+text)
		g.series.evaluated(a, "audit", levels.Audit, "deny")
	}
	if enforce {
		annotate(a, api.EnforcedPolicyAnnotationKey, levels.Enforce.String())
		if text := violation(levels.Enforce); text != "" {
			g.series.evaluated(a, "enforce", levels.Enforce, "deny")
			return match.Forbidden(a, fmt.Errorf("violates %s", text))
		}
		g.series.evaluated(a, "enforce", levels.Enforce, "allow")
	}
	if text := violation(levels.Warn); text != "" {
		a.Notes.Warn("would violate " + text)
		g.series.evaluated(a, "warn", levels.Warn, "deny")
	}
	return nil
}

func (g *guard) evaluate(standard api.LevelVersion, meta *metav1.ObjectMeta, spec *corev1.PodSpec) policy.AggregateCheckResult {
	return policy.AggregateCheckResults(g.checks().EvaluatePod(standard, meta, spec))
}

func (g *guard) exemptsRuntime(spec *corev1.PodSpec) bool {
	return spec.RuntimeClassName != nil && slices.Contains(g.exempt.RuntimeClasses, *spec.RuntimeClassName)
}

// sameImages reports whether an update runs nothing new, so that a pod from before a stricter policy can still be managed.
func sameImages(spec, old *corev1.PodSpec) bool {
	same := func(a, b corev1.Container) bool { return a.Image == b.Image }
	return slices.EqualFunc(spec.Containers, old.Containers, same) && slices.EqualFunc(spec.InitContainers, old.InitContainers, same) &&
		slices.EqualFunc(spec.EphemeralContainers, old.EphemeralContainers,
			func(a, b corev1.EphemeralContainer) bool { return a.Name == b.Name && a.Image == b.Image })
}
