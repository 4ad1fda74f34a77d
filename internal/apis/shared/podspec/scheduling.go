package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (v *validator) gates(spec validation.Field) {
	for i, gate := range v.spec.ReadinessGates {
		spec.Child("readinessGates").Index(i).Child("conditionType").QualifiedName(string(gate.ConditionType))
	}
	var names set[string]
	for i, gate := range v.spec.SchedulingGates {
		f := spec.Child("schedulingGates").Index(i)
		f.QualifiedName(gate.Name)
		if !names.add(gate.Name) {
			f.Duplicate(gate.Name)
		}
	}
}

func (v *validator) affinity(spec validation.Field) {
	affinity := v.spec.Affinity
	if affinity == nil {
		return
	}
	f := spec.Child("affinity")
	if a := affinity.NodeAffinity; a != nil {
		v.nodeAffinity(f.Child("nodeAffinity"), a)
	}
	if a := affinity.PodAffinity; a != nil {
		v.podAffinity(f.Child("podAffinity"), a)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		v.podAffinity(f.Child("podAntiAffinity"), (*corev1.PodAffinity)(a))
	}
}

func (v *validator) nodeAffinity(f validation.Field, a *corev1.NodeAffinity) {
	if selector := a.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		values := validation.StrictValues
		if !f.Passes(func(f validation.Field) { f.NodeSelector(selector) }) && !v.enforces(nodeAffinityLabelValues) {
			values = validation.AnyValues
		}
		f.Child(requiredTerms).NodeSelectorWith(selector, values)
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		preferred := f.Child(preferredTerms).Index(i)
		weight(preferred, term.Weight)
		preferred.Child("preference").NodeSelectorTerm(term.Preference, validation.AnyValues)
	}
}

func weight(term validation.Field, weight int32) {
	if weight < 1 || weight > 100 {
		term.Child("weight").Invalid(weight, "must be in the range 1-100")
	}
}

func (v *validator) podAffinity(f validation.Field, a *corev1.PodAffinity) {
	for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		v.podAffinityTerm(f.Child(requiredTerms).Index(i), &a.RequiredDuringSchedulingIgnoredDuringExecution[i])
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		preferred := f.Child(preferredTerms).Index(i)
		weight(preferred, term.Weight)
		v.podAffinityTerm(preferred.Child("podAffinityTerm"), &term.PodAffinityTerm)
	}
}

func (v *validator) podAffinityTerm(f validation.Field, term *corev1.PodAffinityTerm) {
	v.affinitySelector(f.Child("labelSelector"), term.LabelSelector)
	v.affinitySelector(f.Child("namespaceSelector"), term.NamespaceSelector)
	for _, namespace := range term.Namespaces {
		f.Child("namespace").DNSLabel(namespace)
	}
	labelKeys(f.Child("matchLabelKeys"), term.MatchLabelKeys, term.LabelSelector)
	labelKeys(f.Child("mismatchLabelKeys"), term.MismatchLabelKeys, term.LabelSelector)
	keysAreMergedOnce(f, term.MatchLabelKeys, term.LabelSelector)
	for i, key := range term.MatchLabelKeys {
		if slices.Contains(term.MismatchLabelKeys, key) {
			f.Child("matchLabelKeys").Index(i).Invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
	if term.TopologyKey == "" {
		f.Child("topologyKey").Required("can not be empty")
	}
	f.Add(metavalidation.ValidateLabelName(term.TopologyKey, f.Path().Child("topologyKey"))...)
}

func (v *validator) affinitySelector(f validation.Field, selector *metav1.LabelSelector) {
	v.labelSelector(f, selector, affinityLabelValues)
}

// labelSelector validates a selector, the values in whose expressions come under a late rule.
func (v *validator) labelSelector(f validation.Field, selector *metav1.LabelSelector, rule lateRule) {
	if validation.IsPlainSelector(selector) {
		return
	}
	errs := metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, f.Path())
	if len(errs) > 0 && !v.enforces(rule) {
		lenient := metavalidation.LabelSelectorValidationOptions{AllowInvalidLabelValueInSelector: true}
		errs = metavalidation.ValidateLabelSelector(selector, lenient, f.Path())
	}
	f.Add(errs...)
}

func labelKeys(f validation.Field, keys []string, selector *metav1.LabelSelector) {
	if len(keys) > 0 && selector == nil {
		f.Forbidden("must not be specified when labelSelector is not set")
		return
	}
	for i, key := range keys {
		f.Add(metavalidation.ValidateLabelName(key, f.Path().Index(i))...)
	}
}

// keysAreMergedOnce refuses a key that the selector had before MergeLabelKeys added it.
func keysAreMergedOnce(f validation.Field, keys []string, selector *metav1.LabelSelector) {
	if len(keys) == 0 || selector == nil {
		return
	}
	position := make(map[string]int, len(keys))
	for i, key := range keys {
		position[key] = i
	}
	var met set[string]
	for _, expression := range selector.MatchExpressions {
		_, inLabels := selector.MatchLabels[expression.Key]
		again := !met.add(expression.Key) || inLabels
		if i, listed := position[expression.Key]; listed && again {
			f.Index(i).Invalid(expression.Key, "exists in both matchLabelKeys and labelSelector")
		}
	}
}

func (v *validator) topologySpread(spec validation.Field) {
	type pair struct {
		key    string
		action corev1.UnsatisfiableConstraintAction
	}
	constraints := v.spec.TopologySpreadConstraints
	if len(constraints) == 0 {
		return
	}
	last := make(map[pair]int, len(constraints))
	for i, c := range constraints {
		last[pair{c.TopologyKey, c.WhenUnsatisfiable}] = i
	}
	for i, c := range constraints {
		f := spec.Child("topologySpreadConstraints").Index(i)
		if c.MaxSkew <= 0 {
			f.Child("maxSkew").Invalid(c.MaxSkew, "must be greater than zero")
		}
		if c.TopologyKey == "" {
			f.Child("topologyKey").Required("can not be empty")
		}
		validation.OneOf(f.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if last[pair{c.TopologyKey, c.WhenUnsatisfiable}] != i {
			f.Child("{topologyKey, whenUnsatisfiable}").Duplicate(fmt.Sprintf("{%v, %v}", c.TopologyKey, c.WhenUnsatisfiable))
		}
		if c.MinDomains != nil && *c.MinDomains <= 0 {
			f.Child("minDomains").Invalid(c.MinDomains, "must be greater than zero")
		}
		if c.MinDomains != nil && c.WhenUnsatisfiable != corev1.DoNotSchedule {
			f.Child("minDomains").Invalid(c.MinDomains,
				fmt.Sprintf("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not %s", c.WhenUnsatisfiable))
		}
		inclusionPolicy(f.Child("nodeAffinityPolicy"), c.NodeAffinityPolicy)
		inclusionPolicy(f.Child("nodeTaintsPolicy"), c.NodeTaintsPolicy)
		if len(c.MatchLabelKeys) > 0 {
			v.spreadKeys(f, c.MatchLabelKeys, c.LabelSelector)
		}
		v.late(f, spreadSelector, func(f validation.Field) { f.Child("labelSelector").LabelSelector(c.LabelSelector) })
	}
}

// spreadKeys validates the matchLabelKeys of a constraint, whose selector has them too if they are merged into it.
func (v *validator) spreadKeys(f validation.Field, keys []string, selector *metav1.LabelSelector) {
	unmerged := func(f validation.Field) { keysAreNotSelected(f.Child("matchLabelKeys"), keys, selector) }
	switch {
	case !f.Enabled("MatchLabelKeysInPodTopologySpread"):
		unmerged(f)
	case f.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge"):
		labelKeys(f.Child("matchLabelKeys"), keys, selector)
		v.late(f, spreadLabelKeys, func(f validation.Field) { keysAreMergedOnce(f, keys, selector) })
	case f.Passes(unmerged):
	case v.enforces(unmergedLabelKeys):
		unmerged(f)
	default:
		// The stored object is from a server that merged them.
		labelKeys(f.Child("matchLabelKeys"), keys, selector)
		keysAreMergedOnce(f, keys, selector)
	}
}

func keysAreNotSelected(f validation.Field, keys []string, selector *metav1.LabelSelector) {
	var selected set[string]
	if selector == nil {
		f.Forbidden("must not be specified when labelSelector is not set")
	} else {
		for key := range selector.MatchLabels {
			selected.add(key)
		}
		for _, expression := range selector.MatchExpressions {
			selected.add(expression.Key)
		}
	}
	for i, key := range keys {
		f.Add(metavalidation.ValidateLabelName(key, f.Path().Index(i))...)
		if selected.has(key) {
			f.Index(i).Invalid(key, "exists in both matchLabelKeys and labelSelector")
		}
	}
}

// late runs the checks of a late rule. They run twice if they fail, the first time to find that out.
func (v *validator) late(f validation.Field, rule lateRule, checks func(validation.Field)) {
	if !f.Passes(checks) && v.enforces(rule) {
		checks(f)
	}
}

func inclusionPolicy(f validation.Field, policy *corev1.NodeInclusionPolicy) {
	if policy != nil {
		validation.OneOf(f, *policy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
	}
}

// MergeLabelKeys adds to a new pod's selectors the values that it has for their matchLabelKeys and mismatchLabelKeys.
func (r Rules) MergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, found := pod.Labels[key]; found && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	eachPodAffinityTerm(pod.Spec.Affinity, func(_ string, term *corev1.PodAffinityTerm) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	})
	if !r.Level.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge") {
		return
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		merge(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
}

// eachPodAffinityTerm visits the terms of affinity and anti-affinity, with their paths below affinity.
func eachPodAffinityTerm(affinity *corev1.Affinity, visit func(path string, term *corev1.PodAffinityTerm)) {
	if affinity == nil {
		return
	}
	terms := func(name string, a *corev1.PodAffinity) {
		if a == nil {
			return
		}
		for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			visit(fmt.Sprintf("%s.%s[%d]", name, requiredTerms, i), &a.RequiredDuringSchedulingIgnoredDuringExecution[i])
		}
		for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			visit(fmt.Sprintf("%s.%s[%d].podAffinityTerm", name, preferredTerms, i),
				&a.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm)
		}
	}
	terms("podAffinity", affinity.PodAffinity)
	terms("podAntiAffinity", (*corev1.PodAffinity)(affinity.PodAntiAffinity))
}
