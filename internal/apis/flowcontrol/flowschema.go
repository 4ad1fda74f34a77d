package flowcontrol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type flowSchema = *flowcontrolv1.FlowSchema

func flowSchemas() *resource.Resource {
	specDoc := flowcontrolv1.FlowSchemaSpec{}.SwaggerDoc()
	return resource.Define(resource.Kind[flowSchema]{
		Names:          names("FlowSchema", "flowschemas"),
		Default:        func(s flowSchema) { s.Spec.MatchingPrecedence = cmp.Or(s.Spec.MatchingPrecedence, 1000) },
		PrepareCreate:  func(_ *resource.Request, s flowSchema) { s.Status = flowcontrolv1.FlowSchemaStatus{} },
		PrepareUpdate:  func(_ *resource.Request, s, old flowSchema) { s.Status = old.Status },
		Generation:     func(s, old flowSchema) bool { return !validation.Equal(s.Spec, old.Spec) },
		Validate:       validateFlowSchema,
		ValidateUpdate: func(f validation.Field, s, _ flowSchema) { validateFlowSchema(f, s) },
		ResetFields:    []string{"status"},
		RowOrder: func(a, b flowSchema) int {
			return cmp.Or(cmp.Compare(a.Spec.MatchingPrecedence, b.Spec.MatchingPrecedence), cmp.Compare(a.Name, b.Name))
		},
		Columns: []resource.Column[flowSchema]{
			resource.NameColumn[flowSchema](),
			resource.Text("PriorityLevel", flowcontrolv1.PriorityLevelConfigurationReference{}.SwaggerDoc()["name"],
				func(s flowSchema) string { return s.Spec.PriorityLevelConfiguration.Name }),
			resource.Number("MatchingPrecedence", specDoc["matchingPrecedence"],
				func(s flowSchema) int32 { return s.Spec.MatchingPrecedence }).As("string"),
			resource.Text("DistinguisherMethod", specDoc["distinguisherMethod"], func(s flowSchema) string {
				if s.Spec.DistinguisherMethod == nil {
					return "<none>"
				}
				return string(s.Spec.DistinguisherMethod.Type)
			}),
			resource.AgeColumn[flowSchema](),
			resource.Text("MissingPL", "references a broken or non-existent PriorityLevelConfiguration", func(s flowSchema) string {
				for _, condition := range s.Status.Conditions {
					if condition.Type == flowcontrolv1.FlowSchemaConditionDangling {
						return string(condition.Status)
					}
				}
				return "?"
			}),
		},
		Subresources: []resource.Subresource[flowSchema]{{
			Name: "status",
			Prepare: func(_ *resource.Request, s, old flowSchema) {
				keepMeta(&s.ObjectMeta, old.ObjectMeta)
				s.Spec = old.Spec
			},
			Validate: func(f validation.Field, s, _ flowSchema) {
				validateConditions(f, s.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) string { return string(c.Type) })
			},
			ResetFields: []string{"metadata", "spec"},
		}},
	})
}

func validateFlowSchema(f validation.Field, s flowSchema) {
	f.Meta(s, validation.ClusterScoped, validation.SubdomainName)
	spec := f.Child("spec")
	switch at, precedence := spec.Child("matchingPrecedence"), s.Spec.MatchingPrecedence; {
	case precedence <= 0:
		at.Invalid(precedence, "must be a positive value")
	case precedence > flowcontrolv1.FlowSchemaMaxMatchingPrecedence:
		at.Invalid(precedence, "must not be greater than 10000")
	case precedence == 1 && s.Name != exempt:
		at.Invalid(precedence, "only the schema named 'exempt' may have matchingPrecedence 1")
	}
	if method := s.Spec.DistinguisherMethod; method != nil && method.Type != byNamespace && method.Type != byUser {
		spec.Child("distinguisherMethod", "type").NotSupported(validation.Internal(method), string(byNamespace), string(byUser))
	}
	if at, level := spec.Child("priorityLevelConfiguration", "name"), s.Spec.PriorityLevelConfiguration.Name; level == "" {
		at.Required("must reference a priority level")
	} else {
		at.DNSSubdomain(level)
	}
	for i, rule := range s.Spec.Rules {
		validateRule(spec.Child("rules").Index(i), rule)
	}
	for _, fixed := range mandatorySchemas() {
		if s.Name == fixed.Name && !validation.Equal(s.Spec, fixed.Spec) {
			spec.Invalid(validation.Internal(s.Spec), fmt.Sprintf("spec of '%s' must equal the fixed value", s.Name))
		}
	}
}

func validateRule(f validation.Field, rule flowcontrolv1.PolicyRulesWithSubjects) {
	if len(rule.Subjects) == 0 {
		f.Child("subjects").Required("subjects must contain at least one value")
	}
	for i, subject := range rule.Subjects {
		validateSubject(f.Child("subjects").Index(i), subject)
	}
	if len(rule.ResourceRules)+len(rule.NonResourceRules) == 0 {
		f.Required("at least one of resourceRules and nonResourceRules has to be non-empty")
	}
	for i, resources := range rule.ResourceRules {
		validateResourceRule(f.Child("resourceRules").Index(i), resources)
	}
	for i, other := range rule.NonResourceRules {
		at := f.Child("nonResourceRules").Index(i)
		validateVerbs(at.Child("verbs"), other.Verbs)
		urls := at.Child("nonResourceURLs")
		if explicit(urls, other.NonResourceURLs, "non-resource URLs", "nonResourceURLs must contain at least one value") {
			for j, url := range other.NonResourceURLs {
				if problem := urlProblem(url); problem != "" {
					urls.Index(j).Invalid(url, problem)
				}
			}
		}
	}
}

func validateSubject(f validation.Field, s flowcontrolv1.Subject) {
	type member struct {
		kind  flowcontrolv1.SubjectKind
		field string
		set   bool
	}
	members := []member{
		{flowcontrolv1.SubjectKindServiceAccount, "serviceAccount", s.ServiceAccount != nil},
		{flowcontrolv1.SubjectKindUser, "user", s.User != nil},
		{flowcontrolv1.SubjectKindGroup, "group", s.Group != nil},
	}
	if !validation.OneOf(f.Child("kind"), s.Kind, members[2].kind, members[0].kind, members[1].kind) {
		return
	}
	chosen := members[slices.IndexFunc(members, func(m member) bool { return m.kind == s.Kind })]
	at := f.Child(chosen.field)
	switch {
	case !chosen.set:
		at.Required(fmt.Sprintf("%s is required when subject kind is '%s'", chosen.field, s.Kind))
	case s.Kind == flowcontrolv1.SubjectKindUser:
		at.Child("name").Present(s.User.Name)
	case s.Kind == flowcontrolv1.SubjectKindGroup:
		at.Child("name").Present(s.Group.Name)
	default:
		if name := s.ServiceAccount.Name; at.Child("name").Present(name) && name != anything {
			at.Child("name").DNSSubdomain(name)
		}
		if s.ServiceAccount.Namespace == "" {
			at.Child("namespace").Required("must specify namespace for service account")
		} else {
			at.Child("namespace").DNSLabel(s.ServiceAccount.Namespace)
		}
	}
	for _, other := range members {
		if other.set && other != chosen {
			f.Child(other.field).Forbidden(fmt.Sprintf("%s is forbidden when subject kind is not '%s'", other.field, other.kind))
		}
	}
}

func validateResourceRule(f validation.Field, rule flowcontrolv1.ResourcePolicyRule) {
	validateVerbs(f.Child("verbs"), rule.Verbs)
	explicit(f.Child("apiGroups"), rule.APIGroups, "api groups", "resource rules must supply at least one api group")
	explicit(f.Child("resources"), rule.Resources, "resources", "resource rules must supply at least one resource")
	if rule.ClusterScope && len(rule.Namespaces) == 0 {
		return
	}
	at := f.Child("namespaces")
	if explicit(at, rule.Namespaces, "namespaces", "resource rules that are not cluster scoped must supply at least one namespace") {
		for i, namespace := range rule.Namespaces {
			for _, problem := range utilvalidation.IsDNS1123Label(namespace) {
				at.Index(i).Invalid(namespace, "each member of this list must be '*' or a DNS-1123 label; "+problem)
			}
		}
	}
}

func validateVerbs(f validation.Field, verbs []string) {
	known := []string{"create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"}
	if explicit(f, verbs, "verbs", "verbs must contain at least one value") &&
		slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(known, verb) }) {
		f.NotSupported(verbs, known...)
	}
}

// explicit requires a list that is "*" alone, or has only other values, and reports whether it is the latter.
func explicit(f validation.Field, values []string, noun, ifEmpty string) bool {
	wild := slices.Contains(values, anything)
	if len(values) == 0 {
		f.Required(ifEmpty)
	} else if wild && len(values) > 1 {
		f.Invalid(values, "if '*' is present, must not specify other "+noun)
	}
	return len(values) > 0 && !wild
}

func urlProblem(url string) string {
	switch {
	case url == "":
		return "must not be empty"
	case url[0] != '/':
		return "must start with slash"
	case strings.Contains(url, " "):
		return "must not contain white-space"
	case strings.Contains(url, "//"):
		return "must not contain double slash"
	case strings.Contains(strings.TrimSuffix(url, "/*"), anything):
		return "wildcard can only do suffix matching"
	}
	return ""
}
