package admissionregistration

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

func validateRule(f validation.Field, rule v1.RuleWithOperations) {
	wildcardAlone(f.Child("operations"), rule.Operations, "operations")
	for i, operation := range rule.Operations {
		validation.OneOf(f.Child("operations").Index(i), operation, v1.OperationAll, v1.Connect, v1.Create, v1.Delete, v1.Update)
	}
	wildcardAlone(f.Child("apiGroups"), rule.APIGroups, "API groups")
	wildcardAlone(f.Child("apiVersions"), rule.APIVersions, "API versions")
	for i, version := range rule.APIVersions {
		f.Child("apiVersions").Index(i).Present(version)
	}
	validateResources(f.Child("resources"), rule.Resources)
	validation.OneOf(f.Child("scope"), *rule.Scope, v1.AllScopes, v1.ClusterScope, v1.NamespacedScope)
}

func wildcardAlone[S ~string](f validation.Field, values []S, what string) {
	if len(values) == 0 {
		f.Required("")
	} else if len(values) > 1 && slices.Contains(values, "*") {
		f.Invalid(values, "if '*' is present, must not specify other "+what)
	}
}

func validateResources(f validation.Field, resources []string) {
	if len(resources) == 0 {
		f.Required("")
	}
	lastPlain := "*" // only the last name without a subresource is held against "*"
	for i, name := range resources {
		if !f.Index(i).Present(name) {
			continue
		}
		resource, subresource, hasSubresource := strings.Cut(name, "/")
		if !hasSubresource {
			lastPlain = name
			continue
		}
		for _, wider := range []string{resource + "/*", "*/" + subresource} {
			if slices.Contains(resources[:i], wider) {
				f.Index(i).Invalid(name, fmt.Sprintf("if '%s' is present, must not specify %s", wider, name))
			}
		}
	}
	if len(resources) > 1 && slices.Contains(resources, "*/*") {
		f.Invalid(resources, "if '*/*' is present, must not specify other resources")
	}
	if lastPlain != "*" && slices.Contains(resources, "*") {
		f.Invalid(resources, "if '*' is present, must not specify other resources without subresources")
	}
}

func validateMatchResources(f validation.Field, m *v1.MatchResources) {
	if m == nil {
		return
	}
	validation.OneOf(f.Child("matchPolicy"), *m.MatchPolicy, v1.Equivalent, v1.Exact)
	f.Child("namespaceSelector").LabelSelector(m.NamespaceSelector)
	f.Child("objectSelector").LabelSelector(m.ObjectSelector)
	validateNamedRules(f.Child("resourceRules"), m.ResourceRules)
	validateNamedRules(f.Child("excludeResourceRules"), m.ExcludeResourceRules)
}

func validateNamedRules(f validation.Field, rules []v1.NamedRuleWithOperations) {
	for i, rule := range rules {
		seen := map[string]bool{}
		for j, name := range rule.ResourceNames {
			at := f.Index(i).Child("resourceNames").Index(j)
			at.Problems(name, validation.PathSegmentName(name, false))
			unique(at, seen, name)
		}
		validateRule(f.Index(i), rule.RuleWithOperations)
	}
}

func unique[S ~string](f validation.Field, seen map[S]bool, value S) {
	if seen[value] {
		f.Duplicate(value)
	}
	seen[value] = true
}

func validSelector(selector *metav1.LabelSelector) bool {
	return len(validation.Run(func(f validation.Field) { f.LabelSelector(selector) })) == 0
}
