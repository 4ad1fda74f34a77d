package why

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/request"
)

// A Question is a request that someone might make. It has a Path or a Resource.
type Question struct {
	Verb        string `json:"verb"`
	Path        string `json:"path,omitempty"`
	Group       string `json:"group,omitempty"`
	Version     string `json:"version,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
}

func (q *Question) parameters() map[string]*string {
	return map[string]*string{
		"verb": &q.Verb, "path": &q.Path, "group": &q.Group, "version": &q.Version, "resource": &q.Resource,
		"subresource": &q.Subresource, "namespace": &q.Namespace, "name": &q.Name,
	}
}

// Query returns the parameters that ask the question. AccessRoute also takes "as" and any number of "as-group".
func (q Question) Query() url.Values {
	query := url.Values{}
	for name, value := range q.parameters() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return query
}

func questionOf(r *request.Request) (q Question, err error) {
	for name, value := range q.parameters() {
		*value = r.Query.Get(name)
	}
	if q.Verb == "" || (q.Path == "") == (q.Resource == "") {
		return q, apierrors.NewBadRequest("the parameters must have a verb, and either a resource or a path")
	}
	if q.Path != "" {
		q = Question{Verb: q.Verb, Path: q.Path}
	}
	return q, nil
}

func (q Question) attributes(who user.Info) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{
		User: who, Verb: q.Verb, Path: q.Path, ResourceRequest: q.Path == "", APIGroup: q.Group, APIVersion: q.Version,
		Resource: q.Resource, Subresource: q.Subresource, Namespace: q.Namespace, Name: q.Name,
	}
}

// Access says why a user may make a request, or may not.
type Access struct {
	Request Question `json:"request"`
	User    string   `json:"user"`
	Groups  []string `json:"groups"`
	Allowed bool     `json:"allowed"`
	// Authorizers are those that were asked, in order.
	Authorizers []authz.Opinion `json:"authorizers"`
	// AllowedBy has the first rules that allow it, and Nearest the first that do not. More counts the rest.
	AllowedBy []authz.Match `json:"allowedBy,omitempty"`
	Nearest   []authz.Match `json:"nearest,omitempty"`
	More      int           `json:"more,omitempty"`
	// Grant is the least that would allow it, if a role can.
	Grant *Grant   `json:"grant,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// A Grant is a role and its binding. Their kinds are those of the cluster if they have no namespace.
type Grant struct {
	Role    rbacv1.Role        `json:"role"`
	Binding rbacv1.RoleBinding `json:"binding"`
}

const maxAllowedBy, maxNearest = 20, 5

// readRoles returns the rights to the roles and bindings that count in a namespace, or in the cluster if that is "".
func readRoles(namespace string) []right {
	list := func(resource, namespace string) right {
		return right{"list", rbacv1.GroupName, resource, namespace, ""}
	}
	rights := []right{list("clusterrolebindings", ""), list("clusterroles", "")}
	if namespace != "" {
		rights = append(rights, list("rolebindings", namespace), list("roles", namespace))
	}
	return rights
}

func review(resource, namespace string) right {
	return right{"create", authorizationv1.GroupName, resource, namespace, ""}
}

// subjectOf returns whom a request asks about, with the groups that impersonation would add, if it may ask that.
func (s *Server) subjectOf(r *request.Request, namespace string) (user.Info, error) {
	who := &user.DefaultInfo{Name: r.Query.Get("as"), Groups: slices.Clone(r.Query["as-group"])}
	if who.Name == "" && len(who.Groups) == 0 {
		return r.User, s.require(r, review("selfsubjectaccessreviews", ""), review("selfsubjectrulesreviews", ""))
	}
	rights := readRoles(namespace)
	if namespace == "" || s.check(r, r.User, review("localsubjectaccessreviews", namespace)) != nil {
		rights = slices.Insert(rights, 0, review("subjectaccessreviews", ""))
	}
	if home, _, err := serviceaccount.SplitUsername(who.Name); err == nil && len(who.Groups) == 0 {
		who.Groups = serviceaccount.MakeGroupNames(home)
	}
	implied := user.AllAuthenticated
	if who.Name == user.Anonymous {
		implied = user.AllUnauthenticated
	}
	if !slices.Contains(who.Groups, implied) && !slices.Contains(who.Groups, user.AllUnauthenticated) {
		who.Groups = append(who.Groups, implied)
	}
	return who, s.require(r, rights...)
}

func (s *Server) access(r *request.Request) (*Access, error) {
	q, err := questionOf(r)
	if err != nil {
		return nil, err
	}
	s.Registry.TryBarrier(r.Context())
	who, err := s.subjectOf(r, q.Namespace)
	if err != nil {
		return nil, err
	}
	report := &Access{Request: q, User: who.GetName(), Groups: who.GetGroups(), Authorizers: s.Authorizer.Opinions(r.Context(), q.attributes(who))}
	last := report.Authorizers[len(report.Authorizers)-1]
	report.Allowed = last.Decision == authz.Allows
	switch asked := slices.ContainsFunc(report.Authorizers, func(o authz.Opinion) bool { return o.Authorizer == authz.RBACName }); {
	case report.Allowed && last.Authorizer != authz.RBACName:
		return report, nil
	case !asked:
		report.Notes = []string{"No role can allow it, since RBAC is not asked."}
		return report, nil
	}

	everywhere := []right{{verb: "list", group: rbacv1.GroupName, resource: "rolebindings"}, {verb: "list", group: rbacv1.GroupName, resource: "roles"}}
	mayReadRoles := s.check(r, r.User, readRoles(q.Namespace)...) == nil
	matches, err := s.Authorizer.Matches(q.attributes(who), !report.Allowed && mayReadRoles && s.check(r, r.User, everywhere...) == nil)
	if err != nil {
		return nil, err
	}
	if !mayReadRoles {
		// What is left is what users' reviews of themselves show.
		for i := range matches {
			matches[i].Subject, matches[i].Binding, matches[i].Role = authz.Ref{}, authz.Ref{}, authz.Ref{}
		}
		report.Notes = []string{"The rules' roles and bindings are not shown, since you may not list them."}
	}
	matches = slices.DeleteFunc(matches, func(m authz.Match) bool { return (len(m.Lacks) == 0) != report.Allowed })
	if report.Allowed {
		report.AllowedBy, report.More = firstOf(matches, maxAllowedBy)
	} else {
		report.Nearest, report.More = firstOf(matches, maxNearest)
		report.Grant = smallestGrant(q, who)
	}
	return report, nil
}

func firstOf[T any](all []T, most int) (first []T, more int) {
	return all[:min(len(all), most)], max(0, len(all)-most)
}

func smallestGrant(q Question, who user.Info) *Grant {
	subject := authz.SubjectOf(who.GetName())
	if subject.Name == "" {
		subject = authz.Ref{Kind: rbacv1.GroupKind, Name: who.GetGroups()[0]}
	}
	rule := rbacv1.PolicyRule{Verbs: []string{q.Verb}}
	if q.Path != "" {
		rule.NonResourceURLs = []string{q.Path}
	} else {
		rule.APIGroups, rule.Resources = []string{q.Group}, []string{strings.TrimSuffix(q.Resource+"/"+q.Subresource, "/")}
	}
	if q.Name != "" {
		rule.ResourceNames = []string{q.Name}
	}
	// With the hash, applying one grant never replaces another.
	words := regexp.MustCompile("[a-z0-9]+").FindAllString(strings.ToLower(subject.Name+" "+q.Verb+" "+q.Resource+" "+q.Subresource+q.Path), 8)
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q", subject, q))
	meta := metav1.ObjectMeta{Namespace: q.Namespace, Name: fmt.Sprintf("%.56s-%x", strings.Join(words, "-"), hash[:3])}
	kind := "Role"
	if q.Namespace == "" {
		kind = "ClusterRole"
	}
	version := rbacv1.SchemeGroupVersion.String()
	return &Grant{
		Role: rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind}, ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
		Binding: rbacv1.RoleBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind + "Binding"}, ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name}},
		},
	}
}

// WhoCan says whom roles allow a request.
type WhoCan struct {
	Request Question `json:"request"`
	// Subjects have no rules, which would repeat for each of a role's bindings.
	Subjects []authz.Match `json:"subjects"`
	Notes    []string      `json:"notes"`
}

func (s *Server) whoCan(r *request.Request) (*WhoCan, error) {
	q, err := questionOf(r)
	if err != nil {
		return nil, err
	}
	s.Registry.TryBarrier(r.Context())
	if err := s.require(r, readRoles(q.Namespace)...); err != nil {
		return nil, err
	}
	report := &WhoCan{Request: q, Subjects: []authz.Match{}, Notes: []string{"Members of the group system:masters may do anything."}}
	names := s.Authorizer.Names()
	if slices.Contains(names, authz.RBACName) {
		matches, err := s.Authorizer.WhoCan(q.attributes(nil))
		if err != nil {
			return nil, err
		}
		for _, m := range matches {
			m.Rule = nil
			report.Subjects = append(report.Subjects, m)
		}
	} else {
		report.Notes = append(report.Notes, "Roles count for nothing, since RBAC is not among the authorizers.")
	}
	if others := slices.DeleteFunc(names, func(name string) bool { return name == authz.RBACName }); len(others) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("Other authorizers have a say too, and are not listed: %s. keelson why --as asks them about one user.", strings.Join(others, ", ")))
	}
	return report, nil
}
