package keelson

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
)

// An Object is a pointer to a struct that embeds metav1.TypeMeta and metav1.ObjectMeta, as the types of k8s.io/api do.
type Object interface {
	runtime.Object
	metav1.Object
}

// A Kind serves a Go type as an API resource, with every verb, watch, apply, discovery and OpenAPI.
// Only GroupVersion is required.
//
// The kind's name is the struct's. A field named Status gets the status subresource,
// and is written only through it. The schema follows the fields' json tags; a
// description tag documents a field, and patchMergeKey, with patchStrategy:"merge", merges a list by that key.
type Kind[T Object] struct {
	// GroupVersion's group is a domain, such as "example.com".
	GroupVersion schema.GroupVersion
	// Name is the kind's name. The default is that of T's struct.
	Name string
	// Plural defaults to the name in lower case, made plural.
	Plural                 string
	ShortNames, Categories []string
	// ClusterScoped objects are in no namespace. By default they are in one.
	ClusterScoped bool

	// Default fills in what a client left out. It must be idempotent.
	Default func(obj T)
	// Validate checks all but the metadata, on every write. old is nil on create.
	Validate func(obj, old T) field.ErrorList
	// Columns are what kubectl get prints between the name and the age.
	Columns []Column[T]
	// Subresources are further paths below each object.
	Subresources []Subresource[T]

	// Get and List, which go together, compute the objects on request, as a metrics API does.
	// Nothing is then stored or written. List gets "" for all namespaces, and
	// the server applies the selectors. Use the errors of k8s.io/apimachinery/pkg/api/errors.
	Get  func(ctx context.Context, namespace, name string) (T, error)
	List func(ctx context.Context, namespace string) ([]T, error)
}

// A Column is one column of what kubectl get prints.
type Column[T Object] struct {
	Name, Description string
	Cell              func(obj T) string
}

// A Subresource is a path below an object, authorized as RESOURCE/NAME. It has Change or Serve.
type Subresource[T Object] struct {
	Name string
	// Change makes it take a POST, which updates the object, status too, and answers with it.
	// It is called again if another write comes in between.
	Change func(call Call, obj T) error
	// Serve makes it take a GET, and writes the response. It returns an error only if it has written nothing.
	Serve func(w http.ResponseWriter, call Call, obj T) error
}

// A Call is a request to a Subresource.
type Call struct {
	// Request's body has been read into Body, and is at most 3 MiB.
	Request *http.Request
	Body    []byte
	User    user.Info
}

// A Version is a further version of a Kind. Its objects are stored as that kind's.
type Version[T, Stored Object] struct {
	// Name is the version, such as "v2".
	Name string
	// ToStored and FromStored convert all but the metadata, which the server
	// carries over. What does not survive the round trip is lost at each write.
	ToStored   func(obj T) Stored
	FromStored func(stored Stored) T
	// Default fills in what a client left out. The kind's own Default and Validate apply after conversion.
	Default func(obj T)
}

// A Resource is a [Kind] or, from [Kind.With], a kind in several versions.
type Resource interface {
	declare() ([]*declaration, error)
}

// An OtherVersion is a [Version] of the kind that is stored as Stored.
type OtherVersion[Stored Object] interface {
	declareVersion(kind Kind[Stored], first *declaration) (*declaration, error)
}

// With returns the kind in its own version, which is the one stored, and in the others.
func (k Kind[T]) With(others ...OtherVersion[T]) Resource { return versioned[T]{k, others} }

// DeepCopy copies an object through JSON. It serves a type that has no generated code:
//
//	func (w *Widget) DeepCopyObject() runtime.Object { return keelson.DeepCopy(w) }
//
// It panics if the type cannot be encoded, in which case it could not be served either.
func DeepCopy[T any](obj *T) *T {
	copied := new(T)
	data, err := json.Marshal(obj)
	if err == nil {
		err = json.Unmarshal(data, copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
