// Package policy enforces ValidatingAdmissionPolicies and MutatingAdmissionPolicies.
package policy

import (
	"iter"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A policy is one of either kind. Its expressions are compiled into a P when a write first matches it.
type policy[P any] struct {
	name       string
	uid        types.UID
	generation int64
	criteria   *match.Criteria
	paramKind  *v1.ParamKind
	failsOpen  bool
	program    func() *P
}

// match returns the resource as which a write matches the policy, or nil, and the resource of the parameters, if there are any.
func (p *policy[P]) match(a *resource.Attributes) (res, paramSource *resource.Resource, err error) {
	res, err = p.criteria.Match(a)
	if res != nil && p.paramKind != nil {
		paramSource, err = paramResource(a.Registry, *p.paramKind)
	}
	return res, paramSource, err
}

// A policySet has the policies of one kind and their bindings.
type policySet[P any] struct {
	policies match.Index[*policy[P]]
	bindings bindingIndex
}

func newPolicySet[P any]() *policySet[P] {
	return &policySet[P]{match.NewIndex[*policy[P]](), newBindingIndex()}
}

func (s *policySet[P]) snapshot() *policySet[P] {
	return &policySet[P]{s.policies.Snapshot(), s.bindings.snapshot()}
}

func (s *policySet[P]) applyPolicy(before, after *policy[P]) {
	if before != nil {
		s.policies.Delete(before.criteria, before.name)
	}
	if after == nil {
		return
	}
	if before != nil && before.uid == after.uid && before.generation == after.generation {
		after.program = before.program
	}
	s.policies.Set(after.criteria, after.name, after)
}

// A candidate is a policy that may match a write, with those of its bindings that may.
type candidate[P any] struct {
	policy   *policy[P]
	bindings iter.Seq[binding]
}

func (s *policySet[P]) appendCandidates(found []candidate[P], a *resource.Attributes) []candidate[P] {
	for _, p := range s.policies.Candidates(a) {
		if s.bindings.byPolicy.Has(p.name) {
			found = append(found, candidate[P]{p, s.bindings.candidates(p.name, a)})
		}
	}
	return found
}

// A source has the policies of one kind that are stored, and those that are in files.
type source[P any] struct {
	view *registry.View[*policySet[P]]
	// fromFiles returns nil if there is no directory.
	fromFiles func() *policySet[P]
}

func newSource[P any, Policy, Binding resource.Object](reg *registry.Registry, files *manifests.Dir,
	policyAt func(level.Level, Policy) *policy[P], newBinding func(Binding) *binding,
) source[P] {
	newPolicy := func(obj Policy) *policy[P] { return policyAt(reg.Level(), obj) }
	policies, bindings, stored := client.For[Policy](reg), client.For[Binding](reg), newPolicySet[P]()
	return source[P]{
		view: registry.NewView(reg, stored.snapshot,
			registry.Follow(policies.Resource(), client.Compiling(policies, newPolicy), stored.applyPolicy),
			registry.Follow(bindings.Resource(), client.Compiling(bindings, newBinding), stored.bindings.apply)),
		fromFiles: manifests.Derive(files, func(objects []resource.Object) *policySet[P] {
			static := newPolicySet[P]()
			for _, obj := range objects {
				switch obj := obj.(type) {
				case Policy:
					static.applyPolicy(nil, newPolicy(obj))
				case Binding:
					static.bindings.apply(nil, newBinding(obj))
				}
			}
			return static.snapshot()
		}),
	}
}

// candidates returns the bound policies that may match a write: first those from files, and each lot in the order of their names.
func (s source[P]) candidates(a *resource.Attributes) ([]candidate[P], error) {
	if match.IsReview(a) {
		return nil, nil
	}
	var found []candidate[P]
	if static := s.fromFiles(); static != nil {
		found = static.appendCandidates(found, a)
	}
	if isPolicyOrBinding(a.Resource) {
		return found, nil // a stored policy could forbid its own repair
	}
	stored, err := s.view.Get()
	return stored.appendCandidates(found, a), err
}

func isPolicyOrBinding(r *resource.Resource) bool {
	return r.GroupVersion.Group == v1.GroupName && r.Plural != "mutatingwebhookconfigurations" && r.Plural != "validatingwebhookconfigurations"
}
