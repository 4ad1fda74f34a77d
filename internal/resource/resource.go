package resource

import (
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
)

// An Object is an API object with metadata: a pointer to a struct, or an Unstructured.
type Object interface {
	runtime.Object
	metav1.Object
}

// Names say how clients find a resource.
type Names struct {
	GroupVersion schema.GroupVersion
	Kind         string
	Plural       string
	// Singular defaults to Kind in lower case.
	Singular string
	// ListKind defaults to Kind followed by "List".
	ListKind   string
	ShortNames []string
	Categories []string
	Namespaced bool
	// Span says at which levels the resource can be served. A beta version also needs --runtime-config.
	Span level.Span
	// Deprecation is a warning for every request.
	Deprecation string
}

// A Verb is something that a client can do to a resource.
type Verb string

// The verbs, as discovery and authorization name them.
const (
	Create           Verb = "create"
	Delete           Verb = "delete"
	DeleteCollection Verb = "deletecollection"
	Get              Verb = "get"
	List             Verb = "list"
	Patch            Verb = "patch"
	Update           Verb = "update"
	Watch            Verb = "watch"
)

// A Resource is a resource or subresource in one version.
// It does not change once it is in a Set.
type Resource struct {
	// Names are the parent's, in a subresource.
	Names
	// Parent and Subresource are set in a subresource.
	Parent      *Resource
	Subresource string
	// Subresources are in the order of discovery.
	Subresources []*Resource
	// Verbs are sorted.
	Verbs []Verb
	// Body is the kind that requests and answers carry, and Type its Go struct.
	// In a subresource they may differ from the parent's.
	Body schema.GroupVersionKind
	Type reflect.Type
	// Storage is zero unless the objects are stored.
	Storage Storage
	// Schema is the Kind's, and the parent's in a subresource.
	Schema *Schema
	// Connection is set in a subresource that handles HTTP itself.
	Connection *Connection

	// Rules, Scale and Action are the declaration, in terms of Object. Scale and Action are set only in such a subresource.
	Rules  Kind[Object]
	Scale  *Scale[Object]
	Action *Action[Object]

	// dynamic is set in a custom resource and its subresources.
	dynamic *Dynamic
	// onlyAliases hides the names in rules.Fields from selectors.
	onlyAliases bool
	// versions converts to and from the other versions of the kind, if it has any.
	versions map[schema.GroupVersion]*conversion
	tracker  atomic.Pointer[FieldTracker]
}

// Storage says where and how a resource's objects are kept.
type Storage struct {
	// Collection names the objects in the store, and is their key in etcd
	// below its prefix. It defaults to the plural.
	Collection string
	// Version is what kube-apiserver stores in etcd. It defaults to the version served.
	Version schema.GroupVersion
	// TTL, if set, is how long an object outlives its last write.
	TTL time.Duration
	// Encoding defaults to the protobuf of the served type.
	Encoding Encoding
}

// A Connection is a subresource that takes over the HTTP exchange, such as pods/exec.
type Connection struct {
	Name string
	// Kind is what discovery shows: the kind of the options, for most.
	Kind  string
	Verbs []Verb
	// HasPath says that a URL may go on after the subresource's name.
	HasPath bool
	// Serve returns an error only if it has written nothing.
	Serve func(req *Request, w http.ResponseWriter, r *http.Request) error
}

// GroupResource returns the name of the resource, or of its parent, in any version.
func (r *Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.GroupVersion.Group, Resource: r.Plural}
}

// Path returns "pods", or "pods/status".
func (r *Resource) Path() string {
	if r.Parent == nil {
		return r.Plural
	}
	return r.Plural + "/" + r.Subresource
}

// Allows reports whether the resource has the verb.
func (r *Resource) Allows(verb Verb) bool { return slices.Contains(r.Verbs, verb) }

// Stored reports whether the resource's objects, or its parent's, are in the store.
func (r *Resource) Stored() bool { return r.Storage.Collection != "" }

// Main returns the parent of a subresource, and otherwise r.
func (r *Resource) Main() *Resource {
	if r.Parent != nil {
		return r.Parent
	}
	return r
}

// Sub returns the named subresource, or nil.
func (r *Resource) Sub(name string) *Resource {
	for _, sub := range r.Subresources {
		if sub.Subresource == name {
			return sub
		}
	}
	return nil
}

// New returns an object of the body's kind that has nothing else set.
func (r *Resource) New() Object {
	obj := r.Empty()
	obj.GetObjectKind().SetGroupVersionKind(r.Body)
	return obj
}

func (r *Resource) Empty() Object { return reflect.New(r.Type).Interface().(Object) }

// Default fills in the defaults of an object of the body's kind.
func (r *Resource) Default(obj Object) {
	if r.Rules.Default != nil {
		r.Rules.Default(obj)
	}
}
