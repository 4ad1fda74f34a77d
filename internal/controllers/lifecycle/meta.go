package lifecycle

import (
	"context"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// metaOf decodes an entry's metadata alone. It is empty if there is no entry, or none that can be read.
func metaOf(entry *resource.Entry) *metav1.ObjectMeta {
	if entry == nil {
		return &metav1.ObjectMeta{}
	}
	return decodeMeta(entry.Data())
}

// decodeMeta leaves out the managedFields of protobuf, which are most of its bytes and which no controller reads.
func decodeMeta(stored []byte) *metav1.ObjectMeta {
	const managedFieldsField = 17 // the last
	meta := &metav1.ObjectMeta{}
	data, err := codec.Metadata(stored)
	if err == nil && codec.IsJSON(stored) {
		err = json.Unmarshal(data, meta)
	} else if err == nil {
		err = meta.Unmarshal(fieldsBefore(data, managedFieldsField))
	}
	if err != nil {
		return &metav1.ObjectMeta{}
	}
	return meta
}

// fieldsBefore returns a protobuf message up to its first field with a number.
func fieldsBefore(message []byte, wanted protowire.Number) []byte {
	for at := 0; at < len(message); {
		number, _, size := protowire.ConsumeField(message[at:])
		if size < 0 {
			break
		}
		if number == wanted {
			return message[:at]
		}
		at += size
	}
	return message
}

// maxKeptBuffer bounds the buffer in which a controller unpacks one object after another.
const maxKeptBuffer = 32 << 10

func deleting(entry *resource.Entry) bool {
	return entry != nil && codec.HasDeletionTimestamp(entry.Data())
}

// dropFinalizer removes a finalizer from the object that meta is of, and from no successor.
func dropFinalizer[T resource.Object](ctx context.Context, objects client.Client[T], meta *metav1.ObjectMeta, name string) error {
	return edit(ctx, objects, meta, func(obj T) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(other string) bool { return other == name }))
	})
}

// edit changes the object that meta is of, and no successor.
func edit[T resource.Object](ctx context.Context, objects client.Client[T], meta *metav1.ObjectMeta, change func(T)) error {
	_, err := objects.Edit(ctx, meta.Namespace, meta.Name, func(obj T) error {
		if obj.GetUID() == meta.UID {
			change(obj)
		}
		return nil
	})
	return err
}

// controllerUID returns the UID of the owner that controls an object, or "".
func controllerUID(meta *metav1.ObjectMeta) types.UID {
	if ref := metav1.GetControllerOfNoCopy(meta); ref != nil {
		return ref.UID
	}
	return ""
}

// A counter keeps no count that is zero, so its size follows its content.
type counter[K comparable] map[K]int

func (c counter[K]) add(key K, delta int) {
	c[key] += delta
	if c[key] == 0 {
		delete(c, key)
	}
}
