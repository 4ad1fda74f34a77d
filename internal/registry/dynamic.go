package registry

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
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
	// Types gives field tracking the schemas of all of the kind's versions.
	Types func() (managedfields.TypeConverter, error)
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

// HasProtobuf reports whether the resource's body can be sent as protobuf.
func (r *Resource) HasProtobuf() bool { return r.Schema == nil || r.Body != r.Main().Body }

func decodeDynamic(r *Resource, format codec.Format, body []byte) (Object, codec.Decoded, error) {
	obj := &unstructured.Unstructured{}
	decoded, err := codec.Decode(format, body, obj)
	if err == nil && obj.GetKind() == "" {
		return nil, codec.Decoded{}, runtime.NewMissingKindErr(string(body))
	}
	if err != nil {
		return nil, decoded, err
	}
	given := decoded.Kind.GroupVersion()
	if given != r.GroupVersion && !slices.Contains(r.Dynamic.Versions, given) {
		return nil, decoded, &otherVersionError{given, r.GroupVersion}
	}
	unknown, err := r.Dynamic.Prune(obj)
	for _, path := range unknown {
		decoded.StrictErrors = append(decoded.StrictErrors, errors.New(`unknown field "`+path+`"`))
	}
	if given != r.GroupVersion {
		return nil, decoded, &otherVersionError{given, r.GroupVersion}
	}
	r.Default(obj)
	return obj, decoded, err
}

// readDynamicField returns a selectable field of an entry, which is decoded only if it is not served as it is.
func (r *Resource) readDynamicField(ctx context.Context, entry *mvcc.Entry, name string) (string, error) {
	data := entry.Data
	if !r.Verbatim(entry) {
		obj, err := r.Object(ctx, entry)
		if err == nil {
			data, err = json.Marshal(obj)
		}
		if err != nil {
			return "", err
		}
	}
	value, found := codec.JSONValue(data, strings.Split(name, ".")...)
	if !found || string(value) == "null" {
		return "", nil
	}
	text := string(value)
	if value[0] == '"' {
		err := json.Unmarshal(value, &text)
		return text, err
	}
	return text, nil
}
