// Package request reads from an HTTP request what it asks for, in the API's terms.
package request

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// BackupRoute is where a server hands out a backup. With the parameter pki=true, it has the server's keys.
const BackupRoute = "/keelson/v1/backup"

// WhyRoutes is the start of the paths at which a server explains itself. Their handler asks
// for the rights to what each shows, in place of the right to the path.
const WhyRoutes = "/keelson/v1/why/"

// A Request is an HTTP request and what the filters have learnt of it.
// It implements authorizer.Attributes.
type Request struct {
	*http.Request
	Query url.Values
	// Level is that of the server that handles the request.
	Level level.Level
	// User is set by authentication.
	User user.Info
	// Impersonator is who sent the request, if User is someone whom they act as.
	Impersonator user.Info
	// ImpersonationConstraint is the verb that allowed that, unless it was plain impersonate.
	ImpersonationConstraint string
	Notes                   resource.Notes

	// Verb is an API verb if the request is for a resource, and otherwise the method in lower case.
	Verb string
	// Resource is empty unless the request is for one; so is all that follows.
	Resource, Subresource string
	Group, Version        string
	// Namespace is also set in a request for a Namespace, to its name.
	Namespace string
	// Name is also set in a list or watch that selects one name.
	Name string
	// Parts are the path's segments from the resource on.
	Parts []string
	// InNamespace says that a namespace comes before them, and PathVerb is "watch" or "proxy" if that does.
	InNamespace bool
	PathVerb    string

	// UpgradeContext is set in a request that has a deadline and asks for an upgrade. It ends when the
	// request's context does, unless the connection has been hijacked by then. It always ends with the server.
	UpgradeContext context.Context

	// Exchanged is set if the request is audited.
	Exchanged *Exchanged
	// Trace is set in a dry run that is to be explained.
	Trace *resource.Trace
}

// A Handler answers requests. An error that it returns is for the caller to send.
type Handler func(w http.ResponseWriter, r *Request) error

// A Failure is an error of the filters themselves. It is answered with 500, in plain text.
type Failure struct{ Cause error }

func (f Failure) Error() string { return f.Cause.Error() }

// Parse reads a request's method, path and query.
func Parse(httpRequest *http.Request) (*Request, error) {
	r := &Request{Request: httpRequest}
	if r.URL.RawQuery != "" {
		r.Query = r.URL.Query()
	}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) >= 3:
		r.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) >= 4:
		r.Group, r.Version, parts = parts[1], parts[2], parts[3:]
	default:
		r.Verb = strings.ToLower(r.Method)
		return r, nil
	}
	if parts[0] == "watch" || parts[0] == "proxy" {
		r.PathVerb, parts = parts[0], parts[1:]
		if len(parts) == 0 {
			return nil, fmt.Errorf("unable to determine kind and namespace from url, %v", r.URL)
		}
	}
	if parts[0] == "namespaces" && len(parts) > 1 {
		r.Namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			r.InNamespace, parts = true, parts[2:]
		}
	}
	r.Parts, r.Resource = parts, parts[0]
	if len(parts) > 1 {
		r.Name = parts[1]
	}
	if len(parts) > 2 && r.PathVerb != "proxy" {
		r.Subresource = parts[2]
	}
	r.Verb = r.verb()
	if r.Name == "" && r.PathVerb == "" && (r.Verb == "list" || r.Verb == "watch") {
		r.Name = r.selectedName()
	}
	return r, nil
}

func (r *Request) verb() string {
	if r.PathVerb != "" {
		return r.PathVerb
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		if r.Name != "" {
			return "get"
		}
		if r.Flag("watch") {
			return "watch"
		}
		return "list"
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodPatch:
		return "patch"
	case http.MethodDelete:
		if r.Name == "" {
			return "deletecollection"
		}
		return "delete"
	}
	return ""
}

func (r *Request) selectedName() string {
	text := r.Query.Get("fieldSelector")
	if text == "" || !r.listOptionsParse() {
		return ""
	}
	selector, err := fields.ParseSelector(text)
	if err != nil {
		return ""
	}
	if name, _ := selector.RequiresExactMatch("metadata.name"); len(content.IsPathSegmentName(name)) == 0 {
		return name
	}
	return ""
}

// listOptionsParse reports whether the options other than the field selector can be read.
// If they cannot, none of them narrows what the request is authorized as.
func (r *Request) listOptionsParse() bool {
	for _, name := range []string{"limit", "timeoutSeconds"} {
		if !r.Query.Has(name) {
			continue
		}
		if _, err := strconv.ParseInt(r.Query.Get(name), 10, 64); err != nil {
			return false
		}
	}
	// No level refuses a selector that the default one takes.
	_, err := validation.ParseLabelSelector(level.Level{}, r.Query.Get("labelSelector"))
	return err == nil
}

// Flag returns a boolean parameter, which is true if it is there and is not "0" or "false".
func (r *Request) Flag(name string) bool {
	values := r.Query[name]
	return len(values) > 0 && values[0] != "0" && !strings.EqualFold(values[0], "false")
}

// LongRunning reports whether the request may last for as long as its client likes.
func (r *Request) LongRunning() bool {
	switch r.Subresource {
	case "attach", "exec", "log", "portforward", "proxy":
		return true
	}
	return r.Verb == "watch" || r.Verb == "proxy" ||
		r.Parts == nil && (strings.HasPrefix(r.URL.Path, "/debug/pprof/") || r.URL.Path == BackupRoute)
}
