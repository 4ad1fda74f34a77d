package resource

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// kube-apiserver serves custom resources with other code than built-in ones, and the two differ in many small ways
// that clients can see. Each difference is a question here, so that no other package asks which of the two it has.

// DocumentsDeletedObject reports whether OpenAPI gives the object, not a Status, as the response to a delete.
// A kind that terminates answers with the object too, but is not documented so.
func (r *Resource) DocumentsDeletedObject() bool {
	return r.Rules.Deletion.ReturnsObject && r.Rules.Deletion.Terminate == nil
}

// PatchTypes returns the kinds of patch that the resource takes.
func (r *Resource) PatchTypes() []types.PatchType {
	if r.Main().Unstructured() {
		return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.ApplyYAMLPatchType}
	}
	return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType}
}

// HasProtobuf reports whether the resource's body can be sent as protobuf.
func (r *Resource) HasProtobuf() bool { return r.Schema == nil || r.Body != r.Main().Body }

// HasGeneratedSchema reports whether the kind is one of Kubernetes' own, and not a custom resource or a program's Go type.
func (r *Resource) HasGeneratedSchema() bool { return r.Schema == nil }

// HasRoutes reports whether kube-apiserver's router knows the resource's paths. The router
// refuses a wrong method, path or media type in other words than the handler of custom resources does.
func (r *Resource) HasRoutes() bool { return r.dynamic == nil }

// Removable reports whether the resource can be replaced or removed while the server runs.
func (r *Resource) Removable() bool { return r.dynamic != nil }

// ItemsNameTheirKind reports whether the objects in a list have their own kind and apiVersion.
func (r *Resource) ItemsNameTheirKind() bool { return r.Unstructured() }

// ListsHaveSortedKeys reports whether a list's JSON is that of a map, with sorted keys and a continue that is always there.
func (r *Resource) ListsHaveSortedKeys() bool { return r.Unstructured() }

// DecodeMayCallWebhook reports whether decoding entries may call a conversion webhook, which is best done for many at once.
func (r *Resource) DecodeMayCallWebhook() bool {
	return r.Unstructured() && r.Storage.Encoding.Converts
}

// RoundTripsThroughProtobuf reports whether storing an object loses what protobuf cannot hold, such as an empty list.
func (r *Resource) RoundTripsThroughProtobuf() bool { return !r.Unstructured() }

// ValidatesOwnMetadata reports whether the kind's Validate is all that checks a new object's metadata.
func (r *Resource) ValidatesOwnMetadata() bool { return r.dynamic != nil }

// ValidatesScale reports whether a write to the scale subresource is checked as a Scale, before the parent's rules run.
func (r *Resource) ValidatesScale() bool { return r.dynamic == nil }

// DiscoveryVerbs returns the verbs that discovery lists, in its order.
func (r *Resource) DiscoveryVerbs() []Verb {
	if r.dynamic != nil && r.Parent == nil {
		return r.dynamic.Advertised
	}
	return r.Verbs
}

// ResponseKind returns the body's kind for discovery, without the group and version where they are the resource's own.
func (r *Resource) ResponseKind() schema.GroupVersionKind {
	if r.Body.GroupVersion() == r.GroupVersion {
		return schema.GroupVersionKind{Kind: r.Body.Kind}
	}
	return r.Body
}

// AggregatedResponseKind is ResponseKind for aggregated discovery, where a custom resource's is always whole.
func (r *Resource) AggregatedResponseKind() schema.GroupVersionKind {
	if r.dynamic != nil {
		return r.Body
	}
	return r.ResponseKind()
}

// An OpenAPIStyle says what a resource's OpenAPI document has.
type OpenAPIStyle struct {
	// DiscoveryPath is the path of the group version itself, and WatchPaths are the deprecated ones below /watch.
	DiscoveryPath, WatchPaths bool
	// BinaryMedia lists protobuf and the watch streams, and takes a body of any media type.
	BinaryMedia bool
	// PatchCreates lists 201 among the responses to a patch.
	PatchCreates bool
	// DeleteCollectionBody gives that operation DeleteOptions, and not only a list's parameters.
	DeleteCollectionBody bool
	// OperationKind is the kind that operations are marked with.
	OperationKind schema.GroupVersionKind
}

// OpenAPIStyle returns how kube-apiserver documents the resource.
func (r *Resource) OpenAPIStyle() OpenAPIStyle {
	if r.dynamic != nil {
		return OpenAPIStyle{OperationKind: r.Main().Body} // even for scale
	}
	return OpenAPIStyle{
		DiscoveryPath: true, WatchPaths: r.Allows(Watch), BinaryMedia: true, PatchCreates: true, DeleteCollectionBody: true,
		OperationKind: r.Body,
	}
}
