// Package admissionregistration holds the kinds of admissionregistration.k8s.io.
package admissionregistration

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	mutatingPolicies, betaPolicies := withBeta(l, mutatingPolicyKind())
	mutatingBindings, betaBindings := withBeta(l, mutatingBindingKind())
	return []*resource.Resource{
		mutatingPolicies, mutatingBindings, mutatingConfigurations(), policies(), bindings(), validatingConfigurations(),
		betaPolicies, betaBindings,
	}
}

// StaticSuffix ends the name of every object that is loaded from a file, and of no other.
const StaticSuffix = ".static.k8s.io"

// refuseStaticName keeps a new object from passing for one from a file.
func refuseStaticName[T resource.Object](f validation.Field, req *resource.Request, obj, _ T) {
	name := obj.GetName()
	if !strings.HasSuffix(name, StaticSuffix) || !f.Enabled("ManifestBasedAdmissionControlConfig") {
		return
	}
	if req.Registry.Lookup(req.Resource.Main(), "", name) == nil {
		f.Child("metadata", "name").Invalid(name, fmt.Sprintf("names ending with %q are reserved for static manifests", StaticSuffix))
	}
}

func names(kind, plural string) resource.Names {
	return resource.Names{GroupVersion: v1.SchemeGroupVersion, Kind: kind, Plural: plural, Categories: []string{"api-extensions"}}
}

func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func defaultMatching(policy **v1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	fill(policy, v1.Equivalent)
	fill(namespaces, metav1.LabelSelector{})
	fill(objects, metav1.LabelSelector{})
}

func defaultMatchResources(m *v1.MatchResources) {
	if m == nil {
		return
	}
	defaultMatching(&m.MatchPolicy, &m.NamespaceSelector, &m.ObjectSelector)
	for _, rules := range [][]v1.NamedRuleWithOperations{m.ResourceRules, m.ExcludeResourceRules} {
		for i := range rules {
			fill(&rules[i].Scope, v1.AllScopes)
		}
	}
}
