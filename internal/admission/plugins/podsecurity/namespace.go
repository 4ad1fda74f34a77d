package podsecurity

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/pod-security-admission/api"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// maxCheckedPods bounds the work of a change of labels.
const maxCheckedPods = 3000

func (g *guard) validateNamespace(a *resource.Attributes, namespace *corev1.Namespace) error {
	levels, errs := api.PolicyToEvaluate(namespace.Labels, g.defaults)
	if old, updating := a.Old.(*corev1.Namespace); updating {
		before, oldErrs := api.PolicyToEvaluate(old.Labels, g.defaults)
		if len(errs) == 0 || fmt.Sprint(errs) == fmt.Sprint(oldErrs) {
			errs = nil // labels that were wrong before may stay so
		}
		relaxed := levels.Enforce.Version == before.Enforce.Version && api.CompareLevels(levels.Enforce.Level, before.Enforce.Level) <= 0
		if errs == nil && (relaxed || levels.Enforce.Level == api.LevelPrivileged) {
			return nil
		}
	}
	switch {
	case len(errs) > 0:
		return apierrors.NewInvalid(a.Resource.Body.GroupKind(), a.Name, errs)
	case slices.Contains(g.exempt.Namespaces, namespace.Name):
		a.Notes.Warn(g.exemptionWarning(namespace, levels))
	case a.Old != nil:
		a.Notes.Warn(g.checkExistingPods(a, levels.Enforce)...)
	}
	return nil
}

// exemptionWarning says which of an exempt namespace's labels have no effect, if any.
func (g *guard) exemptionWarning(namespace *corev1.Namespace, levels api.Policy) string {
	if levels.FullyPrivileged() || levels.Equivalent(&g.defaults) {
		return ""
	}
	var ignored []string
	note := func(mode string, level api.LevelVersion) {
		label := api.AuditAnnotationPrefix + mode
		if level.Level != api.LevelPrivileged && namespace.Labels[label]+namespace.Labels[label+"-version"] != "" {
			ignored = append(ignored, mode+"="+level.String())
		}
	}
	note("enforce", levels.Enforce)
	note("audit", levels.Audit)
	note("warn", levels.Warn)
	return fmt.Sprintf("namespace %q is exempt from Pod Security, and the policy (%s) will be ignored", namespace.Name, strings.Join(ignored, ", "))
}

// checkExistingPods returns warnings about the pods in a namespace that a level would not admit.
func (g *guard) checkExistingPods(a *resource.Attributes, level api.LevelVersion) (warnings []string) {
	client := client.For[*corev1.Pod](a.Registry)
	entries := client.Entries(a.Name, nil)
	if len(entries) > maxCheckedPods {
		warnings = append(warnings, fmt.Sprintf("new PodSecurity enforce level only checked against the first %d of %d existing pods", maxCheckedPods, len(entries)))
	}
	violators := map[string][]string{}
	for _, entry := range entries[:min(len(entries), maxCheckedPods)] {
		obj, err := client.Resource().Object(a.Context, entry)
		if err != nil {
			return []string{"failed to list pods while checking new PodSecurity enforce level"}
		}
		pod := obj.(*corev1.Pod)
		if result := g.evaluate(level, &pod.ObjectMeta, &pod.Spec); !result.Allowed && !g.exemptsRuntime(&pod.Spec) {
			violators[result.ForbiddenReason()] = append(violators[result.ForbiddenReason()], pod.Name)
		}
	}
	if len(violators) == 0 {
		return warnings
	}
	var lines []string
	for reason, names := range violators {
		who := slices.Min(names)
		if others := len(names) - 1; others == 1 {
			who += " (and 1 other pod)"
		} else if others > 1 {
			who += fmt.Sprintf(" (and %d other pods)", others)
		}
		lines = append(lines, who+": "+reason)
	}
	slices.Sort(lines)
	heading := fmt.Sprintf("existing pods in namespace %q violate the new PodSecurity enforce level %q", a.Name, level.String())
	return append(append(warnings, heading), lines...)
}
