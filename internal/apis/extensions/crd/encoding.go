package crd

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

// encoding returns how a version's objects are stored: in the storage version. A read prunes and defaults them by its schema.
func (r *customResource) encoding(version int) resource.Encoding {
	storage, served := r.groupVersion(r.storage), r.groupVersion(version)
	return resource.Encoding{
		Encode: func(ctx context.Context, obj resource.Object) ([]byte, error) {
			data, _, err := r.encode(ctx, obj)
			return data, err
		},
		Decode: r.decoder(served), Converts: served != storage,
		SchemaID:   storage.Version + " " + r.outline.Status.AcceptedNames.Kind + " " + r.outline.Digests[r.storage],
		CacheEpoch: fmt.Sprint(r.outline.UID, r.outline.Generation),
	}
}

// encode is a resource.Dynamic's Encode.
func (r *customResource) encode(ctx context.Context, obj resource.Object) (data []byte, changesOnRead bool, err error) {
	stored, schema := obj.(object), r.schemas[r.storage]
	if storage := r.groupVersion(r.storage); stored.GetAPIVersion() != storage.String() {
		converted := []object{stored.DeepCopy()}
		if err := r.convert(ctx, converted, storage); err != nil {
			return nil, false, err
		}
		stored = converted[0]
	}
	if data, err = codec.MarshalJSON(stored); err != nil {
		return nil, false, err
	}
	if stored.GetGeneration() != 0 && schema.isPruned(stored, coercion{}) && schema.hasDefaults(stored) {
		return data, false, nil
	}
	read := stored.DeepCopy()
	if err := r.conform(read); err != nil {
		return nil, false, err
	}
	return data, !reflect.DeepEqual(read.Object, stored.Object), nil
}

func (r *customResource) decoder(served schema.GroupVersion) func(context.Context, [][]byte) ([]resource.Object, error) {
	return func(ctx context.Context, stored [][]byte) ([]resource.Object, error) {
		objects := make([]object, len(stored))
		for i, data := range stored {
			content, _, err := codec.DecodeGeneric(data)
			if err != nil {
				return nil, err
			}
			objects[i] = &unstructured.Unstructured{Object: content}
			if err := r.conform(objects[i]); err != nil {
				return nil, err
			}
		}
		if err := r.convert(ctx, objects, served); err != nil {
			return nil, err
		}
		decoded := make([]resource.Object, len(objects))
		for i, obj := range objects {
			decoded[i] = obj
		}
		return decoded, nil
	}
}

// schemaOf returns the schema of an object's own version, or nil if the definition has none such.
func (r *customResource) schemaOf(obj object) *compiled {
	gv := obj.GroupVersionKind().GroupVersion()
	i := slices.IndexFunc(r.outline.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == gv.Version })
	if i < 0 || gv.Group != r.outline.Spec.Group {
		return nil
	}
	return r.schemas[i]
}

// conform prunes and defaults an object by its own version's schema.
func (r *customResource) conform(obj object) error {
	schema := r.schemaOf(obj)
	if schema == nil {
		return fmt.Errorf("request to convert CR from an invalid group/version: %s", obj.GetAPIVersion())
	}
	if _, err := schema.coerce(obj, coercion{keepUnknown: r.outline.Spec.PreserveUnknownFields}); err != nil {
		return err
	}
	schema.fillDefaults(obj)
	if obj.GetGeneration() == 0 {
		obj.SetGeneration(1)
	}
	return nil
}

// convertOne is a resource.Dynamic's Convert.
func (r *customResource) convertOne(ctx context.Context, obj resource.Object, to schema.GroupVersion) (resource.Object, error) {
	// Field tracking passes objects that hold values which a deep copy refuses, so they go through JSON.
	data, err := codec.MarshalJSON(obj)
	if err != nil {
		return nil, err
	}
	copies := []object{{}}
	if copies[0].Object, _, err = codec.DecodeGeneric(data); err != nil {
		return nil, err
	}
	// Not pruned: admission and field tracking convert there and back, and would lose what only one version has.
	_, err = r.translate(ctx, copies, to)
	return copies[0], err
}

// convert puts objects into a version, in place, and prunes those that it changed.
func (r *customResource) convert(ctx context.Context, objects []object, to schema.GroupVersion) error {
	changed, err := r.translate(ctx, objects, to)
	for _, obj := range changed {
		if _, err := r.schemaOf(obj).coerce(obj, coercion{keepUnknown: r.outline.Spec.PreserveUnknownFields}); err != nil {
			return err
		}
	}
	return err
}

// translate puts objects into a version, in place, and returns those that were in another.
func (r *customResource) translate(ctx context.Context, objects []object, to schema.GroupVersion) ([]object, error) {
	apiVersion := to.String()
	foreign := slices.DeleteFunc(slices.Clone(objects), func(obj object) bool { return obj.GetAPIVersion() == apiVersion })
	if len(foreign) == 0 {
		return nil, nil
	}
	if conversion := r.outline.Spec.Conversion; conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter {
		from := foreign[0].GroupVersionKind()
		if err := r.callConverter(ctx, conversion.Webhook, foreign, to); err != nil {
			return nil, fmt.Errorf("conversion webhook for %v %w", from, err)
		}
	}
	for _, obj := range foreign {
		obj.SetAPIVersion(apiVersion)
	}
	return foreign, nil
}
