// Package match decides which writes a webhook or policy applies to, and presents them in the version that it asks for.
package match

import (
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Criteria are compiled rules and selectors.
type Criteria struct {
	rules, excluded     []v1.NamedRuleWithOperations
	equivalent          bool
	namespaces, objects labels.Selector
	// broken is why a selector does not parse, as one from an earlier release may not.
	broken error
}

// New compiles criteria. Without rules, they match any resource.
func New(m v1.MatchResources) *Criteria {
	c := &Criteria{rules: m.ResourceRules, excluded: m.ExcludeResourceRules, equivalent: m.MatchPolicy == nil || *m.MatchPolicy == v1.Equivalent}
	c.namespaces, c.objects = c.compile(m.NamespaceSelector), c.compile(m.ObjectSelector)
	return c
}

func (c *Criteria) compile(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		c.broken = apierrors.NewInternalError(err)
		return labels.Everything()
	}
	return compiled
}

// Exempt reports whether a write is to the configuration of admission itself, which must stay repairable.
func Exempt(a *resource.Attributes) bool { return a.Resource.GroupVersion.Group == v1.GroupName }

// IsReview reports whether a write is a review of a token or of access. Those store nothing, and authentication depends on them.
func IsReview(a *resource.Attributes) bool {
	group := a.Resource.GroupVersion.Group
	return group == "authentication.k8s.io" || group == "authorization.k8s.io"
}

// Match returns the resource as which the write matches: its own, or that of an equivalent version. It is nil if there is none.
func (c *Criteria) Match(a *resource.Attributes) (*resource.Resource, error) {
	res := a.Resource
	if len(c.rules) > 0 {
		res = c.find(c.rules, a)
	}
	if res == nil || c.find(c.excluded, a) != nil || !c.selects(a.Object) && !c.selects(a.Old) && !c.objects.Empty() {
		return nil, nil
	}
	if selected, err := c.selectsNamespace(a); !selected {
		return nil, err
	}
	if c.broken != nil {
		return nil, c.broken
	}
	return res, nil
}

func (c *Criteria) selects(obj resource.Object) bool {
	return obj != nil && (c.objects.Empty() || c.objects.Matches(labels.Set(obj.GetLabels())))
}

func (c *Criteria) selectsNamespace(a *resource.Attributes) (bool, error) {
	name := Namespace(a)
	if c.namespaces.Empty() || name == "" && !isNamespace(a.Resource) {
		return true, nil
	}
	if isNamespace(a.Resource) && a.Resource.Subresource == "" && a.Object != nil {
		return c.namespaces.Matches(labels.Set(a.Object.GetLabels())), nil
	}
	namespace, err := NamespaceObject(a.Registry, name)
	return err == nil && c.namespaces.Matches(labels.Set(namespace.Labels)), err
}

// RequiredNamespaceLabel returns a label that a namespace must have to match, with one of the values. The key is "" if there is none.
func (c *Criteria) RequiredNamespaceLabel() (key string, values []string) {
	requirements, _ := c.namespaces.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.In {
			return r.Key(), r.ValuesUnsorted()
		}
	}
	return "", nil
}

// EnclosingNamespace returns the stored namespace to which namespace selectors are applied
// for a write. It is nil if that is missing, or if the object is not within a namespace.
func EnclosingNamespace(a *resource.Attributes) *corev1.Namespace {
	if a.Namespace == "" || isNamespace(a.Resource) {
		return nil
	}
	namespace, _ := NamespaceObject(a.Registry, a.Namespace) // Match reports the error
	return namespace
}

// NamespaceObject returns a namespace that must exist. It is shared.
func NamespaceObject(reg resource.Registry, name string) (*corev1.Namespace, error) {
	namespace, err := client.For[*corev1.Namespace](reg).GetCached("", name)
	if namespace == nil && err == nil {
		err = apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	}
	return namespace, err
}

// Namespace returns the namespace of a write as reviews give it, where a Namespace is in itself.
func Namespace(a *resource.Attributes) string {
	if isNamespace(a.Resource) {
		return a.Name
	}
	return a.Namespace
}

// Name returns the name of a write as reviews give it, where the deletion of a collection has none.
func Name(a *resource.Attributes) string {
	if a.Verb == resource.DeleteCollection {
		return ""
	}
	return a.Name
}

func isNamespace(r *resource.Resource) bool {
	return r.Plural == "namespaces" && r.GroupVersion.Group == ""
}

func (c *Criteria) find(rules []v1.NamedRuleWithOperations, a *resource.Attributes) *resource.Resource {
	for i := range rules {
		if covers(&rules[i], a) && coversVersion(&rules[i], a.Resource.GroupVersion) {
			return a.Resource
		}
	}
	for i := range rules {
		if !c.equivalent || !covers(&rules[i], a) {
			continue
		}
		for _, res := range a.Registry.Equivalents(a.Resource) {
			if coversVersion(&rules[i], res.GroupVersion) {
				return res
			}
		}
	}
	return nil
}

// covers checks all of a rule but its groups and versions.
func covers(rule *v1.NamedRuleWithOperations, a *resource.Attributes) bool {
	r := a.Resource
	named := slices.ContainsFunc(rule.Resources, func(pattern string) bool {
		plural, subresource, _ := strings.Cut(pattern, "/")
		return (plural == "*" || plural == r.Plural) && (subresource == "*" || subresource == r.Subresource)
	})
	return named && includes(rule.Operations, v1.OperationType(a.Operation)) &&
		(rule.Scope == nil || *rule.Scope == v1.AllScopes || (*rule.Scope == v1.NamespacedScope) == r.Namespaced) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}

func coversVersion(rule *v1.NamedRuleWithOperations, gv schema.GroupVersion) bool {
	return includes(rule.APIGroups, gv.Group) && includes(rule.APIVersions, gv.Version)
}

func includes[S ~string](patterns []S, value S) bool {
	return slices.Contains(patterns, value) || slices.Contains(patterns, "*")
}
