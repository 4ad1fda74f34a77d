package testcluster

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// A Request is a client's request for a resource. Discovery, health checks and
// the server's own work, its controllers' included, are not recorded and meet no faults.
type Request struct {
	// User is empty if the request was not authenticated.
	User string
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Group is empty for the core group.
	Group string
	// Resource is as in an RBAC rule: "pods", or "pods/status".
	Resource string
	// Name, for a create, is the one in its body or the one that was generated.
	Namespace, Name string
	// Code is the response's HTTP status, or 0 if the request was broken off.
	Code int
	// DryRun says that the request asked for one, and Changed that it changed what is stored.
	// A write that leaves its object as it was has not, and one whose response was lost may have.
	DryRun, Changed bool
	// Injected says that the request met a fault or an outage.
	Injected bool
	// Body is a write's object, patch or options, as JSON whatever the format on the wire.
	Body string
}

// String returns the request as in "alice: patch apps/deployments default/web: 200".
func (r Request) String() string {
	return fmt.Sprintf("%s: %s %s %s: %d", r.User, r.Verb, path.Join(r.Group, r.Resource), cmp.Or(path.Join(r.Namespace, r.Name), "*"), r.Code)
}

// A Match selects requests by the fields of [Request]. An empty field matches anything.
type Match struct {
	// Verbs lists those that match. See also [Writes].
	Verbs     []string `json:"verbs,omitempty"`
	User      string   `json:"user,omitempty"`
	Group     string   `json:"group,omitempty"`
	Resource  string   `json:"resource,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
}

// Writes returns the verbs that can change something, for [Match.Verbs].
func Writes() []string { return []string{"create", "update", "patch", "delete", "deletecollection"} }

// Requests returns the matching requests since the start or [Cluster.ClearRequests], in the order of
// their responses. A match that can never hold, such as one for "configmap" or "Create", fails the test.
func (c *Cluster) Requests(m Match) []Request {
	query := url.Values{"verbs": m.Verbs, "user": {m.User}, "group": {m.Group}, "resource": {m.Resource}, "namespace": {m.Namespace}, "name": {m.Name}}
	var list struct{ Items []Request }
	c.report(c.call(http.MethodGet, "requests?"+query.Encode(), nil, &list))
	if len(list.Items) == 0 {
		return nil
	}
	return list.Items
}

// ClearRequests forgets the requests so far.
func (c *Cluster) ClearRequests() { c.report(c.call(http.MethodDelete, "requests", nil, nil)) }

// Privileges compare the requests of a user with its roles.
type Privileges struct {
	// Roles is the YAML of the least roles that allow all the requests, for objects of any name. What was needed in
	// only one namespace is in a Role, and the rest in a ClusterRole. A watch counts as a list too.
	Roles string
	// Missing has what was refused and is not granted, as in "list secrets in default".
	Missing []string
	// Unused has what is granted and was never asked for, as in "ClusterRole operator: delete apps/deployments". It leaves
	// out what all users or ServiceAccounts are granted, URLs, and verbs that no request has, such as bind and escalate.
	Unused []string
}

// String returns a report that is also a manifest.
func (p Privileges) String() string {
	var report strings.Builder
	for _, line := range p.Missing {
		report.WriteString("# missing: " + line + "\n")
	}
	for _, line := range p.Unused {
		report.WriteString("# unused: " + line + "\n")
	}
	return report.String() + p.Roles
}

// Privileges returns those of a user who has made requests. It counts all since the start, cleared or not, and
// those to forks, so after m.Run the server that TestMain prepared knows what the whole suite needed.
func (c *Cluster) Privileges(user string) (p Privileges, err error) {
	err = c.call(http.MethodGet, "privileges?user="+url.QueryEscape(user), nil, &p)
	return p, err
}
