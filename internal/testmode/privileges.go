package testmode

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/registry/client"
)

// Privileges compare what a user has asked for with what RBAC grants it. keelsontest.Privileges describes the fields.
type Privileges struct {
	Roles   string   `json:"roles"`
	Missing []string `json:"missing"`
	Unused  []string `json:"unused"`
}

// A right is one verb on one resource. Its namespace is empty if it holds in the whole cluster.
type right struct{ namespace, group, resource, verb, name string }

func (r right) rule() rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{r.group}, Resources: []string{r.resource}, Verbs: []string{r.verb}}
	if r.name != "" {
		rule.ResourceNames = []string{r.name}
	}
	return rule
}

func (r right) covers(need right) bool {
	covered, _ := validation.Covers([]rbacv1.PolicyRule{r.rule()}, []rbacv1.PolicyRule{need.rule()})
	return covered && fits(r.namespace, need.namespace)
}

func (r right) String() string {
	text := r.verb + " " + path.Join(r.group, r.resource)
	if r.namespace != "" {
		text += " in " + r.namespace
	}
	return text
}

// needs has the rights that each user's requests took, at a server and at its forks.
type needs struct {
	origin *needs
	mu     sync.Mutex
	users  map[string]*userNeeds
}

type userNeeds struct {
	groups []string
	rights map[right]bool
	// refused has those of the rights for which a request got 403.
	refused map[right]bool
}

func (n *needs) add(who user.Info, r Request) {
	need := right{r.Namespace, r.Group, r.Resource, r.Verb, r.Name}
	if r.Verb == "create" && !strings.Contains(r.Resource, "/") {
		need.name = "" // which the authorizer is not told
	}
	taken := []right{need}
	switch {
	case r.Verb == "watch":
		// An informer that streams its list falls back on listing, where a server does not offer that.
		need.verb = "list"
	case r.Code == http.StatusCreated:
		need.verb = "create" // also for an apply or an update that creates
	}
	taken = append(taken, need)
	for ; n != nil; n = n.origin {
		n.mu.Lock()
		if n.users == nil {
			n.users = map[string]*userNeeds{}
		}
		u := n.users[r.User]
		if u == nil {
			u = &userNeeds{rights: map[right]bool{}, refused: map[right]bool{}}
			n.users[r.User] = u
		}
		u.groups = who.GetGroups()
		for _, need := range taken {
			u.rights[need] = true
		}
		if r.Code == http.StatusForbidden && !r.Injected {
			u.refused[taken[0]] = true
		}
		n.mu.Unlock()
	}
}

// userLike returns, for a user who has made no request, the ServiceAccount that has and is likely meant, or "".
func (n *needs) userLike(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name == "" || n.users[name] != nil {
		return ""
	}
	for _, known := range slices.Sorted(maps.Keys(n.users)) {
		if strings.EqualFold(known, name) || strings.HasSuffix(known, ":"+strings.ReplaceAll(name, "/", ":")) {
			return known
		}
	}
	return ""
}

// Privileges returns those of a user, from all its requests to this server and its forks, and this server's bindings.
func (c *Controls) Privileges(name string) (Privileges, error) {
	c.needs.mu.Lock()
	var u userNeeds
	known := c.needs.users[name]
	if known != nil {
		u = userNeeds{known.groups, maps.Clone(known.rights), maps.Clone(known.refused)}
	}
	c.needs.mu.Unlock()
	if known == nil {
		return Privileges{}, fmt.Errorf("the user %q has made no request%s", name, suggestion(c.needs.userLike(name)))
	}
	grants, err := c.grantsOf(name, u.groups)
	if err != nil {
		return Privileges{}, err
	}
	p := Privileges{Roles: leastRoles(name, u.rights), Missing: []string{}, Unused: []string{}}
	for need := range u.refused {
		// Admission and quotas answer 403 too.
		if !slices.ContainsFunc(grants, func(g grant) bool { return g.covers(need) }) && !slices.Contains(u.groups, user.SystemPrivilegedGroup) {
			p.Missing = append(p.Missing, need.String())
		}
	}
	taken := slices.Collect(maps.Keys(u.rights))
	for _, g := range grants {
		// No request has a verb such as bind or escalate, so the record cannot tell whether it was used.
		if (g.verb == rbacv1.VerbAll || slices.Contains(allVerbs(), g.verb)) && !slices.ContainsFunc(taken, g.covers) {
			p.Unused = append(p.Unused, g.role+": "+g.String())
		}
	}
	slices.Sort(p.Missing)
	slices.Sort(p.Unused)
	p.Missing, p.Unused = slices.Compact(p.Missing), slices.Compact(p.Unused)
	return p, nil
}

// A grant is a right that a role gives.
type grant struct {
	right
	role string
}

// grantsOf returns what is bound to a user or its groups, but for those that all users or all ServiceAccounts are in.
func (c *Controls) grantsOf(name string, groups []string) (grants []grant, _ error) {
	reg := c.plane.Registry()
	bindings, err := client.For[*rbacv1.RoleBinding](reg).ListCached("")
	if err != nil {
		return nil, err
	}
	clusterWide, err := client.For[*rbacv1.ClusterRoleBinding](reg).ListCached("")
	if err != nil {
		return nil, err
	}
	bindings = slices.Clone(bindings)
	for _, b := range clusterWide {
		bindings = append(bindings, &rbacv1.RoleBinding{Subjects: b.Subjects, RoleRef: b.RoleRef})
	}
	roles := authz.NewRBAC(reg)
	for _, b := range bindings {
		bound := slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool {
			switch s.Kind {
			case rbacv1.ServiceAccountKind:
				return name == "system:serviceaccount:"+cmp.Or(s.Namespace, b.Namespace)+":"+s.Name
			case rbacv1.GroupKind:
				return slices.Contains(groups, s.Name) && s.Name != user.AllAuthenticated && s.Name != "system:serviceaccounts"
			}
			return name == s.Name
		})
		if !bound {
			continue
		}
		rules, _ := roles.Rules(b.RoleRef, b.Namespace) // a role that is missing grants nothing
		for _, rule := range rules {
			for _, one := range validation.BreakdownRule(rule) {
				if len(one.Resources) > 0 {
					r := right{b.Namespace, one.APIGroups[0], one.Resources[0], one.Verbs[0], strings.Join(one.ResourceNames, "")}
					grants = append(grants, grant{r, b.RoleRef.Kind + " " + b.RoleRef.Name})
				}
			}
		}
	}
	return grants, nil
}

// leastRoles returns the YAML of roles that grant some rights, for objects of any name.
// A right that was taken in only one namespace goes in a Role there, and any other in a ClusterRole.
func leastRoles(name string, rights map[right]bool) string {
	homes := map[right]string{}
	for r := range rights {
		general := right{group: r.group, resource: r.resource, verb: r.verb}
		if home, seen := homes[general]; seen && home != r.namespace {
			r.namespace = ""
		}
		homes[general] = r.namespace
	}
	type target struct{ group, resource string }
	roles := map[string]map[target][]string{}
	for r, home := range homes {
		if roles[home] == nil {
			roles[home] = map[target][]string{}
		}
		roles[home][target{r.group, r.resource}] = append(roles[home][target{r.group, r.resource}], r.verb)
	}
	name = name[strings.LastIndexAny(name, ":/")+1:]
	var documents []string
	for _, home := range slices.Sorted(maps.Keys(roles)) {
		text := fmt.Sprintf("kind: ClusterRole\nmetadata: {name: %q}\n", name)
		if home != "" {
			text = fmt.Sprintf("kind: Role\nmetadata: {name: %q, namespace: %q}\n", name, home)
		}
		var rules []string
		for t, verbs := range roles[home] {
			slices.Sort(verbs)
			rules = append(rules, fmt.Sprintf("- {apiGroups: [%q], resources: [%q], verbs: [%s]}\n", t.group, t.resource, strings.Join(verbs, ", ")))
		}
		slices.Sort(rules)
		documents = append(documents, "apiVersion: rbac.authorization.k8s.io/v1\n"+text+"rules:\n"+strings.Join(rules, ""))
	}
	return strings.Join(documents, "---\n")
}
