package policy

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// A binding is one of either kind of policy.
type binding struct {
	name, policy string
	paramRef     *v1.ParamRef
	criteria     *match.Criteria
	// actions are those of a validating policy's binding.
	actions []v1.ValidationAction
}

func newValidatingBinding(stored *v1.ValidatingAdmissionPolicyBinding) *binding {
	spec := stored.Spec
	return &binding{stored.Name, spec.PolicyName, spec.ParamRef, criteriaOf(spec.MatchResources), spec.ValidationActions}
}

func newMutatingBinding(stored *v1.MutatingAdmissionPolicyBinding) *binding {
	spec := stored.Spec
	return &binding{name: stored.Name, policy: spec.PolicyName, paramRef: spec.ParamRef, criteria: criteriaOf(spec.MatchResources)}
}

func criteriaOf(resources *v1.MatchResources) *match.Criteria {
	return match.New(ptr.Deref(resources, v1.MatchResources{}))
}

// A bindingIndex files bindings under their policies, and again under a label that they require of a namespace.
// A policy often has a binding for each tenant, and a write is then compared only with those of its own.
type bindingIndex struct {
	byPolicy registry.Index[string, binding]
	byLabel  registry.Index[labelBucket, binding]
}

// A labelBucket has no key and value for the bindings that require no label.
type labelBucket struct{ policy, key, value string }

func newBindingIndex() bindingIndex {
	compare := func(a, b labelBucket) int {
		return cmp.Or(strings.Compare(a.policy, b.policy), strings.Compare(a.key, b.key), strings.Compare(a.value, b.value))
	}
	return bindingIndex{registry.NewIndex[string, binding](strings.Compare), registry.NewIndex[labelBucket, binding](compare)}
}

func (x bindingIndex) snapshot() bindingIndex {
	return bindingIndex{x.byPolicy.Snapshot(), x.byLabel.Snapshot()}
}

func (x bindingIndex) apply(before, after *binding) {
	if before != nil {
		x.byPolicy.Delete(before.policy, before.name)
		for _, bucket := range before.buckets() {
			x.byLabel.Delete(bucket, before.name)
		}
	}
	if after != nil {
		x.byPolicy.Set(after.policy, after.name, *after)
		for _, bucket := range after.buckets() {
			x.byLabel.Set(bucket, after.name, *after)
		}
	}
}

func (b *binding) buckets() []labelBucket {
	key, values := b.criteria.RequiredNamespaceLabel()
	if key == "" {
		return []labelBucket{{policy: b.policy}}
	}
	buckets := make([]labelBucket, len(values))
	for i, value := range values {
		buckets[i] = labelBucket{b.policy, key, value}
	}
	return buckets
}

// candidates yields, in the order of their names, all bindings of a policy that may match a write.
func (x bindingIndex) candidates(policy string, a *resource.Attributes) iter.Seq[binding] {
	return func(yield func(binding) bool) {
		namespace := match.EnclosingNamespace(a)
		if namespace == nil {
			x.byPolicy.In(policy)(yield)
			return
		}
		found := slices.Collect(x.byLabel.In(labelBucket{policy: policy}))
		for key, value := range namespace.Labels {
			found = slices.AppendSeq(found, x.byLabel.In(labelBucket{policy, key, value}))
		}
		slices.SortFunc(found, func(a, b binding) int { return strings.Compare(a.name, b.name) })
		slices.Values(found)(yield)
	}
}
