package authz

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// An Opinion is what one authorizer says of a request.
type Opinion struct {
	Authorizer string `json:"authorizer"`
	// Decision is "allow", "deny" or "no opinion".
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
	Error    string `json:"error,omitempty"`
}

// The decisions of an Opinion, and the name of the authorizer whose rules can be shown.
const (
	Allows    = "allow"
	Denies    = "deny"
	NoOpinion = "no opinion"
	RBACName  = "RBAC"
)

// A Ref names a role, a binding or a subject.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// A Match is a rule, and how a subject comes by it.
type Match struct {
	Subject Ref `json:"subject"`
	Binding Ref `json:"binding,omitzero"`
	Role    Ref `json:"role,omitzero"`
	// Rule is nil if the role does not exist. It is shared.
	Rule *rbacv1.PolicyRule `json:"rule,omitempty"`
	// Lacks is what keeps the rule from allowing the request.
	Lacks []string `json:"lacks,omitempty"`

	distance int
}

// How far each lack puts a rule from a request. A rule beyond maxDistance has nothing to do with it.
const (
	near        = 1
	far         = 2
	maxDistance = 3
)

// Opinions asks the authorizers as Authorize does, and returns what each said. The last one decides.
func (c *Chain) Opinions(ctx context.Context, a authorizer.Attributes) (opinions []Opinion) {
	if slices.Contains(a.GetUser().GetGroups(), user.SystemPrivilegedGroup) {
		return []Opinion{{Authorizer: user.SystemPrivilegedGroup, Decision: Allows, Reason: "members of this group may do anything"}}
	}
	for _, link := range *c.links.Load() {
		decision, reason, err := link.Authorize(ctx, a)
		opinion := Opinion{Authorizer: nameOf(link), Decision: NoOpinion, Reason: reason}
		if err != nil {
			opinion.Error = err.Error()
		}
		if decision == authorizer.DecisionAllow {
			opinion.Decision = Allows
		} else if decision != authorizer.DecisionNoOpinion {
			opinion.Decision = Denies
		}
		opinions = append(opinions, opinion)
		if opinion.Decision != NoOpinion {
			break
		}
	}
	return opinions
}

// Names returns the names of the authorizers, in their order.
func (c *Chain) Names() (names []string) {
	for _, link := range *c.links.Load() {
		names = append(names, nameOf(link))
	}
	return names
}

func nameOf(l link) string {
	switch l := l.(type) {
	case *RBAC:
		return RBACName
	case *nodeGraph:
		return "Node"
	case policies:
		return "ABAC"
	case *remote:
		return "Webhook " + l.name
	case always:
		if l {
			return "AlwaysAllow"
		}
		return "AlwaysDeny"
	}
	return "the program's own"
}

// Matches returns the user's rules that allow a request or come near it, the nearest first, and one at most for each grant.
// With elsewhere, it also looks for bindings that would allow the request if it were in their namespace.
func (c *Chain) Matches(a authorizer.Attributes, elsewhere bool) ([]Match, error) {
	cluster, local, err := c.rbac.indexes()
	if err != nil {
		return nil, err
	}
	who, namespace := a.GetUser(), a.GetNamespace()
	var matches []Match
	for _, g := range slices.AppendSeq(slices.Collect(grantsOf(cluster, who, "")), grantsOf(local, who, namespace)) {
		if m := c.rbac.nearest(g, a); m.distance <= maxDistance {
			matches = append(matches, m)
		}
	}
	if elsewhere && a.IsResourceRequest() {
		for g := range local.All() {
			if g.holder.namespace == namespace || !g.holder.includes(who) {
				continue
			}
			if m := c.rbac.nearest(g, a); m.distance == 0 {
				m.lack(near, fmt.Sprintf("the scope: it holds only in the namespace %q", g.holder.namespace))
				matches = append(matches, m)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.distance, b.distance) })
	return matches, nil
}

// WhoCan returns every grant by which RBAC allows a request, whoever makes it. A rule that
// would allow it for certain names is among them if the request has no name, and lacks that.
func (c *Chain) WhoCan(a authorizer.AttributesRecord) ([]Match, error) {
	cluster, local, err := c.rbac.indexes()
	if err != nil {
		return nil, err
	}
	candidates := slices.Collect(cluster.All())
	for g := range local.All() {
		if g.holder.namespace == a.Namespace {
			candidates = append(candidates, g)
		}
	}
	// The request to create an object, or to delete all, has no name for such a rule to match.
	mayBeNamed := a.ResourceRequest && a.Name == "" && a.Verb != "deletecollection" && (a.Verb != "create" || a.Subresource != "")
	type outcome struct {
		rule  *rbacv1.PolicyRule
		lacks []string
	}
	byRole := map[rbacv1.RoleRef]outcome{}
	var matches []Match
	for _, g := range candidates {
		o, known := byRole[g.role]
		if !known {
			rules, err := c.rbac.Rules(g.role, g.holder.namespace)
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
			var names []string
			for i := range rules {
				if allows(&rules[i], a) {
					o, names = outcome{rule: &rules[i]}, nil
					break
				}
				unnamed := rules[i]
				unnamed.ResourceNames = nil
				if mayBeNamed && allows(&unnamed, a) {
					o.rule, names = &rules[i], append(names, rules[i].ResourceNames...)
				}
			}
			if len(names) > 0 {
				o.lacks = []string{"every name but " + strings.Join(names, ", ")}
			}
			byRole[g.role] = o
		}
		if o.rule != nil {
			m := g.match()
			m.Rule, m.Lacks = o.rule, o.lacks
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(a.Subject.Kind, b.Subject.Kind), cmp.Compare(a.Subject.Namespace, b.Subject.Namespace), cmp.Compare(a.Subject.Name, b.Subject.Name))
	})
	return matches, nil
}

func (r *RBAC) indexes() (cluster, local grants, err error) {
	cluster, err = r.clusterGrants.Get()
	if err == nil {
		local, err = r.localGrants.Get()
	}
	return cluster, local, err
}

func (h holder) includes(who user.Info) bool {
	if h.group {
		return slices.Contains(who.GetGroups(), h.name)
	}
	return h.name == who.GetName()
}

// SubjectOf returns the subject by which a binding names a user.
func SubjectOf(name string) Ref {
	account, isAccount := strings.CutPrefix(name, "system:serviceaccount:")
	if namespace, account, whole := strings.Cut(account, ":"); isAccount && whole {
		return Ref{rbacv1.ServiceAccountKind, namespace, account}
	}
	return Ref{Kind: rbacv1.UserKind, Name: name}
}

func (g *grant) match() Match {
	m := Match{Subject: SubjectOf(g.holder.name), Binding: Ref{"RoleBinding", g.holder.namespace, g.name}, Role: Ref{Kind: g.role.Kind, Name: g.role.Name}}
	if g.holder.group {
		m.Subject = Ref{Kind: rbacv1.GroupKind, Name: g.holder.name}
	}
	if g.holder.namespace == "" {
		m.Binding.Kind = "ClusterRoleBinding"
	}
	if g.role.Kind == "Role" {
		m.Role.Namespace = g.holder.namespace
	}
	return m
}

// nearest returns the rule of a grant that comes nearest to allowing a request.
func (r *RBAC) nearest(g *grant, a authorizer.Attributes) Match {
	best := g.match()
	rules, err := r.Rules(g.role, g.holder.namespace)
	if err != nil {
		best.lack(far, "its role: "+err.Error())
		return best
	}
	best.distance = maxDistance + 1
	for i := range rules {
		if m := compareRule(&rules[i], a); m.distance < best.distance {
			best.Rule, best.Lacks, best.distance = &rules[i], m.Lacks, m.distance
		}
	}
	return best
}

func (m *Match) lack(distance int, what string) {
	m.distance, m.Lacks = m.distance+distance, append(m.Lacks, what)
}

// compareRule is allows, with the reasons. The distance is 0 exactly if that is true.
func compareRule(rule *rbacv1.PolicyRule, a authorizer.Attributes) (m Match) {
	if a.IsResourceRequest() && len(rule.Resources) == 0 || !a.IsResourceRequest() && len(rule.NonResourceURLs) == 0 {
		return Match{distance: maxDistance + 1}
	}
	if !covers(rule.Verbs, a.GetVerb()) {
		m.lack(near, fmt.Sprintf("the verb %q", a.GetVerb()))
	}
	if !a.IsResourceRequest() {
		if !slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool { return pathFits(pattern, a.GetPath()) }) {
			m.lack(maxDistance, fmt.Sprintf("the path %q", a.GetPath()))
		}
		return m
	}
	if !covers(rule.APIGroups, a.GetAPIGroup()) {
		m.lack(far, fmt.Sprintf("the API group %q", a.GetAPIGroup()))
	}
	if !slices.ContainsFunc(rule.Resources, func(pattern string) bool { return resourceFits(pattern, a.GetResource(), a.GetSubresource()) }) {
		distance := far
		if slices.ContainsFunc(rule.Resources, func(pattern string) bool { return strings.HasPrefix(pattern+"/", a.GetResource()+"/") }) {
			distance = near
		}
		m.lack(distance, fmt.Sprintf("the resource %q", strings.TrimSuffix(a.GetResource()+"/"+a.GetSubresource(), "/")))
	}
	switch {
	case len(rule.ResourceNames) == 0, slices.Contains(rule.ResourceNames, a.GetName()):
	case a.GetName() == "":
		m.lack(near, "the scope: it holds only for requests that name one of its objects")
	default:
		m.lack(near, fmt.Sprintf("the name %q", a.GetName()))
	}
	return m
}
