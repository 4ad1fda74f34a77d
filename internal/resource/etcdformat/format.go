// Package etcdformat translates between the store's bytes and kube-apiserver's
// keys and values in etcd, so that each server reads what the other wrote.
package etcdformat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// A Format knows the built-in resources. Any other collection whose name begins with a group is a custom resource's.
// It implements etcd.Format.
type Format struct {
	level level.Level
	// lossless makes it an error to read a field that the level lacks. A server drops it, as kube-apiserver does.
	lossless bool
	// resources has the versions of each collection, the stored one first.
	resources map[string][]*resource.Resource
}

// New returns the format of the resources.
func New(l level.Level, resources []*resource.Resource) *Format {
	f := &Format{level: l, resources: map[string][]*resource.Resource{}}
	for _, res := range resources {
		collection := res.Storage.Collection
		if res.Stored() && res.Storage.Encoding.Converts {
			f.resources[collection] = append(f.resources[collection], res)
		} else if res.Stored() {
			f.resources[collection] = slices.Insert(f.resources[collection], 0, res)
		}
	}
	return f
}

// NewLossless is New for a copy of a whole cluster, which must leave nothing out.
func NewLossless(l level.Level, resources []*resource.Resource) *Format {
	f := New(l, resources)
	f.lossless = true
	return f
}

// Locate splits a key without its prefix, such as "services/specs/default/kubernetes".
func (f *Format) Locate(path string) (collection, key string, known bool) {
	first, rest, _ := strings.Cut(path, "/")
	if f.resources[first] != nil {
		return first, rest, rest != ""
	}
	second, key, _ := strings.Cut(rest, "/")
	collection = path[:min(len(path), len(first)+1+len(second))]
	return collection, key, key != "" && (f.resources[collection] != nil || strings.Contains(first, "."))
}

// IsBuiltIn reports whether a collection is one of the resources', and not a custom resource's.
func (f *Format) IsBuiltIn(collection string) bool { return f.resources[collection] != nil }

// Resource returns the name by which configuration files know a collection, or false if the API does not serve it.
func (f *Format) Resource(collection string) (schema.GroupResource, bool) {
	if versions := f.resources[collection]; versions != nil {
		return versions[0].GroupResource(), len(versions[0].Verbs) > 0
	}
	group, plural, _ := strings.Cut(collection, "/")
	return schema.GroupResource{Group: group, Resource: plural}, true
}

// olderVersion is the StorageFormat of an object that is not in today's storage version, so that any update rewrites it.
const olderVersion = "older version;"

// Read returns an object as the store keeps it: in the served version, with today's defaults.
func (f *Format) Read(ctx context.Context, collection, _ string, value []byte) ([]byte, mvcc.Header, error) {
	versions := f.resources[collection]
	if versions == nil {
		return readCustom(value)
	}
	res, obj, found, err := decode(versions, value)
	if err != nil {
		return nil, mvcc.Header{}, err
	}
	if lost := f.level.Codec().StripUnknown(obj); lost != "" && f.lossless {
		return nil, mvcc.Header{}, fmt.Errorf("it has the field %s, which Kubernetes %s lacks: set --kubernetes-version", lost, f.level.Release())
	}
	data, header, err := res.Encode(ctx, obj)
	if found != versions[0].Storage.Version {
		header.StorageFormat = olderVersion
	}
	return data, header, err
}

// decode also returns the version in which the value is.
func decode(versions []*resource.Resource, value []byte) (*resource.Resource, resource.Object, schema.GroupVersion, error) {
	format := codec.Protobuf
	switch {
	case codec.IsJSON(value):
		format = codec.JSON
	case bytes.HasPrefix(value, []byte("k8s")): // protobuf, or encrypted with a key that is gone
	case bytes.Contains(value, []byte("apiVersion:")):
		format = codec.YAML // of --storage-media-type=application/yaml
	}
	stored := versions[0]
	obj := stored.New()
	decoded, err := codec.Decode(format, value, obj)
	kind, found := decoded.Kind, decoded.Kind.GroupVersion()
	switch {
	case !decoded.Recognized:
		return nil, nil, found, cmp.Or(err, errors.New("it is neither protobuf nor JSON of a known kind"))
	case kind == olderDefinition:
		obj, err = readDefinition(value)
		return stored, obj, found, err
	case kind.Kind != stored.Kind:
		return nil, nil, found, fmt.Errorf("it is a %s %s, and not a %s", found, kind.Kind, stored.Kind)
	case found == stored.GroupVersion, found == stored.Storage.Version:
	case slices.Contains(sameFields()[found.String()], kind.Kind):
		keepOlderMeaning(found, obj)
	case olderReader(kind) != nil:
		obj, err = olderReader(kind)(format, value)
	default:
		if found == eventsV1beta1 {
			kind.Version = "v1" // which has the same fields
		}
		for _, res := range versions[1:] {
			if res.Body == kind {
				obj = res.New()
				_, err = codec.Decode(format, value, obj)
				obj.GetObjectKind().SetGroupVersionKind(kind)
				return res, obj, found, err
			}
		}
		return nil, nil, found, fmt.Errorf("it is a %s %s: have kube-apiserver rewrite it in today's storage version", found, kind.Kind)
	}
	obj.GetObjectKind().SetGroupVersionKind(stored.Body)
	return stored, obj, found, err
}

// readCustom leaves the SchemaID empty, so that a read prunes and defaults the object by its definition.
func readCustom(value []byte) ([]byte, mvcc.Header, error) {
	var obj unstructured.Unstructured
	unmarshal, storageFormat := strictjson.UnmarshalCaseSensitivePreserveInts, ""
	if bytes.HasPrefix(value, []byte(selfDescribedCBOR)) {
		unmarshal, storageFormat = cbor.Unmarshal, olderVersion
	}
	if err := unmarshal(value, &obj.Object); err != nil {
		return nil, mvcc.Header{}, err
	}
	data, err := json.Marshal(obj.Object)
	return data, mvcc.Header{Labels: mvcc.LabelPairs(obj.GetLabels()), StorageFormat: storageFormat}, err
}

// selfDescribedCBOR begins a custom resource that kube-apiserver has written with the gate CBORServingAndStorage.
const selfDescribedCBOR = "\xd9\xd9\xf7"

// Write returns the value for an object's stored bytes.
func (f *Format) Write(ctx context.Context, collection, _ string, data []byte) (value []byte, storageFormat string, err error) {
	value, err = encode(ctx, f.resources[collection], collection, data)
	return value, "", err
}

func encode(ctx context.Context, versions []*resource.Resource, collection string, data []byte) ([]byte, error) {
	if versions == nil {
		return append(slices.Clip(data), '\n'), nil
	}
	res := versions[0]
	kind := res.Storage.Version.WithKind(res.Kind)
	// The resources that are not the core API server's own are under their group's name, and are JSON.
	if first, _, _ := strings.Cut(collection, "/"); !strings.Contains(first, ".") {
		return codec.AppendEnvelope(nil, kind, data), nil
	}
	obj, err := res.Object(ctx, &mvcc.Entry{Body: packed.Plain(data)})
	if err != nil {
		return nil, err
	}
	if kind == olderDefinition {
		if obj, err = olderDefinitionOf(obj); err != nil {
			return nil, err
		}
	}
	value, err := json.Marshal(obj)
	return append(value, '\n'), err
}

// Collection returns that of a built-in resource, or false if there is none.
func (f *Format) Collection(name schema.GroupResource) (string, bool) {
	for collection, versions := range f.resources {
		if slices.ContainsFunc(versions, func(r *resource.Resource) bool { return r.GroupResource() == name }) {
			return collection, true
		}
	}
	return "", false
}

// DefinedCollections returns those of the custom resources whose definitions are among the records.
func DefinedCollections(records []mvcc.Record) map[string]bool {
	defined := map[string]bool{}
	for _, record := range records {
		if record.Collection == "apiextensions.k8s.io/customresourcedefinitions" {
			plural, group, _ := strings.Cut(record.Entry.Key, ".")
			defined[group+"/"+plural] = true
		}
	}
	return defined
}
