package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	maxRestartRules = 20
	maxExitCodes    = 255
)

// restarts validates a container's own restart policy and rules. Without their gate they have been dropped.
func (v *validator) restarts(f validation.Field, c *corev1.Container) {
	if c.RestartPolicy != nil {
		validation.OneOf(f.Child("restartPolicy"), *c.RestartPolicy,
			corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever, corev1.ContainerRestartPolicyOnFailure)
	} else if len(c.RestartPolicyRules) > 0 {
		f.Child("restartPolicy").Required("must specify restartPolicy when restart rules are used")
	}
	if len(c.RestartPolicyRules) == 0 {
		return
	}
	list := f.Child("restartPolicyRules")
	limitCount(list, len(c.RestartPolicyRules), maxRestartRules)
	for i, rule := range c.RestartPolicyRules {
		v.restartRule(list.Index(i), rule)
	}
}

func (v *validator) initRestarts(f validation.Field, c *corev1.Container) {
	switch {
	case c.RestartPolicy == nil:
		// kube-apiserver does not look at the rules of such a container.
	case IsSidecar(c) && len(c.RestartPolicyRules) > 0 && !v.mayRestartAll():
		f.Child("restartPolicyRules").Forbidden("restartPolicyRules are not allowed for init containers with restart policy Always")
	default:
		v.restarts(f, c)
	}
}

func (v *validator) mayRestartAll() bool {
	return v.Level.Enabled("RestartAllContainersOnContainerExits") || v.old != nil && RestartsAllContainers(v.old.spec)
}

func (v *validator) restartRule(f validation.Field, rule corev1.ContainerRestartRule) {
	actions := []corev1.ContainerRestartRuleAction{corev1.ContainerRestartRuleActionRestart}
	if v.mayRestartAll() {
		actions = append(actions, corev1.ContainerRestartRuleActionRestartAllContainers)
	}
	validation.OneOf(f.Child("action"), rule.Action, actions...)
	codes := f.Child("exitCodes")
	if rule.ExitCodes == nil {
		codes.Required("must be specified")
		return
	}
	validation.OneOf(codes.Child("operator"), rule.ExitCodes.Operator,
		corev1.ContainerRestartRuleOnExitCodesOpIn, corev1.ContainerRestartRuleOnExitCodesOpNotIn)
	limitCount(codes.Child("values"), len(rule.ExitCodes.Values), maxExitCodes)
}

// limitCount bounds a list whose items kube-apiserver calls bytes before 1.36.
func limitCount(f validation.Field, count, limit int) {
	switch {
	case count <= limit:
	case f.Level().AtLeast(36):
		f.TooMany(count, limit)
	default:
		f.TooLong(limit)
	}
}

// RestartsAllContainers reports whether the exit of some container can start the whole pod again.
func RestartsAllContainers(spec *corev1.PodSpec) bool {
	for c := range Lasting(spec) {
		for _, rule := range c.RestartPolicyRules {
			if rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers {
				return true
			}
		}
	}
	return false
}

// RestartsAfter reports whether a container runs again after an exit, by its rules, its own policy, or else that of the pod.
func RestartsAfter(exitCode int32, c *corev1.Container, policy corev1.RestartPolicy) bool {
	for _, rule := range c.RestartPolicyRules {
		codes := rule.ExitCodes
		if codes != nil && slices.Contains(codes.Values, exitCode) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	if c.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.RestartPolicy)
	}
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exitCode != 0
}
