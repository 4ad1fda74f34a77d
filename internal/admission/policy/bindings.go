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

type binding struct {
	*v1.ValidatingAdmissionPolicyBinding
	criteria *match.Criteria
}

func newBinding(stored *v1.ValidatingAdmissionPolicyBinding) *binding {
	return &binding{stored, match.New(ptr.Deref(stored.Spec.MatchResources, v1.MatchResources{}))}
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
		x.byPolicy.Delete(before.Spec.PolicyName, before.Name)
		for _, bucket := range before.buckets() {
			x.byLabel.Delete(bucket, before.Name)
		}
	}
	if after != nil {
		x.byPolicy.Set(after.Spec.PolicyName, after.Name, *after)
		for _, bucket := range after.buckets() {
			x.byLabel.Set(bucket, after.Name, *after)
		}
	}
}

func (b *binding) buckets() []labelBucket {
	key, values := b.criteria.RequiredNamespaceLabel()
	if key == "" {
		return []labelBucket{{policy: b.Spec.PolicyName}}
	}
	buckets := make([]labelBucket, len(values))
	for i, value := range values {
		buckets[i] = labelBucket{b.Spec.PolicyName, key, value}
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
		slices.SortFunc(found, func(a, b binding) int { return strings.Compare(a.Name, b.Name) })
		slices.Values(found)(yield)
	}
}
