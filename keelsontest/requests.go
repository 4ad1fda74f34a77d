package keelsontest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/request"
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
	// Name is empty for a create, whose path has none.
	Namespace, Name string
	// Code is the response's HTTP status.
	Code int
}

// String returns the request as in "alice: patch apps/deployments default/web: 200".
func (r Request) String() string {
	return fmt.Sprintf("%s: %s %s %s: %d", r.User, r.Verb, path.Join(r.Group, r.Resource), cmp.Or(path.Join(r.Namespace, r.Name), "*"), r.Code)
}

// A Match selects requests by the fields of [Request]. An empty field matches anything.
type Match struct {
	// Verbs lists those that match. See also [Writes].
	Verbs                                  []string
	User, Group, Resource, Namespace, Name string
}

// Writes returns the verbs that can change something, for [Match.Verbs].
func Writes() []string { return []string{"create", "update", "patch", "delete", "deletecollection"} }

func (m Match) selects(r Request) bool {
	fits := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return (len(m.Verbs) == 0 || slices.Contains(m.Verbs, r.Verb)) && fits(m.User, r.User) && fits(m.Group, r.Group) &&
		fits(m.Resource, r.Resource) && fits(m.Namespace, r.Namespace) && fits(m.Name, r.Name)
}

// Requests returns the matching requests since the start or [Env.ClearRequests], in the order of
// their responses. A request is there before its client has the response; a watch, once it is open.
func (e *Env) Requests(match Match) []Request {
	e.record.mu.Lock()
	defer e.record.mu.Unlock()
	var selected []Request
	for _, r := range e.record.requests {
		if match.selects(r) {
			selected = append(selected, r)
		}
	}
	return selected
}

// ClearRequests forgets the requests so far.
func (e *Env) ClearRequests() {
	e.record.mu.Lock()
	defer e.record.mu.Unlock()
	e.record.requests = nil
}

type record struct {
	mu       sync.Mutex
	requests []Request
}

func (c *record) add(r *request.Request, code int) {
	if !r.IsResourceRequest() {
		return
	}
	answered := describe(r)
	answered.Code = code
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, answered)
}

func describe(r *request.Request) Request {
	described := Request{Verb: r.Verb, Group: r.Group, Resource: path.Join(r.Resource, r.Subresource), Name: r.Name}
	if r.InNamespace {
		described.Namespace = r.Namespace
	}
	if r.User != nil {
		described.User = r.User.GetName()
	}
	return described
}
