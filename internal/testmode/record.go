package testmode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// A Request is a client's request for a resource. keelsontest.Request describes the fields.
type Request struct {
	User      string `json:"user"`
	Verb      string `json:"verb"`
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Code      int    `json:"code"`
	DryRun    bool   `json:"dryRun"`
	Changed   bool   `json:"changed"`
	Injected  bool   `json:"injected"`
	Body      string `json:"body"`
}

func (r Request) String() string {
	return fmt.Sprintf("%s: %s %s %s: %d", r.User, r.Verb, path.Join(r.Group, r.Resource), cmp.Or(path.Join(r.Namespace, r.Name), "*"), r.Code)
}

type record struct {
	mu       sync.Mutex
	requests []Request
	// resources has all that were ever asked for, which outlives their definitions and the clearing of requests.
	resources map[schema.GroupResource]bool
}

func (c *record) add(r Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, r)
	if c.resources == nil {
		c.resources = map[schema.GroupResource]bool{}
	}
	c.resources[schema.GroupResource{Group: r.Group, Resource: r.Resource}] = true
}

func (c *record) latest(n int) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests[max(0, len(c.requests)-n):])
}

// hasSeen reports whether there has been a request for a match's group and resource.
func (c *record) hasSeen(m Match) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for seen := range c.resources {
		if fits(m.Group, seen.Group) && fits(m.Resource, seen.Resource) {
			return true
		}
	}
	return false
}

// Requests returns the matching requests, in the order of their responses, or why there can never be one.
func (c *Controls) Requests(m Match) ([]Request, error) {
	var selected []Request
	c.record.mu.Lock()
	for _, r := range c.record.requests {
		if m.selects(r) {
			selected = append(selected, r)
		}
	}
	c.record.mu.Unlock()
	if len(selected) > 0 {
		return selected, m.checkVerbs()
	}
	return nil, c.check(m)
}

// ClearRequests forgets the requests so far.
func (c *Controls) ClearRequests() {
	c.record.mu.Lock()
	defer c.record.mu.Unlock()
	c.record.requests = nil
}

// describe returns what a request asks for. It reads the body of a write, and leaves it to be read again.
func describe(reg *registry.Registry, w http.ResponseWriter, r *request.Request) Request {
	asked := Request{Verb: r.Verb, Group: r.Group, Resource: path.Join(r.Resource, r.Subresource), Name: r.Name}
	if r.InNamespace {
		asked.Namespace = r.Namespace
	}
	if !r.IsResourceRequest() || r.LongRunning() || !slices.Contains(Writes(), r.Verb) {
		return asked
	}
	release := request.Interrupt(r.Context(), http.NewResponseController(w).SetReadDeadline, 0)
	body, _ := io.ReadAll(io.LimitReader(r.Body, resource.MaxBodyBytes+1)) // the handler meets the same error
	release()
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}

	body = bodyAsJSON(reg, r, body)
	var fields struct {
		Metadata      struct{ Name string }
		DryRun        []string
		DeleteOptions struct{ DryRun []string }
	}
	_ = json.Unmarshal(body, &fields) // a body of another shape has none of them
	asked.Body, asked.DryRun = string(body), r.Query.Has("dryRun")
	switch {
	case r.Verb == "create" && r.Name == "":
		asked.Name = fields.Metadata.Name
	case r.Subresource == "eviction":
		asked.DryRun = asked.DryRun || len(fields.DeleteOptions.DryRun) > 0
	case strings.HasPrefix(r.Verb, "delete") && len(body) > 0:
		asked.DryRun = len(fields.DryRun) > 0
	}
	return asked
}

// servedAs returns the resource, and not the subresource, that a request is for, or nil.
func servedAs(reg *registry.Registry, r *request.Request) *resource.Resource {
	return reg.Version(schema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
}

// bodyAsJSON returns a body that cannot be decoded as it is.
func bodyAsJSON(reg *registry.Registry, r *request.Request, body []byte) []byte {
	media, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	if len(body) == 0 || json.Valid(body) {
		return bytes.TrimSpace(body)
	}
	if strings.HasSuffix(media, "yaml") {
		if converted, _, err := codec.YAMLToJSON(body); err == nil {
			return converted
		}
		return body
	}
	target := servedAs(reg, r)
	if target != nil && r.Subresource != "" {
		target = target.Sub(r.Subresource)
	}
	var into runtime.Object
	switch {
	case strings.HasPrefix(r.Verb, "delete"):
		into = &metav1.DeleteOptions{}
	case target == nil || target.Type == nil || target.Connection != nil || target.Unstructured() || codec.Format(media) != codec.Protobuf:
		return body
	default:
		into = target.Empty()
	}
	decoded, err := codec.Decode(codec.Protobuf, body, into)
	if err != nil {
		return body
	}
	into.GetObjectKind().SetGroupVersionKind(decoded.Kind)
	converted, err := json.Marshal(into)
	if err != nil {
		return body
	}
	return converted
}
