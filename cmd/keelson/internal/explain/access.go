package explain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/storage/history"
)

// Question reads two or three arguments, VERB and then /PATH, TYPE, TYPE/NAME, TYPE/SUBRESOURCE or TYPE NAME into the request that
// a client would make. It also returns what the user should know of how they were read.
func (c *Client) Question(ctx context.Context, args []string, namespace, subresource string) (q why.Question, notes []string, err error) {
	q.Verb = args[0]
	if strings.HasPrefix(args[1], "/") {
		if len(args) > 2 || subresource != "" {
			return q, nil, errors.New("a path has no name or subresource")
		}
		return why.Question{Verb: strings.ToLower(q.Verb), Path: args[1]}, nil, nil
	}
	verbs := strings.Fields("get list watch create update patch delete deletecollection proxy impersonate bind escalate approve sign attest use *")
	if !slices.Contains(verbs, q.Verb) {
		notes = append(notes, fmt.Sprintf("%q is not one of the API's verbs, such as get, list, watch, create, update, patch and delete.", q.Verb))
	}
	resources, err := c.Resources(ctx)
	if err != nil {
		return q, nil, err
	}
	typed, after, _ := strings.Cut(args[1], "/")
	r, err := resources.Find(typed)
	if err != nil {
		// Roles also name what is not served.
		r.Resource, r.Group, _ = strings.Cut(typed, ".")
		switch {
		case typed == "*":
			r.Group, r.Scope = "*", apidiscoveryv2.ScopeNamespace
		case slices.Contains([]string{"users", "groups", "uids.authentication.k8s.io", "userextras.authentication.k8s.io", "signers.certificates.k8s.io"}, typed):
		case r.Resource != "" && r.Group != "":
			r.Scope, notes = apidiscoveryv2.ScopeNamespace, append(notes, fmt.Sprintf("The server has no resource type %q.", typed))
		default:
			return q, nil, err
		}
	}
	q.Group, q.Version, q.Resource, q.Subresource, q.Name = r.Group, r.Version, r.Resource, subresource, after
	isSubresource := slices.ContainsFunc(r.Subresources, func(s apidiscoveryv2.APISubresourceDiscovery) bool { return s.Subresource == after })
	if subresource == "" && isSubresource {
		q.Subresource, q.Name = after, ""
	}
	if len(args) == 3 {
		if q.Name != "" {
			return q, nil, fmt.Errorf("%s has no subresource %q, and a request has one name", r, after)
		}
		q.Name = args[2]
	}
	if q.Name != "" && q.Subresource == "" && (q.Verb == "create" || q.Verb == "deletecollection") {
		q.Name, notes = "", append(notes, fmt.Sprintf("The name is left out, since a request to %s has none.", q.Verb))
	}
	if r.Namespaced() {
		q.Namespace = namespace
	} else if r.String() == "namespaces" {
		q.Namespace = q.Name // a role in a namespace can grant the Namespace itself
	}
	return q, notes, nil
}

func describeQuestion(q why.Question) string {
	if q.Path != "" {
		return q.Verb + " " + q.Path
	}
	text := q.Verb + " " + strings.TrimSuffix(strings.TrimSuffix(q.Resource+"."+q.Group, ".")+"/"+q.Subresource, "/")
	if q.Name != "" {
		text += fmt.Sprintf(" %q", q.Name)
	}
	if q.Namespace == "" {
		return text + " at the cluster scope"
	}
	return text + fmt.Sprintf(" in the namespace %q", q.Namespace)
}

func describeRef(ref authz.Ref) string { return ref.Kind + " " + refName(ref) }

func refName(ref authz.Ref) string {
	if ref.Namespace == "" {
		return ref.Name
	}
	return ref.Namespace + "/" + ref.Name
}

func describeRule(rule *rbacv1.PolicyRule) string {
	var parts []string
	add := func(name string, values []string) {
		if len(values) > 0 {
			parts = append(parts, name+": "+strings.ReplaceAll(fmt.Sprintf("%q", values), `" "`, `", "`))
		}
	}
	add("verbs", rule.Verbs)
	add("apiGroups", rule.APIGroups)
	add("resources", rule.Resources)
	add("resourceNames", rule.ResourceNames)
	add("nonResourceURLs", rule.NonResourceURLs)
	return strings.Join(parts, "  ")
}

// Access prints a decision and its causes.
func (p *Page) Access(a *why.Access) {
	verdict := "No: %s may not %s."
	if a.Allowed {
		verdict = "Yes: %s may %s."
	}
	p.linef(verdict, cmp.Or(a.User, "a user in these groups"), describeQuestion(a.Request))
	p.linef("Groups: %s", strings.Join(a.Groups, ", "))
	var opinions [][]string
	for _, o := range a.Authorizers {
		if o.Error != "" {
			o.Reason = strings.TrimSpace(o.Reason + " (it failed: " + o.Error + ")")
		}
		opinions = append(opinions, []string{o.Authorizer, o.Decision, o.Reason})
	}
	p.table("AUTHORIZER\tDECISION\tREASON", opinions, 0)
	p.matches("Allowed by:", a.AllowedBy)
	p.matches("The nearest rules:", a.Nearest)
	if a.More > 0 {
		p.linef("  and %d more", a.More)
	}
	p.notes(a.Notes)
	if a.Grant == nil {
		return
	}
	p.gap()
	if len(a.Nearest) == 0 {
		p.linef("No rule of this user comes near.")
	}
	p.linef("The smallest grant that would do:")
	manifest(p, a.Grant.Role)
	manifest(p, a.Grant.Binding)
}

func manifest[T any](p *Page, object T) {
	// Neither fails on an API type.
	data, _ := json.Marshal(object)
	text, _ := history.YAML(data)
	p.linef("---")
	for line := range strings.Lines(string(text)) {
		p.linef("%s", strings.TrimSuffix(line, "\n"))
	}
}

func (p *Page) matches(title string, matches []authz.Match) {
	if len(matches) > 0 {
		p.gap()
		p.linef("%s", title)
	}
	for _, m := range matches {
		if m.Binding.Name != "" {
			p.linef("  %s gives %s to %s", describeRef(m.Binding), describeRef(m.Role), describeRef(m.Subject))
		}
		if m.Rule != nil {
			p.linef("    rule   %s", describeRule(m.Rule))
		}
		if len(m.Lacks) > 0 {
			p.linef("    lacks  %s", strings.Join(m.Lacks, ", and "))
		}
	}
}

// WhoCan prints the subjects that may make a request.
func (p *Page) WhoCan(w *why.WhoCan) {
	if len(w.Subjects) == 0 {
		p.linef("No role lets anyone %s.", describeQuestion(w.Request))
	} else {
		p.linef("Roles let these %s:", describeQuestion(w.Request))
	}
	var rows [][]string
	for _, m := range w.Subjects {
		role := describeRef(m.Role)
		if len(m.Lacks) > 0 {
			role += " (lacks " + strings.Join(m.Lacks, ", and ") + ")"
		}
		rows = append(rows, []string{m.Subject.Kind, refName(m.Subject), describeRef(m.Binding), role})
	}
	p.table("KIND\tSUBJECT\tBINDING\tROLE", rows, 0)
	p.notes(w.Notes)
}
