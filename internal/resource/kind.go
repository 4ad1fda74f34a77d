package resource

import (
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource/validation"
)

// A Kind declares a resource in terms of T, a pointer to its Go type. Every hook is optional.
// The package's documentation gives the order in which they run.
type Kind[T Object] struct {
	Names
	Storage Storage
	// OmitVerbs lists the verbs that the resource lacks.
	OmitVerbs []Verb
	// Source, if set, answers get and list, and nothing is stored.
	Source *Source[T]
	// Schema is set unless the kind is built in, and Dynamic if it has no Go type.
	Schema  *Schema
	Dynamic *Dynamic

	// Default fills in what a client left out. It must be idempotent.
	Default func(obj T)
	// Authorize may refuse the user a write because of what it holds. It sees the object as mutating admission
	// left it: no name has been generated, and the resourceVersion is still the client's. old is nil on create.
	Authorize func(req *Request, obj, old T) error
	// Begin runs before an object is prepared, and may refuse the write or change obj.
	// old is nil on create. If it returns a finish, that is told what became of the write.
	Begin func(req *Request, obj, old T) (finish func(Outcome), err error)
	// PrepareCreate and PrepareUpdate reset what the request may not set.
	// obj may share memory with old afterwards.
	PrepareCreate func(req *Request, obj T)
	PrepareUpdate func(req *Request, obj, old T)
	// Generation reports whether an update is a new generation. With it, objects begin at 1.
	Generation func(obj, old T) bool
	// GenerationSeesGated makes a change to a gated field a new generation, though the field is dropped.
	GenerationSeesGated bool
	// ValidateWithLookup makes the checks that need other objects. It runs before Validate and ValidateUpdate,
	// a subresource's too. old is nil on create.
	ValidateWithLookup func(f validation.Field, req *Request, obj, old T)
	// Validate checks a new object, its metadata included.
	Validate func(f validation.Field, obj T)
	// ValidateUpdate checks an update. It calls Validate itself, if the kind wants that.
	ValidateUpdate func(f validation.Field, obj, old T)
	// Warn returns warnings about a valid object. old is nil on create.
	Warn func(obj, old T) []string
	// Canonicalize changes a valid object into the form that is stored.
	Canonicalize func(obj T)
	// ChangesOnRead reports whether Default or Decorate would change a valid object, which is then stored as it is.
	ChangesOnRead func(obj T) bool
	// Decorate changes what readers see of a stored object. Updates and subresources have the object without that change.
	Decorate func(obj T)
	// ResetFields lists the fields, as dotted paths, that a write here gains no ownership of.
	ResetFields []string
	// AbbreviateForTracking returns a stand-in for tracking an update: a shallow copy in which large
	// atomic values are replaced by small ones that are equal only if they are.
	AbbreviateForTracking func(obj T) T
	// CreateOnUpdate lets PUT create an object.
	CreateOnUpdate bool
	// RequireResourceVersion refuses an update that has no resourceVersion.
	RequireResourceVersion bool
	Deletion               Deletion[T]

	// Fields are what a field selector can ask about, besides name and namespace.
	Fields []Field[T]
	// FieldAliases maps further names that a selector may use to names in Fields.
	FieldAliases map[string]string
	// UnknownField is the format of the error about any other name, where the kind has its own.
	UnknownField string

	// Columns default to the name and the time of creation.
	Columns       []Column[T]
	RowConditions func(obj T) []metav1.TableRowCondition
	// RowOrder sorts resources, which are otherwise in the order of the list.
	RowOrder func(a, b T) int

	Subresources []Subresource[T]
	Scale        *Scale[T]
	Actions      []*Resource
	Connections  []Connection
}

// Deletion holds the ways in which deleting a kind's objects departs from the usual.
type Deletion[T Object] struct {
	// ReturnsObject answers with the deleted object and not with a Status.
	ReturnsObject bool
	// Refuse may forbid a deletion before anything else happens.
	Refuse func(req *Request) error
	// GracePeriod makes deletion graceful: it returns the seconds to wait, given those asked for.
	GracePeriod func(obj T, asked *int64) int64
	// OrphansByDefault keeps dependents unless the request has a propagation policy.
	OrphansByDefault bool
	// NoPolicyWarning is for a request that has no propagation policy.
	NoPolicyWarning string
	// NoDependents ignores propagation policies.
	NoDependents bool
	// Terminate makes the first delete only mark the object, and adds the kind's own marks.
	Terminate func(obj T)
	// Held reports whether something other than its finalizers keeps a marked object.
	Held func(obj T) bool
	// After runs once the object is gone, and never in a dry run.
	After func(req *Request, obj T)
}

// An Outcome is what became of a write.
type Outcome int

const (
	// NotStored is the outcome of a write that was refused, and of a dry run.
	NotStored Outcome = iota
	// Stored is that of a write that readers can see.
	Stored
	// MaybeStored is that of a write for which the store did not answer in time. It may appear later.
	MaybeStored
)

// A Subresource is a subresource that reads the whole object and updates one part of it, such as status.
// Its hooks take the place of the Kind's.
type Subresource[T Object] struct {
	Name string
	// Verbs lists the subresource's verbs, if they are not get, patch and update.
	Verbs                 []Verb
	Begin                 func(req *Request, obj, old T) (finish func(Outcome), err error)
	Prepare               func(req *Request, obj, old T)
	Generation            func(obj, old T) bool
	Validate              func(f validation.Field, obj, old T)
	Warn                  func(obj, old T) []string
	ResetFields           []string
	AbbreviateForTracking func(obj T) T
}

// Scale declares the scale subresource. A write to it is an update of the parent.
type Scale[T Object] struct {
	// Read returns the replicas wanted and present, and the selector of the pods.
	// If the object has no replicas yet, the rest comes with ErrNoReplicas.
	Read  func(obj T) (wanted, present int32, selector string, err error)
	Write func(obj T, wanted int32) error
	// ReplicasPath is the field that Write sets. It defaults to spec.replicas.
	ReplicasPath []string
}

// An Action is a resource or subresource that only takes a POST of a T, and stores nothing itself.
type Action[T Object] struct {
	Default func(in T)
	// Prepare runs between mutating and validating admission, and may refuse the request.
	Prepare func(req *Request, in T) error
	// KeepsUID leaves the body's system fields alone, for an action that takes them as preconditions.
	KeepsUID bool
	// OlderVersion is another version in which a body may come, with the same structure.
	OlderVersion string
	// Do returns the response: an object of the same kind, or a *metav1.Status.
	Do func(req *Request, in T) (runtime.Object, error)
}

// A Source computes objects on request. The registry applies selectors to what List returns.
type Source[T Object] struct {
	Get  func(req *Request) (T, error)
	List func(req *Request) ([]T, error)
}

// A Field is a value that field selectors can ask about. It is kept beside the stored bytes.
type Field[T Object] struct {
	Name string
	// Value is nil in a Dynamic kind, where Name is the field's path.
	Value func(obj T) string
}

// Resource returns the resource of an action that is a resource of its own, such as tokenreviews.
func (a Action[T]) Resource(names Names) *Resource {
	r := a.Subresource("", names.GroupVersion.WithKind(names.Kind))
	r.Names = names.complete()
	return r
}

// Subresource returns a resource for Kind.Actions, whose requests carry the given kind.
func (a Action[T]) Subresource(name string, body schema.GroupVersionKind) *Resource {
	return &Resource{
		Subresource: name, Verbs: []Verb{Create}, Body: body, Type: structOf[T](),
		Rules: Kind[Object]{Default: eraseEdit(a.Default)},
		Action: &Action[Object]{
			OlderVersion: a.OlderVersion,
			KeepsUID:     a.KeepsUID,
			Prepare: func(req *Request, in Object) error {
				if a.Prepare == nil {
					return nil
				}
				return a.Prepare(req, in.(T))
			},
			Do: func(req *Request, in Object) (runtime.Object, error) { return a.Do(req, in.(T)) },
		},
	}
}

// ErrNoReplicas says that an object lacks the field that its scale subresource shows.
var ErrNoReplicas = errors.New("the object has no replicas")

func (r *Resource) ReplicasPath() string { return "." + strings.Join(r.Scale.ReplicasPath, ".") }
