package rbac

import (
	_ "embed"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
)

//go:embed bootstrap.txt
var bootstrapPolicy string

const aggregateTo = rbacv1.GroupName + "/aggregate-to-"

// Bootstrap returns the roles and bindings that every server has.
func Bootstrap() []resource.Object {
	var objects []resource.Object
	for block := range strings.SplitSeq(bootstrapPolicy, "\n\n") {
		if !strings.HasPrefix(block, "#") {
			objects = append(objects, parseObject(block))
		}
	}
	return objects
}

// parseObject reads one block of bootstrap.txt, whose first lines describe the format.
func parseObject(block string) resource.Object {
	heading, body, _ := strings.Cut(block, "\n")
	kind, name, _ := strings.Cut(heading, " ")
	meta := metav1.ObjectMeta{
		Labels:      map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"},
		Annotations: map[string]string{rbacv1.AutoUpdateAnnotationKey: "true"},
	}
	meta.Namespace, meta.Name = splitName(name)
	granted := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: strings.TrimSuffix(kind, "Binding"), Name: meta.Name}
	var (
		rules       []rbacv1.PolicyRule
		subjects    []rbacv1.Subject
		aggregation *rbacv1.AggregationRule
	)
	for line := range strings.Lines(body) {
		switch words := strings.Fields(line); words[0] {
		case "allow":
			rules = append(rules, parseRule(words[1:]))
		case "visit":
			rules = append(rules, rbacv1.PolicyRule{Verbs: strings.Split(words[1], ","), NonResourceURLs: strings.Split(words[2], ",")})
		case "joins":
			meta.Labels[aggregateTo+words[1]] = "true"
		case "gathers":
			aggregation = &rbacv1.AggregationRule{
				ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{aggregateTo + words[1]: "true"}}},
			}
		case "grant":
			granted.Name = words[1]
		default:
			subject := rbacv1.Subject{Kind: words[0]}
			subject.Namespace, subject.Name = splitName(words[1])
			subjects = append(subjects, subject)
		}
	}
	defaultBinding(&granted, subjects)
	switch kind {
	case "ClusterRole":
		return &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules, AggregationRule: aggregation}
	case "Role":
		return &rbacv1.Role{ObjectMeta: meta, Rules: rules}
	case "ClusterRoleBinding":
		return &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: granted, Subjects: subjects}
	default:
		return &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: granted, Subjects: subjects}
	}
}

func parseRule(lists []string) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{
		Verbs: strings.Split(lists[0], ","), APIGroups: strings.Split(lists[1], ","), Resources: strings.Split(lists[2], ","),
	}
	if i := slices.Index(rule.APIGroups, "core"); i >= 0 {
		rule.APIGroups[i] = ""
	}
	if len(lists) > 3 {
		rule.ResourceNames = strings.Split(lists[3], ",")
	}
	return rule
}

func splitName(qualified string) (namespace, name string) {
	if namespace, name, found := strings.Cut(qualified, "/"); found {
		return namespace, name
	}
	return "", qualified
}
