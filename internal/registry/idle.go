package registry

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// ignoreTimestampOnlyChange restores the times in managedFields if nothing else has changed, as when all that a
// request altered has been reset or defaulted back. It returns obj's encoding if it came to make one.
//
// It forgives no more than kube-apiserver does. A write that reorders the managers, or that sends a custom resource
// what a read would prune, is stored there: a controller that loops on such a write must loop here too.
func ignoreTimestampOnlyChange(req *resource.Request, obj, old resource.Object, current *mvcc.Entry) encoded {
	touched, before := managedFieldsOf(obj), managedFieldsOf(old)
	if !onlyTimesDiffer(touched, before) {
		return encoded{}
	}
	if generic, ok := obj.(*unstructured.Unstructured); ok {
		if equalBesidesManagedFields(generic, old.(*unstructured.Unstructured)) {
			setManagedFields(obj, before)
		}
		return encoded{}
	}
	was := current.Data()
	if current.SchemaID == resource.RawSchemaID {
		read, err := encode(req, old)
		if err != nil {
			return encoded{}
		}
		was = read.data
	}
	now, err := encode(req, obj)
	if err != nil || !codec.EqualBesidesMetadata(now.data, was) {
		return now
	}
	setManagedFields(obj, before)
	if idle, err := encode(req, obj); err == nil && bytes.Equal(idle.data, was) {
		return idle
	}
	setManagedFields(obj, touched)
	return now
}

// onlyTimesDiffer reports whether two managedFields have the same entries in the same order, at different times.
func onlyTimesDiffer(entries, old []metav1.ManagedFieldsEntry) bool {
	moved := false
	same := slices.EqualFunc(entries, old, func(entry, was metav1.ManagedFieldsEntry) bool {
		moved = moved || !was.Time.Equal(entry.Time)
		return was.Manager == entry.Manager && was.Operation == entry.Operation && was.APIVersion == entry.APIVersion &&
			was.Subresource == entry.Subresource && was.FieldsV1 != nil && entry.FieldsV1 != nil && was.FieldsV1.Equal(*entry.FieldsV1)
	})
	return same && moved
}

func equalBesidesManagedFields(a, b *unstructured.Unstructured) bool {
	bare := func(obj *unstructured.Unstructured) map[string]any {
		content, metadata := maps.Clone(obj.Object), maps.Clone(genericMetadata(obj))
		delete(metadata, "managedFields")
		content["metadata"] = metadata
		return content
	}
	return equalJSON(bare(a), bare(b))
}

// equalJSON is reflect.DeepEqual for decoded JSON, at a fraction of its cost.
func equalJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		other, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, other, equalJSON)
	case []any:
		other, ok := b.([]any)
		return ok && slices.EqualFunc(a, other, equalJSON)
	case string, int64, float64, bool, nil:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}
