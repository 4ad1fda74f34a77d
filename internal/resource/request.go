package resource

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/level"
)

// A Request is one use of a verb, by a client or by the server itself.
type Request struct {
	Context  context.Context
	Registry Registry
	User     user.Info
	Verb     Verb
	Resource *Resource
	// Namespace is empty for a cluster-scoped resource. Name is empty for a collection.
	Namespace, Name string
	DryRun          bool
	// FieldManager and FieldValidation are the request's options, as given.
	FieldManager, FieldValidation string
	// UserAgent names the manager of the request's fields, unless FieldManager does.
	UserAgent string
	// MayCreate, if set, is asked before an update or patch creates an object.
	MayCreate func() error
	// MayReadClusterWide, if set, is asked before a read reaches back into a former namespace of the same name.
	MayReadClusterWide func() bool
	// Notes may be nil, if nobody would read them.
	Notes *Notes
	// Trace is set only in a dry run that is to be explained.
	Trace *Trace

	// SkipAdmission is for a write that is part of another, which has passed admission.
	SkipAdmission bool
	// Applying says that the request is a server-side apply.
	Applying bool
}

// Level returns the level of the server that handles the request.
func (r *Request) Level() level.Level { return r.Registry.Level() }

// Notes collect what a request has to say besides its response. They are safe for concurrent use.
type Notes struct {
	// InWebhooks is the nanoseconds that the request has spent on admission webhooks.
	InWebhooks atomic.Int64

	mu          sync.Mutex
	warnings    []string
	annotations map[string]string
	bodies      map[string][]byte
}

// Warn adds warnings for the client. Repeated ones are dropped.
func (n *Notes) Warn(warnings ...string) {
	if n == nil || len(warnings) == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, warning := range warnings {
		if warning != "" && len(n.warnings) < maxWarnings && !slices.Contains(n.warnings, warning) {
			n.warnings = append(n.warnings, warning)
		}
	}
}

// maxWarnings is more than fit in a response's headers.
const maxWarnings = 1024

// Warnings returns the warnings so far.
func (n *Notes) Warnings() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clip(n.warnings)
}

// Annotate adds an annotation for the audit log. The first value of a key stays.
func (n *Notes) Annotate(key, value string) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.annotations == nil {
		n.annotations = map[string]string{}
	}
	if _, taken := n.annotations[key]; !taken {
		n.annotations[key] = value
	}
}

// Annotations returns a copy of the annotations so far.
func (n *Notes) Annotations() map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.annotations)
}

// AnnotateBody adds an annotation whose value is JSON that holds part of an object. The audit
// treats it as it does the request's body, which most policies leave out. The first value of a key stays.
func (n *Notes) AnnotateBody(key string, value []byte) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.bodies == nil {
		n.bodies = map[string][]byte{}
	}
	if _, taken := n.bodies[key]; !taken {
		n.bodies[key] = value
	}
}

// BodyAnnotations returns a copy of what AnnotateBody has added so far.
func (n *Notes) BodyAnnotations() map[string][]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.bodies)
}

// Admission is what the registry needs of the admission chain.
type Admission interface {
	// Mutate may change a.Object, in place.
	Mutate(a *Attributes) error
	Validate(a *Attributes) error
}

// An Operation is a kind of write, as admission sees it. A patch is a create or an update.
type Operation string

// The operations.
const (
	Creating   Operation = "CREATE"
	Updating   Operation = "UPDATE"
	Deleting   Operation = "DELETE"
	Connecting Operation = "CONNECT"
)

// Attributes describe a write that awaits admission.
type Attributes struct {
	*Request
	Operation Operation
	// Object is nil when deleting, and Old when creating. Both are of the Resource's body kind.
	Object, Old Object
	// Options are the CreateOptions, UpdateOptions or DeleteOptions.
	Options runtime.Object
}

// MaxBodyBytes bounds a request's body, and what a JSON patch may copy.
const MaxBodyBytes = 3 << 20

// serverUser is the identity of the server's own writes.
type serverUser struct{}

func (serverUser) GetName() string { return user.APIServerUser }

func (serverUser) GetUID() string { return "" }

func (serverUser) GetGroups() []string {
	return []string{user.SystemPrivilegedGroup, user.AllAuthenticated}
}

func (serverUser) GetExtra() map[string][]string { return nil }

// ServerRequest returns a request of the server's own, which lacks only its context, verb and names.
func ServerRequest(reg Registry, r *Resource) *Request {
	return &Request{Registry: reg, Resource: r, User: serverUser{}, UserAgent: "kube-apiserver"}
}
