package match

import (
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// widgets returns version v1 of a cluster-scoped custom resource. Of its other versions, v1alpha1 has no status.
func widgets() *resource.Resource {
	dynamic := &resource.Dynamic{}
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		kind := resource.Kind[*unstructured.Unstructured]{
			Names:   resource.Names{GroupVersion: schema.GroupVersion{Group: "a.test", Version: version}, Kind: "Widget", Plural: "widgets"},
			Dynamic: dynamic,
		}
		if version != "v1alpha1" {
			kind.Subresources = []resource.Subresource[*unstructured.Unstructured]{{Name: "status"}}
		}
		dynamic.Resources = append(dynamic.Resources, resource.Define(kind))
	}
	return dynamic.Resources[0]
}

type rules = []v1.NamedRuleWithOperations

func ruleFor(version, resource string, changes ...func(*v1.NamedRuleWithOperations)) rules {
	var rule v1.NamedRuleWithOperations
	rule.Operations = []v1.OperationType{v1.Update}
	rule.Rule = v1.Rule{APIGroups: []string{"a.test"}, APIVersions: []string{version}, Resources: []string{resource}}
	for _, change := range changes {
		change(&rule)
	}
	return rules{rule}
}

func labelled(value string) resource.Object {
	obj := &unstructured.Unstructured{}
	obj.SetLabels(map[string]string{"k": value})
	return obj
}

func TestMatch(t *testing.T) {
	type criteria = v1.MatchResources
	only := func(r rules) criteria { return criteria{ResourceRules: r} }
	selecting := func(value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"k": value}}
	}
	onDelete := func(r *v1.NamedRuleWithOperations) { r.Operations = []v1.OperationType{v1.Delete} }
	namespaced := func(r *v1.NamedRuleWithOperations) { r.Scope = new(v1.NamespacedScope) }
	otherGroup := func(r *v1.NamedRuleWithOperations) { r.APIGroups = []string{"b.test"} }
	otherName := func(r *v1.NamedRuleWithOperations) { r.ResourceNames = []string{"other"} }
	for name, c := range map[string]struct {
		criteria    criteria
		subresource string
		// want is the version as which the write matches, if it does.
		want string
	}{
		"no rules match everything":                 {criteria{}, "", "v1"},
		"a rule matches its own version":            {only(ruleFor("v1", "widgets")), "", "v1"},
		"the operation must match":                  {only(ruleFor("v1", "widgets", onDelete)), "", ""},
		"the scope must match":                      {only(ruleFor("v1", "widgets", namespaced)), "", ""},
		"the group must match":                      {only(ruleFor("*", "widgets", otherGroup)), "", ""},
		"the name must match":                       {only(ruleFor("v1", "widgets", otherName)), "", ""},
		"a star covers no subresource":              {only(ruleFor("*", "*")), "status", ""},
		"two stars do":                              {only(ruleFor("*", "*/*")), "status", "v1"},
		"a star subresource covers the parent":      {only(ruleFor("v1", "widgets/*")), "", "v1"},
		"another version is equivalent":             {only(ruleFor("v1beta1", "widgets")), "", "v1beta1"},
		"so is its subresource":                     {only(ruleFor("v1beta1", "widgets/status")), "status", "v1beta1"},
		"unless it has none":                        {only(ruleFor("v1alpha1", "widgets/status")), "status", ""},
		"a version that does not exist is not":      {only(ruleFor("v2", "widgets")), "", ""},
		"the write's own version comes first":       {only(append(ruleFor("v1beta1", "widgets"), ruleFor("v1", "widgets")...)), "", "v1"},
		"Exact has no equivalents":                  {criteria{ResourceRules: ruleFor("v1beta1", "widgets"), MatchPolicy: new(v1.Exact)}, "", ""},
		"an exclusion covers equivalents too":       {criteria{ExcludeResourceRules: ruleFor("v1beta1", "widgets")}, "", ""},
		"the new labels may match":                  {criteria{ObjectSelector: selecting("new")}, "", "v1"},
		"the old labels may match":                  {criteria{ObjectSelector: selecting("old")}, "", "v1"},
		"one of them must":                          {criteria{ObjectSelector: selecting("other")}, "", ""},
		"a namespace selector spares nothing above": {criteria{NamespaceSelector: selecting("other")}, "", "v1"},
	} {
		res := widgets()
		if c.subresource != "" {
			res = res.Sub(c.subresource)
		}
		write := &resource.Attributes{
			Request: &resource.Request{Registry: registry.New(registry.Config{}), Resource: res, Name: "w"}, Operation: resource.Updating, Object: labelled("new"), Old: labelled("old"),
		}
		compiled, index := New(c.criteria), NewIndex[string]()
		index.Set(compiled, "key", name)
		matched, err := compiled.Match(write)
		if matched != nil && len(index.Candidates(write)) != 1 {
			t.Errorf("%s: the index has the candidates %q", name, index.Candidates(write))
		}
		got := ""
		if matched != nil {
			got = matched.GroupVersion.Version
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestABrokenSelectorIsAnError(t *testing.T) {
	broken := &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}
	write := &resource.Attributes{Request: &resource.Request{Resource: widgets()}, Operation: resource.Creating, Object: labelled("new")}
	if _, err := New(v1.MatchResources{ObjectSelector: broken}).Match(write); err == nil {
		t.Error("the write passed as if it did not match")
	}
}
