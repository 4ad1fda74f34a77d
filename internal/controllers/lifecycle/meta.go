package lifecycle

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/store"
)

// metaOf decodes an entry's metadata alone. It is empty if there is no entry, or none that can be read.
func metaOf(entry *store.Entry) *metav1.ObjectMeta {
	meta := &metav1.ObjectMeta{}
	if entry == nil {
		return meta
	}
	data, err := codec.Metadata(entry.Data)
	if err == nil && codec.IsJSON(entry.Data) {
		err = json.Unmarshal(data, meta)
	} else if err == nil {
		err = meta.Unmarshal(data)
	}
	if err != nil {
		return &metav1.ObjectMeta{}
	}
	return meta
}

func deleting(entry *store.Entry) bool { return entry != nil && codec.HasDeletionTimestamp(entry.Data) }

// dropFinalizer removes a finalizer from the object that meta is of, and from no successor.
func dropFinalizer[T registry.Object](ctx context.Context, objects registry.Client[T], meta *metav1.ObjectMeta, name string) error {
	_, err := objects.Update(ctx, meta.Namespace, meta.Name, func(obj T) error {
		if obj.GetUID() == meta.UID {
			obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(other string) bool { return other == name }))
		}
		return nil
	})
	return raced(err)
}
