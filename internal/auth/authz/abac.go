package authz

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"sigs.k8s.io/json"
)

// policies are the lines of an ABAC file, each of which allows something.
type policies []policy

type policy struct {
	User            string `json:"user"`
	Group           string `json:"group"`
	ReadOnly        bool   `json:"readonly"`
	APIGroup        string `json:"apiGroup"`
	Resource        string `json:"resource"`
	Namespace       string `json:"namespace"`
	NonResourcePath string `json:"nonResourcePath"`
}

const policyVersion = "abac.authorization.kubernetes.io/v1beta1"

func readPolicies(path string) (all policies, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--authorization-policy-file: %w", err)
	}
	for i, text := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
		text = bytes.TrimSpace(text)
		if len(text) == 0 || text[0] == '#' {
			continue
		}
		var line struct {
			metav1.TypeMeta
			Spec policy `json:"spec"`
		}
		strict, err := json.UnmarshalStrict(text, &line)
		if err == nil && (line.APIVersion != policyVersion || line.Kind != "Policy") {
			err = fmt.Errorf("each line must be a Policy of %s", policyVersion)
		} else if len(strict) > 0 {
			err = strict[0]
		}
		if err != nil {
			return nil, fmt.Errorf("--authorization-policy-file: %s: line %d: %w", path, i+1, err)
		}
		if p := &line.Spec; p.User == "*" || p.Group == "*" {
			p.User, p.Group = "", user.AllAuthenticated
		}
		all = append(all, line.Spec)
	}
	return all, nil
}

func (p policy) concerns(who user.Info) bool {
	return (p.User != "" || p.Group != "") &&
		(p.User == "" || p.User == who.GetName()) && (p.Group == "" || slices.Contains(who.GetGroups(), p.Group))
}

func (p policy) allows(a authorizer.Attributes) bool {
	if !p.concerns(a.GetUser()) || p.ReadOnly && !a.IsReadOnly() {
		return false
	}
	if !a.IsResourceRequest() {
		return pathFits(p.NonResourcePath, a.GetPath())
	}
	return fits(p.Namespace, a.GetNamespace()) && fits(p.Resource, a.GetResource()) && fits(p.APIGroup, a.GetAPIGroup())
}

func fits(pattern, value string) bool { return pattern == "*" || pattern == value }

func pathFits(pattern, path string) bool {
	return pattern == path || strings.HasSuffix(pattern, "*") && strings.HasPrefix(path, strings.TrimRight(pattern, "*"))
}

func (all policies) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if slices.ContainsFunc(all, func(p policy) bool { return p.allows(a) }) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "No policy matched.", nil
}

func (all policies) list(who user.Info, namespace string) (listed listing) {
	for _, p := range all {
		if !p.concerns(who) || !fits(p.Namespace, namespace) {
			continue
		}
		rule := rbacv1.PolicyRule{Verbs: []string{"*"}}
		if p.ReadOnly {
			rule.Verbs = []string{"get", "list", "watch"}
		}
		if p.Resource != "" {
			rule.APIGroups, rule.Resources = []string{p.APIGroup}, []string{p.Resource}
		}
		if p.NonResourcePath != "" {
			rule.NonResourceURLs = []string{p.NonResourcePath}
		}
		listed.rules = append(listed.rules, rule)
	}
	return listed
}
