package resource

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/level"
)

// A Schema describes a kind that is not built in, whose schemas are not generated.
type Schema struct {
	// Digest changes when the schema does.
	Digest string
	// V3 and V2 return the kind's OpenAPI schema as JSON, with references in that version's form.
	// Without V2, it is derived from V3.
	V3, V2 func() string
	// SelectableFields are the paths, besides name and namespace, that OpenAPI lists for field selectors.
	SelectableFields []string
	// Types gives field tracking the schemas of all of the kind's versions, with a release's built-in types where they refer to any.
	Types func(level.Release) (managedfields.TypeConverter, error)
}

// Dynamic holds what a kind without a Go type needs besides its rules.
// Its objects are Unstructured, and are stored as JSON.
type Dynamic struct {
	// Prune removes from a client's object what its version's schema lacks, and returns those fields' paths.
	Prune func(obj *unstructured.Unstructured) (unknown []string, err error)
	// Convert returns a copy of an object in another of Versions.
	Convert  func(ctx context.Context, obj Object, to schema.GroupVersion) (Object, error)
	Versions []schema.GroupVersion
	// Resources has the resource of each of Versions, served or not.
	Resources []*Resource
	// Encode, if set, returns the bytes to store for an object, and whether a read would prune or default them.
	Encode func(ctx context.Context, obj Object) (data []byte, changesOnRead bool, err error)
	// ReplicasPaths has, for each of Versions, the field that its scale subresource sets, or nil.
	ReplicasPaths map[schema.GroupVersion][]string
	// Advertised are the verbs that discovery lists.
	Advertised []Verb
}

// Unstructured reports whether the resource's body has no Go type of its own.
func (r *Resource) Unstructured() bool { return r.Type == structOf[*unstructured.Unstructured]() }

// Prune removes from a client's object what its version's schema lacks, and returns
// those fields' paths. The resource must be Unstructured.
func (r *Resource) Prune(obj *unstructured.Unstructured) (unknown []string, err error) {
	return r.dynamic.Prune(obj)
}
